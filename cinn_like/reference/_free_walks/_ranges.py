"""Runs the walks through a job."""

import numpy as np

from cinn_like.ir import Job, nodes_in, results_of
from cinn_like.ir.dtypes import Array
from .._bounded import Bounded, exact, moved
from ._rounding import MOST_WALKS, Rounding, Walks
from ._running import Runner
from ._span import spanned
from ._walked import Walked

#: There are fewer walks where a computed tensor would otherwise have more elements than this in all of them.
_MOST_ELEMENTS, _FEWEST_WALKS = 2**22, 16


def with_free_walks(job: Job, outputs: list[Bounded]) -> list[Bounded]:
    """Gives values and ranges to the elements that are left out."""

    def filled(x: Bounded, walked: Walked) -> Bounded:
        if x.own_test is not None or not x.left_out.any():
            return x
        return moved(lambda old, new: np.where(x.left_out, new, old), x, spanned(x.dtype, walked))

    with np.errstate(all="ignore"):
        return list(map(filled, outputs, free_walks(job)))


def free_walks(job: Job) -> list[Walked]:
    """Each output in every walk."""
    largest = max((x.size for x in results_of(nodes_in(job.program))), default=0)
    walks = Walks(np.arange(min(max(_MOST_ELEMENTS // (largest + 1), _FEWEST_WALKS), MOST_WALKS)))
    runner, inputs = Runner(len(walks), job.wide_sums), [_fed(job.feeds[x.name], walks) for x in job.program.inputs]
    outputs = runner.step_of_graph(job.program)(walks, inputs)
    runner.visits.judge()
    return list(outputs)


def _fed(feed: Array, walks: Walks) -> Walked:
    """Some walks flush a subnormal input."""
    x = exact(feed)
    if x.is_exact or x.is_complex:
        return Walked(x.wide[None])
    return Walked(Rounding("cast", x.dtype, 0)(walks, x.wide[None], np.zeros((1, *x.shape))))
