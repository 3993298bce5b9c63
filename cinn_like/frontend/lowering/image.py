"""Ops that sample an image, or lay out the points at which to sample it."""

import functools
from collections.abc import Callable, Sequence

import jax
import jax.numpy as jnp
from jax import lax

from cinn_like.ir.dtypes import FLOAT64, DType, is_float
from ..functions import lowering, position_dtype
from ._conversions import broadcast, widened


def _cubic_weights(past: jax.Array, short: jax.Array, a: float = -0.75) -> list[jax.Array]:
    """In factored form, so that no weight suffers from cancellation."""
    return [
        a * past * short * short,
        short * (1 + past - (a + 2) * past * past),
        past * (1 + short - (a + 2) * short * short),
        a * short * past * past,
    ]


#: The neighbours' weights, from a point's distances to the cell before it (`past`) and the one after (`short`).
_WEIGHTS: dict[str, Callable[[jax.Array, jax.Array], list[jax.Array]]] = {
    "bilinear": lambda past, short: [short, past],
    "bicubic": _cubic_weights,
}


def _nearest(x: jax.Array, axis: int, count: int) -> jax.Array:
    positions = lax.iota(position_dtype(count * x.shape[axis]), count)
    return jnp.take(x, positions * x.shape[axis] // count, axis, mode="clip")


def _interpolated(x: jax.Array, axis: int, count: int, mode: str) -> jax.Array:
    parts = 2 * count
    positions = lax.iota(position_dtype(parts * x.shape[axis]), count)
    cell, rest = jnp.divmod((2 * positions + 1) * x.shape[axis] - count, parts)
    weights = _WEIGHTS[mode](rest.astype(x.dtype) / parts, (parts - rest).astype(x.dtype) / parts)
    terms = []
    for offset, weight in enumerate(weights, start=1 - len(weights) // 2):
        neighbours = jnp.take(x, cell + offset, axis, mode="clip")
        terms.append(neighbours * lax.broadcast_in_dim(weight, neighbours.shape, [axis]))
    return functools.reduce(lax.add, terms)


@lowering("resize")
def _resize(x: jax.Array, out_shape: Sequence[int], mode: str) -> jax.Array:
    height, width = out_shape
    if mode == "nearest":
        return _nearest(_nearest(x, 2, height), 3, width)
    wide = widened(x) if is_float(x.dtype) else x.astype(FLOAT64)
    return _interpolated(_interpolated(wide, 2, height, mode), 3, width, mode).astype(x.dtype)


def _coordinates(count: int, align_corners: bool, dtype: DType) -> jax.Array:
    if align_corners and count == 1:
        return lax.full((1,), -1, dtype)
    return (2 * lax.iota(dtype, count) - (count - 1)) / (count - 1 if align_corners else count)


@lowering("affine_grid")
def _affine_grid(theta: jax.Array, out_shape: Sequence[int], align_corners: bool) -> jax.Array:
    sizes = tuple(out_shape[2:])
    column, rank = (*sizes, 1), len(sizes)
    mesh = [broadcast(_coordinates(n, align_corners, theta.dtype), column, axis) for axis, n in enumerate(sizes)]
    points = lax.concatenate([*reversed(mesh), lax.full(column, 1, theta.dtype)], rank)
    grid = lax.dot_general(points, theta, (((rank,), (2,)), ((), ())))
    return lax.transpose(grid, (rank, *range(rank), rank + 1))
