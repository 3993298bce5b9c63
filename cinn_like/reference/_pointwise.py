"""Carries ranges through a function that works element by element."""

import dataclasses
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
    is_monotone: bool = False,
    limits: tuple[float, float] | None = None,
    keeps_overflow: bool = False,
) -> Bounded:
    """`function` of the operands' wide arrays, which broadcast. The result has `dtype`, or the first operand's.

    In each float operand, the function must be monotone between zero and the points `turns`, so that its
    extremes lie there or at the ends of a range. Unless `is_monotone`, nothing is assumed of integers: one that has
    more than two right values is left out. `signed_zero` demands the sign of a zero result. No error takes a result
    past its `limits`.

    What is computed from an overflow is left out, unless it is a float that is finite either way, as 1 / x is.
    With `keeps_overflow`, it may also be an overflow in turn.
    """
    dtype = operands[0].dtype if dtype is None else dtype
    if dtype in SMALL_INTEGERS:
        function = _wrapping(function, dtype)
    left_out = functools.reduce(operator.or_, (x.left_out if is_monotone else _is_unusable(x) for x in operands))
    value = low = high = np.asarray(function(*(x.wide for x in operands)))
    if not all(x.is_exact for x in operands):
        for corner in itertools.product(*(_samples(x, turns) for x in operands)):
            sample = function(*corner)
            low, high = lesser(low, sample), greater(high, sample)
            if is_float(dtype):
                left_out = left_out | (np.isnan(sample) != np.isnan(value))
        for x in operands:
            if x.is_float and not x.is_exact and (has_overflowed := x.poison & ~x.left_out).any():
                is_usable = np.isfinite(low) & np.isfinite(high) | (keeps_overflow & _is_one_sided(low, high))
                left_out = left_out | (has_overflowed & ~(is_usable & is_float(dtype)))
    if is_integral(dtype):
        return Bounded(value.astype(dtype, copy=False), low, high, left_out)
    if values_only.get():
        return point(dtype, value)

    result = rounded(dtype, value, *_opened_at_overflow(low, high, operands), left_out, ulps, slack)
    if limits is not None:
        result = within(result, *limits)
    if not signed_zero:
        return result
    # An approximated function must give an exact zero only for an argument of zero.
    return result.with_zeros_of(low, high, where=ulps == CORRECT or operands[0].wide == 0)


def within(x: Bounded, lowest: float, highest: float) -> Bounded:
    """x without the part of its range that lies outside. A limit of +0 also rules out -0."""
    if x.is_exact:
        return x
    high = x.high if highest == np.inf else np.minimum(x.high, highest)
    return dataclasses.replace(x, low=np.where(x.low <= lowest, lowest, x.low), high=high)


def _is_one_sided(low: Array, high: Array) -> Array:
    return np.asarray((low > 0) & np.isfinite(low) | (high < 0) & np.isfinite(high))


def _wrapping(function: Callable[..., Any], dtype: DType) -> Callable[..., Any]:
    return lambda *arrays: np.asarray(function(*arrays)).astype(dtype).astype(wide_dtype(dtype))


def has_many_values(x: Bounded) -> Any:
    """The integers that have more than two right values, so that the ends of their range are not all."""
    return not x.is_exact and x.low.dtype.kind in "iu" and (x.low != x.high) & (x.low + 1 != x.high)


def _is_unusable(x: Bounded) -> Array:
    return x.left_out if x.is_exact or x.is_float else np.asarray(x.left_out | has_many_values(x))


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
