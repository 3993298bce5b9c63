"""Ops in which one element of an operand feeds many results."""

from collections.abc import Sequence

import numpy as np

from cinn_like.ir import Shape
from cinn_like.ir.dtypes import BOOL
from cinn_like.ops import Context, checked_axes
from cinn_like.ops.broadcast import placed_axes
from . import _arithmetic as arithmetic
from ._arithmetic import scalar
from ._bounded import Bounded, exact, moved, picked_from, reshaped
from ._choice import chosen
from ._interpreter import reference
from ._pointwise import pointwise


@reference("isclose")
def _isclose(x: Bounded, y: Bounded, rtol: float, atol: float, equal_nan: bool) -> Bounded:
    x, y = arithmetic.widened(x), arithmetic.widened(y)
    gap = pointwise(np.abs, arithmetic.subtract(x, y, chained=False))
    tolerance = arithmetic.multiply_add(pointwise(np.abs, y), scalar(rtol, y.dtype), scalar(atol, y.dtype))
    near = pointwise(np.less_equal, gap, tolerance, dtype=BOOL)
    same = (x.wide == y.wide) | (equal_nan & np.isnan(x.wide) & np.isnan(y.wide))
    are_finite = exact(np.isfinite(x.wide) & np.isfinite(y.wide), x.poison | y.poison)
    return chosen(are_finite, near, exact(same))


def _broadcast(x: Bounded, shape: Shape) -> Bounded:
    return moved(lambda a: np.broadcast_to(a, shape).copy(), x)


@reference("broadcast_to")
def _broadcast_to(x: Bounded, out_shape: Shape, broadcast_axes: Sequence[int] | None) -> Bounded:
    sizes = dict(zip(placed_axes(x.shape, out_shape, broadcast_axes), x.shape, strict=True))
    return _broadcast(reshaped(x, tuple(sizes.get(axis, 1) for axis in range(len(out_shape)))), out_shape)


@reference("broadcast_tensors")
def _broadcast_tensors(inputs: Sequence[Bounded]) -> list[Bounded]:
    return [_broadcast(x, np.broadcast_shapes(*(y.shape for y in inputs))) for x in inputs]


@reference("repeat")
def _repeat(x: Bounded, repeats: int, axis: int) -> Bounded:
    return moved(lambda a: np.repeat(a, repeats, axis), x)


@reference("one_hot", context=True)
def _one_hot(
    ctx: Context, indices: Bounded, on_value: Bounded, off_value: Bounded, depth: int, axis: int, **_: object
) -> Bounded:
    index, classes = reshaped(indices, (*indices.shape, 1)), np.arange(depth)
    can_hit = (index.low <= classes) & (classes <= index.high)
    hit = Bounded(index.value == classes, can_hit & (index.low == index.high), can_hit, index.left_out)
    on, off = (arithmetic.convert(reshaped(x, ()), ctx.out.dtype) for x in (on_value, off_value))
    return moved(lambda a: np.moveaxis(a, -1, axis), chosen(hit, on, off))


@reference("broadcast_in_dim")
def _broadcast_in_dim(x: Bounded, shape: Shape, dimensions: Sequence[int]) -> Bounded:
    axes = checked_axes(dimensions, len(shape))
    return _broadcast_to(moved(lambda a: a.transpose(np.argsort(axes)), x), shape, sorted(axes))


@reference("clamp")
def _clamp(min: Bounded, x: Bounded, max: Bounded) -> Bounded:
    return picked_from(pointwise(lambda low, a, high: np.minimum(np.maximum(a, low), high), min, x, max), min, x, max)
