"""What a product loses if its operands are cut to TF32 or to 16 bits. docs/numerics.md has the bound."""

import dataclasses
from collections.abc import Callable

import numpy as np

from cinn_like.ir.dtypes import FLOAT32, HALVES, Array, DType, finfo, part_dtype
from cinn_like.ops import ALGORITHMS
from cinn_like.profiles import MANTISSA_BITS
from ._accuracy import accuracy
from ._bounded import Bounded, around
from ._floats import round_to

#: In epsilons times the norm of the terms. Cutting both operands has a standard deviation of about a third of that.
_SCATTER = 3

#: Towards zero, to the nearest with ties to even, and to the nearest with ties away from zero.
_ROUNDINGS: tuple[Callable[[Array], Array], ...] = (np.trunc, np.rint, lambda a: np.trunc(a + np.copysign(0.5, a)))


def operand_error(dtype: DType, precision: str) -> float:
    """The epsilon of the format to which the target may cut an operand, or 0 if it keeps the operand whole."""
    arithmetic = accuracy.get().arithmetic
    name = {"default": arithmetic.default_precision, "high": arithmetic.high_precision}.get(precision, "float32")
    bits = ALGORITHMS[precision].kept_bits if precision in ALGORITHMS else MANTISSA_BITS[name]
    return 0 if bits == MANTISSA_BITS["float32"] or part_dtype(dtype) != FLOAT32 else 2.0**-bits


def as_stored(x: Bounded) -> Bounded:
    """An operand of a product, without the unrounded values in its range if the target cannot keep them."""
    if accuracy.get().keeps_excess or x.dtype not in HALVES or x.is_exact:
        return x
    low, high = (round_to(end, x.dtype).astype(end.dtype) for end in (x.low, x.high))
    return dataclasses.replace(x, low=low, high=high, left_out=x.poison)


def loosened(x: Bounded, error: float) -> Bounded:
    return around(x.dtype, x.wide, x.radius + error * abs(x.wide), x.poison).made_from(x)


def may_overflow(size: Array, error: float) -> Array:
    return np.asarray(size * (1 + error / 2) > float(finfo(FLOAT32).max))


def cutting_error(
    add_up: Callable[[Array, Array], Array], x: Array, y: Array, error: float, value: Array, norm: Array, total: Array
) -> Array:
    """How far the sums `value` of the products of x and y may move. `norm` and `total` are of their terms' sizes.

    The errors of different values mostly cancel, but for the bias of truncation. Those of a value that repeats
    need not, so each way of rounding is also tried on the operands themselves.
    """
    by_x, by_y = np.zeros(value.shape), np.zeros(value.shape)
    for rounding in _ROUNDINGS:
        by_x = np.maximum(by_x, abs(add_up(_cut(x, error, rounding) - x, y)))
        by_y = np.maximum(by_y, abs(add_up(x, _cut(y, error, rounding) - y)))
    of_a_term = 2 * error + error**2
    likely = np.maximum(by_x + by_y + error**2 * total, of_a_term * abs(value)) + _SCATTER * error * norm
    return np.asarray(np.minimum(likely, of_a_term * total))


def _cut(a: Array, error: float, rounding: Callable[[Array], Array]) -> Array:
    fraction, exponent = np.frexp(a)
    step = error / 2  # the fraction is from 1/2 to 1
    return np.asarray(np.ldexp(rounding(fraction / step) * step, exponent))
