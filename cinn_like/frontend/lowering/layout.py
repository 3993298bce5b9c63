"""Ops that rearrange, join or part tensors, and keep every element."""

from collections.abc import Sequence

import jax
from jax import lax

from cinn_like.ops import Context, checked_axes, checked_axis
from cinn_like.ops.layout import part_sizes, reversed_axes, squeezed_axes
from ..functions import lower_to, lowering

lower_to(lax.expand_dims)


@lowering("reshape", context=True)
def _reshape(ctx: Context, x: jax.Array, shape: Sequence[int]) -> jax.Array:
    return lax.reshape(x, ctx.out.shape)


@lowering("squeeze")
def _squeeze(a: jax.Array, axes: Sequence[int]) -> jax.Array:
    return lax.squeeze(a, squeezed_axes(a.shape, axes))


@lowering("transpose")
def _transpose(x: jax.Array, axis: Sequence[int]) -> jax.Array:
    return lax.transpose(x, checked_axes(axis, x.ndim))


@lowering("reverse", "flip")
def _reverse(x: jax.Array, axis: Sequence[int]) -> jax.Array:
    return lax.rev(x, reversed_axes(axis, x.ndim))


@lowering("concat")
def _concat(xs: Sequence[jax.Array], axis: int) -> jax.Array:
    return lax.concatenate(xs, checked_axis(axis, xs[0].ndim))


@lowering("split")
def _split(x: jax.Array, num_or_sections: Sequence[int], axis: int) -> list[jax.Array]:
    return list(lax.split(x, part_sizes(x.shape[axis], num_or_sections), checked_axis(axis, x.ndim)))
