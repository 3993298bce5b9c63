"""Ops in which one element of an operand feeds many results."""

from collections.abc import Sequence

import numpy as np

from cinn_like.ir import BOOL, Shape, TensorType
from cinn_like.ops.broadcast import placed_axes
from cinn_like.reference import _arithmetic as arithmetic
from cinn_like.reference._bounded import Bounded, exact, moved, reshaped
from cinn_like.reference._choice import chosen
from cinn_like.reference._fused import multiply_add
from cinn_like.reference._interpreter import meaning
from cinn_like.reference._pointwise import pointwise
from cinn_like.reference._scalars import scalar


@meaning("isclose")
def _isclose(x: Bounded, y: Bounded, rtol: float, atol: float, equal_nan: bool) -> Bounded:
    x, y = arithmetic.widened(x), arithmetic.widened(y)
    gap = pointwise(np.abs, arithmetic.subtract(x, y, chained=False))
    tolerance = multiply_add(pointwise(np.abs, y), scalar(rtol, y.dtype), scalar(atol, y.dtype))
    near = pointwise(np.less_equal, gap, tolerance, dtype=BOOL)
    same = (x.wide == y.wide) | (equal_nan & np.isnan(x.wide) & np.isnan(y.wide))
    return chosen(exact(np.isfinite(x.wide) & np.isfinite(y.wide), x.unusable | y.unusable), near, exact(same))


def _stretched(x: Bounded, shape: Shape) -> Bounded:
    return moved(lambda a: np.broadcast_to(a, shape).copy(), x)


@meaning("broadcast_to")
def _broadcast_to(x: Bounded, out_shape: Shape, broadcast_axes: Sequence[int] | None) -> Bounded:
    sizes = dict(zip(placed_axes(x.shape, out_shape, broadcast_axes), x.shape, strict=True))
    return _stretched(reshaped(x, tuple(sizes.get(axis, 1) for axis in range(len(out_shape)))), out_shape)


@meaning("broadcast_tensors")
def _broadcast_tensors(inputs: Sequence[Bounded]) -> list[Bounded]:
    return [_stretched(x, np.broadcast_shapes(*(y.shape for y in inputs))) for x in inputs]


@meaning("repeat")
def _repeat(x: Bounded, repeats: int, axis: int) -> Bounded:
    return moved(lambda a: np.repeat(a, repeats, axis), x)


@meaning("one_hot")
def _one_hot(
    indices: Bounded, on_value: Bounded, off_value: Bounded, depth: int, axis: int, out: TensorType, **_: object
) -> Bounded:
    index, classes = reshaped(indices, (*indices.shape, 1)), np.arange(depth)
    can_hit = (index.low <= classes) & (classes <= index.high)
    hit = Bounded(index.value == classes, can_hit & (index.low == index.high), can_hit, index.left_out)
    on, off = (arithmetic.convert(reshaped(x, ()), out.dtype) for x in (on_value, off_value))
    return moved(lambda a: np.moveaxis(a, -1, axis), chosen(hit, on, off))
