"""Ops that read or write the places that an index tensor names.

Each is worked out on rows: the addressed axes go to the front and become one, and each index a row number.
"""

import math
from collections.abc import Callable

import numpy as np

from cinn_like.ir import Shape
from cinn_like.ir.dtypes import Array
from ._bounded import Bounded, exact, moved, reshaped, swapped, zeroed
from ._interpreter import reference
from ._sums import along, summed


def _row_numbers(index: Bounded, sizes: Shape) -> Bounded:
    """One number for each vector of coordinates. It is left out where a coordinate is in doubt or out of range."""
    rows, unknown = np.zeros(index.shape[:-1], np.int64), index.is_ambiguous.any(-1)
    for position, size in enumerate(sizes):
        coordinate = index.value[..., position]
        in_range = (coordinate >= -size) & (coordinate < size)
        rows = rows * size + np.where(in_range, coordinate, 0).astype(np.int64) % max(size, 1)
        unknown = unknown | ~in_range
    return exact(rows, unknown)


def _rows_along(index: Bounded, size: int) -> Bounded:
    return _row_numbers(reshaped(index, (*index.shape, 1)), (size,))


def _merged(x: Bounded, leading_axes: int) -> Bounded:
    return reshaped(x, (math.prod(x.shape[:leading_axes]), *x.shape[leading_axes:]))


def _by_row(per_row: Array, rank: int) -> Array:
    return per_row.reshape(per_row.shape + (1,) * (rank - per_row.ndim))


def _read(x: Bounded, rows: Bounded) -> Bounded:
    if x.shape[0] == 0:
        return exact(np.zeros(rows.shape + x.shape[1:], x.dtype), left_out=True)
    picked = moved(lambda a: np.asarray(a[rows.value]), x)
    return picked.leaving_out(_by_row(rows.left_out, picked.rank))


def _assigned(x: Bounded, rows: Bounded, updates: Bounded) -> Bounded:
    if rows.left_out.any():
        return x.leaving_out(True)
    source = np.arange(x.shape[0])
    np.maximum.at(source, rows.value, x.shape[0] + np.arange(updates.shape[0]))
    return moved(lambda old, new: np.concatenate([old, new])[source], x, updates)


def _added(x: Bounded, rows: Bounded, updates: Bounded) -> Bounded:
    if rows.left_out.any():
        return x.leaving_out(True)

    order = np.argsort(rows.value, kind="stable")  # so that the terms of one sum are neighbours

    def add_up(terms: Array) -> Array:
        sums = terms[: x.shape[0]].copy()
        np.add.at(sums, rows.value[order], terms[x.shape[0] :])
        return sums

    hits = _by_row(np.bincount(rows.value, minlength=x.shape[0]), x.rank)
    terms = moved(lambda old, new: np.concatenate([old, new[order]]), x, updates)
    sums = summed(add_up, terms, count=hits + 1, steps=along([0]), is_open=True)
    return moved(lambda old, new: np.where(hits > 0, new, old), x, sums).with_free_zero_sign()


@reference("gather")
def _gather(x: Bounded, index: Bounded, axis: int) -> Bounded:
    return swapped(_read(swapped(x, 0, axis), _rows_along(index, x.shape[axis])), 0, axis)


@reference("gather_nd")
def _gather_nd(x: Bounded, index: Bounded) -> Bounded:
    depth = index.shape[-1]
    return _read(_merged(x, depth), _row_numbers(index, x.shape[:depth]))


@reference("lookup_table")
def _lookup_table(table: Bounded, ids: Bounded, padding_idx: int) -> Bounded:
    rows = _row_numbers(ids.leaving_out(ids.value < 0), table.shape[:1])
    return _read(zeroed(table, _by_row(np.arange(table.shape[0]) == padding_idx, table.rank)), rows)


def _scatter_along(write: Callable[..., Bounded], x: Bounded, updates: Bounded, index: Bounded, axis: int) -> Bounded:
    return swapped(write(swapped(x, 0, axis), _rows_along(index, x.shape[axis]), swapped(updates, 0, axis)), 0, axis)


reference.each(_scatter_along, scatter_assign=_assigned, scatter_add=_added)


@reference("scatter")
def _scatter(x: Bounded, index: Bounded, updates: Bounded, overwrite: bool) -> Bounded:
    rows = _rows_along(index, x.shape[0])
    if overwrite:
        return _assigned(x, rows, updates)
    return _added(zeroed(x, _by_row(np.isin(np.arange(x.shape[0]), rows.value), x.rank)), rows, updates)


@reference("scatter_nd")
def _scatter_nd(index: Bounded, updates: Bounded, shape: Shape) -> Bounded:
    depth, batch_rank = index.shape[-1], index.rank - 1
    zeros = _merged(exact(np.zeros(shape, updates.dtype)), depth)
    rows = _row_numbers(_merged(index, batch_rank), shape[:depth])
    return reshaped(_added(zeros, rows, _merged(updates, batch_rank)), shape)
