"""Ops that put the elements along an axis in order. The work is done on lanes: that axis is swapped with the last."""

import numpy as np

from cinn_like.ir import FLOAT16, INT64, Array, finfo
from cinn_like.reference._bounded import Bounded, exact, moved, ordered
from cinn_like.reference._interpreter import meaning


def _swapped(x: Bounded, axis: int) -> Bounded:
    return moved(lambda a: a.swapaxes(axis, -1), x)


def _spoiled(lanes: Bounded) -> Array:
    return np.asarray(lanes.left_out.any(-1, keepdims=True))


def _stable_order(keys: Array, ascending: bool) -> Array:
    if ascending:
        return np.argsort(keys, stable=True).astype(INT64)
    return np.asarray(keys.shape[-1] - 1 - _stable_order(keys[..., ::-1], ascending=True)[..., ::-1])


def _values(lanes: Bounded, ascending: bool) -> Bounded:
    step = 1 if ascending else -1
    result = ordered(lambda a: np.sort(a, stable=True)[..., ::step], lanes, _spoiled(lanes))
    if lanes.is_exact or not lanes.is_float or lanes.dtype == FLOAT16:
        return result
    # Subnormals may compare as zero and yet keep their bits, so they and the zeros can come in any order.
    tiny = float(finfo(lanes.dtype).tiny)
    shuffled = (lanes.in_doubt & (lanes.low < tiny) & (lanes.high > -tiny)).any(-1, keepdims=True)
    low = np.where(shuffled & (abs(result.low) < tiny), -tiny, result.low)
    high = np.where(shuffled & (abs(result.high) < tiny), tiny, result.high)
    return Bounded(result.value, low, high, result.left_out)


def _positions(lanes: Bounded, ascending: bool) -> Bounded:
    """Elements whose ranges overlap form a run, within which they may come in any order."""
    order, left_out = _stable_order(lanes.wide, ascending), _spoiled(lanes)
    if lanes.is_exact or order.size == 0:
        return exact(order, left_out)
    # Sort both ends of every range, side by side so that ties still go by position. Even ends open a range.
    ends = np.stack([lanes.low, lanes.high] if ascending else [lanes.high, lanes.low], -1)
    opens = _stable_order(ends.reshape(*order.shape[:-1], -1), ascending).ravel() % 2 == 0
    starts_run = np.cumsum(np.where(opens, 1, -1))[opens] == 1
    starts, run = np.flatnonzero(starts_run), np.cumsum(starts_run).reshape(order.shape) - 1
    first, last = (pick.reduceat(order.ravel(), starts)[run] for pick in (np.minimum, np.maximum))
    return Bounded(order, first, last, left_out)


@meaning("sort")
def _sort(operand: Bounded, axis: int, is_ascend: bool) -> Bounded:
    return _swapped(_values(_swapped(operand, axis), is_ascend), axis)


@meaning("argsort")
def _argsort(operand: Bounded, axis: int, is_ascend: bool) -> Bounded:
    return _swapped(_positions(_swapped(operand, axis), is_ascend), axis)


@meaning("top_k")
def _top_k(x: Bounded, k: int, axis: int, largest: bool) -> list[Bounded]:
    lanes = _swapped(x, axis)
    wholes = [_values(lanes, not largest), _positions(lanes, not largest)]
    return [_swapped(moved(lambda a: a[..., :k], whole), axis) for whole in wholes]
