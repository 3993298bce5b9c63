"""The result of one case."""

from dataclasses import dataclass
from typing import Any

from cinn_like.checking import Verdict
from cinn_like.ir import require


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

    def __post_init__(self) -> None:
        Verdict(self.verdict)
        require(isinstance(self.seconds, int | float), "seconds must be a number")
        require(isinstance(self.worst_ulps, int | float | None), "worst_ulps must be a number or null")

    @property
    def ok(self) -> bool:
        return Verdict(self.verdict).ok
