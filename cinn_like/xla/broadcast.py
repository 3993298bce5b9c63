"""Ops in which one element of an operand feeds many results."""

from collections.abc import Sequence

import jax
from jax import lax

from cinn_like.ir import Shape, TensorType
from cinn_like.ops.broadcast import placed_axes
from cinn_like.xla._conversions import stretched, widened
from cinn_like.xla._lowering import lowering
from cinn_like.xla._scalars import scalar


@lowering("isclose")
def _isclose(x: jax.Array, y: jax.Array, rtol: float, atol: float, equal_nan: bool, out: TensorType) -> jax.Array:
    x, y = (stretched(widened(operand), out.shape) for operand in (x, y))
    near = lax.abs(x - y) <= scalar(atol, y.dtype) + scalar(rtol, y.dtype) * lax.abs(y)
    close = lax.select(lax.is_finite(x) & lax.is_finite(y), near, lax.eq(x, y))
    return close | (lax.ne(x, x) & lax.ne(y, y)) if equal_nan else close


@lowering("broadcast_to")
def _broadcast_to(x: jax.Array, out_shape: Shape, broadcast_axes: Sequence[int] | None) -> jax.Array:
    return lax.broadcast_in_dim(x, out_shape, placed_axes(x.shape, out_shape, broadcast_axes))


@lowering("broadcast_tensors")
def _broadcast_tensors(inputs: Sequence[jax.Array], out: TensorType) -> list[jax.Array]:
    return [stretched(x, out.shape) for x in inputs]


def _along_new_axis(x: jax.Array, axis: int, size: int) -> jax.Array:
    shape = (*x.shape[:axis], size, *x.shape[axis:])
    return lax.broadcast_in_dim(x, shape, [a for a in range(len(shape)) if a != axis])


@lowering("repeat")
def _repeat(x: jax.Array, repeats: int, axis: int, out: TensorType) -> jax.Array:
    return lax.reshape(_along_new_axis(x, axis % x.ndim + 1, repeats), out.shape)


@lowering("one_hot")
def _one_hot(
    indices: jax.Array, on_value: jax.Array, off_value: jax.Array, depth: int, axis: int, out: TensorType, **_: object
) -> jax.Array:
    axis %= out.rank
    hit = lax.eq(_along_new_axis(indices, axis, depth), lax.broadcasted_iota(indices.dtype, out.shape, axis))
    on, off = (stretched(lax.convert_element_type(x, out.dtype), out.shape) for x in (on_value, off_value))
    return lax.select(hit, on, off)
