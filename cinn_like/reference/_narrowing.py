"""The outputs of a deep program, with ranges that come from sampling and no longer from the worst case."""

import numpy as np

from cinn_like.ir import Job
from ._bounded import Bounded, moved
from ._free_walks import FreeWalk, spanned
from ._interpreter import expect_with, reference
from ._lockstep import WALKS, Lockstep
from .control import TooManyTrips


def narrowed(job: Job) -> list[Bounded]:
    lockstep = Lockstep(reference, wide_sums=job.wide_sums)
    outputs = expect_with(lockstep, job.program, job.feeds)
    outputs = [Bounded(x.value, x.low, x.high, x.left_out, own_test=x.own_test) for x in outputs]  # without the walks
    with np.errstate(all="ignore"):
        return _with_free_walks(job, outputs) if lockstep.doubtful_loops else outputs


def _with_free_walks(job: Job, outputs: list[Bounded]) -> list[Bounded]:
    """Gives ranges to the elements that a loop with a doubtful number of trips has left out."""
    rng = np.random.default_rng(0)
    walkers = (FreeWalk(reference, wide_sums=job.wide_sums, walk=walk, rng=rng) for walk in range(WALKS))
    try:
        walks = [expect_with(walker, job.program, job.feeds) for walker in walkers]
    except TooManyTrips:  # the noise keeps a loop from converging
        return outputs

    def filled(position: int, x: Bounded) -> Bounded:
        if x.own_test is not None:
            return x
        free = spanned(x, [walk[position] for walk in walks])
        return moved(lambda old, new: np.where(x.left_out, new, old), x, free)

    return [filled(position, x) for position, x in enumerate(outputs)]
