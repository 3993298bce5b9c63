"""What the page says of one case, in a line."""

from collections import defaultdict
from collections.abc import Iterable

from cinn_like.checking import Verdict
from .._record import Record
from .._tallies import Outcome

_LONGEST_LINE = 200


def _exceptions(record: Record) -> str:
    """The elements that a pass says little or nothing of."""
    kinds = {"NaN": record.nans, "too wide to tell": record.too_wide, "left out": record.left_out}
    counts = [f"{count:,} {kind}" for kind, count in kinds.items() if count]
    size = record.judged + record.left_out
    return f"{', '.join(counts)}, of {size:,} element{'' if size == 1 else 's'}" if counts else ""


def gist(record: Record) -> str:
    """With the case's own numbers, which `Record.cause` leaves out."""
    if record.refused:
        return "an invalid call, rightly refused"
    if Outcome.of(record) == Outcome.EMPTY:
        return "its results have no element"
    if record.verdict == Verdict.PASS:
        return _exceptions(record)
    if record.finding and record.verdict != Verdict.KNOWN:
        return str(record.finding["cause"])
    if record.verdict in (Verdict.KNOWN, Verdict.FIXED) and record.fault:
        return record.fault
    if record.failures and record.verdict not in (Verdict.ERROR, Verdict.BROKEN):
        return record.cause
    line = record.message.lstrip().partition("\n")[0]
    return line if len(line) <= _LONGEST_LINE else f"{line[:_LONGEST_LINE]}…"


def causes(records: Iterable[Record]) -> dict[str, str]:
    """By the id of each case that did not pass, a name that it shares with those of the same likely cause."""
    groups = defaultdict(list)
    for record in records:
        if record.verdict != Verdict.PASS and (own := gist(record)):
            groups[own if record.finding else record.cause].append((own, record.id))
    names: dict[str, str] = {}
    for group in groups.values():
        wordings = {own for own, _ in group}
        name = min(wordings) if len(wordings) == 1 else f"{min(wordings)} (and the like)"
        names |= {case: name for _, case in group}
    return names
