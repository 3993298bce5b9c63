"""Ops of one operand and no attribute."""

import functools
import math
from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import lax

from cinn_like.ir import TensorType
from cinn_like.ir.dtypes import BOOL, SMALL_INTEGERS, is_float, is_unsigned
from ..functions import lowering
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


_FUNCTIONS: dict[str, _Unary] = {
    "exp": lax.exp,
    "log": lax.log,
    "log2": jnp.log2,
    "log10": jnp.log10,
    "sqrt": lax.sqrt,
    "rsqrt": lax.rsqrt,
    "cbrt": lax.cbrt,
    "reciprocal": lax.reciprocal,
    "erf": lax.erf,
    "sin": lax.sin,
    "cos": lax.cos,
    "tan": lax.tan,
    "asin": lax.asin,
    "acos": lax.acos,
    "atan": lax.atan,
    "sinh": lax.sinh,
    "cosh": lax.cosh,
    "tanh": lax.tanh,
    "asinh": lax.asinh,
    "acosh": lax.acosh,
    "atanh": lax.atanh,
    "sigmoid": lax.logistic,
    "gelu": _gelu,
    "relu": lambda x: lax.max(x, lax.full_like(x, 0)),
    "floor": _on_floats(lax.floor),
    "ceil": _on_floats(lax.ceil),
    "trunc": _on_floats(_trunc),
    "round": _on_floats(functools.partial(lax.round, rounding_method=lax.RoundingMethod.TO_NEAREST_EVEN)),
    "abs": _abs,
    "negative": lax.neg,
    "sign": lax.sign,
    "identity": lambda x: x,
    "is_nan": _on_floats(lambda x: lax.ne(x, x), _always(False)),
    "is_inf": _on_floats(lambda x: lax.eq(lax.abs(x), lax.full_like(x, math.inf)), _always(False)),
    "is_finite": _on_floats(lax.is_finite, _always(True)),
    "logical_not": lambda x: lax.bitwise_not(truth(x)),
    "bitwise_not": lax.bitwise_not,
    "clz": lax.clz,
    "popc": lax.population_count,
}

for _name, _function in _FUNCTIONS.items():
    # By position: the operand is not called x in every one of jax's signatures.
    lowering(_name)(lambda x, function=_function: function(x))
