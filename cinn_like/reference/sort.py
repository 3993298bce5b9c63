"""Ops that put the elements along an axis in order. That axis is swapped with the last, and each row is then sorted."""

import numpy as np

from cinn_like.ir.dtypes import DTYPES, INT64, Array, finfo
from ._bounded import Bounded, exact, moved, ordered
from ._interpreter import reference


def _swapped(x: Bounded, axis: int) -> Bounded:
    return moved(lambda a: a.swapaxes(axis, -1), x)


def _with_unwritten(rows: Bounded) -> Array:
    return np.asarray(rows.left_out.any(-1, keepdims=True))


def _stable_order(keys: Array, ascending: bool) -> Array:
    if ascending:
        return np.argsort(keys, stable=True).astype(INT64)
    return np.asarray(keys.shape[-1] - 1 - _stable_order(keys[..., ::-1], ascending=True)[..., ::-1])


def _values(rows: Bounded, ascending: bool) -> Bounded:
    step = 1 if ascending else -1
    result = ordered(lambda a: np.sort(a, stable=True)[..., ::step], rows, _with_unwritten(rows))
    if rows.is_exact or not DTYPES[rows.dtype].may_flush:
        return result
    # Subnormals may compare as zero and yet keep their bits, so they and the zeros can come in any order.
    tiny = float(finfo(rows.dtype).tiny)
    shuffled = (rows.is_ambiguous & (rows.low < tiny) & (rows.high > -tiny)).any(-1, keepdims=True)
    low = np.where(shuffled & (abs(result.low) < tiny), -tiny, result.low)
    high = np.where(shuffled & (abs(result.high) < tiny), tiny, result.high)
    return Bounded(result.value, low, high, result.left_out)


def _positions(rows: Bounded, ascending: bool) -> Bounded:
    """Elements whose ranges overlap form a run, within which they may come in any order."""
    order, left_out = _stable_order(rows.wide, ascending), _with_unwritten(rows)
    if rows.is_exact or order.size == 0:
        return exact(order, left_out)
    # Sort both ends of every range, side by side so that ties still go by position. Even ends open a range.
    ends = np.stack([rows.low, rows.high] if ascending else [rows.high, rows.low], -1)
    opens = _stable_order(ends.reshape(*order.shape[:-1], -1), ascending).ravel() % 2 == 0
    starts_run = np.cumsum(np.where(opens, 1, -1))[opens] == 1
    starts, run = np.flatnonzero(starts_run), np.cumsum(starts_run).reshape(order.shape) - 1
    first, last = (pick.reduceat(order.ravel(), starts)[run] for pick in (np.minimum, np.maximum))
    return Bounded(order, first, last, left_out)


@reference("sort")
def _sort(operand: Bounded, axis: int, is_ascend: bool) -> Bounded:
    return _swapped(_values(_swapped(operand, axis), is_ascend), axis)


@reference("argsort")
def _argsort(operand: Bounded, axis: int, is_ascend: bool) -> Bounded:
    return _swapped(_positions(_swapped(operand, axis), is_ascend), axis)


@reference("top_k")
def _top_k(x: Bounded, k: int, axis: int, largest: bool) -> list[Bounded]:
    rows = _swapped(x, axis)
    wholes = [_values(rows, not largest), _positions(rows, not largest)]
    return [_swapped(moved(lambda a: a[..., :k], whole), axis) for whole in wholes]
