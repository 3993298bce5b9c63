"""Turns an edited graph into a job again. The builder infers every type anew, and refuses what is illegal."""

import contextlib
import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from cinn_like.checking import generate_cotangents
from cinn_like.ir import Error, Job, Node, Sharding, TensorType, Variable, require, shardable
from cinn_like.ir.dtypes import Array
from cinn_like.ops import OPS, GraphBuilder, Op, Role, region_of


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
    graph = GraphBuilder()
    scope: dict[str, Variable] = {}
    inputs: dict[str, str] = {}

    def find(variable: Variable) -> Variable:
        if (name := aliases.get(variable.name, variable.name)) not in scope:
            inputs[name] = f"x{len(inputs)}"
            scope[name] = graph.input(inputs[name], TensorType(job.feeds[name].dtype, job.feeds[name].shape))
        return scope[name]

    for node in nodes:
        results = _call(graph, OPS[node.op], {**node.map_operands(find), **node.attrs})
        require(len(results) == len(node.outputs), f"{node.op} has another number of results")
        scope |= {old.name: new for old, new in zip(node.outputs, results, strict=True)}
    program = graph.build("shrunk", list(map(find, job.program.outputs)))

    used = {variable.name for variable in program.used_inputs}
    feeds = {new: job.feeds[old] for old, new in inputs.items() if new in used}
    constants = frozenset(inputs[old] for old in job.constants if inputs.get(old) in used)
    cotangents = generate_cotangents(program, np.random.default_rng(0)) if job.cotangents else {}
    for position, old in job.cotangents.items():
        if position in cotangents and program.outputs[position].type == TensorType(old.dtype, old.shape):
            cotangents[position] = old
    donated = frozenset(inputs[old] for old in job.donated if inputs.get(old) in used)
    built = dataclasses.replace(job, program=program, feeds=feeds, constants=constants, cotangents=cotangents)
    return dataclasses.replace(built, donated=donated, sharding=_followed(job, scope).within(program))


def _followed(job: Job, scope: Mapping[str, Variable]) -> Sharding:
    """The job's sharding, for the variables that have taken the place of its own."""
    partitions = {}
    for old in shardable(job.program):
        if (partition := job.sharding.partitions.get(old.name)) is not None and (new := scope.get(old.name)):
            if new.rank == old.rank - 1:
                fitting = [axis for axis in range(old.rank) if old.shape[:axis] + old.shape[axis + 1 :] == new.shape]
                lost = min(fitting, key=[len(names) for names in partition].__getitem__, default=0)
                partition = partition[:lost] + partition[lost + 1 :]
            if len(partition) == new.rank:
                partitions[new.name] = partition
    return Sharding(job.sharding.mesh, partitions)


def _call(graph: GraphBuilder, op: Op, arguments: dict[str, Any]) -> tuple[Variable, ...]:
    """If an operand has shrunk and a size no longer fits, lets the op infer one, trying the longest axis first."""
    attempts = [arguments]
    for name in op.parameters_with(Role.INFERABLE):
        sizes = arguments[name]
        for axis in sorted(range(len(sizes)), key=lambda axis: -sizes[axis]):
            attempts.append(arguments | {name: (*sizes[:axis], -1, *sizes[axis + 1 :])})
    for attempt in attempts[:-1]:
        with contextlib.suppress(Error):
            return graph.call(op, op.bind((), attempt, region_of))
    return graph.call(op, op.bind((), attempts[-1], region_of))
