"""Signatures as regular expressions, as files before version 4 hold them.

Users have stored patterns over the text that is made here, so it must never change, however we print programs.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cinn_like.ir import Job, Node, Region, Variable
from cinn_like.ir.dtypes import INTEGERS, short_name
from cinn_like.ops import OPS

_MOST_NODES, _MOST_INTEGERS = 30, 16


@dataclass(frozen=True)
class Regexes:
    #: Each must match the start of one of `lines_of`, in this order.
    nodes: Sequence[re.Pattern[str]]
    #: Must be found in `data_of`.
    data: re.Pattern[str]

    def fit(self, job: Job, further: float) -> bool:
        lines = lines_of(job)
        rest = iter(lines)
        if len(lines) > len(self.nodes) + further or not all(any(map(x.match, rest)) for x in self.nodes):
            return False
        # `further` is for nodes alone.
        needs = [line for line in lines if line.startswith(("mesh", "gradient"))]
        return bool(self.data.search(data_of(job))) and all(any(x.match(line) for x in self.nodes) for line in needs)


def lines_of(job: Job) -> list[str]:
    splits = {
        name: "{" + ",".join("*".join(axes) or "-" for axes in partition) + "}"
        for name, partition in job.sharding.partitions.items()
    }

    def operand(x: Variable) -> str:
        kind = ("const " if x.name in job.constants else "") + ("donated " if x.name in job.donated else "")
        return f"{kind}{_type(x)}{splits.get(x.name, '')}" if x.name in job.feeds else f"%{x.name}"

    lines = []
    for node in job.program.nodes[:_MOST_NODES]:
        defaults = OPS[node.op].signature.parameters
        given = [f"{key}={_text(x)}" for key, x in node.attrs.items() if _text(x) != _text(defaults[key].default)]
        call = f"{node.op}({', '.join([*map(operand, node.inputs), *given])})"
        results = "".join(splits.get(x.name, "") for x in node.outputs)
        lines.append(f"{call} -> {results}" if results else call)
    if (rest := len(job.program.nodes) - _MOST_NODES) > 0:
        lines.append(f"and {rest} more nodes")
    if job.differentiated:
        lines.append("gradient")
    if job.sharding:
        lines.append(f"mesh {', '.join(f'{name}={size}' for name, size in job.sharding.mesh.items())}")
    return lines


def data_of(job: Job) -> str:
    """A line for each small integer input, in hexadecimal."""
    lines = []
    for x in job.program.used_inputs:
        if x.dtype in INTEGERS and x.size <= _MOST_INTEGERS:
            width = x.dtype.itemsize
            digits = " ".join(f"{n % 256**width:0{2 * width}x}" for n in job.feeds[x.name].ravel().tolist())
            lines.append(f"{'const ' if x.name in job.constants else ''}{_type(x)} = {digits}")
    return "\n".join(lines)


def _type(x: Variable) -> str:
    return f"{short_name(x.dtype)}[{','.join(map(str, x.shape))}]"


def _text(value: object) -> str:
    match value:
        case tuple() | list():
            return f"[{', '.join(map(_text, value))}]"
        case Variable():
            return f"%{value.name}: {_type(value)}"
        case Node():
            arguments = [*map(_text, value.operands.values()), *(f"{k}={_text(x)}" for k, x in value.attrs.items())]
            return f"{', '.join(map(_text, value.outputs))} = {value.op}({', '.join(arguments)})"
        case Region():
            body = [*map(_text, value.nodes), f"return {', '.join(f'%{x.name}' for x in value.outputs)}"]
            return f"{{({', '.join(map(_text, value.inputs))}) {'; '.join(body)}}}"
    return value.name if isinstance(value, np.dtype) else repr(value)
