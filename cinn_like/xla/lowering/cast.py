"""Ops that change the dtype."""

import jax
from jax import lax

from cinn_like.ir.dtypes import DType
from .._lowering import lowering


@lowering("cast")
def _cast(x: jax.Array, dtype: DType) -> jax.Array:
    return lax.convert_element_type(x, dtype)


@lowering("bitcast_convert")
def _bitcast_convert(x: jax.Array, dtype: DType) -> jax.Array:
    return lax.bitcast_convert_type(x, dtype)
