"""Why a line is not run. A plain `Error`, from a mapper or the builder, is a rule of Paddle's that the call breaks."""

from cinn_like.checking import Verdict
from cinn_like.ir import Error, TooLarge


class Malformed(Error):
    """The line is not in the grammar."""


class Unmapped(Error):
    """The summary counts equal messages, so one names only the API, dtype or argument that is not mapped."""


class Skipped(Error):
    """The call is too large, or the line does not say enough."""


def unrecorded(role: str) -> Skipped:
    return Skipped(f"the result depends on the values of {role}, which the line does not record")


def verdict_for(refusal: Error) -> Verdict:
    if isinstance(refusal, Skipped | TooLarge):
        return Verdict.SKIPPED
    if isinstance(refusal, Unmapped):
        return Verdict.UNSUPPORTED
    return Verdict.MALFORMED if isinstance(refusal, Malformed) else Verdict.ILLEGAL
