"""How a program fails, without what varies from one program to the next."""

import re

from cinn_like.checking import Result, Verdict

WRONG_VALUES = "wrong-values"

_KINDS_OF_WRONG = {
    r"got dtype|got shape|got \d+ outputs": "wrong-type",
    r"expected nan\b": "lost-nan",
    r"got nan\b": "stray-nan",
    r"got -?0(\.0)?, expected -?0(\.0)? ": "sign-of-zero",
    r"elements differ": WRONG_VALUES,
}


def symptom_of(result: Result) -> str:
    """Words joined by hyphens."""
    if result.verdict == Verdict.WRONG:
        complaint = result.message.partition("\n")[0]
        return next((kind for pattern, kind in _KINDS_OF_WRONG.items() if re.search(pattern, complaint)), "not-random")
    if result.verdict == Verdict.CRASH:
        # Not the signal: what corrupts memory gives now one, now another.
        check = re.search(r"^F\d.*?(\w+)\.(?:cc|h):\d+\]", result.message, re.MULTILINE)
        return f"crash-in-{check[1]}" if check else "crash"
    if result.verdict == Verdict.ERROR:
        if source := re.search(r"(\w+)\.(?:cc|h):\d+", result.message):
            return f"error-in-{source[1]}"
        opening = re.split(r"[\d%\[(\n]", re.sub(r"^while \w+: \w+: ", "", result.message))[0]
        return "-".join(["error", *re.findall(r"[a-z]{2,}", opening.lower())[:5]])
    return result.verdict.value


def is_same_failure(original: Result, other: Result) -> bool:
    """A NaN may be incidental, so plain wrong values may stand for any wrong result. The reverse does not hold."""
    return other.verdict == original.verdict and symptom_of(other) in (symptom_of(original), WRONG_VALUES)
