"""What a check can find."""

import enum
from dataclasses import dataclass


class Verdict(enum.StrEnum):
    PASS = "pass"
    WRONG = "wrong"
    ERROR = "error"
    CRASH = "crash"
    TIMEOUT = "timeout"
    KNOWN = "known"
    FIXED = "fixed"

    @property
    def ok(self) -> bool:
        """Whether a run stays green."""
        return self in (Verdict.PASS, Verdict.KNOWN)


@dataclass(frozen=True)
class Result:
    verdict: Verdict
    message: str = ""
    #: How many output elements were held to a bound, and on how many no demand could be made.
    judged: int = 0
    left_out: int = 0
    #: The furthest that a finite float was from the reference's value, in ULP. None without floats.
    worst_ulps: float | None = None

    @property
    def ok(self) -> bool:
        return self.verdict.ok
