"""Ops that make a tensor from attributes alone."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from cinn_like.ir.dtypes import FLOAT64, is_float
from cinn_like.ops import Context, NestedNumbers, Number
from cinn_like.ops.creation import flattened
from ..functions import lowering, position_dtype
from ._conversions import on_host, scalar, wrapped


@lowering("fill_constant", context=True)
def _fill_constant(ctx: Context, value: Number, **_: object) -> jax.Array:
    return lax.broadcast(scalar(value, ctx.out.dtype), ctx.out.shape)


@lowering("constant", context=True)
def _constant(ctx: Context, value: NestedNumbers, **_: object) -> jax.Array:
    elements = [on_host(number, ctx.out.dtype) for number in flattened(value)[1]]
    return jnp.asarray(np.stack(elements).reshape(ctx.out.shape))


@lowering("arange", context=True)
def _arange(ctx: Context, start: float, step: float, **_: object) -> jax.Array:
    if is_float(ctx.out.dtype):
        offsets = lax.mul(lax.iota(FLOAT64, ctx.out.size), scalar(step, FLOAT64))
        return lax.add(offsets, scalar(start, FLOAT64)).astype(ctx.out.dtype)
    # StableHLO does not say what an iota holds past the end of its dtype.
    counter = ctx.out.dtype if ctx.out.size - 1 <= np.iinfo(ctx.out.dtype).max else position_dtype()
    offsets = lax.mul(lax.iota(counter, ctx.out.size).astype(ctx.out.dtype), wrapped(step, ctx.out.dtype))
    return lax.add(offsets, wrapped(start, ctx.out.dtype))


@lowering("iota", context=True)
def _iota(ctx: Context, axis: int, **_: object) -> jax.Array:
    return lax.broadcasted_iota(ctx.out.dtype, ctx.out.shape, axis % ctx.out.rank)


@lowering("empty", context=True)
def _empty(ctx: Context, **_: object) -> jax.Array:
    uninitialised: jax.Array = lax.empty(ctx.out.shape, ctx.out.dtype)  # type: ignore[no-untyped-call, unused-ignore]
    return uninitialised
