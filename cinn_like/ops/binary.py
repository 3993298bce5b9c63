"""Ops of two operands that broadcast.

`axis` says where the operand of lower rank lines up with the other; -1 aligns the trailing axes.
Integer division is unspecified for a zero divisor, and for the lowest value over -1.
"""

from typing import Any

import numpy as np

from cinn_like.ir import FusionClass, TensorType, Variable
from cinn_like.ir.dtypes import (
    ALL,
    BITS,
    BOOL,
    COMPLEX,
    FLOATS,
    INTEGERS,
    NUMBERS,
    SMALL_INTEGERS,
    SMALL_NUMBERS,
    Array,
    DType,
    DTypes,
    is_float,
    is_integral,
)
from ._arguments import Axis
from ._axes import aligned_shapes, broadcast_shape
from ._builder import Builder, RuleToMethod, op
from ._definition import Arguments, Domains
from ._domains import between, divisors, ordinary, with_ties, with_zeros
from ._draw import Draw


def broadcast_type(x: Variable, y: Variable, axis: int, dtype: DType | None = None) -> TensorType:
    shape = broadcast_shape(*aligned_shapes(x.shape, y.shape, axis))
    return TensorType(x.dtype if dtype is None else dtype, shape)


def draw_pair(d: Draw) -> Arguments:
    x = d.tensor()
    axis = d.integer(0, x.rank) if d.flip(0.25) else -1
    y = d.shaped(d.broadcastable(x.shape) if axis == -1 else x.shape[axis : d.integer(axis, x.rank)])
    return dict(x=y, y=x, axis=axis) if d.flip() else dict(x=x, y=y, axis=axis)


def _binary(dtypes: DTypes, domains: Domains | None = None, **traits: Any) -> RuleToMethod:
    return op(FusionClass.Broadcast, dtypes=dtypes, draw=draw_pair, domains=domains or {}, **traits)


def _bases(rng: np.random.Generator, x: TensorType) -> Array:
    return np.asarray(abs(ordinary(rng, x))) if is_float(x.dtype) else ordinary(rng, x)


def _exponents(rng: np.random.Generator, x: TensorType) -> Array:
    return (between(0, 9) if is_integral(x.dtype) else between(-3, 3))(rng, x)


def _shift_counts(rng: np.random.Generator, x: TensorType) -> Array:
    return between(0, 8 * x.dtype.itemsize - 1)(rng, x)


_DIVISION: Domains = {"y": divisors}
_COMPARISON: Domains = {"x": with_ties, "y": with_ties}
_LOGIC: Domains = {"x": with_zeros(0.5), "y": with_zeros(0.5)}
_SHIFT: Domains = {"y": _shift_counts}


class BinaryOps(Builder):
    @_binary(ALL + COMPLEX + SMALL_NUMBERS, regroups=True, is_plain=True, folds_to="sum")
    def add(self, x: Variable, y: Variable, axis: Axis = -1) -> TensorType:
        """x + y; on bool, or."""
        return broadcast_type(x, y, axis)

    @_binary(NUMBERS + COMPLEX + SMALL_NUMBERS, regroups=True)
    def subtract(self, x: Variable, y: Variable, axis: Axis = -1) -> TensorType:
        """x - y."""
        return broadcast_type(x, y, axis)

    @_binary(ALL + COMPLEX + SMALL_NUMBERS, regroups=True, is_plain=True, folds_to="product", zero_masks=True)
    def multiply(self, x: Variable, y: Variable, axis: Axis = -1) -> TensorType:
        """x * y; on bool, and."""
        return broadcast_type(x, y, axis)

    @_binary(NUMBERS + COMPLEX, _DIVISION, regroups=True)
    def divide(self, x: Variable, y: Variable, axis: Axis = -1) -> TensorType:
        """x / y. Integers truncate towards zero and keep their dtype."""
        return broadcast_type(x, y, axis)

    @_binary(NUMBERS, _DIVISION)
    def floor_divide(self, x: Variable, y: Variable, axis: Axis = -1) -> TensorType:
        """x / y rounded towards -inf, as Python's `//`: 1 // 0.1 is 9."""
        return broadcast_type(x, y, axis)

    @_binary(NUMBERS, _DIVISION)
    def mod(self, x: Variable, y: Variable, axis: Axis = -1) -> TensorType:
        """What `floor_divide` leaves over. It has the sign of y, unlike C's `fmod`."""
        return broadcast_type(x, y, axis)

    @_binary(NUMBERS, _DIVISION)
    def remainder(self, x: Variable, y: Variable, axis: Axis = -1) -> TensorType:
        """The same as `mod`."""
        return broadcast_type(x, y, axis)

    @_binary(NUMBERS + SMALL_NUMBERS, is_plain=True, never_rounds=True)
    def max(self, x: Variable, y: Variable, axis: Axis = -1) -> TensorType:
        """The larger of x and y. NaN wins."""
        return broadcast_type(x, y, axis)

    @_binary(NUMBERS + SMALL_NUMBERS, never_rounds=True)
    def min(self, x: Variable, y: Variable, axis: Axis = -1) -> TensorType:
        """The smaller of x and y. NaN wins."""
        return broadcast_type(x, y, axis)

    @_binary(NUMBERS + COMPLEX, {"x": _bases, "y": _exponents}, infinite_slope_at=(0,))
    def pow(self, x: Variable, y: Variable, axis: Axis = -1) -> TensorType:
        """x to the power y, floats as in C.

        Integers are exact and wrap. A negative integer exponent gives 0, unless x is 1 or -1.
        """
        return broadcast_type(x, y, axis)

    @_binary(FLOATS, infinite_slope_at=(0,))
    def atan2(self, x: Variable, y: Variable, axis: Axis = -1) -> TensorType:
        """The angle whose tangent is x / y."""
        return broadcast_type(x, y, axis)

    @_binary(ALL + COMPLEX + SMALL_NUMBERS, _COMPARISON)
    def equal(self, x: Variable, y: Variable, axis: Axis = -1) -> TensorType:
        """x == y; False with a NaN."""
        return broadcast_type(x, y, axis, BOOL)

    @_binary(ALL + COMPLEX + SMALL_NUMBERS, _COMPARISON)
    def not_equal(self, x: Variable, y: Variable, axis: Axis = -1) -> TensorType:
        """x != y; True with a NaN."""
        return broadcast_type(x, y, axis, BOOL)

    @_binary(ALL + SMALL_NUMBERS, _COMPARISON, is_plain=True)
    def greater_than(self, x: Variable, y: Variable, axis: Axis = -1) -> TensorType:
        """x > y; False with a NaN."""
        return broadcast_type(x, y, axis, BOOL)

    @_binary(ALL + SMALL_NUMBERS, _COMPARISON)
    def greater_equal(self, x: Variable, y: Variable, axis: Axis = -1) -> TensorType:
        """x >= y; False with a NaN."""
        return broadcast_type(x, y, axis, BOOL)

    @_binary(ALL + SMALL_NUMBERS, _COMPARISON)
    def less_than(self, x: Variable, y: Variable, axis: Axis = -1) -> TensorType:
        """x < y; False with a NaN."""
        return broadcast_type(x, y, axis, BOOL)

    @_binary(ALL + SMALL_NUMBERS, _COMPARISON)
    def less_equal(self, x: Variable, y: Variable, axis: Axis = -1) -> TensorType:
        """x <= y; False with a NaN."""
        return broadcast_type(x, y, axis, BOOL)

    @_binary(ALL, _LOGIC, zero_masks=True)
    def logical_and(self, x: Variable, y: Variable, axis: Axis = -1) -> TensorType:
        """Whether both are non-zero."""
        return broadcast_type(x, y, axis, BOOL)

    @_binary(ALL, _LOGIC)
    def logical_or(self, x: Variable, y: Variable, axis: Axis = -1) -> TensorType:
        """Whether either is non-zero."""
        return broadcast_type(x, y, axis, BOOL)

    @_binary(ALL, _LOGIC)
    def logical_xor(self, x: Variable, y: Variable, axis: Axis = -1) -> TensorType:
        """Whether exactly one is non-zero."""
        return broadcast_type(x, y, axis, BOOL)

    @_binary(BITS + SMALL_INTEGERS, is_plain=True, zero_masks=True)
    def bitwise_and(self, x: Variable, y: Variable, axis: Axis = -1) -> TensorType:
        """x & y."""
        return broadcast_type(x, y, axis)

    @_binary(BITS + SMALL_INTEGERS)
    def bitwise_or(self, x: Variable, y: Variable, axis: Axis = -1) -> TensorType:
        """x | y."""
        return broadcast_type(x, y, axis)

    @_binary(BITS + SMALL_INTEGERS)
    def bitwise_xor(self, x: Variable, y: Variable, axis: Axis = -1) -> TensorType:
        """x ^ y."""
        return broadcast_type(x, y, axis)

    @_binary(INTEGERS, _SHIFT)
    def left_shift(self, x: Variable, y: Variable, axis: Axis = -1) -> TensorType:
        """x << y. A count that is negative, or the dtype's width or more, shifts everything out."""
        return broadcast_type(x, y, axis)

    @_binary(INTEGERS, _SHIFT)
    def right_shift(self, x: Variable, y: Variable, axis: Axis = -1) -> TensorType:
        """x >> y, copying the sign bit of a signed dtype. Counts as for `left_shift`."""
        return broadcast_type(x, y, axis)

    @_binary(INTEGERS, _SHIFT)
    def logical_right_shift(self, x: Variable, y: Variable, axis: Axis = -1) -> TensorType:
        """x >> y, shifting in zeros. Counts as for `left_shift`."""
        return broadcast_type(x, y, axis)

    elementwise_add = add
    elementwise_mul = multiply
