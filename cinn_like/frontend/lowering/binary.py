"""Ops of two operands that broadcast."""

import functools
from collections.abc import Callable

import jax
from jax import lax

from cinn_like.ir.dtypes import BOOL, SIGNED, bit_width, is_integral
from cinn_like.ops import Context
from ..functions import lowering
from ._conversions import broadcast, truth, widened

_Binary = Callable[[jax.Array, jax.Array], jax.Array]


def _has_wrong_sign(rest: jax.Array, y: jax.Array) -> jax.Array:
    """Whether division towards zero, which left `rest`, differs from division towards -inf."""
    return (rest != 0) & ((rest < 0) != (y < 0))


def _mod(x: jax.Array, y: jax.Array) -> jax.Array:
    rest = lax.rem(x, y)
    return lax.select(_has_wrong_sign(rest, y), rest + y, rest)


def _floor_divide(x: jax.Array, y: jax.Array) -> jax.Array:
    if is_integral(x.dtype):
        return lax.div(x, y) - _has_wrong_sign(lax.rem(x, y), y).astype(x.dtype)
    dtype, x, y = x.dtype, widened(x), widened(y)
    rest = lax.rem(x, y)
    quotient = lax.round(lax.div(x - rest, y)) - _has_wrong_sign(rest, y).astype(x.dtype)
    return lax.select(y == 0, lax.div(x, y), quotient).astype(dtype)


def _pow(x: jax.Array, y: jax.Array) -> jax.Array:
    if not is_integral(x.dtype):
        return lax.pow(x, y)

    # lax.pow takes no integers, and jnp.power reads only six bits of the exponent.
    def square_and_multiply(_: int, state: tuple[jax.Array, ...]) -> tuple[jax.Array, ...]:
        power, base, bits = state
        power = lax.select((bits & 1) == 1, power * base, power)
        return power, base * base, lax.shift_right_logical(bits, lax.full_like(bits, 1))

    power: jax.Array = lax.fori_loop(0, bit_width(x.dtype), square_and_multiply, (lax.full_like(x, 1), x, y))[0]
    if x.dtype in SIGNED:
        return lax.select((y < 0) & (x != 1) & (x != -1), lax.full_like(x, 0), power)
    return power


_FUNCTIONS: dict[str, _Binary] = {
    "add": lambda x, y: lax.bitwise_or(x, y) if x.dtype == BOOL else lax.add(x, y),
    "subtract": lax.sub,
    "multiply": lambda x, y: lax.bitwise_and(x, y) if x.dtype == BOOL else lax.mul(x, y),
    "divide": lax.div,
    "floor_divide": _floor_divide,
    "mod": _mod,
    "remainder": _mod,
    "max": lax.max,
    "min": lax.min,
    "pow": _pow,
    "atan2": lax.atan2,
    "equal": lax.eq,
    "not_equal": lax.ne,
    "greater_than": lax.gt,
    "greater_equal": lax.ge,
    "less_than": lax.lt,
    "less_equal": lax.le,
    "logical_and": lambda x, y: lax.bitwise_and(truth(x), truth(y)),
    "logical_or": lambda x, y: lax.bitwise_or(truth(x), truth(y)),
    "logical_xor": lambda x, y: lax.bitwise_xor(truth(x), truth(y)),
    "bitwise_and": lax.bitwise_and,
    "bitwise_or": lax.bitwise_or,
    "bitwise_xor": lax.bitwise_xor,
    "left_shift": lax.shift_left,
    "right_shift": lambda x, y: (lax.shift_right_arithmetic if x.dtype in SIGNED else lax.shift_right_logical)(x, y),
    "logical_right_shift": lax.shift_right_logical,
}


def _broadcasting(function: _Binary, ctx: Context, x: jax.Array, y: jax.Array, axis: int) -> jax.Array:
    x, y = (broadcast(a, ctx.out.shape, None if axis == -1 or a.ndim == ctx.out.rank else axis) for a in (x, y))
    return function(x, y)


for _name, _function in _FUNCTIONS.items():
    lowering(_name, context=True)(functools.partial(_broadcasting, _function))
