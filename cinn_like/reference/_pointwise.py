"""Carries ranges through a function that works element by element."""

import functools
import itertools
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from cinn_like.ir import FLOATS, Array, DType
from cinn_like.reference._bounded import CORRECT, Bounded, rounded
from cinn_like.reference._floats import greater, lesser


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
    left_out = functools.reduce(operator.or_, map(_cannot_be_sampled, operands))
    value = low = high = np.asarray(function(*(x.wide for x in operands)))
    if not all(x.is_exact for x in operands):
        for point in itertools.product(*(_samples(x, turns) for x in operands)):
            sample = function(*point)
            low, high = lesser(low, sample), greater(high, sample)
            if dtype in FLOATS:
                left_out = left_out | (np.isnan(sample) != np.isnan(value))
    if dtype not in FLOATS:
        return Bounded(value, low, high, left_out)

    result = rounded(dtype, value, *_opened_at_overflow(low, high, operands), left_out, ulps, slack)
    if not signed_zero:
        return result
    # An approximation can be trusted to hit zero only at zero.
    return result.with_zeros_of(low, high, where=ulps == CORRECT or operands[0].wide == 0)


def _cannot_be_sampled(x: Bounded) -> Array:
    if x.is_exact or x.dtype.kind not in "iu":
        return x.unusable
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
    """Finite operands can overflow the wide dtype too. A range that starts short of infinity records it."""
    if not (np.isinf(low).any() or np.isinf(high).any()):
        return low, high
    finite = functools.reduce(operator.and_, (np.isfinite(x.wide) for x in operands))
    huge = np.finfo(low.dtype).max / 2
    return np.where(finite & (low == np.inf), huge, low), np.where(finite & (high == -np.inf), -huge, high)
