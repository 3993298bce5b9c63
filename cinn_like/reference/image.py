"""Ops that sample an image, or lay out the points at which to sample it."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from cinn_like.ir.dtypes import FLOAT64, Array, DType, accumulator, finfo
from ._bounded import Bounded, moved, rounded, wide_dtype
from ._interpreter import reference
from ._sums import along, summed

#: For each result along one axis, a row of the cells that it reads and a row of their weights.
_Taps = tuple[Array, Array]


def _triangle(distance: Array) -> Array:
    return np.asarray(1 - distance)


def _keys_cubic(distance: Array, a: float = -0.75) -> Array:
    near = (a + 2) * distance**3 - (a + 3) * distance**2 + 1
    far = a * (distance - 1) * (distance - 2) ** 2
    return np.asarray(np.where(distance < 1, near, far))


#: How many cells each filter reads on either side, and its weight at a distance.
_FILTERS: dict[str, tuple[int, Callable[[Array], Array]]] = {"bilinear": (1, _triangle), "bicubic": (2, _keys_cubic)}


def _taps(size: int, count: int, mode: str, dtype: DType) -> _Taps:
    reach, weight_at = _FILTERS[mode]
    # Count in steps of 1/parts of a pixel, so that positions are exact.
    parts = 2 * count
    positions = (2 * np.arange(count)[:, None] + 1) * size - count
    cells = positions // parts + np.arange(1 - reach, 1 + reach)
    weights = weight_at(abs(cells * parts - positions).astype(np.longdouble) / parts)
    return cells.clip(0, size - 1), weights.astype(dtype)


def _filtered(image: Array, taps: Sequence[_Taps], weigh: Callable[[Array], Any] = np.asarray) -> Array:
    for cells, weights in reversed(taps):
        image = (image[..., cells] * weigh(weights)).sum(-1).swapaxes(2, 3)
    return image


@reference("resize")
def _resize(x: Bounded, out_shape: Sequence[int], mode: str) -> Bounded:
    axes = list(zip(x.shape[2:], out_shape, strict=True))
    if mode == "nearest":
        rows, columns = (np.arange(count) * size // count for size, count in axes)
        return moved(lambda a: a[:, :, rows[:, None], columns], x)

    working = accumulator(x.dtype) if x.is_float else FLOAT64
    info, wide = finfo(working), wide_dtype(working)
    taps = [_taps(size, count, mode, wide) for size, count in axes]
    image = x.wide.astype(wide)
    value, finite = _filtered(image, taps), np.isfinite(image)
    radius = x.radius if x.is_float else np.maximum(x.high - image, image - x.low)

    def reads(marked: Array, weigh: Callable[[Array], Any] = np.ones_like) -> Array:
        return _filtered(marked, taps, weigh) if marked.any() else np.zeros(value.shape)

    # Along each axis, a weight and its addition cost three roundings a tap. Any product may be flushed.
    width = 2 * _FILTERS[mode][0]
    error = radius + 3 * width * float(info.eps) * np.where(finite, abs(image), 0)
    slack = _filtered(error, taps, abs) + 2 * width**2 * float(info.tiny)

    may_overflow = finite & (abs(image) > float(info.max) / 2)
    weightless_infinity = reads(~finite) > reads(~finite, lambda weights: (weights != 0).astype(float))
    left_out = (reads(x.poison | may_overflow) > 0) | weightless_infinity
    if x.is_float:
        return rounded(x.dtype, value, value, value, left_out, slack=slack)
    return _truncated(x.dtype, value, slack, left_out)


def _truncated(dtype: DType, value: Array, slack: Array, left_out: Array) -> Bounded:
    limits = np.iinfo(dtype)
    low, high = np.trunc(value - slack), np.trunc(value + slack)
    fits = (low >= limits.min) & (high <= limits.max)
    # The reference's own rounding must not turn a flat image of 5 into 4.
    whole = np.where(abs(value - np.rint(value)) < 1e-9, np.rint(value), np.trunc(value)).clip(low, high)
    whole, low, high = (np.where(fits, a, 0).astype(dtype) for a in (whole, low, high))
    return Bounded(whole, low, high, left_out | ~fits)


def _coordinates(count: int, align_corners: bool) -> Array:
    steps = np.arange(count, dtype=np.longdouble)
    if align_corners and count == 1:
        return steps - 1
    return (2 * steps + 1 - count) / (count - align_corners)


@reference("affine_grid")
def _affine_grid(theta: Bounded, out_shape: Sequence[int], align_corners: bool) -> Bounded:
    mesh = np.meshgrid(*(_coordinates(count, align_corners) for count in out_shape[2:]), indexing="ij")
    points = np.stack([*reversed(mesh), np.ones_like(mesh[0])], -1).astype(wide_dtype(theta.dtype))
    quotients = rounded(theta.dtype, points, points, points, ulps=2)
    add_up = functools.partial(np.einsum, "nij,...j->n...i")
    return summed(add_up, theta, quotients, count=theta.shape[2], steps=along([-1], 2))
