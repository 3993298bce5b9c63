"""Ops that make a tensor from attributes alone."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from cinn_like.ir import FLOAT64, FLOATS, INT64, TensorType
from cinn_like.ops._numbers import NestedNumbers, Number
from cinn_like.ops.creation import flattened
from cinn_like.xla._lowering import lowering
from cinn_like.xla._scalars import on_host, scalar, wrapped


@lowering("fill_constant")
def _fill_constant(value: Number, out: TensorType, **_: object) -> jax.Array:
    return lax.broadcast(scalar(value, out.dtype), out.shape)


@lowering("constant")
def _constant(value: NestedNumbers, out: TensorType, **_: object) -> jax.Array:
    return jnp.asarray(np.stack([on_host(number, out.dtype) for number in flattened(value)[1]]).reshape(out.shape))


@lowering("arange")
def _arange(start: float, step: float, out: TensorType, **_: object) -> jax.Array:
    if out.dtype in FLOATS:
        offsets = lax.mul(lax.iota(FLOAT64, out.size), scalar(step, FLOAT64))
        return lax.add(offsets, scalar(start, FLOAT64)).astype(out.dtype)
    # StableHLO does not say what an iota holds past the end of its dtype.
    counter = out.dtype if out.size - 1 <= np.iinfo(out.dtype).max else INT64
    offsets = lax.mul(lax.iota(counter, out.size).astype(out.dtype), wrapped(int(step), out.dtype))
    return lax.add(offsets, wrapped(int(start), out.dtype))


@lowering("empty")
def _empty(out: TensorType, **_: object) -> jax.Array:
    uninitialised: jax.Array = lax.empty(out.shape, out.dtype)  # type: ignore[no-untyped-call, unused-ignore]
    return uninitialised
