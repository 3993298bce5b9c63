"""The one place that decides a pass: from which elements were judged, and how sharply."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from cinn_like.ir import Job
from cinn_like.ir.dtypes import Array
from cinn_like.reference import Bounded, Sharpness
from ._claim import claim_for, joint_claim
from ._exceptions import Exceptions, whole_elements
from ._verdict import Result, Verdict

_TOO_FEW = ", and too few of the others show the same arithmetic to be right"


@dataclass(frozen=True)
class Evidence:
    """What a comparison with these ranges can show, whatever the backend gives."""

    job: Job
    results: Sequence[Bounded]
    widths: Sequence[Sharpness]

    def verdict_on(self, compared: Result, margins: Sequence[Array | float] | None = None) -> Result:
        """`compared` has the failures and the figures of the comparison. `margins` are as for `claim_for`."""
        compared = replace(compared, width=max((each.width for each in self.widths), default=None))
        if compared.failures:
            return compared
        sides = (self.job.result_names, self.results, self.widths, margins or [0] * len(self.results))
        claims = tuple(map(claim_for, *sides))
        exceptions = Exceptions(self.job, self.results, self.widths, claims)
        if doubts := list(self._doubts()):
            verdict, lines = Verdict.INCONCLUSIVE, doubts
        elif compared.left_out and not compared.judged:
            verdict, lines = Verdict.SKIPPED, ["no element of the result is defined"]
        else:
            verdict, lines = Verdict.PASS, []
        return replace(
            compared,
            verdict=verdict,
            message="\n".join([*_first_few(lines), *exceptions.lines]),
            claims=claims,
            noticed=joint_claim(claims) if verdict == Verdict.PASS else None,
            too_wide=exceptions.too_wide,
            nans=exceptions.nans,
        )

    def _doubts(self) -> Iterator[str]:
        """One result in doubt is enough, however many others are sharp."""
        is_module, is_generated = not self.job.is_lowered, self.job.has_generated_inputs
        for position, (x, found) in enumerate(zip(self.results, self.widths, strict=True)):
            name = self.job.result_names[position]
            prefix = f"{name}: " if name else ""
            if not found.is_conclusive:
                yield prefix + self._doubt(x, found)
            elif is_module and x.own_test and x.value.size and x.own_test(np.zeros_like(x.value)) is None:
                yield f"{prefix}the values are the backend's choice, and too few to tell from zeros"
            elif is_generated and 2 * (nans := np.count_nonzero(np.isnan(x.value) & ~x.left_out)) > x.value.size:
                yield f"{prefix}{nans} of {x.value.size} elements are NaN on generated data; give real inputs"

    def _doubt(self, x: Bounded, found: Sharpness) -> str:
        too_wide = whole_elements(found.too_wide, x)
        wide, total = int(np.count_nonzero(too_wide)), x.value.size
        if x.typical_size is not None:
            judged = int(np.count_nonzero(~x.left_out))
            total = judged + x.kinks
            if not judged or x.kinks > judged - wide:
                few = f"only {judged - wide} of {total} sampled elements" if judged > wide else "no element"
                return f"{few} can be judged, since the program is not smooth at these inputs"
            wide += x.kinks
        elif (unspecified := np.count_nonzero(x.left_out & ~too_wide)) > wide:
            text = f"{unspecified} of {total} elements are unspecified or follow from an overflow"
            return text + (_TOO_FEW if 2 * unspecified < total else "")
        text = f"the ranges of {wide} of {total} elements are too wide to tell"
        return text + (_TOO_FEW if 2 * wide < total else "")


def _first_few(lines: list[str], limit: int = 8) -> list[str]:
    """A training step has hundreds of outputs."""
    return lines if len(lines) <= limit else [*lines[:limit], f"and {len(lines) - limit} more results"]
