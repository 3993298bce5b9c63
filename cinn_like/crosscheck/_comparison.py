"""One program on one path through the compiler, run on both sides: how do they differ?"""

import enum
from dataclasses import dataclass, replace

from cinn_like.checking import HAZARDS, Expectation, Result, Verdict
from cinn_like.drivers import Reading
from ._bits import Bits, compare_bits
from ._kernels import Kernels, Reason


class Kind(enum.StrEnum):
    """The gravest comes first."""

    VERDICTS = "different verdicts"
    UNEXPLAINED = "different bits without a reason"
    BROKEN = "broken"
    UNCHECKED = "not simulated"
    EXPLAINED = "different bits with a reason"
    SAME = "same bits"
    #: Both refuse the program, or none of its elements is judged.
    NO_VALUES = "same verdict and no values"
    UNSUPPORTED = "unsupported"


#: What each kind counts as where `Summary` decides whether the run is green.
_VERDICTS = {
    Kind.VERDICTS: Verdict.WRONG,
    Kind.UNEXPLAINED: Verdict.WRONG,
    Kind.BROKEN: Verdict.BROKEN,
    Kind.UNCHECKED: Verdict.UNCHECKED,
    Kind.EXPLAINED: Verdict.PASS,
    Kind.SAME: Verdict.PASS,
    Kind.NO_VALUES: Verdict.SKIPPED,
    Kind.UNSUPPORTED: Verdict.UNSUPPORTED,
}


@dataclass(frozen=True)
class Side:
    #: The backend's.
    name: str
    result: Result
    reading: Reading | None = None
    #: None from a backend that has no PTX, or that did not compile the program.
    kernels: Kernels | None = None

    def __str__(self) -> str:
        words = self.result.message.splitlines()[:1] if self.result.verdict != Verdict.PASS else []
        return ": ".join([f"{self.result.verdict} on {self.name}", *words])


@dataclass(frozen=True)
class Comparison:
    kind: Kind
    message: str = ""
    bits: Bits = Bits()
    reasons: frozenset[Reason] = frozenset()
    #: How the HLO and the PTX differ. None if one side has none.
    other_kernels: tuple[str, ...] | None = None
    #: Of a further path: the words that end "That is where ...".
    path: str | None = None

    @property
    def gravity(self) -> int:
        return -list(Kind).index(self.kind)

    @property
    def result(self) -> Result:
        lines = [self.message, *(self.other_kernels or ()), self.path and f"That is where {self.path}."]
        return Result(_VERDICTS[self.kind], "\n".join(filter(None, lines)), self.bits.compared)


def compare(real: Side, simulated: Side, expected: Expectation | None) -> Comparison:
    """`expected` is needed only if both have values. Other kernels are no reason for other bits, but they are named."""
    for verdict, kind in ((Verdict.BROKEN, Kind.BROKEN), (Verdict.UNCHECKED, Kind.UNCHECKED)):
        for side in (real, simulated):
            if side.result.verdict == verdict:
                return Comparison(kind, f"on {side.name}: {side.result.message}")
    found = Comparison(Kind.NO_VALUES)
    if real.kernels and simulated.kernels:
        found = replace(found, other_kernels=tuple(real.kernels.differences(simulated.kernels)))
    if real.result.verdict != simulated.result.verdict:
        return replace(found, kind=Kind.VERDICTS, message=f"{real}\n{simulated}")
    if not (real.reading and simulated.reading and expected):
        return found
    bits = compare_bits(real.reading, simulated.reading, expected)
    if not bits.differing:
        return replace(found, kind=Kind.SAME if bits.compared else Kind.NO_VALUES, bits=bits)
    reasons = {reason for side in (real, simulated) if side.kernels for reason in side.kernels.reasons}
    if simulated.result.symptom in HAZARDS:
        reasons.add(Reason.HAZARD)
    message = f"{bits}\nthe verdict is {real.result.verdict} on both"
    kind = Kind.EXPLAINED if reasons else Kind.UNEXPLAINED
    return replace(found, kind=kind, message=message, bits=bits, reasons=frozenset(reasons))
