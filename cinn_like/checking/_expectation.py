"""What the reference expects of a job."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from cinn_like import reference
from cinn_like.ir import Job, regions_of
from cinn_like.ir.dtypes import Array
from cinn_like.ops import devices_for
from cinn_like.profiles import Accuracy
from cinn_like.reference import Bounded, Sharpness
from ._compare import compare
from ._evidence import Evidence
from ._failure import Failure
from ._verdict import Result

#: The ranges of a shorter program without regions are wide for other reasons than its depth.
_FEWEST_NODES_TO_NARROW = 6


@dataclass(frozen=True)
class Expectation:
    job: Job
    #: For the job's outputs, and then its gradients.
    results: Sequence[Bounded] = ()
    widths: Sequence[Sharpness] = ()
    is_narrowed: bool = False
    #: Whether the reference had the time for the gradients.
    in_time: bool = True

    def compared(self, outputs: Sequence[Array], margins: Sequence[Array | float] | None = None) -> Result:
        """The verdict on these outputs. Every way in gets its verdict on values here."""
        return Evidence(self.job, self.results, self.widths).verdict_on(self._comparison(outputs), margins)

    def failures_in(self, outputs: Sequence[Array]) -> tuple[Failure, ...]:
        """Without the claims, which are the same for any right outputs."""
        return self._comparison(outputs).failures

    def _comparison(self, outputs: Sequence[Array]) -> Result:
        return compare(outputs, self.results, self.job.result_names, self.is_narrowed)


def expectation_of(job: Job, accuracy: Accuracy | None = None, deadline: float = math.inf) -> Expectation:
    is_long = len(job.program.nodes) >= _FEWEST_NODES_TO_NARROW or any(map(regions_of, job.program.nodes))
    with reference.allowing(replace(accuracy or Accuracy(), devices=devices_for(job))):
        outputs = reference.expect(job.program, job.feeds, job.wide_sums)
        if is_narrowed := job.narrows and is_long and any(map(reference.is_blunt, outputs)):
            del outputs  # they are large
            outputs = reference.narrowed(job)
        gradients, in_time = _gradients(job, deadline)
        widths = reference.sharpness(job, outputs + gradients, is_model=is_narrowed or not job.is_lowered)
    return Expectation(job, outputs + gradients, widths, is_narrowed, in_time)


def _gradients(job: Job, deadline: float) -> tuple[list[Bounded], bool]:
    if not (names := job.differentiated):
        return [], True
    try:
        return reference.expect_gradients(job.program, job.feeds, job.cotangents, names, deadline), True
    except TimeoutError:
        return reference.unknown_gradients(job.feeds, names), False
