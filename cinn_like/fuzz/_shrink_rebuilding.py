"""Turns an edited graph into a job again. The builder infers every type anew, and refuses what is illegal."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from cinn_like.checking import generate_cotangents
from cinn_like.ir import Array, Error, Job, Node, Variable
from cinn_like.ops import NetBuilder


def rebuilt(
    job: Job,
    nodes: Sequence[Node] | None = None,
    feeds: Mapping[str, Array] | None = None,
    aliases: Mapping[str, str] | None = None,
) -> Job | None:
    """`job` with other nodes or some other feeds, or None if that is no legal program.

    Only the names of the nodes' variables count, and `aliases` redirects their uses. The result has no dead node or
    input, and its variables are named in order of use, so that equal graphs print alike.
    """
    edited = dataclasses.replace(job, feeds={**job.feeds, **(feeds or {})})
    try:
        pruned = _build(edited, job.program.nodes if nodes is None else nodes, aliases or {})
        return _build(pruned, pruned.program.nodes, {}) if pruned.program.nodes else None
    except Error:
        return None


def with_node(job: Job, old: Node, **changes: Any) -> Job | None:
    return rebuilt(job, [dataclasses.replace(node, **changes) if node is old else node for node in job.program.nodes])


def _build(job: Job, nodes: Sequence[Node], aliases: Mapping[str, str]) -> Job:
    builder = NetBuilder("shrunk")
    scope: dict[str, Variable] = {}
    inputs: dict[str, str] = {}

    def find(variable: Variable) -> Variable:
        if (name := aliases.get(variable.name, variable.name)) not in scope:
            inputs[name] = f"x{len(inputs)}"
            scope[name] = builder.create_input(job.feeds[name].dtype, job.feeds[name].shape, inputs[name])
        return scope[name]

    for node in nodes:
        results = _call(builder, node, node.map_operands(find))
        if len(results := results if isinstance(results, list) else [results]) != len(node.outputs):
            raise Error(f"{node.op} has another number of results")
        scope |= {old.name: new for old, new in zip(node.outputs, results, strict=True)}
    program = builder.build(*map(find, job.program.outputs))

    used = {variable.name for variable in program.used_inputs}
    feeds = {new: job.feeds[old] for old, new in inputs.items() if new in used}
    constants = frozenset(inputs[old] for old in job.constants if inputs.get(old) in used)
    cotangents = generate_cotangents(program, np.random.default_rng(0)) if job.cotangents else {}
    for position, old in job.cotangents.items():
        if position in cotangents and (old.dtype, old.shape) == (
            cotangents[position].dtype,
            cotangents[position].shape,
        ):
            cotangents[position] = old
    return dataclasses.replace(job, program=program, feeds=feeds, constants=constants, cotangents=cotangents)


def _call(builder: NetBuilder, node: Node, operands: Mapping[str, Any]) -> Any:
    if node.op != "reshape":
        return getattr(builder, node.op)(**operands, **node.attrs)
    # Where the operand has shrunk, the longest axis that can takes up the change.
    shape = node.attrs["shape"]
    for axis in [None, *sorted(range(len(shape)), key=lambda axis: -shape[axis])]:
        try:
            return builder.reshape(operands["x"], [-1 if i == axis else size for i, size in enumerate(shape)])
        except Error as error:
            refusal = error
    raise refusal
