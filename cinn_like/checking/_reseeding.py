"""Holds random ops to their seeds: equal seeds agree, and unequal ones differ."""

import dataclasses
import zlib
from collections.abc import Callable, Sequence

from cinn_like.ir import Array, Job, Node, Program
from cinn_like.reference.random import is_random, must_vary_with_seed

#: What another seed may differ in: the lowest bit, or one that a backend loses by narrowing the seed.
_FLIPS = (1, 1, 2**16, 2**32, 2**32, -(2**63))


def seeding_complaint(job: Job, outputs: Sequence[Array], run: Callable[[Job], Sequence[Array]]) -> str | None:
    """What is wrong with those of the job's `outputs` that come straight from a random op, if anything.

    `run` gives the backend's outputs for a job. It is not called unless there are such outputs.
    """
    program = job.program
    positions = {
        node: program.outputs.index(node.outputs[0])
        for node in program.nodes
        if is_random(node) and node.outputs[0] in program.outputs and node.outputs[0].size
    }
    if not positions:
        return None
    again = run(job)
    for node, position in positions.items():
        if again[position].tobytes() != outputs[position].tobytes():
            return f"{node.op} gave other values when it ran again with the same seed, {node.attrs['seed']}"

    twins = {node: _reseeded(node) for node in positions if must_vary_with_seed(node)}
    if not twins:
        return None
    reseeded = Program(program.name, (), tuple(twins.values()), tuple(node.outputs[0] for node in twins))
    for (node, twin), other in zip(twins.items(), run(Job(reseeded, {}, frozenset())), strict=True):
        if other.tobytes() == outputs[positions[node]].tobytes():
            return f"{node.op} gave the same values for the seeds {node.attrs['seed']} and {twin.attrs['seed']}"
    return None


def _reseeded(node: Node) -> Node:
    """Each further seed would cost a compilation, so a call gets one, and different calls try different bits."""
    flip = _FLIPS[zlib.crc32(str(node).encode()) % len(_FLIPS)]
    return dataclasses.replace(node, attrs={**node.attrs, "seed": node.attrs["seed"] ^ flip})
