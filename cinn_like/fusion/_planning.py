"""Partitions a program into kernels, knowing nothing of an op but its fusion class."""

import graphlib
import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from cinn_like.ir import FusionClass, Node, Program
from cinn_like.ops import verify
from ._table import ANCHORS, FUSES_INTO, Group


@dataclass(frozen=True)
class FusionPlan(Sequence[Group]):
    """A program's groups, in an order in which they can run. It prints as the program, group by group."""

    program: Program = field(repr=False)
    groups: tuple[Group, ...]

    def __len__(self) -> int:
        return len(self.groups)

    def __getitem__(self, index: Any) -> Any:
        return self.groups[index]

    def __str__(self) -> str:
        heading, *_, ending = str(self.program).split("\n")
        listings = (textwrap.indent("\n".join(map(str, group)), "    ") for group in self)
        groups = [f"  group {number}\n{listing}" for number, listing in enumerate(listings, 1)]
        return "\n".join([heading, *groups, ending])


def fusion_groups(program: Program) -> FusionPlan:
    """The groups of nodes that can each be one kernel. Every node is in one group, and groups form no cycle."""
    verify(program)
    partition = _Partition(program.nodes)
    while partition.sweep():
        pass
    return FusionPlan(program, partition.in_running_order())


class _Partition:
    """Nodes go by their positions in the program, and a group by the position of one of its nodes."""

    def __init__(self, nodes: Sequence[Node]) -> None:
        self._nodes = nodes
        maker = {variable: position for position, node in enumerate(nodes) for variable in node.outputs}
        self._producers = [sorted({maker[x] for x in node.inputs if x in maker}) for node in nodes]
        self._group_of = list(range(len(nodes)))
        self._members = {position: [position] for position in self._group_of}

    def sweep(self) -> bool:
        """Joins each node's group with its producers' where it can. One join may clear the way for another."""
        count = len(self._members)
        for consumer, producers in enumerate(self._producers):
            for producer in producers:
                first, second = self._group_of[producer], self._group_of[consumer]
                if first != second and self._is_one_kernel(first, second) and not self._has_detour(first, second):
                    for position in self._members[second]:
                        self._group_of[position] = first
                    self._members[first] = sorted(self._members[first] + self._members.pop(second))
        return len(self._members) < count

    def in_running_order(self) -> tuple[Group, ...]:
        order = graphlib.TopologicalSorter({group: self._feeding(group) for group in self._members}).static_order()
        return tuple(tuple(self._nodes[position] for position in self._members[group]) for group in order)

    def _is_one_kernel(self, first: int, second: int) -> bool:
        """The table must hold between a node and all that it is computed from, not just its neighbours."""
        classes = {p: self._nodes[p].fusion_class for p in sorted(self._members[first] + self._members[second])}
        upstream: dict[int, set[FusionClass]] = {}
        for position, own in classes.items():
            inside = [producer for producer in self._producers[position] if producer in classes]
            upstream[position] = set().union(*({classes[producer], *upstream[producer]} for producer in inside))
            if not all(own in FUSES_INTO[earlier] for earlier in upstream[position]):
                return False
        return sum(own in ANCHORS for own in classes.values()) <= 1

    def _has_detour(self, first: int, second: int) -> bool:
        """Whether `first` reaches `second` by way of a third group, which a join would put on a cycle."""
        seen = frontier = set(self._feeding(second)) - {first}
        while frontier and first not in frontier:
            frontier = {earlier for group in frontier for earlier in self._feeding(group)} - seen
            seen = seen | frontier
        return bool(frontier)

    def _feeding(self, group: int) -> Iterable[int]:
        producers = (producer for position in self._members[group] for producer in self._producers[position])
        return sorted({self._group_of[producer] for producer in producers} - {group})
