"""What a crosscheck has found, in a screenful."""

import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence

from cinn_like.report import counted, first_few
from ._bits import Bits
from ._comparison import Comparison, Kind

_CASES_SHOWN = 10
#: The cases of these kinds are named.
_LISTED = (Kind.VERDICTS, Kind.UNEXPLAINED, Kind.BROKEN, Kind.UNCHECKED)
#: The other kinds are counted only if a case has them.
_ALWAYS_COUNTED = (Kind.VERDICTS, Kind.UNEXPLAINED, Kind.EXPLAINED, Kind.SAME)


class Tally:
    def __init__(self) -> None:
        self._cases: dict[Kind, list[str]] = {kind: [] for kind in Kind}
        #: The runs whose bits differ with a reason, and their cases, by those reasons.
        self._explained: dict[str, list[tuple[Bits, str]]] = defaultdict(list)
        self._with_kernels = 0
        #: Each such case, with the first difference.
        self._with_other_kernels: list[str] = []

    def add(self, case: str, kind: Kind, comparisons: Sequence[Comparison]) -> None:
        """A case has a comparison for each path through the compiler, and the kind of the gravest."""
        self._cases[kind].append(case)
        for each in comparisons:
            if each.kind == Kind.EXPLAINED:
                self._explained[", ".join(sorted(each.reasons))].append((each.bits, case))
        self._with_kernels += any(each.other_kernels is not None for each in comparisons)
        if first := next((each.other_kernels[0] for each in comparisons if each.other_kernels), None):
            self._with_other_kernels.append(f"{case}: {first}")

    @property
    def total(self) -> int:
        return sum(map(len, self._cases.values()))

    @property
    def counts(self) -> str:
        counts = [f"{len(ids)} {kind}" for kind, ids in self._cases.items() if ids or kind in _ALWAYS_COUNTED]
        return f"{counted(self.total, 'case')}: {', '.join(counts)}"

    def lines(self) -> Iterator[str]:
        for kind in _LISTED:
            yield from _listed(kind.capitalize(), self._cases[kind])
        yield from self._distances()
        if others := self._with_other_kernels:
            yield from _listed(f"The optimized HLO or the PTX differ in {len(others)} of {self._with_kernels}", others)
        elif self._with_kernels:
            yield f"The optimized HLO and the PTX are the same in {counted(self._with_kernels, 'case')}."
        else:
            yield "No HLO or PTX was compared."

    def _distances(self) -> Iterator[str]:
        if not self._explained:
            return
        width = max(map(len, [Kind.EXPLAINED, *self._explained]))
        yield f"{Kind.EXPLAINED.capitalize():{width + 2}}  runs  elements  median ULP  worst ULP"
        for reasons, runs in sorted(self._explained.items(), key=lambda item: (-len(item[1]), item[0])):
            total = sum((bits for bits, _ in runs), Bits())
            median = statistics.median(bits.ulps for bits, _ in runs)
            worst = min(case for bits, case in runs if bits.ulps == total.ulps)
            figures = f"{len(runs):4}  {total.differing / total.compared:8.1%}  {median:10.3g}  {total.ulps:9.3g}"
            yield f"  {reasons:{width}}  {figures}  in {worst}"


def _listed(heading: str, cases: Sequence[str]) -> list[str]:
    return [heading, *(f"  {case}" for case in first_few(sorted(cases), _CASES_SHOWN))] if cases else []
