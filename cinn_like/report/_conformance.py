"""StableHLO op against element type: which of them a set of cases reaches, and with what outcome."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple, Self

from cinn_like.ir.stablehlo import ABSENT_OPS, ABSENT_TYPES, ELEMENT_TYPES, SPECIFIED_OPS
from ._record import Record
from ._tallies import Outcome, Tally


class Absence(NamedTuple):
    #: None where there is no standing reason.
    reason: str | None
    names: list[str]


class Conformance:
    def __init__(self) -> None:
        #: By op, then by element type. A case counts in every cell that its module has.
        self.cells: dict[str, dict[str, Tally]] = {}
        #: Each case once.
        self.total = Tally()

    @classmethod
    def of(cls, records: Iterable[Record]) -> Self:
        """Of the records that have a module."""
        found = cls()
        for record in records:
            if record.stablehlo_types is not None:
                found.add(record.stablehlo_types, Outcome.of(record))
        return found

    def add(self, types_by_op: Mapping[str, Sequence[str]], outcome: Outcome) -> None:
        self.total[outcome] += 1
        for op, types in types_by_op.items():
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
    def absent_ops(self) -> list[Absence]:
        return _absences(SPECIFIED_OPS, self.cells, ABSENT_OPS)

    @property
    def absent_types(self) -> list[Absence]:
        return _absences(ELEMENT_TYPES, self.types, ABSENT_TYPES)

    @property
    def unexplained(self) -> list[str]:
        """The ops and element types that are absent for no standing reason."""
        return [name for each in self.absent_ops + self.absent_types if each.reason is None for name in each.names]


def _absences(named: Sequence[str], found: Collection[str], reasons: Mapping[str, Sequence[str]]) -> list[Absence]:
    reason_for = {name: reason for reason, names in reasons.items() for name in names}
    groups: dict[str | None, list[str]] = {reason: [] for reason in (*reasons, None)}
    for name in named:
        if name not in found:
            groups[reason_for.get(name)].append(name)
    return [Absence(reason, names) for reason, names in groups.items() if names]
