"""Carries ranges through sums of products. docs/numerics.md derives the bound."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from cinn_like.ir import Array, accumulator, finfo
from cinn_like.reference._bounded import Bounded, rounded


def summed(add_up: Callable[..., Any], *operands: Bounded, count: Any) -> Bounded:
    """A result each element of which is a sum of at most `count` terms, in any order.

    A term is the product of one element of each operand. `add_up` computes the result from one array an
    operand, in the dtype that it is given: a sum along axes, a matrix product, a convolution, a scatter.
    """
    value = np.asarray(add_up(*(x.wide for x in operands)))
    dtype = operands[0].dtype
    if not operands[0].is_float:
        return Bounded(value, value, value, _reached(add_up, [x.in_doubt for x in operands]))

    finite = [np.isfinite(x.wide) for x in operands]
    sizes = [np.where(mask, abs(x.wide), 0) for x, mask in zip(operands, finite, strict=True)]
    total_size = np.asarray(add_up(*sizes))
    wide_info = finfo(accumulator(dtype))
    left_out = _reached(add_up, [x.unusable for x in operands]) | (total_size > float(wide_info.max))
    slack = _rounding_error(value, total_size, np.sqrt(add_up(*(s * s for s in sizes))), count, wide_info)
    slack += float(finfo(dtype).eps) / 2 * abs(value)

    if all(_is_whole(x) for x in operands):
        slack = np.where(total_size < 2.0 ** (wide_info.nmant + 1), 0, slack)
    elif not all(x.is_exact for x in operands):
        slack += abs(add_up(*(size + x.radius for size, x in zip(sizes, operands, strict=True))) - total_size)
        if len(operands) > 1 and not all(mask.all() for mask in finite):
            # Times an infinity, a factor that may be 0 gives NaN or either infinity.
            near_zero = [(x.low <= 0) & (x.high >= 0) & (x.low < x.high) for x in operands]
            left_out = left_out | (_reached(add_up, near_zero) & ~np.isfinite(value))
    return rounded(dtype, value, value, value, left_out, slack=slack)


def _rounding_error(value: Array, total_size: Array, norm: Array, count: Any, info: Any) -> Array:
    unit, size = float(info.eps) / 2, abs(value)
    scatter = 8 * unit * np.sqrt(count) * (norm + size)
    # Terms of one sign make the partial sums grow, and their rounding errors need not cancel.
    drift = count * unit * size / 2 * np.where(total_size > 0, size / total_size, 0)
    worst_case = (count + 1) * unit * total_size
    flushed = np.where(total_size > 0, count * float(info.tiny), 0)
    return np.asarray(np.minimum(scatter + drift, worst_case) + flushed)


def _is_whole(x: Bounded) -> bool:
    return not (x.low < x.high).any() and np.array_equal(x.wide, np.rint(x.wide), equal_nan=True)


def _reached(add_up: Callable[..., Any], marks: Sequence[Array]) -> Any:
    """Which results have a term with a marked element in it."""
    reached: Any = False
    for position, mark in enumerate(marks):
        if mark.any():
            weights = [mark.astype(float) if i == position else np.ones(m.shape) for i, m in enumerate(marks)]
            reached = reached | (np.asarray(add_up(*weights)) > 0)
    return reached


def total(x: Bounded, axes: tuple[int, ...], keepdims: bool = False) -> Bounded:
    count = int(np.prod([x.shape[axis] for axis in axes]))
    return summed(lambda a: a.sum(axes, dtype=a.dtype, keepdims=keepdims), x, count=count)
