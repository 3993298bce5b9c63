"""Ops that make a tensor from attributes alone."""

import functools
import math
from collections.abc import Sequence
from typing import Literal

from cinn_like.ir import FusionClass, Shape, TensorType, require
from cinn_like.ir.dtypes import (
    ALL,
    BOOL,
    COMPLEX,
    EVERY,
    FLOAT64,
    INT64,
    NUMBERS,
    SMALL_NUMBERS,
    DType,
    DTypeLike,
    as_dtype,
    is_float,
)
from ._arguments import Axis, Dims
from ._axes import checked_axis
from ._builder import Builder, op
from ._definition import Arguments
from ._domains import ordinary
from ._draw import Draw
from ._numbers import NestedNumbers, Number, is_finite, is_whole, literal

_creation = functools.partial(op, FusionClass.ElementWise)


def flattened(value: NestedNumbers) -> tuple[Shape, list[Number]]:
    """The shape of a nested list, and its numbers in row-major order."""
    shape, level = [], [value]
    while any(isinstance(item, tuple) for item in level):
        lengths = {len(item) if isinstance(item, tuple) else None for item in level}
        require(len(lengths) == 1, "value must be rectangular")
        shape.append(len(level[0]))
        level = [inner for item in level for inner in item]
    require(level, "value must not be empty")
    return tuple(shape), level


def _dtype_for(numbers: Sequence[Number], asked: DTypeLike | None) -> DType:
    if asked is not None and asked != "":
        return as_dtype(asked)
    if all(isinstance(number, bool) for number in numbers):
        return BOOL
    return INT64 if all(isinstance(number, int) for number in numbers) else FLOAT64


def _whole_length(start: float, stop: float, step: float) -> int:
    require(all(map(is_whole, (start, stop, step))), "start, stop and step must be whole for an integer dtype")
    return -((int(start) - int(stop)) // int(step))


def _float_length(start: float, stop: float, step: float) -> int:
    start, stop, step = (float(literal(number)) for number in (start, stop, step))
    steps = (stop - start) / step
    require(is_finite(step) and is_finite(steps), "start, stop, step and the length must be finite")
    return math.ceil(steps)


def _draw_fill(d: Draw) -> Arguments:
    if d.dtype not in ALL:  # few numbers fit all of the small dtypes
        return dict(shape=d.shape(), value=d.choice((1, 2, 4.0, True)), dtype=d.dtype)
    shape, own = d.shape(), ordinary(d.rng, d.shaped([1])).tolist()[0]
    return dict(shape=shape, value=d.choice((own, own, True, 0, -300, 2.7, "12.5")), dtype=d.dtype)


def _draw_arange(d: Draw) -> Arguments:
    shape = d.shape(1, 1)
    require(len(shape) == 1, "the result of arange has rank 1")
    if is_float(d.dtype):
        start, step = d.choice((0, 1, -2.5, 0.3)), d.choice((1, -1, 0.25, 0.1, -1.7))
        return dict(start=start, stop=start + (shape[0] - 0.5) * step, step=step, dtype=d.dtype)
    start, step = int(ordinary(d.rng, d.shaped([]))), d.choice((1, 1, -1, 2, -3, 100))
    return dict(start=start, stop=start + shape[0] * step, step=step, dtype=d.dtype)


def _draw_iota(d: Draw) -> Arguments:
    shape = d.shape(min_rank=1)
    return dict(shape=shape, axis=d.axis(len(shape)), dtype=d.dtype)


class CreationOps(Builder):
    @_creation(dtypes=EVERY, draw=_draw_fill, never_rounds=True)
    def fill_constant(
        self,
        shape: Dims,
        value: Number,
        name: str = "",
        dtype: DTypeLike | Literal[""] | None = None,
        force_cpu: bool = False,
    ) -> TensorType:
        """A tensor full of `value`: a bool, an int, a float, or a string that holds a number.

        The value is converted as by `cast`, and a 64-bit integer stays exact. Without `dtype`, the result is bool,
        int64 or float64 after the Python type, and float64 for a string. `name` and `force_cpu` have no effect.
        """
        return TensorType(_dtype_for([value], dtype), tuple(shape))

    @_creation(dtypes=ALL, draw=lambda d: dict(value=ordinary(d.rng, d.tensor()), dtype=d.dtype), never_rounds=True)
    def constant(self, value: NestedNumbers, name: str = "", dtype: DTypeLike | Literal[""] | None = "") -> TensorType:
        """A number, giving rank 0, or a rectangular nested list that is not empty. Each is converted as by `cast`.

        Without `dtype`, the result is bool if all are bools, int64 if all are ints, and otherwise float64.
        `name` has no effect.
        """
        shape, numbers = flattened(value)
        return TensorType(_dtype_for(numbers, dtype), shape)

    @_creation(dtypes=NUMBERS, draw=_draw_arange, regroups=True)
    def arange(self, start: float, stop: float, step: float, dtype: DTypeLike) -> TensorType:
        """start + i * step, for each i below ceil((stop - start) / step). `step` may be negative, but not 0.

        Floats are worked out in float64 and then converted. An integer dtype needs whole arguments, and wraps.
        """
        require(step != 0, "step must not be 0")
        length = _float_length if is_float(as_dtype(dtype)) else _whole_length
        return TensorType(as_dtype(dtype), (max(0, length(start, stop, step)),))

    @_creation(dtypes=NUMBERS + COMPLEX + SMALL_NUMBERS, draw=_draw_iota)
    def iota(self, shape: Dims, axis: Axis, dtype: DTypeLike) -> TensorType:
        """StableHLO's iota: each element is its position along `axis`. One that `dtype` cannot reach is unspecified."""
        checked_axis(axis, len(shape))
        return TensorType(as_dtype(dtype), tuple(shape))

    @_creation(dtypes=EVERY, draw=lambda d: dict(shape=d.shape(), dtype=d.dtype))
    def empty(self, shape: Dims, dtype: DTypeLike = "float32") -> TensorType:
        """A tensor of which only shape and dtype are defined. Whatever is computed from its contents is not judged."""
        return TensorType(as_dtype(dtype), tuple(shape))
