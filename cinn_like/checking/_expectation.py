"""What the reference expects of a job, and whether that is sharp enough for a pass to mean something."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from cinn_like.backends import Accuracy
from cinn_like.ir import Job, regions_of
from cinn_like.ir.dtypes import Array
from cinn_like.ops import devices_for
from cinn_like.reference import (
    Bounded,
    Sharpness,
    allowing,
    expect,
    expect_gradients,
    is_blunt,
    narrowed,
    sharpness,
    unknown_gradients,
)
from ._compare import compare
from ._verdict import Result, Verdict

#: The ranges of a shorter program without regions are wide for other reasons than its depth.
_FEWEST_NODES_TO_NARROW = 6

#: A deep program passes if no more than this share of its outputs, and of their elements, cannot be judged.
_MINOR_SHARE = 0.1


@dataclass(frozen=True)
class Expectation:
    job: Job
    #: For the job's outputs, and then its gradients.
    results: Sequence[Bounded] = ()
    widths: Sequence[Sharpness] = ()
    is_narrowed: bool = False
    #: Whether the reference had the time for the gradients.
    in_time: bool = True

    def compared(self, outputs: Sequence[Array]) -> Result:
        passed_over = self._doubts if self._are_doubts_minor() else {}
        width = max((each.width for i, each in enumerate(self.widths) if i not in passed_over), default=None)
        return replace(compare(outputs, self.results, self.job.result_names, self.is_narrowed), width=width)

    def doubted(self, result: Result) -> Result:
        """`result`, which found nothing wrong, or `inconclusive` if a wrong answer would mostly have gone unnoticed."""
        names = self.job.result_names
        lines = [f"{names[i]}: " * bool(names[i]) + doubt for i, doubt in self._doubts.items()]
        if lines and not self._are_doubts_minor():
            too_wide = not all(each.is_conclusive for each in self.widths)
            return replace(result, verdict=Verdict.INCONCLUSIVE, message="\n".join(lines), too_wide=too_wide)
        return replace(result, message="\n".join(filter(None, [*lines, result.message])))

    @property
    def _is_whole_model(self) -> bool:
        return self.is_narrowed or self.job.module is not None

    @functools.cached_property
    def _doubts(self) -> dict[int, str]:
        """Why a result cannot be judged, by position."""
        doubts = {}
        for position, (x, found) in enumerate(zip(self.results, self.widths, strict=True)):
            left_out = 0 if x.own_test or x.typical_size is not None else int(x.left_out.sum())
            if not found.is_conclusive:
                doubts[position] = _doubt(x, found)
            # A test of one op may mean to leave most of it unspecified. In a model, that spreads from one overflow.
            elif self._is_whole_model and 2 * left_out > x.value.size:
                doubts[position] = f"{left_out} of {x.value.size} elements are unspecified or follow from an overflow"
        return doubts

    def _are_doubts_minor(self) -> bool:
        """Such as the update of a bias whose gradient is nothing but rounding errors, among a model's parameters."""
        sizes = [x.value.size for x in self.results]
        doubted = [sizes[position] for position in self._doubts]
        are_few = len(doubted) <= _MINOR_SHARE * len(sizes) and sum(doubted) <= _MINOR_SHARE * sum(sizes)
        return self._is_whole_model and are_few


def expectation_of(
    job: Job, platform: str, accuracy: Accuracy | None = None, deadline: float = math.inf
) -> Expectation:
    with allowing(replace(accuracy or Accuracy(), devices=devices_for(job))):
        return _expectation_of(job, platform, deadline)


def _expectation_of(job: Job, platform: str, deadline: float) -> Expectation:
    outputs = expect(job.program, job.feeds, platform, job.wide_sums)
    is_long = len(job.program.nodes) >= _FEWEST_NODES_TO_NARROW or any(map(regions_of, job.program.nodes))
    if is_narrowed := job.narrows and is_long and any(map(is_blunt, outputs)):
        del outputs  # they are large
        outputs, widths = narrowed(job, platform)
    else:
        widths = sharpness(job.program, job.feeds, outputs, platform)
    gradients, in_time = _gradients(job, deadline)
    widths += sharpness(job.program, job.feeds, gradients)
    return Expectation(job, outputs + gradients, widths, is_narrowed, in_time)


def _gradients(job: Job, deadline: float) -> tuple[list[Bounded], bool]:
    if not (names := job.differentiated):
        return [], True
    try:
        return expect_gradients(job.program, job.feeds, job.cotangents, names, deadline), True
    except TimeoutError:
        return unknown_gradients(job.feeds, names), False


def _doubt(x: Bounded, found: Sharpness) -> str:
    total = found.wide + found.narrow
    if x.typical_size is not None and (x.left_out.all() or x.kinks > found.narrow):
        few = f"only {found.narrow} of {total} sampled elements" if found.narrow else "no element"
        return f"{few} can be judged, since the program is not smooth at these inputs"
    text = f"the ranges of {found.wide} of {total} elements are too wide to tell"
    return text + (f" (half a range is {found.width:.2g} times a typical element)" if found.width else "")
