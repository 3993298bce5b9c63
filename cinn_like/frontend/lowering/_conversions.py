"""Conversions of numbers, dtypes and shapes that several families' lowerings need."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from cinn_like.ir import Shape
from cinn_like.ir.dtypes import BOOL, Array, DType, accumulator, is_float
from cinn_like.ops import Number, literal


def on_host(value: Number, dtype: DType) -> Array:
    """A number that is given as an attribute is converted here, so that it reaches XLA in the dtype asked for."""
    with np.errstate(over="ignore", invalid="ignore"):
        return literal(value).astype(dtype)


def scalar(value: Number, dtype: DType) -> jax.Array:
    return jnp.asarray(on_host(value, dtype), dtype)


def wrapped(value: float, dtype: DType) -> jax.Array:
    """As `scalar`, but an integer dtype gets the low bits of an integer of any length."""
    return scalar(value if is_float(dtype) else int(value) % 2**64, dtype)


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
