"""What the reference expects of a job."""

import contextlib
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from cinn_like import reference
from cinn_like.ir import Job
from cinn_like.ir.dtypes import Array
from cinn_like.ops import devices_for
from cinn_like.profiles import Accuracy
from cinn_like.reference import Bounded, Sharpness
from cinn_like.worker import Unchecked
from ._compare import compare
from ._evidence import Evidence
from ._failure import Failure
from ._observer import Ended, Observer
from ._verdict import Result


@dataclass(frozen=True)
class Expectation:
    job: Job
    #: For the job's outputs, and then its gradients.
    results: Sequence[Bounded] = ()
    widths: Sequence[Sharpness] = ()
    is_narrowed: bool = False
    #: Whether the reference had the time for the gradients.
    in_time: bool = True
    #: For a module with sites.
    observer: Observer | None = None

    def compared(self, outputs: Sequence[Array], margins: Sequence[Array | float] | None = None) -> Result:
        """The verdict on these outputs. Every way in gets its verdict on values here."""
        if self.observer is not None:
            margins = self.observer.margins(self.results, margins)
        result = Evidence(self.job, self.results, self.widths).verdict_on(self._comparison(outputs), margins)
        return result if self.observer is None else self.observer.settled(result, self.failures_in)

    def failures_in(self, outputs: Sequence[Array]) -> tuple[Failure, ...]:
        """Without the claims, which are the same for any right outputs."""
        return self._comparison(outputs).failures

    def _comparison(self, outputs: Sequence[Array]) -> Result:
        return compare(outputs, self.results, self.job.result_names, self.is_narrowed)


def expectation_of(job: Job, accuracy: Accuracy | None = None, deadline: float = math.inf) -> Expectation:
    if not job.sites:
        return _expectation(job, accuracy, deadline, None)
    with reference.observing(observer := Observer(job)):
        while True:
            try:
                return _expectation(job, accuracy, deadline, observer)
            except reference.NotVisited as missed:
                observer.note_missed(missed.visit)
            except reference.TooManyTrips:
                if observer.lack:  # the loop was given zeros
                    raise Unchecked(observer.lack) from None
                raise


def verdict_on_ending(job: Job, accuracy: Accuracy) -> Result:
    """For a module whose run has ended at a callback, and so has no outputs."""
    observer = Observer(job)
    with reference.observing(observer), reference.allowing(accuracy), reference.giving_up(), contextlib.suppress(Ended):
        reference.expect(job.program, job.feeds, job.wide_sums)
    return observer.of_the_ending()


def recalling(job: Job) -> contextlib.AbstractContextManager[None]:
    """In the block, the reference can work out the job's nodes one by one."""
    return reference.observing(Observer(job))


def _expectation(job: Job, accuracy: Accuracy | None, deadline: float, observer: Observer | None) -> Expectation:
    with reference.allowing(replace(accuracy or Accuracy(), devices=devices_for(job))):
        outputs, is_narrowed = reference.expected_outputs(job, lambda: bool(observer and observer.has_blunt_operands))
        gradients, in_time = _gradients(job, deadline)
        widths = reference.sharpness(job, outputs + gradients, is_model=is_narrowed or not job.is_lowered)
    return Expectation(job, outputs + gradients, widths, is_narrowed, in_time, observer)


def _gradients(job: Job, deadline: float) -> tuple[list[Bounded], bool]:
    if not (names := job.differentiated):
        return [], True
    try:
        return reference.expect_gradients(job.program, job.feeds, job.cotangents, names, deadline), True
    except TimeoutError:
        return reference.unknown_gradients(job.feeds, names), False
