"""Ops that put the elements along an axis in order. That axis is swapped with the last, and each row is then sorted."""

import functools
from collections.abc import Iterator

import numpy as np

from cinn_like.ir import Region
from cinn_like.ir.dtypes import DTYPES, INT64, Array, finfo
from cinn_like.ops import Context
from ._bounded import Bounded, exact, moved, ordered, swapped
from ._interpreter import reference
from ._reducers import applied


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
    return swapped(_values(swapped(operand, axis, -1), is_ascend), axis, -1)


@reference("argsort")
def _argsort(operand: Bounded, axis: int, is_ascend: bool) -> Bounded:
    return swapped(_positions(swapped(operand, axis, -1), is_ascend), axis, -1)


@reference("top_k")
def _top_k(x: Bounded, k: int, axis: int, largest: bool) -> list[Bounded]:
    rows = swapped(x, axis, -1)
    wholes = [_values(rows, not largest), _positions(rows, not largest)]
    return [swapped(moved(lambda a: a[..., :k], whole), axis, -1) for whole in wholes]


@reference("sort_general", context=True)
def _sort_general(
    ctx: Context, operands: list[Bounded], axis: int, comparator: Region, is_stable: bool
) -> list[Bounded]:
    rows = [swapped(x, axis, -1) for x in operands]
    read = {x for node in comparator.nodes for x in node.inputs}.union(comparator.outputs)
    keys = [x for k, x in enumerate(rows) if read.intersection(comparator.inputs[k :: len(rows)])]
    unknown = np.zeros(rows[0].shape[:-1], bool)

    def taken(positions: Array) -> list[Bounded]:
        return [moved(lambda a: np.take_along_axis(a, positions, -1), x) for x in rows]

    def precedes(first: Array, second: Array) -> Array:
        nonlocal unknown
        (answer,) = applied(ctx, comparator, taken(first), taken(second))
        unknown = unknown | (answer.is_ambiguous & (first != second)).any(-1)
        return answer.value

    order = np.broadcast_to(np.arange(rows[0].shape[-1]), rows[0].shape).copy()
    is_reflexive = precedes(order, order).any(-1)
    for left, right in _sorting_network(order.shape[-1]):
        a, b = order[..., left], order[..., right]
        swaps = precedes(b, a) | (~precedes(a, b) & (b < a))
        order[..., left], order[..., right] = np.where(swaps, b, a), np.where(swaps, a, b)
    is_tied = np.zeros(order.shape, bool)
    is_tied[..., 1:] = not is_stable and ~precedes(order[..., :-1], order[..., 1:])
    unknown = functools.reduce(np.logical_or, (np.isnan(x.wide).any(-1) for x in keys), unknown | is_reflexive)
    return [swapped(_in_any_order(x, is_tied).leaving_out(unknown[..., None]), axis, -1) for x in taken(order)]


def _sorting_network(count: int) -> Iterator[tuple[Array, Array]]:
    """Batcher's merge exchange, for any count: the pairs of positions that are compared in each round."""
    powers = [2**exponent for exponent in reversed(range(max(count - 1, 0).bit_length()))]
    for p in powers:
        for distance, bit in [(p, 0), *((q - p, p) for q in powers if q > p)]:
            left = np.flatnonzero(np.arange(count - distance) & p == bit)
            yield left, left + distance


def _in_any_order(x: Bounded, is_tied: Array) -> Bounded:
    """`is_tied` marks the elements that may change places with the one before. Each gets the range of its whole run."""
    if not is_tied.any():
        return x
    starts, run = np.flatnonzero(~is_tied), np.cumsum(~is_tied).reshape(x.shape) - 1
    low, high, left_out = (
        pick.reduceat(a.ravel(), starts)[run]
        for pick, a in ((np.minimum, x.low), (np.maximum, x.high), (np.logical_or, x.left_out | np.isnan(x.wide)))
    )
    return Bounded(x.value, low, high, left_out).with_free_zero_sign()
