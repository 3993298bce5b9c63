"""Numbers that are given as attributes. They are converted on the host, and reach XLA in the dtype asked for."""

import jax
import jax.numpy as jnp
import numpy as np

from cinn_like.ir.dtypes import Array, DType
from cinn_like.ops import Number, literal


def on_host(value: Number, dtype: DType) -> Array:
    with np.errstate(over="ignore", invalid="ignore"):
        return literal(value).astype(dtype)


def scalar(value: Number, dtype: DType) -> jax.Array:
    return jnp.asarray(on_host(value, dtype), dtype)


def wrapped(value: int, dtype: DType) -> jax.Array:
    """The low bits of an integer of any length."""
    return scalar(value % 2**64, dtype)
