"""Changes of dtype and shape that several families' lowerings need."""

import jax
from jax import lax

from cinn_like.ir import Shape
from cinn_like.ir.dtypes import BOOL, accumulator


def widened(x: jax.Array) -> jax.Array:
    """x in the dtype in which sums and products are carried: float32 for a 16-bit float."""
    return lax.convert_element_type(x, accumulator(x.dtype))


def truth(x: jax.Array) -> jax.Array:
    return x if x.dtype == BOOL else lax.ne(x, lax.full_like(x, 0))


def broadcast(x: jax.Array, shape: Shape, first_axis: int | None = None) -> jax.Array:
    """x broadcast to `shape`, its axes lined up from `first_axis` on, or with the trailing ones."""
    if x.shape == shape:
        return x
    first = len(shape) - x.ndim if first_axis is None else first_axis
    return lax.broadcast_in_dim(x, shape, range(first, first + x.ndim))
