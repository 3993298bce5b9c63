"""Functions that modules use and the builder lacks. docs/numerics.md has their bounds."""

from typing import Any

import numpy as np

from cinn_like.ir.dtypes import FLOAT64, Array, finfo
from ._accuracy import budget
from ._bounded import Bounded, rounded
from ._interpreter import reference
from ._pointwise import pointwise
from .fold import running
from .special import from_scipy, inner_eps

#: Where exp(-|x|) * I1(x) has its extremes.
_PEAK = 1.5451272580


@reference("bessel_i1e")
def _bessel_i1e(operands: list[Bounded]) -> Bounded:
    (x,), i1e = operands, from_scipy("i1e")
    # The terms of Chebyshev's series cancel towards the end of its interval, at 8.
    slack = 32 * inner_eps(x) * abs(i1e(x.wide))
    return pointwise(i1e, x, ulps=1, slack=slack, turns=[-_PEAK, _PEAK])


@reference("zeta")
def _zeta(operands: list[Bounded]) -> Bounded:
    """The sum of (q + k)^-x over k = 0, 1, 2 and so on."""
    (x, q), zeta = operands, from_scipy("zeta")
    # The terms before the sign changes are no larger than those of a series that starts next to 0 from the other side.
    fraction = q.wide - np.floor(q.wide)
    total = np.where(q.wide > 0, zeta(x.wide, q.wide), zeta(x.wide, fraction) + zeta(x.wide, 1 - fraction))
    # Each term is a power of a rounded sum. They are added up, beside an integral that is a power too.
    error = inner_eps(x) * (budget("pow", FLOAT64) + 12 + abs(x.wide))
    result = pointwise(zeta, x, q, ulps=1, slack=error * total)
    meets_a_pole = (np.minimum(np.floor(q.high), 0) >= q.low) | ((x.low <= 1) & (x.high > 1))
    return result.leaving_out(meets_a_pole | ((q.low < 0) & (x.low < x.high)) | np.isinf(x.wide) | np.isinf(q.wide))


@reference("cumlogsumexp")
def _cumlogsumexp(operands: list[Bounded], axis: int, reverse: bool) -> Bounded:
    """A step passes on a weighted mean of its operands' errors, so in any order they grow no faster than in a sum."""
    (x,) = operands

    def fold(ufunc: np.ufunc, a: Array) -> Any:
        return running(ufunc, a, axis, reverse)

    value, count = fold(np.logaddexp, x.wide), fold(np.add, np.ones(x.shape))
    low, high = (value, value) if x.is_exact else (fold(np.logaddexp, x.low), fold(np.logaddexp, x.high))
    # The logarithms that the steps add come to at most log(count), with their weights.
    of_logarithms = (budget("exp", x.dtype) + budget("log1p", x.dtype) + 1) * np.log(count)
    slack = float(finfo(x.dtype).eps) * ((count - 1) * (abs(value) + 1) / 2 + of_logarithms)
    return rounded(x.dtype, value, low, high, fold(np.logical_or, x.poison), slack=slack)
