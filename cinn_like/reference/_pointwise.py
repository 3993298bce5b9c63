"""Carries ranges through a function that works element by element."""

import functools
import itertools
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from cinn_like.ir.dtypes import SMALL_INTEGERS, Array, DType, is_float, is_integral
from ._bounded import CORRECT, Bounded, point, rounded, values_only, wide_dtype
from ._floats import greater, lesser


def pointwise(
    function: Callable[..., Any],
    *operands: Bounded,
    dtype: DType | None = None,
    ulps: float = CORRECT,
    slack: Any = None,
    turns: Sequence[float] = (),
    signed_zero: bool = False,
) -> Bounded:
    """`function` of the operands' wide arrays, which broadcast. The result has `dtype`, or the first operand's.

    In each float operand, the function must be monotone between zero and the points `turns`, so that its
    extremes lie there or at the ends of a range. Of integers nothing is assumed: one that has more than two
    right values is left out. `signed_zero` demands the sign of a zero result.
    """
    dtype = operands[0].dtype if dtype is None else dtype
    if dtype in SMALL_INTEGERS:
        function = _wrapping(function, dtype)
    left_out = functools.reduce(operator.or_, map(_has_no_usable_range, operands))
    value = low = high = np.asarray(function(*(x.wide for x in operands)))
    if not all(x.is_exact for x in operands):
        for corner in itertools.product(*(_samples(x, turns) for x in operands)):
            sample = function(*corner)
            low, high = lesser(low, sample), greater(high, sample)
            if is_float(dtype):
                left_out = left_out | (np.isnan(sample) != np.isnan(value))
    if is_integral(dtype):
        return Bounded(value.astype(dtype, copy=False), low, high, left_out)
    if values_only.get():
        return point(dtype, value)

    result = rounded(dtype, value, *_opened_at_overflow(low, high, operands), left_out, ulps, slack)
    if not signed_zero:
        return result
    # An approximated function must give an exact zero only for an argument of zero.
    return result.with_zeros_of(low, high, where=ulps == CORRECT or operands[0].wide == 0)


def _wrapping(function: Callable[..., Any], dtype: DType) -> Callable[..., Any]:
    return lambda *arrays: np.asarray(function(*arrays)).astype(dtype).astype(wide_dtype(dtype))


def _has_no_usable_range(x: Bounded) -> Array:
    if x.is_exact or x.low.dtype.kind not in "iu":
        return x.poison
    return np.asarray(x.left_out | ((x.low != x.high) & (x.low + 1 != x.high)))


def _samples(x: Bounded, turns: Sequence[float]) -> list[Array]:
    if x.is_exact:
        return [x.low]
    samples = [x.low, x.high]
    if x.is_float:
        if (across := np.signbit(x.low) & ~np.signbit(x.high)).any():
            samples += [np.where(across, zero, x.low) for zero in (-0.0, 0.0)]
        samples += [np.clip(x.low.dtype.type(turn), x.low, x.high) for turn in turns]
    return samples


def _opened_at_overflow(low: Array, high: Array, operands: Sequence[Bounded]) -> tuple[Array, Array]:
    """Where finite operands overflow even the wide dtype, the range gets a finite end, to mark it as an overflow."""
    if not (np.isinf(low).any() or np.isinf(high).any()):
        return low, high
    finite = functools.reduce(operator.and_, (np.isfinite(x.wide) for x in operands))
    huge = np.finfo(low.dtype).max / 2
    return np.where(finite & (low == np.inf), huge, low), np.where(finite & (high == -np.inf), -huge, high)
