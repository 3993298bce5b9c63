"""The likely cause of a failure, read from its message. Failures with equal causes are shown, and drafted, together."""

import re
from dataclasses import dataclass, field

from cinn_like.checking import Verdict
from cinn_like.ir import HALVES
from cinn_like.report._record import Record

_HALVES = [dtype.name for dtype in HALVES]

#: What the worst element of a wrong answer gives away. The first that is found counts.
_SYMPTOMS = {
    "wrong dtype": r"got dtype ",
    "wrong shape": r"got shape |got \d+ outputs",
    "NaN is lost": r"expected nan",
    "spurious NaN": r"got nan",
    "infinity is lost": r"got -?\d\S*, expected -?inf",
    "spurious infinity": r"got -?inf, expected -?\d",
    "wrong sign of zero": r"got -?0(\.0)?, expected -?0(\.0)? ",
    "flushed to zero": r"got -?0(\.0)?, expected -?[\d.]+e-",
    "imprecise": r"\(\d{1,3}(\.\d+)? ULP off",
    "wrong values": r"elements differ",
}
# A thousand ULP of a 16-bit float are no rounding error.
_SYMPTOMS_OF_HALVES = _SYMPTOMS | {"imprecise": r"\(\d(\.\d+)? ULP off"}

_WHICH_OUTPUT = re.compile(r"(output \d+|(?P<gradient>gradient) of %\S+): ")
_LAST_WORDS = re.compile(r"(Check failed|LLVM ERROR|terminate called).*")
#: Words that differ from case to case: numbers, addresses, dtypes, shapes, instructions, undecoded bytes.
_PARTICULARS = re.compile(r"(?:(?<!\S)\S*?(?:[\d%\ud800-\udfff]|\w\[)\S*\s*)+")

_LONGEST_LINE, _LONGEST_LABEL = 400, 160
_PHRASES_IN_PATTERN = 3


@dataclass(frozen=True, order=True)
class Cause:
    verdict: str
    label: str
    #: A regular expression that is found in the message.
    pattern: str = field(default="", compare=False)


def cause_of(record: Record) -> Cause:
    headline = record.message.lstrip().partition("\n")[0][:_LONGEST_LINE]
    if record.verdict in (Verdict.KNOWN, Verdict.FIXED):
        return Cause(record.verdict, record.fault or headline.partition(":")[0])
    if record.verdict == Verdict.WRONG:
        return _wrong_answer(headline, record.dtype)
    if record.verdict == Verdict.CRASH and (last_words := _LAST_WORDS.search(record.message)):
        headline = last_words[0][:_LONGEST_LINE]
    return Cause(record.verdict, *_wording(headline))


def _wrong_answer(complaint: str, dtype: str) -> Cause:
    where = ""
    if output := _WHICH_OUTPUT.match(complaint):
        complaint, where = complaint[output.end() :], "gradient: " if output["gradient"] else ""
    symptoms = _SYMPTOMS_OF_HALVES if dtype in _HALVES else _SYMPTOMS
    found = (symptom for symptom in symptoms.items() if re.search(symptom[1], complaint))
    label, pattern = next(found, None) or _wording(complaint)
    return Cause(Verdict.WRONG.value, where + label, pattern)


def _wording(line: str) -> tuple[str, str]:
    """The line without its particulars, as a label and as a pattern."""
    label = _PARTICULARS.sub("… ", line)[:_LONGEST_LABEL].strip()
    phrases = [phrase.strip() for phrase in label.split("…") if phrase.strip()]
    escaped = [re.escape(phrase).replace("\\ ", " ") for phrase in phrases[:_PHRASES_IN_PATTERN]]
    return label.replace("…", "_") or "no message", ".*".join(escaped)
