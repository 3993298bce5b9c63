"""Shrinks the graph: fewer nodes, and plainer ones.

Candidates come smallest first. Most of them then pass, which is cheap, where each crash costs a new process.
"""

import dataclasses
from collections.abc import Iterator

import numpy as np

from cinn_like.checking._locating import intermediates, part_of
from cinn_like.fuzz._shrink_rebuilding import rebuilt, with_node
from cinn_like.fuzz._shrinker import Candidates, Shrinker
from cinn_like.ir import BOOL, FLOAT32, FLOATS, INT32, Job, Variable
from cinn_like.ops import OPS

#: An op gives way to an earlier one with the same parameters, so that programs of one cause shrink to one program.
_PLAIN_OPS = (
    *("negative", "abs", "add", "multiply", "max", "bitwise_and", "greater_than"),
    *("reduce_sum", "reduce_max", "argmax", "reverse", "conv2d", "scatter_add"),
)


def drop_nodes(shrinker: Shrinker) -> None:
    shrinker.attempt(dataclasses.replace(shrinker.job, cotangents={}))
    shrinker.first(_beginnings(shrinker.job))
    shrinker.first(_endings(shrinker.job))
    shrinker.exhaust(_with_a_piece_less)


def simplify_nodes(shrinker: Shrinker) -> None:
    shrinker.exhaust(_with_fewer_constants)
    shrinker.exhaust(_with_a_plainer_op)
    shrinker.exhaust(_with_a_plainer_dtype)


def _beginnings(job: Job) -> Candidates:
    return (rebuilt(part_of(job, [result])) for node in job.program.nodes for result in node.outputs)


def _endings(job: Job) -> Iterator[Job | None]:
    """The last nodes, fed what the reference gives for the others."""
    nodes, values = job.program.nodes, intermediates(job)
    for start in reversed(range(1, len(nodes))):
        given = {x: values[x] for node in nodes[:start] for x in node.outputs}
        yield rebuilt(part_of(job, job.program.outputs, given))


def _with_a_piece_less(job: Job) -> Iterator[Job | None]:
    nodes, outputs, values = job.program.nodes, job.program.outputs, intermediates(job)
    for position in range(len(outputs)) if len(outputs) > 1 else ():
        yield rebuilt(part_of(job, outputs[:position] + outputs[position + 1 :]))
    known = _known_at_compile_time(job)
    for node in reversed(nodes[:-1]):
        cut = part_of(job, outputs, {x: values[x] for x in node.outputs})
        yield rebuilt(cut)
        if known.issuperset(node.outputs):
            yield rebuilt(dataclasses.replace(cut, constants=cut.constants | {x.name for x in node.outputs}))
    for node in nodes:
        for operand in node.inputs if len(node.outputs) == 1 else ():
            yield rebuilt(job, aliases={node.outputs[0].name: operand.name})
        for name, items in node.operands.items():
            for i in range(len(items)) if isinstance(items, tuple) else ():
                assert isinstance(items, tuple)
                yield with_node(job, node, operands={**node.operands, name: items[:i] + items[i + 1 :]})


def _known_at_compile_time(job: Job) -> set[Variable]:
    known = {x for x in job.program.inputs if x.name in job.constants}
    for node in job.program.nodes:
        known.update(node.outputs if known.issuperset(node.inputs) else ())
    return known


def _with_fewer_constants(job: Job) -> Candidates:
    choices = [frozenset[str](), *(job.constants - {name} for name in sorted(job.constants))]
    return (dataclasses.replace(job, constants=constants) for constants in choices)


def _with_a_plainer_op(job: Job) -> Iterator[Job | None]:
    for node in job.program.nodes:
        for op in _PLAIN_OPS[: _PLAIN_OPS.index(node.op) if node.op in _PLAIN_OPS else None]:
            if (OPS[op].family, list(OPS[op].kinds)) == (OPS[node.op].family, list(OPS[node.op].kinds)):
                yield with_node(job, node, op=op)
        if node.attrs.get("reducer") == "min":
            yield with_node(job, node, attrs={**node.attrs, "reducer": "max"})


def _with_a_plainer_dtype(job: Job) -> Iterator[Job | None]:
    variables = [x for node in job.program.nodes for x in (*node.inputs, *node.outputs)]
    for old in dict.fromkeys(x.dtype for x in variables if x.dtype not in (FLOAT32, BOOL)):
        new = FLOAT32 if old in (*FLOATS, INT32) else INT32
        with np.errstate(all="ignore"):
            feeds = {name: feed.astype(new) for name, feed in job.feeds.items() if feed.dtype == old}
        nodes = [
            dataclasses.replace(node, attrs={**node.attrs, "dtype": new})
            if isinstance(dtype := node.attrs.get("dtype"), np.dtype) and dtype == old
            else node
            for node in job.program.nodes
        ]
        yield rebuilt(job, nodes, feeds)
