"""Plans the further runs that hold random ops to their seeds."""

import dataclasses
import zlib
from typing import NamedTuple

from cinn_like.ir import Job, Node, Program, producers_of, results_of
from cinn_like.reference.random import is_random, must_vary_with_seed

#: The bits in which another seed may differ: the lowest, or one that a backend loses by narrowing the seed.
_FLIPS = (1, 1, 2**16, 2**32, 2**32, -(2**63))


class Reseeding(NamedTuple):
    #: The node of each output that comes straight from a random op, by position.
    nodes: dict[int, Node]
    #: For the outputs that must change with their seed; and the job that draws them from these.
    other_seeds: dict[int, int]
    job: Job

    @property
    def calls(self) -> dict[int, tuple[str, int]]:
        return {position: (node.op, node.attrs["seed"]) for position, node in self.nodes.items()}


def plan_reseeding(program: Program) -> Reseeding:
    random = producers_of(filter(is_random, program.nodes))
    nodes = {program.outputs.index(x): node for x, node in random.items() if x in program.outputs and x.size}
    twins = {position: _reseeded(node) for position, node in nodes.items() if must_vary_with_seed(node)}
    reseeded = Program(program.name, (), tuple(twins.values()), results_of(twins.values()))
    return Reseeding(nodes, {position: twin.attrs["seed"] for position, twin in twins.items()}, Job(reseeded, {}))


def _reseeded(node: Node) -> Node:
    """Each further seed would cost a compilation, so a call gets one, and different calls try different bits."""
    flip = _FLIPS[zlib.crc32(str(node).encode()) % len(_FLIPS)]
    return dataclasses.replace(node, attrs={**node.attrs, "seed": node.attrs["seed"] ^ flip})
