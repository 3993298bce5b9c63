"""What a check can find."""

import enum
from dataclasses import dataclass, field


class Verdict(enum.StrEnum):
    PASS = "pass"
    WRONG = "wrong"
    ERROR = "error"
    CRASH = "crash"
    TIMEOUT = "timeout"
    UNFUSED = "unfused"
    UNSUPPORTED = "unsupported"
    COMPILED = "compiled"
    KNOWN = "known"
    FIXED = "fixed"
    # Only for replayed calls.
    ILLEGAL = "illegal"
    SKIPPED = "skipped"
    MALFORMED = "malformed"

    @property
    def ok(self) -> bool:
        """Whether a run stays green."""
        return self not in ("wrong", "error", "crash", "timeout", "unfused", "fixed", "malformed")


@dataclass(frozen=True)
class Result:
    verdict: Verdict
    message: str = ""
    #: How many output elements were held to a bound, and on how many no demand could be made.
    judged: int = 0
    left_out: int = 0
    #: The furthest that a finite float was from the reference's value, in ULP. None without floats.
    worst_ulps: float | None = None
    #: How long the backend took to compile and run the program.
    xla_seconds: float | None = field(default=None, compare=False)
    #: The name of the known fault that the case is listed under.
    fault: str | None = None

    @property
    def ok(self) -> bool:
        return self.verdict.ok
