"""Ops of one operand and no attribute."""

import functools
import math
from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import lax

from cinn_like.ir import TensorType
from cinn_like.ir.dtypes import BOOL, SMALL_INTEGERS, is_float, is_unsigned
from ..functions import lower_to
from ._conversions import truth
from ._stablehlo import emit

_Unary = Callable[[jax.Array], jax.Array]


def _gelu(x: jax.Array) -> jax.Array:
    return x * 0.5 * (1 + lax.erf(x * math.sqrt(0.5)))


def _trunc(x: jax.Array) -> jax.Array:
    return lax.select(x < 0, lax.ceil(x), lax.floor(x))


def _abs(x: jax.Array) -> jax.Array:
    if is_unsigned(x.dtype):
        return x
    # lax.abs refuses int4, which StableHLO allows.
    return emit("abs", [x], [TensorType(x.dtype, x.shape)])[0] if x.dtype in SMALL_INTEGERS else lax.abs(x)


def _on_floats(function: _Unary, otherwise: _Unary = lambda x: x) -> _Unary:
    return lambda x: function(x) if is_float(x.dtype) else otherwise(x)


def _always(answer: bool) -> _Unary:
    return lambda x: lax.full(x.shape, answer, BOOL)


lower_to(lax.exp, lax.log, jnp.log2, jnp.log10, lax.sqrt, lax.rsqrt, lax.cbrt, lax.reciprocal, lax.erf)
lower_to(lax.sin, lax.cos, lax.tan, lax.asin, lax.acos, lax.atan)
lower_to(lax.sinh, lax.cosh, lax.tanh, lax.asinh, lax.acosh, lax.atanh)
lower_to(lax.sign, lax.bitwise_not, lax.clz)
lower_to(
    sigmoid=lax.logistic,
    gelu=_gelu,
    relu=lambda x: lax.max(x, lax.full_like(x, 0)),
    floor=_on_floats(lax.floor),
    ceil=_on_floats(lax.ceil),
    trunc=_on_floats(_trunc),
    round=_on_floats(functools.partial(lax.round, rounding_method=lax.RoundingMethod.TO_NEAREST_EVEN)),
    abs=_abs,
    negative=lax.neg,
    identity=lambda x: x,
    is_nan=_on_floats(lambda x: lax.ne(x, x), _always(False)),
    is_inf=_on_floats(lambda x: lax.eq(lax.abs(x), lax.full_like(x, math.inf)), _always(False)),
    is_finite=_on_floats(lax.is_finite, _always(True)),
    logical_not=lambda x: lax.bitwise_not(truth(x)),
    popc=lax.population_count,
)
