"""The count of each verdict."""

from collections import Counter

from cinn_like.checking import Verdict
from cinn_like.report._record import Record


class Summary:
    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()

    def add(self, record: Record) -> None:
        self.counts[record.verdict] += 1

    def __str__(self) -> str:
        counts = ", ".join(f"{self.counts[verdict]} {verdict}" for verdict in Verdict)
        total = self.counts.total()
        return f"{total} {'case' if total == 1 else 'cases'}: {counts}"
