"""The error that a check would have noticed. It is a promise: a result with that error is `wrong`."""

import decimal
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from cinn_like.ir.dtypes import Array, finfo
from cinn_like.reference import Bounded, Sharpness, masked, negligible, span_of, ulp

#: A claim reaches so many times the median of the elements' least errors. Any that are wider still are named as
#: exceptions, so that they do not blunt the claim for all.
_REACH = 3

_SAMPLE = 1023


@dataclass(frozen=True, eq=False)
class Claim:
    """Of one result."""

    name: str
    #: In the result's own units. 0 stands for any error, and None for no claim, if no element is sharp.
    error: float | None
    #: The size of a typical element. It is 0 if the result is 0 but for rounding.
    size: float
    #: For each element, the least error that is sure to be noticed. It is infinite where none is.
    errors: Array = field(repr=False)
    #: The elements that decide the claim. Padding, copies and masked places do not, if others have a range.
    computed: Array = field(repr=False)
    #: Errors with this root mean square over the rounded elements would have been noticed too, wherever they lie. So
    #: would the result times 1 plus or minus `scale`. None if its errors were not judged together.
    together: float | None = None
    scale: float | None = None

    @property
    def covered(self) -> Array:
        """The elements for which the claim holds."""
        return np.asarray(self.errors <= (self.error or 0))

    @property
    def relative_error(self) -> float | None:
        """As a multiple of a typical element."""
        if not self.error:
            return self.error
        return rounded_up(min(self.error / self.size, 1e308)) if self.size else None


def claim_for(name: str, x: Bounded, found: Sharpness, margin: Array | float = 0) -> Claim:
    """`margin` is how much further than its range each real element may be off and still pass."""
    if x.own_test is not None:
        return Claim(name, None, 0, np.broadcast_to(np.inf, x.shape), np.broadcast_to(True, x.shape))
    real = x.split
    if real.is_exact and not (np.any(margin) or x.left_out.any()) and np.isfinite(real.value).all():
        return Claim(name, 0, found.size, np.broadcast_to(0.0, x.shape), np.broadcast_to(True, x.shape))
    with np.errstate(all="ignore"):
        spans = np.where(real.left_out | ~np.isfinite(real.value), np.inf, span_of(real) + margin)
        errors = _least_errors(real, spans)
        is_sharp = np.isfinite(errors) & ~found.too_wide
        if x.is_integral or not spans[is_sharp].any():
            errors = np.where(spans > 0, errors, 0)
        computed = _computed(real, spans)
        if x.is_complex:  # the error may point in any direction
            errors = np.hypot.reduce(errors, -1)
            is_sharp, computed = np.asarray(is_sharp.all(-1)), np.asarray(computed.any(-1))
        deciding = is_sharp & computed if (is_sharp & computed).any() else is_sharp
        sizes = abs(x.wide.astype(np.float64) if x.is_integral else x.wide)
        error = _claimed(errors[deciding], sizes[deciding]) if deciding.any() else None
        claim = Claim(name, error, found.size, errors, computed)
    if x.spread is None or not x.spread.is_sharp or np.any(margin):
        return claim
    scale = x.spread.noticed_scale + float(finfo(x.dtype).eps) / 2  # rounding the scaled result may undo so much
    return replace(claim, together=rounded_up(x.spread.noticed), scale=rounded_up(scale))


def _computed(x: Bounded, spans: Array) -> Array:
    """The elements that decide a claim. Exact ones do only if no other has a range, or else padding would."""
    matters = ~masked(x) & (x.left_out | ~np.isinf(x.value))
    is_rounded = matters & (spans >= negligible(x))
    return np.asarray(is_rounded if x.is_float and (is_rounded & np.isfinite(spans)).any() else matters)


def joint_claim(claims: Sequence[Claim]) -> float | None:
    """One relative error for all results. Among hundreds, as in a training step, a few may be named as exceptions."""
    if not (errors := [error for claim in claims if (error := claim.relative_error) is not None]):
        return None
    usual = np.quantile(errors, 0.9, method="higher")
    return max(error for error in errors if not usual or error <= _REACH * usual)


def _least_errors(x: Bounded, spans: Array) -> Array:
    """Such an error takes any right value out of its range, also once the sum is rounded to the dtype."""
    if x.is_integral:
        return np.asarray(spans + 1)
    step = ulp(np.maximum(abs(x.low), abs(x.high)) + spans, x.dtype).astype(np.float64)
    return np.where(np.isfinite(spans), (spans + step) * (1 + float(finfo(x.dtype).eps)), np.inf)


def _claimed(errors: Array, sizes: Array) -> float:
    """The median is weighted by size, since a few large elements may be all that matters, as in a saturated softmax."""
    totals = np.cumsum(sizes / sizes.max() if sizes.any() else np.ones(sizes.size))
    # Sorting millions of elements would take longer than working them out, so a sample is drawn by size.
    sample = errors[np.searchsorted(totals, (np.arange(_SAMPLE) + 0.5) / _SAMPLE * totals[-1])]
    return rounded_up(float(np.max(errors, initial=0, where=errors <= _REACH * np.median(sample))))


def rounded_up(figure: float) -> float:
    """To two digits, so that the figure as it is printed keeps the promise."""
    return float(decimal.Context(prec=2, rounding=decimal.ROUND_UP).create_decimal(repr(figure)))
