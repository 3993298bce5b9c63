"""What the top of the page says of the whole run. `Summary` decides whether it is green, as it does for a command."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from cinn_like.checking import Verdict
from .._completeness import gaps
from .._record import Record
from .._settings import Run
from .._summary import REFUSED, Summary, counted_as
from .._tallies import Outcome, Tally

#: The outcomes of the cases in which the backend was found right or wrong.
_CHECKED = (Outcome.FAILED, Outcome.KNOWN, Outcome.PASSED, Outcome.COMPILED)


@dataclass(frozen=True)
class Heading:
    gaps: list[str]
    objection: str | None
    is_green: bool
    total: Tally
    #: Each verdict that occurs, with its colour and its count.
    verdicts: list[tuple[str, Outcome, int]]
    #: By verdict, the cases that should have shown something of the backend, and did not.
    not_checked: Counter[str]

    @classmethod
    def of(cls, run: Run, records: Sequence[Record]) -> Self:
        summary, missing = Summary.of(run, records), gaps(run, len(records))
        tallies = {name: Tally() for name in (*Verdict, REFUSED)}
        not_checked: Counter[str] = Counter()
        for record in records:
            outcome = Outcome.of(record)
            tallies[counted_as(record)][outcome] += 1
            if outcome not in (*_CHECKED, Outcome.EMPTY) and not record.refused:
                not_checked[record.verdict] += 1
        return cls(
            missing,
            summary.objection,
            not summary.exit_status and not missing,
            Tally(map(Outcome.of, records)),
            [(name, tally.worst, tally.total()) for name, tally in tallies.items() if tally],
            not_checked,
        )

    @property
    def checked(self) -> int:
        return sum(self.total[outcome] for outcome in _CHECKED)
