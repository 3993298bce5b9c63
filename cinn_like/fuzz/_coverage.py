"""Which ops, and pairs of ops, the programs of a run have covered."""

from collections import Counter

from cinn_like.generate.growing import Vocabulary
from cinn_like.ir import FusionClass, Program, producers_of
from cinn_like.ops import OPS
from ._planner import is_source

#: An op and its class, then those of a node that uses its result.
Edge = tuple[str, FusionClass, str, FusionClass]


def edges_of(program: Program) -> set[Edge]:
    producers = producers_of(program.nodes)
    pairs = ((producers[x], node) for node in program.nodes for x in node.inputs if x in producers)
    return {(first.op, first.fusion_class, second.op, second.fusion_class) for first, second in pairs}


class Coverage:
    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary
        self._ops: Counter[str] = Counter()
        self._edges: set[Edge] = set()
        self.programs = self._judged = self._left_out = 0
        self._triage_seconds = 0.0

    def add(self, ops: list[str], edges: frozenset[Edge], judged: int, left_out: int, triage_seconds: float) -> None:
        self.programs += 1
        self._ops.update(ops)
        self._edges |= edges
        self._judged += judged
        self._left_out += left_out
        self._triage_seconds += triage_seconds

    def describe(self, seconds: float, workers: int) -> str:
        names, programs = self._vocabulary.ops, self.programs
        pairs = len(names) * sum(not is_source(OPS[name]) for name in names)
        lines = [
            f"{programs} programs of {self._ops.total() / max(programs, 1):.1f} ops on average, "
            f"in {seconds:.0f} s: {programs / seconds:.1f} a second, "
            f"with {self._triage_seconds / (seconds * workers):.0%} of the time spent on failures",
            f"coverage: {len(self._ops.keys() & names)} of {len(names)} ops, "
            f"{len({edge[::2] for edge in self._edges})} of {pairs} pairs of ops, "
            f"{len({edge[1::2] for edge in self._edges})} of {len(FusionClass) ** 2} pairs of fusion classes",
        ]
        if elements := self._judged + self._left_out:
            lines.append(f"judged: {self._judged / elements:.1%} of {elements} elements")
        return "\n".join(lines)
