"""Ops that combine the elements in each of many windows.

Nothing is padded here. Along each axis a table has a row for each window, which lists the cells that it covers;
an entry equal to the axis's size stands for no cell.
"""

import functools
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from cinn_like.ir.dtypes import Array
from cinn_like.ops import Context
from cinn_like.ops.pool import Pooling, covered_cells, identity_of, windows_of
from . import _arithmetic as arithmetic
from ._bounded import Bounded, exact, moved, ordered, possible_winners
from ._interpreter import reference
from ._sums import along, summed
from ._windows import cells_along

_Tables = Mapping[int, Array]

_UFUNCS: dict[str, np.ufunc] = {"sum": np.add, "max": np.maximum, "min": np.minimum}


def _extended(a: Array, axis: int, filler: Any) -> Array:
    """`a` with one more cell, for the entries of a table that stand for none."""
    return np.insert(a, a.shape[axis], filler, axis)


def _folded(a: Array, tables: _Tables, reducer: str) -> Array:
    for axis, table in tables.items():
        windows = _extended(a, axis, identity_of(reducer, a.dtype)).take(table, axis)
        a = _UFUNCS[reducer].reduce(windows, axis + 1, dtype=a.dtype)
    return a


def _reduced(x: Bounded, tables: _Tables, reducer: str) -> Bounded:
    fold = functools.partial(_folded, tables=tables, reducer=reducer)
    if reducer == "sum":
        sizes = {axis: table.shape[1] for axis, table in tables.items() if table.shape[1] != 1}
        return summed(fold, x, count=math.prod(sizes.values()), steps=along(sizes))
    return ordered(fold, x, x.left_out.any() and _folded(x.left_out, tables, "sum"))


@reference("reduce_window")
def _reduce_window(x: Bounded, reducer: str, **attrs: Any) -> Bounded:
    tables = map(cells_along, x.shape, windows_of(x.rank, **attrs))
    return _reduced(x, dict(enumerate(tables)), reducer)


def _averaged(totals: Bounded, pooling: Pooling, chained: bool) -> Bounded:
    return arithmetic.divide(totals, exact(pooling.divisors().astype(totals.dtype)), chained)


@reference("pool2d", context=True)
def _pool2d(ctx: Context, x: Bounded, **attrs: Any) -> Bounded:
    pooling = Pooling.of(x.shape, **attrs)
    tables = {axis: covered_cells(windows) for axis, windows in pooling.windows.items()}
    if pooling.is_max:
        return _reduced(x, tables, "max")
    return arithmetic.convert(_averaged(_reduced(arithmetic.widened(x), tables, "sum"), pooling, ctx.chained), x.dtype)


def _flat_table(shape: Sequence[int], pooling: Pooling) -> Array:
    """For each result, the flat positions in x of its window's cells, in row-major order along a last axis."""
    size = math.prod(shape)
    (first, rows), (second, columns) = pooling.windows.items()
    table = _extended(_extended(np.arange(size).reshape(shape), first, size), second, size)
    table = table.take(covered_cells(columns), second).take(covered_cells(rows), first)
    table = np.moveaxis(table, (first + 1, second + 2), (-2, -1))
    return table.reshape(*table.shape[:4], math.prod(table.shape[4:]))


def _placed_at(x: Bounded, places: Array) -> Bounded:
    """Each element of x along a new last axis: itself where `places` holds, and 0 elsewhere."""
    return moved(lambda a: np.where(places, a[..., None], a.dtype.type(0)), x)


def _placed_at_first_maximum(dy: Bounded, x: Bounded, table: Array) -> Bounded:
    def in_windows(a: Array, filler: Any = -np.inf) -> Array:
        return _extended(a.ravel(), 0, filler).take(table)

    values = in_windows(x.wide)
    terms = _placed_at(dy, np.arange(table.shape[-1]) == values.argmax(-1, keepdims=True))
    terms = terms.leaving_out((np.isnan(values) | in_windows(x.left_out, False)).any(-1, keepdims=True))
    if x.is_exact:
        return terms

    # Where several cells may be the maximum, each may get the whole gradient or none of it.
    can_win = possible_winners(in_windows(x.low), in_windows(x.high))
    is_contested = can_win & (can_win.sum(-1, keepdims=True) > 1)
    received = _placed_at(dy, is_contested)
    least = np.where(is_contested, np.fmin(received.low, 0), terms.low)
    most = np.where(is_contested, np.fmax(received.high, 0), terms.high)
    return Bounded(terms.value, least, most, terms.left_out | received.left_out | ~np.isfinite(received.wide))


@reference("pool2d_grad", context=True)
def _pool2d_grad(ctx: Context, x: Bounded, y: Bounded, dy: Bounded, **attrs: Any) -> Bounded:
    pooling = Pooling.of(x.shape, **attrs)
    table, size = _flat_table(x.shape, pooling), x.value.size
    if pooling.is_max:
        terms = _placed_at_first_maximum(arithmetic.widened(dy), x, table)
    else:
        terms = _placed_at(_averaged(arithmetic.widened(dy), pooling, ctx.chained), table < size)

    def scatter(a: Array) -> Array:
        totals = np.zeros(size + 1, a.dtype)
        np.add.at(totals, table.ravel(), a.ravel())
        return totals[:size].reshape(x.shape)

    sums = summed(scatter, terms, count=scatter(np.ones(table.shape)), steps=along(pooling.windows))
    return arithmetic.convert(sums, x.dtype)
