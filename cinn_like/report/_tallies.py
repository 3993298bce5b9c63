"""The sums behind the report's charts."""

import enum
from collections import Counter
from collections.abc import Callable, Iterable
from typing import NamedTuple, TypeVar

from cinn_like.checking import Verdict
from ._record import Record

_Item = TypeVar("_Item")
_Key = TypeVar("_Key")


def grouped(items: Iterable[_Item], key: Callable[[_Item], _Key]) -> dict[_Key, list[_Item]]:
    """The groups, and the items in each, keep the order in which they come."""
    groups: dict[_Key, list[_Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


class Outcome(enum.StrEnum):
    """The verdicts, in as few kinds as a colour can tell apart. The worst comes first."""

    FAILED = "failed"
    #: No verdict on the backend was possible, which someone should look into.
    UNCHECKED = "unchecked"
    KNOWN = "known"
    PASSED = "passed"
    COMPILED = "compiled"
    UNSUPPORTED = "unsupported"
    #: A pass whose results have no element, which says next to nothing of the backend.
    EMPTY = "empty"
    NOT_RUN = "not run"

    @classmethod
    def of(cls, record: Record) -> "Outcome":
        if record.refused:
            return cls.NOT_RUN
        if record.verdict == Verdict.PASS and not record.is_evidence:
            return cls.EMPTY
        if record.verdict == Verdict.FIXED and record.warning:
            return cls.PASSED
        return _OUTCOMES.get(record.verdict, cls.FAILED if record.fails else cls.NOT_RUN)


_OUTCOMES: dict[str, Outcome] = {
    Verdict.PASS: Outcome.PASSED,
    Verdict.KNOWN: Outcome.KNOWN,
    Verdict.COMPILED: Outcome.COMPILED,
    Verdict.UNSUPPORTED: Outcome.UNSUPPORTED,
    Verdict.UNCHECKED: Outcome.UNCHECKED,
    Verdict.INCONCLUSIVE: Outcome.UNCHECKED,
    Verdict.BROKEN: Outcome.UNCHECKED,
    Verdict.MALFORMED: Outcome.UNCHECKED,
}


class Tally(Counter[Outcome]):
    @property
    def worst(self) -> Outcome:
        return next(outcome for outcome in Outcome if self[outcome])

    @property
    def tried(self) -> int:
        return self.total() - self[Outcome.NOT_RUN] - self[Outcome.UNSUPPORTED] - self[Outcome.EMPTY]

    @property
    def rate(self) -> str:
        """Of the cases that the backend was given. Rounded down, so that 100% means all."""
        if not self.tried:
            return "none run"
        only_compiled = self[Outcome.COMPILED] and not self[Outcome.PASSED]
        permille = 1000 * self[Outcome.COMPILED if only_compiled else Outcome.PASSED] // self.tried
        return f"{permille / 10:g}%{' compiled' if only_compiled else ''}"

    @property
    def parts(self) -> list[tuple[Outcome, int]]:
        return [(outcome, self[outcome]) for outcome in Outcome if self[outcome]]

    def __str__(self) -> str:
        return ", ".join(f"{count} {outcome}" for outcome, count in self.parts)


class OpTime(NamedTuple):
    op: str
    seconds: float
    cases: int
    slowest: Record


def slowest_ops(records: Iterable[Record], limit: int) -> list[OpTime]:
    times = [
        OpTime(op, sum(record.seconds for record in its), len(its), max(its, key=lambda record: record.seconds))
        for op, its in grouped(records, lambda record: record.op).items()
    ]
    return sorted(times, key=lambda time: (-time.seconds, time.op))[:limit]
