"""What triage makes of one failure, and how its cause is named."""

import hashlib
import re
from collections import Counter
from dataclasses import dataclass

import numpy as np

from cinn_like.checking import Result, kind_of
from cinn_like.ir import Job, Node, Variable, format_value
from cinn_like.ir.dtypes import INTEGERS, split_parts
from cinn_like.ops import OPS

#: Lowerings add these ops everywhere, so they say nothing about a cause.
_INCIDENTAL_OPS = {"constant", "return", "reshape", "broadcast_in_dim", "convert", "mesh"}
_LONGEST_NAME = 100
_MOST_LISTED = 16
_MOST_SKETCHED = 30


@dataclass(frozen=True)
class Finding:
    #: The smallest job found that fails in the same way, and its failure.
    job: Job
    result: Result
    #: Findings of one cause share this name, which is also their folder's.
    cause: str
    #: The name of the known fault that explains it. Such a finding is counted, and is not new.
    fault: str | None = None
    #: It did not fail again in a new process.
    flaky: bool = False
    guilty_pass: str | None = None
    #: The backend and its version.
    where: str = ""
    #: What else triage found out, a sentence or two each.
    notes: tuple[str, ...] = ()
    stablehlo: str | None = None
    #: A reproducer that has been run, and has shown the fault.
    script: str | None = None
    #: The XLA options and environment variables of the run, without which it may not fail.
    settings: tuple[str, ...] = ()
    #: The compiler's name, unless it is XLA.
    compiler: str | None = None


def cause_of(job: Job, result: Result, stablehlo: str | None, guilty_pass: str | None) -> str:
    """The symptom, the ops and the pass. The ops are StableHLO's, so that `matmul` and `linear` are one."""
    ops = Counter(
        op for op in re.findall(r"(?<!#)\b(?:stablehlo|chlo)\.(\w+)", stablehlo or "") if op not in _INCIDENTAL_OPS
    )
    ops.update(node.op for node in job.program.nodes if not ops.total() or node.op == "cast")
    words = [f"{op}s" if count > 1 else op for op, count in sorted(ops.items())]
    words += ["constant"] * bool(job.constants) + ["gradient"] * bool(job.differentiated)
    words += ["sharded"] * bool(job.sharding) + ["donated"] * bool(job.donated)
    name = re.sub(
        r"[^\w.+-]", "_", f"{kind_of(result.failures[0])}.{guilty_pass or 'no-pass'}.{'+'.join(words)}", flags=re.ASCII
    )
    digest = hashlib.sha256(name.encode()).hexdigest()[:6]
    return name if len(name) <= _LONGEST_NAME else f"{name[:_LONGEST_NAME]}-{digest}"


def sketch(job: Job) -> list[str]:
    """A line for each node, with types for inputs and no default attribute. Known faults are matched against it."""

    def operand(x: Variable) -> str:
        if x.name not in job.feeds:
            return f"%{x.name}"
        kind = "const " * (x.name in job.constants) + "donated " * (x.name in job.donated)
        return f"{kind}{x.type}{job.sharding.text_of(x.name)}"

    def line(node: Node) -> str:
        defaults = OPS[node.op].signature.parameters
        attrs = {name: format_value(value) for name, value in node.attrs.items()}
        given = [f"{name}={text}" for name, text in attrs.items() if text != format_value(defaults[name].default)]
        partitions = "".join(job.sharding.text_of(x.name) for x in node.outputs)
        return f"{node.op}({', '.join([*map(operand, node.inputs), *given])})" + f" -> {partitions}" * bool(partitions)

    nodes, rest = job.program.nodes[:_MOST_SKETCHED], len(job.program.nodes) - _MOST_SKETCHED
    further = [f"and {rest} more nodes"] * (rest > 0) + ["gradient"] * bool(job.differentiated)
    return [*map(line, nodes), *further, *[job.sharding.mesh_text] * bool(job.sharding)]


def integer_data(job: Job) -> str:
    """A line for each small integer input, in hexadecimal, so that a known fault can ask for a bit to be set."""
    small = [x for x in job.program.used_inputs if x.dtype in INTEGERS and x.size <= _MOST_LISTED]

    def line(x: Variable) -> str:
        digits = [f"{n % 256**x.dtype.itemsize:0{2 * x.dtype.itemsize}x}" for n in job.feeds[x.name].ravel().tolist()]
        return f"{'const ' * (x.name in job.constants)}{x.type} = {' '.join(digits)}"

    return "\n".join(map(line, small))


def only_misplaces(job: Job, result: Result) -> bool:
    """Whether the wrong elements hold nothing but 0 and values that the program was given."""
    given = [split_parts(x).astype(float).ravel() for x in (*job.feeds.values(), *job.cotangents.values())]
    fillers = [node.attrs["value"] for node in job.program.nodes if isinstance(node.attrs.get("value"), int | float)]
    known = np.concatenate([[0, *fillers], *given])
    found = [float(value) for each in result.failures if each.footprint for value in each.footprint.values]
    # A footprint keeps six digits.
    return all(np.isclose(value, known, rtol=1e-5, atol=0, equal_nan=True).any() for value in found)
