"""Whether the ranges of a result are narrow enough to tell a wrong answer. docs/numerics.md explains the rule."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cinn_like.ir import Job
from cinn_like.ir.dtypes import DTYPES, SMALL_FLOATS, Array, finfo, is_integral, underflow
from ._bounded import Bounded
from ._floats import root_mean_square
from ._probes import Origin, Probes, span_of

#: A median is taken of at most about so many elements.
_SAMPLE = 4096

#: A result counts as cancelled if its terms are so many times larger.
_CANCELLATION = 4

#: How many times its share of a range the wide dtype's own rounding may leave of a true zero.
_RESIDUE = 16


@dataclass(frozen=True, eq=False)
class Sharpness:
    """Of one result. A complex one is taken as its two parts."""

    #: Whether a wrong answer would have been noticed.
    is_conclusive: bool
    #: The elements that rounding leaves in doubt: their range would let a plainly wrong value pass, or they have none.
    too_wide: Array
    #: The median half-range, over the typical size of an element.
    width: float = 0.0
    #: Whether it is only what rounding leaves of terms that cancel, and so was measured against those.
    cancels: bool = False
    #: The ops from which its unspecified elements come.
    origins: Sequence[Origin] = ()


def sharpness(job: Job, results: Sequence[Bounded], platform: str = "cpu", is_model: bool = False) -> list[Sharpness]:
    """For each of `results`: the reference for the job's outputs, and then for any gradients.

    A test of one op may mean to leave most of it unspecified. In a model that spreads from one overflow, and is doubt.
    """
    probes = Probes(job, platform, is_model)
    with np.errstate(all="ignore"):
        return [
            _of_output(job, x, position, probes, is_model)
            if x.typical_size is None
            else _of_gradient(x, x.typical_size)
            for position, x in enumerate(result if result.own_test else result.split for result in results)
        ]


def is_blunt(x: Bounded) -> bool:
    """Whether narrower ranges would be worth having."""
    if x.own_test is not None:
        return False
    x = x.split
    with np.errstate(all="ignore"):
        size = max(size_of(x), negligible(x))
        wide = np.count_nonzero(~(_spans(x) < size))
        return bool(wide > (x.value.size - wide) / 100) or (
            x.is_float and _width(x, size) > min(256 * float(finfo(x.dtype).eps), 1 / 32)
        )


def size_of(x: Bounded) -> float:
    """That of a typical element."""
    return root_mean_square(x.value[~x.left_out])


def negligible(x: Bounded) -> float:
    """A range below this size only allows for underflow."""
    if x.is_integral:
        return 1
    return (2**24 if DTYPES[x.dtype].may_flush else 2 if x.dtype in SMALL_FLOATS else 16) * underflow(x.dtype)


def _of_output(job: Job, x: Bounded, position: int, probes: Probes, is_model: bool) -> Sharpness:
    nowhere = np.broadcast_to(False, x.shape)
    if x.own_test is not None or (x.is_exact and not x.left_out.any()):
        return Sharpness(True, nowhere)
    spans, width = _spans(x), _width(x, max(size_of(x), negligible(x)))
    # Exact elements do not set the scale, or a cache of large numbers would excuse the ranges of those added to it.
    size = max(root_mean_square(x.value[~x.left_out & (spans >= negligible(x))]), negligible(x))
    if not (blunt := ~(spans < size)).any():
        return Sharpness(True, nowhere, width)

    witnesses = _witnesses(x, ~blunt, is_generated=not job.narrows)

    def is_outweighed(doubtful: Array, may_probe: bool = True) -> bool:
        """Padding, masked places and copies of inputs have no say, since no arithmetic made them."""
        if (count := doubtful.sum()) <= (witnesses & (spans > 0)).sum():
            return True
        return bool(may_probe and count <= witnesses.sum() and count <= (witnesses & probes.computed(position)).sum())

    # Finding a cause takes another run of the program, which a few wide ranges among many narrow ones are not worth.
    needs_a_cause = x.poison.any() or not is_outweighed(blunt, may_probe=False)
    unspecified, cancels = blunt & probes.unspecified(position) if needs_a_cause else nowhere, False
    if is_model:  # where it has a range at all, that range is simply too wide
        unspecified = unspecified & x.poison
    if x.is_float and not is_outweighed(blunt & ~unspecified):
        terms = _size_of_cancelled_terms(job, x, position, probes)
        if cancels := terms > _CANCELLATION * size:
            blunt, width = ~(spans < terms), _width(x, terms)
            witnesses = ~blunt & ~np.isnan(x.value)
    too_wide, origins = blunt & ~unspecified, probes.origins(position) if x.poison.any() else []
    is_conclusive = is_outweighed(too_wide | x.poison if is_model else too_wide)
    return Sharpness(is_conclusive, too_wide, width, cancels, origins)


def _witnesses(x: Bounded, sharp: Array, is_generated: bool) -> Array:
    """The sharp elements that may speak for doubtful ones. One that may be 0 or is NaN stays right under most faults.

    A generated case is given zeros and NaNs on purpose, so there those count, unless zeros alone would pass.
    """
    if x.is_integral:
        return sharp
    is_nan, is_not_zero = sharp & np.isnan(x.value), sharp & ((x.low > 0) | (x.high < 0))
    if is_generated and (is_nan | is_not_zero).any():
        return np.asarray(is_nan | is_not_zero | (sharp & (span_of(x) < negligible(x))))
    return np.asarray(is_not_zero)


def _size_of_cancelled_terms(job: Job, x: Bounded, position: int, probes: Probes) -> float:
    """What to measure an output against if it is far smaller than its terms, and otherwise 0.

    A generated case asks whether ops work, and a lost term would show. A user asks for the result itself, so theirs
    counts as cancelled only if it is zero in exact arithmetic.
    """
    inputs = [size for feed in job.feeds.values() if not is_integral(feed.dtype) and (size := root_mean_square(feed))]
    if x.left_out.all():
        return 0.0
    if not job.narrows:
        return probes.sensitivity(position) or (0.0 if size_of(x) else max(inputs, default=0.0))
    residue = _RESIDUE * float(np.finfo(x.low.dtype).eps) / float(finfo(x.dtype).eps) * span_of(x)
    unrounded = probes.unrounded(position)
    is_zero = unrounded is not None and (~x.left_out & ((residue == 0) | (abs(unrounded) <= residue))).all()
    return statistics.median_low(inputs) if is_zero and inputs else 0.0


def _of_gradient(x: Bounded, size: float) -> Sharpness:
    """Most elements of a large gradient are left out by design, since it is sampled."""
    size = max(size, negligible(x))
    too_wide = ~x.left_out & ~(span_of(x) < size)
    wide, judged = np.count_nonzero(too_wide), np.count_nonzero(~x.left_out)
    is_conclusive = not x.value.size or (judged > 0 and wide + x.kinks <= judged - wide)
    return Sharpness(bool(is_conclusive), too_wide, _width(x, size))


def _spans(x: Bounded) -> Array:
    """An element that is left out is as good as unbounded."""
    return np.where(x.left_out, np.inf, span_of(x))


def _width(x: Bounded, size: float) -> float:
    # The exact zeros that a ReLU or a mask leaves would hide how wide the other ranges are.
    spans = _spans(x)
    spans = spans[np.isfinite(spans) & ((spans > 0) | (x.value != 0) | x.is_integral)]
    width = float(np.median(spans[:: spans.size // _SAMPLE + 1])) / 2 / size if spans.size else 0.0
    return min(width, float(np.finfo(float).max))
