"""Fits a program to a backend that has no 64-bit types, by taking its indices and giving its positions as int32."""

from dataclasses import replace

import numpy as np

from cinn_like.ir import FusionClass, Job, Node, Program, TensorType, Variable, variables_of
from cinn_like.ir.dtypes import INT32, INT64, Array
from cinn_like.ops import OPS, Role


def in_32_bits(job: Job) -> Job:
    """The same job if it has no int64 index or position. Data of 64 bits stays, and makes it unsupported."""
    if not job.is_lowered:
        return job
    program, all_positions = job.program, positions_in(job.program)
    indices = {x: _narrow(x, x.name) for x in _int64_indices(program) if _fits(job.feeds[x.name])}
    positions = {x: _narrow(x, f"{x.name}.i32") for x in program.outputs if x in all_positions}
    if not (indices or positions):
        return job

    nodes = [replace(node, operands=node.map_operands(lambda x: indices.get(x, x))) for node in program.nodes]
    casts = [Node("cast", {"x": x}, {"dtype": INT32}, (new,), FusionClass.ElementWise) for x, new in positions.items()]
    inputs = tuple(indices.get(x, x) for x in program.inputs)
    outputs = tuple(positions.get(x, x) for x in program.outputs)
    feeds = {**job.feeds, **{x.name: job.feeds[x.name].astype(INT32) for x in indices}}
    return replace(job, program=Program(program.name, inputs, (*nodes, *casts), outputs), feeds=feeds)


def positions_in(program: Program) -> set[Variable]:
    """The int64 results that the lowering keeps in int32 on such a backend, where that changes no value."""
    found = {x for node in program.nodes if OPS[node.op].gives_positions for x in node.outputs if x.dtype == INT64}
    return found - {x for node in program.nodes if OPS[node.op].reads_bits for x in node.inputs}


def _int64_indices(program: Program) -> set[Variable]:
    """The inputs that serve as nothing else."""
    indices, data = set[Variable](), set(program.outputs)
    for node in program.nodes:
        roles = OPS[node.op].parameters_with(Role.INDEX | Role.START)
        for name, operand in node.operands.items():
            (indices if name in roles else data).update(variables_of(operand))
    return {x for x in program.inputs if x.dtype == INT64 and x in indices - data}


def _fits(feed: Array) -> bool:
    return np.array_equal(feed, feed.astype(INT32))


def _narrow(x: Variable, name: str) -> Variable:
    return Variable(name, TensorType(INT32, x.shape))
