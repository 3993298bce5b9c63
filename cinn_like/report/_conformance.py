"""StableHLO op against element type: which of them a set of cases reaches, and with what outcome."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence

from cinn_like.ir.stablehlo import ABSENT_OPS, ABSENT_TYPES, ELEMENT_TYPES, SPECIFIED_OPS
from ._record import Record
from ._tallies import Outcome, Tally, grouped

#: Names by the standing reason for their absence, or by None where there is none.
_Absences = dict[str | None, list[str]]


class Conformance:
    """Of the records that have a module."""

    def __init__(self, records: Iterable[Record]) -> None:
        #: By op, then by element type. A case counts in every cell that its module has.
        self.cells: dict[str, dict[str, Tally]] = {}
        #: Each case once.
        self.total = Tally()
        for record in records:
            if record.stablehlo_types is not None:
                outcome = Outcome.of(record)
                self.total[outcome] += 1
                for op, types in record.stablehlo_types.items():
                    row = self.cells.setdefault(op, defaultdict(Tally))
                    for name in types:
                        row[name][outcome] += 1

    @property
    def types(self) -> list[str]:
        found = {name for row in self.cells.values() for name in row}
        return [name for name in ELEMENT_TYPES if name in found] + sorted(found.difference(ELEMENT_TYPES))

    @property
    def extent(self) -> str:
        ops, types = set(self.cells), set(self.types)
        text = f"{len(ops.intersection(SPECIFIED_OPS))} of the specification's {len(SPECIFIED_OPS)} ops, "
        text += f"{len(types.intersection(ELEMENT_TYPES))} of its {len(ELEMENT_TYPES)} element types"
        others = [*sorted(ops.difference(SPECIFIED_OPS)), *sorted(types.difference(ELEMENT_TYPES))]
        return f"{text}; also {', '.join(others)}, which it does not name" if others else text

    @property
    def absences(self) -> dict[str, _Absences]:
        """Of ops and of element types, under those titles."""
        ops, types = _absent(SPECIFIED_OPS, self.cells, ABSENT_OPS), _absent(ELEMENT_TYPES, self.types, ABSENT_TYPES)
        return {"Absent ops": ops, "Absent element types": types}

    @property
    def unexplained(self) -> list[str]:
        """The ops and element types that are absent for no standing reason."""
        return [name for each in self.absences.values() for name in each.get(None, ())]


def _absent(named: Sequence[str], found: Collection[str], reasons: Mapping[str, Sequence[str]]) -> _Absences:
    reason_for = {name: reason for reason, names in reasons.items() for name in names}
    groups = grouped((name for name in named if name not in found), reason_for.get)
    return {reason: groups[reason] for reason in (*reasons, None) if reason in groups}
