"""Runs the walks through a job."""

import numpy as np

from cinn_like.ir import Job, nodes_in, results_of
from cinn_like.ir.dtypes import Array
from .._backward import SOLVERS
from .._bounded import Bounded, exact, moved
from .._probes import unsettled
from ._rounding import MOST_WALKS, Rounding, Walks
from ._running import Runner
from ._span import spanned
from ._visits import is_qr_in_a_loop
from ._walked import Walked, marked, unknown_in

#: There are fewer walks where a computed tensor would otherwise have more elements than this in all of them.
_MOST_ELEMENTS, _FEWEST_WALKS = 2**22, 24

#: So many elements a program may compute, if the walks are only a second try at what wide ranges have left out.
_MOST_FOR_A_SECOND_TRY = 2**19


def with_free_walks(job: Job, outputs: list[Bounded], has_parted: bool = True) -> list[Bounded]:
    """Gives values and ranges to the elements that are left out.

    `has_parted` says that ranges could not follow a loop or a pivot. Otherwise a small program gets the walks too, for
    what was left out only because a range held a step, such as a tie among indices.
    """
    with np.errstate(all="ignore"):
        gaps = [x.left_out & (x.own_test is None) for x in outputs]
        if not has_parted and any(map(np.any, gaps)):
            is_small = sum(x.size for x in results_of(nodes_in(job.program))) <= _MOST_FOR_A_SECOND_TRY
            gaps = [gap & ~stays for gap, stays in zip(gaps, unsettled(job), strict=True)] if is_small else []
        if not any(map(np.any, gaps)) and not (has_parted and job.sites):
            return outputs
        if any(map(is_qr_in_a_loop, job.sites)):  # no result may rest on one that the walks have set aside
            gaps = [np.full(x.shape, x.own_test is None) for x in outputs]
        return [_filled(*each, has_parted) for each in zip(outputs, gaps, free_walks(job), strict=True)]


def _filled(x: Bounded, gap: Array, walked: Walked, has_parted: bool) -> Bounded:
    if not gap.any():
        return x
    new = spanned(x.dtype, walked)
    if not has_parted and x.is_float:  # the range may have held a pole, and a backend may come nearer than any walk
        gap = gap & ~((new.low < 0) & (new.high > 0))
    return moved(lambda old, new: np.where(gap, new, old), x, new)


def free_walks(job: Job) -> list[Walked]:
    """Each output in every walk."""
    largest = max((x.size for x in results_of(nodes_in(job.program))), default=0)
    walks = Walks(np.arange(min(max(_MOST_ELEMENTS // (largest + 1), _FEWEST_WALKS), MOST_WALKS)))
    runner = Runner(len(walks), job.wide_sums, job.sites)
    inputs = [_fed(job.feeds[x.name], walks) for x in job.program.inputs]
    outputs = runner.step_of_graph(job.program)(walks, inputs)
    runner.visits.judge()
    if runner.has_stopped_some:  # an integer in doubt may count trips
        outputs = [_unknown_where(x, (x.array != x.array[0]) & (x.array.dtype.kind in "iu")) for x in outputs]
    if any(node.op in SOLVERS for node in nodes_in(job.program)):  # its NaN stands for any value
        outputs = [_unknown_where(x, x.array != x.array) for x in outputs]
    return list(outputs)


def _unknown_where(x: Walked, mask: Array) -> Walked:
    return marked(x.array, unknown_in(x) | mask)


def _fed(feed: Array, walks: Walks) -> Walked:
    """Some walks flush a subnormal input."""
    x = exact(feed)
    if x.is_exact or x.is_complex:
        return Walked(x.wide[None])
    return Walked(Rounding("cast", x.dtype, 0)(walks, x.wide[None], np.zeros((1, *x.shape))))
