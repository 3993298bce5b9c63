"""Ops that read or write the places that an index tensor names.

Indices are promised to be in bounds: JAX's other modes convert and clamp them before XLA sees them.
"""

from collections.abc import Callable
from dataclasses import dataclass

import jax
import numpy as np
from jax import lax

from cinn_like.ir import Shape
from cinn_like.ir.dtypes import INT32, INT64, UNSIGNED
from ..functions import lowering
from ._conversions import broadcast, widened

_IN_BOUNDS = lax.GatherScatterMode.PROMISE_IN_BOUNDS


@dataclass(frozen=True)
class _Places:
    """Slices of a tensor, in the terms that XLA's gather and scatter share."""

    #: The last axis holds coordinates, none negative, along the tensor's axes from `first_axis` on.
    index: jax.Array
    first_axis: int = 0

    @property
    def axes(self) -> tuple[int, ...]:
        return tuple(range(self.first_axis, self.first_axis + self.index.shape[-1]))

    def read(self, x: jax.Array) -> jax.Array:
        if self._has_none_in(x):
            return lax.full(self._shape_of_slices(x), 0, x.dtype)
        numbers = lax.GatherDimensionNumbers(self._window_axes(x), self.axes, self.axes)
        sizes = [1 if axis in self.axes else size for axis, size in enumerate(x.shape)]
        return lax.gather(x, self.index, numbers, sizes, mode=_IN_BOUNDS)

    def write(self, scatter: Callable[..., jax.Array], x: jax.Array, updates: jax.Array) -> jax.Array:
        if self._has_none_in(x):
            return x
        numbers = lax.ScatterDimensionNumbers(self._window_axes(x), self.axes, self.axes)
        return scatter(x, self.index, updates, numbers, mode=_IN_BOUNDS)

    def _has_none_in(self, x: jax.Array) -> bool:
        """XLA refuses to address an empty axis, even with no indices."""
        return any(x.shape[axis] == 0 for axis in self.axes)

    def _shape_of_slices(self, x: jax.Array) -> Shape:
        return (*x.shape[: self.first_axis], *self.index.shape[:-1], *x.shape[self.first_axis + len(self.axes) :])

    def _window_axes(self, x: jax.Array) -> tuple[int, ...]:
        batch = range(self.first_axis, self.first_axis + self.index.ndim - 1)
        return tuple(axis for axis in range(len(self._shape_of_slices(x))) if axis not in batch)


def _from_the_front(index: jax.Array, sizes: Shape) -> jax.Array:
    """Turns negative coordinates into positive ones. They keep their dtype unless it cannot hold the last position."""
    if index.dtype in UNSIGNED or not sizes:
        return index
    dtype = next(dtype for dtype in (index.dtype, INT32, INT64) if max(sizes) - 1 <= np.iinfo(dtype).max)
    index = index.astype(dtype)
    # A size of 128 wraps in int8, and the sum wraps back.
    return lax.select(index < 0, index + np.array(sizes).astype(dtype), index)


def _along(axis: int, x: jax.Array, index: jax.Array) -> _Places:
    return _Places(_from_the_front(lax.expand_dims(index, [1]), (x.shape[axis],)), axis % x.ndim)


def _leading(shape: Shape, index: jax.Array) -> _Places:
    return _Places(_from_the_front(index, shape[: index.shape[-1]]))


def _added(x: jax.Array, updates: jax.Array, places: _Places) -> jax.Array:
    return places.write(lax.scatter_add, widened(x), widened(updates)).astype(x.dtype)


def _last_of_duplicates(updates: jax.Array, places: _Places, size: int) -> jax.Array:
    """Each update replaced by the last that goes to the same place, so that the order of writing cannot matter."""
    count = places.index.shape[0]
    if count <= 1:
        return updates
    slots = _Places(places.index)
    last = slots.write(lax.scatter_max, lax.full((size,), 0, INT32), lax.iota(INT32, count))
    return _Places(lax.expand_dims(slots.read(last), [1]), places.first_axis).read(updates)


@lowering("gather")
def _gather(x: jax.Array, index: jax.Array, axis: int) -> jax.Array:
    return _along(axis, x, index).read(x)


@lowering("gather_nd")
def _gather_nd(x: jax.Array, index: jax.Array) -> jax.Array:
    return _leading(x.shape, index).read(x)


@lowering("lookup_table")
def _lookup_table(table: jax.Array, ids: jax.Array, padding_idx: int) -> jax.Array:
    rows = _Places(ids).read(table)
    if not 0 <= padding_idx <= np.iinfo(ids.dtype).max:
        return rows
    return lax.select(broadcast(ids == padding_idx, rows.shape), lax.full_like(rows, 0), rows)


@lowering("scatter_assign")
def _scatter_assign(x: jax.Array, updates: jax.Array, index: jax.Array, axis: int) -> jax.Array:
    places = _along(axis, x, index)
    return places.write(lax.scatter, x, _last_of_duplicates(updates, places, x.shape[axis]))


@lowering("scatter_add")
def _scatter_add(x: jax.Array, updates: jax.Array, index: jax.Array, axis: int) -> jax.Array:
    return _added(x, updates, _along(axis, x, index))


@lowering("scatter")
def _scatter(x: jax.Array, index: jax.Array, updates: jax.Array, overwrite: bool) -> jax.Array:
    if overwrite:
        return _scatter_assign(x, updates, index, axis=0)
    places = _along(0, x, index)
    return _added(places.write(lax.scatter, x, lax.full_like(updates, 0)), updates, places)


@lowering("scatter_nd")
def _scatter_nd(index: jax.Array, updates: jax.Array, shape: Shape) -> jax.Array:
    return _added(lax.full(shape, 0, updates.dtype), updates, _leading(shape, index))
