"""Ops that change the dtype."""

import jax
from jax import lax

from cinn_like.ir.dtypes import DType
from ..functions import lowering


@lowering("cast")
def _cast(x: jax.Array, dtype: DType) -> jax.Array:
    return lax.convert_element_type(x, dtype)


@lowering("bitcast_convert")
def _bitcast_convert(x: jax.Array, dtype: DType) -> jax.Array:
    return lax.bitcast_convert_type(x, dtype)


@lowering("reduce_precision")
def _reduce_precision(x: jax.Array, exponent_bits: int, mantissa_bits: int) -> jax.Array:
    return lax.reduce_precision(x, exponent_bits, mantissa_bits)
