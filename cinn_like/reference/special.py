"""Functions that real programs use. The values of those that NumPy lacks are SciPy's, which works in float64."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from cinn_like.ir.dtypes import FLOAT64, Array, accumulator, finfo
from cinn_like.ops import Context
from ._accuracy import approximated, budget
from ._arithmetic import multiply_add
from ._bounded import Bounded, picked_from, values_only
from ._floats import round_to
from ._interpreter import reference
from ._pointwise import pointwise

reference("log1p")(functools.partial(approximated, "log1p", np.log1p))
reference("expm1")(functools.partial(approximated, "expm1", np.expm1))


def from_scipy(name: str) -> Callable[..., Array]:
    import scipy.special  # late, since it takes as long to import as the rest of the reference

    return lambda *xs: np.asarray(getattr(scipy.special, name)(*(x.astype(FLOAT64) for x in xs)), xs[0].dtype)


def inner_eps(x: Bounded) -> float:
    """The epsilon of the arithmetic inside the function, which is in float32 for a 16-bit float."""
    return float(finfo(accumulator(x.dtype)).eps)


@reference("round_away")
def _round_away(x: Bounded) -> Bounded:
    return pointwise(
        lambda a: np.copysign(np.trunc(a) + (abs(np.modf(a)[0]) >= 0.5) * np.sign(a), a), x, signed_zero=True
    )


@reference("erfc")
def _erfc(x: Bounded) -> Bounded:
    def erfc(a: Array) -> Any:
        if x.dtype != FLOAT64:
            return from_scipy("erfc")(a)
        # SciPy's own erfc rounds a * a to float64, and so is hundreds of ULP off in the tail.
        return np.where(a > 0.5, np.exp(-a * a) * from_scipy("erfcx")(a), from_scipy("erfc")(a))

    # The argument of exp(-x * x) is rounded.
    slack = None if values_only.get() else inner_eps(x) * np.clip(x.wide, 0, 30) ** 2 * erfc(x.wide)
    return approximated("erfc", erfc, x, slack=slack)


@reference("erf_inv")
def _erf_inv(x: Bounded) -> Bounded:
    # The usual formulas start from log(1 - x * x), so near 1 they magnify the rounding of x * x by the slope.
    slope = np.exp(from_scipy("erfinv")(x.wide) ** 2)
    slack = inner_eps(x) * abs(x.wide) * slope / 2
    return approximated("erf_inv", lambda a: np.copysign(from_scipy("erfinv")(a), a), x, slack=slack)


def _may_meet_a_pole(x: Bounded) -> Array:
    return np.asarray(np.minimum(np.floor(x.high), 0) >= x.low)


@reference("lgamma")
def _lgamma(x: Bounded) -> Bounded:
    def lgamma(a: Array) -> Any:
        return np.where(np.isinf(a), np.inf, from_scipy("gammaln")(a))

    # The usual formulas add terms that cancel at the function's zeros, so the error follows those terms.
    slack = 16 * inner_eps(x) * (1 + abs(lgamma(1 + abs(x.wide))))
    # Between two poles the function is convex, so its tangent bounds it from below.
    slack = slack + np.where(x.radius > 0, abs(from_scipy("digamma")(x.wide)) * x.radius, 0)
    result = pointwise(lgamma, x, ulps=budget("lgamma", x.dtype), slack=slack)
    return result.leaving_out(_may_meet_a_pole(x) & x.is_ambiguous)


@reference("digamma")
def _digamma(x: Bounded) -> Bounded:
    def digamma(a: Array) -> Any:
        # SciPy's own reflection loses digits to the right of each pole.
        pi = np.arccos(a.dtype.type(-1))
        return np.where(
            a < 0, from_scipy("digamma")(1 - a) - pi / np.tan(pi * (a - np.rint(a))), from_scipy("digamma")(a)
        )

    slack = 16 * inner_eps(x) * (1 + np.log1p(abs(x.wide)))  # for terms that cancel, as in lgamma
    result = pointwise(digamma, x, ulps=budget("digamma", x.dtype), slack=slack)
    return result.leaving_out(_may_meet_a_pole(x))


@reference("nextafter")
def _nextafter(x: Bounded, y: Bounded) -> Bounded:
    def nextafter(a: Array, b: Array) -> Any:
        return np.nextafter(round_to(a, x.dtype), round_to(b, x.dtype)).astype(a.dtype)

    return picked_from(pointwise(nextafter, x, y), x, y)


def _fused(x: Array, y: Array, z: Array) -> Any:
    """Products of halves of float64 numbers are exact in longdouble, so little is lost where z cancels x * y."""

    def halves(a: Array) -> tuple[Array, Array]:
        fraction, exponent = np.frexp(a)
        upper = np.ldexp(np.rint(np.ldexp(fraction, 26)), exponent - 26)
        return upper, a - upper

    (x_upper, x_lower), (y_upper, y_lower) = halves(x), halves(y)
    careful = (x_upper * y_upper + z) + (x_upper * y_lower + x_lower * y_upper) + x_lower * y_lower
    return np.where(np.isfinite(careful), careful, x * y + z)


@reference("fma", context=True)
def _fma(ctx: Context, x: Bounded, y: Bounded, z: Bounded) -> Bounded:
    if ctx.chained:
        return multiply_add(x, y, z, chained=True)
    # The wide result has been rounded too, which matters next to a tie.
    own_error = 2 * np.finfo(x.low.dtype).eps * abs(_fused(x.wide, y.wide, z.wide))
    return pointwise(_fused, x, y, z, slack=own_error)
