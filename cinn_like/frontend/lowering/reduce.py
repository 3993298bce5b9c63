"""Ops that combine the elements along some axes."""

import functools
from collections.abc import Callable, Sequence

import jax
from jax import lax

from cinn_like.ir.dtypes import BOOL, INT64
from cinn_like.ops import aligned_shapes
from cinn_like.ops.reduce import reduced_axes
from ..functions import lowering, position_dtype
from ._conversions import truth, widened

_Reducer = Callable[[jax.Array, Sequence[int]], jax.Array]


def _sum(x: jax.Array, axes: Sequence[int]) -> jax.Array:
    if x.dtype == BOOL:
        return lax.reduce_sum(x.astype(INT64), axes)
    return lax.reduce_sum(widened(x), axes).astype(x.dtype)


_REDUCERS: dict[str, _Reducer] = {
    "reduce_sum": _sum,
    "reduce_prod": lambda x, axes: lax.reduce_prod(widened(x), axes).astype(x.dtype),
    "reduce_max": lax.reduce_max,
    "reduce_min": lax.reduce_min,
    "reduce_all": lambda x, axes: lax.reduce_and(truth(x), axes),
    "reduce_any": lambda x, axes: lax.reduce_or(truth(x), axes),
}


def _reduce(reducer: _Reducer, x: jax.Array, axis: Sequence[int], keepdim: bool) -> jax.Array:
    axes = reduced_axes(axis, x.ndim)
    reduced = reducer(x, axes)
    return lax.expand_dims(reduced, axes) if keepdim else reduced


def _position(find: Callable[..., jax.Array], x: jax.Array, axis: int, keep_dim: bool) -> jax.Array:
    return _reduce(lambda x, axes: find(x, axes[0], position_dtype()), x, [axis], keep_dim)


for _name, _reducer in _REDUCERS.items():
    lowering(_name)(functools.partial(_reduce, _reducer))
lowering("argmax")(functools.partial(_position, lax.argmax))
lowering("argmin")(functools.partial(_position, lax.argmin))


@lowering("softmax")
def _softmax(x: jax.Array, axes: Sequence[int], **_: str) -> jax.Array:
    wide = widened(x)
    powers = lax.exp(wide - lax.stop_gradient(_reduce(lax.reduce_max, wide, axes, keepdim=True)))
    return (powers / _reduce(lax.reduce_sum, powers, axes, keepdim=True)).astype(x.dtype)


@lowering("norm")
def _norm(x: jax.Array, axis: int, epsilon: float) -> jax.Array:
    wide = widened(x)
    return (wide / lax.sqrt(_reduce(lax.reduce_sum, wide * wide, [axis], keepdim=True) + epsilon)).astype(x.dtype)


@lowering("elementwise_add_grad")
def _elementwise_add_grad(dout: jax.Array, x: jax.Array, y: jax.Array, axis: int) -> list[jax.Array]:
    return [
        lax.reshape(_sum(dout, [a for a, size in enumerate(aligned) if size != dout.shape[a]]), operand.shape)
        for operand, aligned in zip((x, y), aligned_shapes(x.shape, y.shape, axis), strict=True)
    ]
