"""Ops in which one element of an operand feeds many results."""

from collections.abc import Sequence

import jax
from jax import lax

from cinn_like.ir import Shape
from cinn_like.ops import Context, checked_axes
from cinn_like.ops.broadcast import placed_axes
from ..functions import lowering
from ._conversions import broadcast, scalar, widened
from ._stablehlo import emit, with_gradient_of


@lowering("isclose", context=True)
def _isclose(ctx: Context, x: jax.Array, y: jax.Array, rtol: float, atol: float, equal_nan: bool) -> jax.Array:
    x, y = (broadcast(widened(operand), ctx.out.shape) for operand in (x, y))
    near = lax.abs(x - y) <= scalar(atol, y.dtype) + scalar(rtol, y.dtype) * lax.abs(y)
    close = lax.select(lax.is_finite(x) & lax.is_finite(y), near, lax.eq(x, y))
    return close | (lax.ne(x, x) & lax.ne(y, y)) if equal_nan else close


@lowering("broadcast_to")
def _broadcast_to(x: jax.Array, out_shape: Shape, broadcast_axes: Sequence[int] | None) -> jax.Array:
    return lax.broadcast_in_dim(x, out_shape, placed_axes(x.shape, out_shape, broadcast_axes))


@lowering("broadcast_tensors", context=True)
def _broadcast_tensors(ctx: Context, inputs: Sequence[jax.Array]) -> list[jax.Array]:
    return [broadcast(x, ctx.out.shape) for x in inputs]


def _along_new_axis(x: jax.Array, axis: int, size: int) -> jax.Array:
    shape = (*x.shape[:axis], size, *x.shape[axis:])
    return lax.broadcast_in_dim(x, shape, [a for a in range(len(shape)) if a != axis])


@lowering("repeat", context=True)
def _repeat(ctx: Context, x: jax.Array, repeats: int, axis: int) -> jax.Array:
    return lax.reshape(_along_new_axis(x, axis % x.ndim + 1, repeats), ctx.out.shape)


@lowering("one_hot", context=True)
def _one_hot(
    ctx: Context, indices: jax.Array, on_value: jax.Array, off_value: jax.Array, depth: int, axis: int, **_: object
) -> jax.Array:
    axis %= ctx.out.rank
    hit = lax.eq(_along_new_axis(indices, axis, depth), lax.broadcasted_iota(indices.dtype, ctx.out.shape, axis))
    on, off = (broadcast(lax.convert_element_type(x, ctx.out.dtype), ctx.out.shape) for x in (on_value, off_value))
    return lax.select(hit, on, off)


@lowering("broadcast_in_dim", context=True)
def _broadcast_in_dim(ctx: Context, x: jax.Array, shape: Shape, dimensions: Sequence[int]) -> jax.Array:
    """`lax.broadcast_in_dim` emits nothing if x already has the shape, and its gradient never transposes."""
    axes = checked_axes(dimensions, len(shape))

    def equivalent(x: jax.Array) -> jax.Array:
        return lax.broadcast_in_dim(lax.transpose(x, [axes.index(axis) for axis in sorted(axes)]), shape, sorted(axes))

    return with_gradient_of(
        equivalent, lambda x: emit("broadcast_in_dim", [x], ctx.results, broadcast_dimensions=axes)[0], x
    )


@lowering("clamp")
def _clamp(min: jax.Array, x: jax.Array, max: jax.Array) -> jax.Array:
    """JAX cannot differentiate a clamp with one bound of rank 0, so the gradient uses broadcast bounds."""
    return with_gradient_of(
        lambda *operands: lax.clamp(*(broadcast(a, x.shape) for a in operands)), lax.clamp, min, x, max
    )
