"""What the top of the page says of the whole run. `Summary` decides whether it is green, as it does for a command."""

from collections import Counter
from collections.abc import Sequence

from cinn_like.checking import Verdict
from .._completeness import gaps
from .._record import Record
from .._settings import Run
from .._summary import REFUSED, Summary, counted_as
from .._tallies import Outcome, Tally

#: The outcomes of the cases in which the backend was found right or wrong.
_CHECKED = (Outcome.FAILED, Outcome.KNOWN, Outcome.PASSED, Outcome.COMPILED)


class Heading:
    def __init__(self, run: Run, records: Sequence[Record]) -> None:
        summary, self.gaps = Summary.of(run, records), gaps(run, len(records))
        self.objection = summary.objection
        self.is_green = not summary.exit_status and not self.gaps
        self.total = Tally(map(Outcome.of, records))
        self.checked = sum(self.total[outcome] for outcome in _CHECKED)
        #: By verdict, the cases that should have shown something of the backend, and did not.
        self.not_checked: Counter[str] = Counter()
        tallies = {name: Tally() for name in (*Verdict, REFUSED)}
        for record in records:
            outcome = Outcome.of(record)
            tallies[counted_as(record)][outcome] += 1
            if outcome not in (*_CHECKED, Outcome.EMPTY) and not record.refused:
                self.not_checked[record.verdict] += 1
        #: Each verdict that occurs, with its colour and its count.
        self.verdicts = [(name, tally.worst, tally.total()) for name, tally in tallies.items() if tally]
