"""The result of one case."""

from dataclasses import dataclass
from typing import Any

from cinn_like.checking import Verdict


@dataclass(frozen=True)
class Record:
    """A line of results.jsonl. docs/formats.md describes the fields."""

    id: str
    op: str
    dtype: str
    ops: list[str]
    inputs: list[dict[str, Any]]
    verdict: str
    message: str
    seconds: float
    judged: int = 0
    left_out: int = 0
    worst_ulps: float | None = None

    @property
    def ok(self) -> bool:
        return Verdict(self.verdict).ok
