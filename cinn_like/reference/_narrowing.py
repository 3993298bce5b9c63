"""The outputs of a deep program, with ranges that come from sampling and no longer from the worst case."""

from cinn_like.ir import Job
from ._bounded import Bounded
from ._free_walks import with_free_walks
from ._giving_up import Patience, giving_up
from ._interpreter import expect_with, reference
from ._lockstep import Lockstep


def narrowed(job: Job, earlier: Patience | None = None) -> list[Bounded]:
    lockstep = Lockstep(reference, wide_sums=job.wide_sums)
    with giving_up(earlier) as patience:
        outputs = expect_with(lockstep, job.program, job.feeds)
    outputs = [Bounded(x.value, x.low, x.high, x.left_out, own_test=x.own_test) for x in outputs]  # without the walks
    return with_free_walks(job, outputs, has_parted=patience.has_given_up or bool(lockstep.doubtful_loops))
