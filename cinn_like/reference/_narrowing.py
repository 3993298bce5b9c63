"""The outputs of a deep program, with ranges that come from sampling and no longer from the worst case."""

from collections.abc import Mapping, Sequence

import numpy as np

from cinn_like.ir import Job, nodes_in
from cinn_like.ir.dtypes import Array
from ._bounded import Bounded, moved
from ._free_walks import FreeWalk, spanned
from ._interpreter import expect_with, reference
from ._lockstep import WALKS, Lockstep, Sampled
from ._sharpness import Sharpness, sharpness_of_output, size_of_feeds, typical_move
from .control import TooManyTrips


def narrowed(job: Job, platform: str) -> tuple[list[Bounded], list[Sharpness]]:
    nodes = list(nodes_in(job.program))
    lockstep = Lockstep(reference, platform, wide_sums=job.wide_sums, gross_error=max(4, len(nodes)) ** -0.5)
    outputs = expect_with(lockstep, job.program, job.feeds)
    with np.errstate(all="ignore"):
        causes = _Causes(outputs, job.feeds)
        outputs = [Bounded(x.value, x.low, x.high, x.left_out, own_test=x.own_test) for x in outputs]
        if lockstep.doubtful_loops:
            outputs = _with_free_walks(job, platform, outputs)
        return outputs, [
            sharpness_of_output(x if x.own_test else x.split, position, causes) for position, x in enumerate(outputs)
        ]


def _with_free_walks(job: Job, platform: str, outputs: list[Bounded]) -> list[Bounded]:
    """Fills in the elements that are left out."""
    rng = np.random.default_rng(0)
    walkers = (FreeWalk(reference, platform, wide_sums=job.wide_sums, walk=walk, rng=rng) for walk in range(WALKS))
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


class _Causes:
    """What the walks say of each output. It keeps little, since they are large."""

    def __init__(self, outputs: Sequence[Bounded], feeds: Mapping[str, Array]) -> None:
        self._size_of_inputs = size_of_feeds(feeds)
        self._unspecified = list(map(_unspecified_parts, outputs))
        self._moves = list(map(_gross_move, outputs))

    def unspecified(self, position: int) -> Array:
        return self._unspecified[position]

    def sensitivity(self, position: int) -> float:
        """Gross errors can make an unstable program overflow, which must not excuse its ranges."""
        return min(self._moves[position], self._size_of_inputs)

    def size_of_inputs(self) -> float:
        return self._size_of_inputs


def _unspecified_parts(x: Bounded) -> Array:
    mask = x.unspecified if isinstance(x, Sampled) else x.poison
    return np.stack([mask] * 2, -1) if x.is_complex else mask


def _gross_move(x: Bounded) -> float:
    return typical_move(abs(x.walks[WALKS] - x.wide)) if isinstance(x, Sampled) and not x.is_integral else 0.0
