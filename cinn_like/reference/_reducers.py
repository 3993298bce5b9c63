"""Runs a region of scalars on whole arrays, to reduce lanes or to apply updates. docs/numerics.md gives the method."""

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from cinn_like.ir import Region
from cinn_like.ir.dtypes import BOOL, Array, is_float
from cinn_like.ops import Context, closed_form, never_rounds
from ._bounded import Bounded, moved
from ._choice import or_else
from ._products import Fold, multiplied
from ._sums import Step, along, summed


def picked(tensors: Sequence[Bounded], index: Any) -> list[Bounded]:
    return [moved(operator.itemgetter(index), x) for x in tensors]


def applied(ctx: Context, region: Region, first: Sequence[Bounded], second: Sequence[Bounded]) -> list[Bounded]:
    """The region's results for each pair of elements."""
    stretch = functools.partial(np.broadcast_to, shape=first[0].shape)  # a result may be a constant
    return [y if y.shape == first[0].shape else moved(stretch, y) for y in ctx.call(region, [*first, *second])]


def written(old: Bounded, index: Any, new: Bounded) -> Bounded:
    def write(whole: Array, part: Array) -> Array:
        whole = whole.copy()
        whole[index] = part
        return whole

    return moved(write, old, new)


def sum_or_product(
    form: str, fold: Fold, x: Bounded, count: Any, steps: Sequence[Step], is_open: bool = False
) -> Bounded:
    """A sum or a product whose terms may come in any order, and which may be carried in the dtype of x."""
    if form == "product":
        return multiplied(fold, x, count, widened=False)
    return summed(functools.partial(fold, np.add), x, count=count, steps=steps, widened=False, is_open=is_open)


def reduced(ctx: Context, body: Region, lanes: list[Bounded], inits: list[Bounded], rank: int) -> list[Bounded]:
    """Reduces all axes after the first `rank`. A backend may use an init any number of times."""
    shape, axes = lanes[0].shape[:rank], tuple(range(rank, lanes[0].rank))
    count = int(np.prod(lanes[0].shape[rank:]))

    def in_order(order: Array, inits_before: int, inits_after: int) -> list[Bounded]:
        def lined_up(lane: Array, init: Array) -> Array:
            end = np.broadcast_to(init, (*shape, 1))
            middle = lane.reshape(*shape, count)[..., order]
            return np.concatenate([*[end] * inits_before, middle, *[end] * inits_after], -1)

        return _as_a_tree(ctx, body, [moved(lined_up, *pair) for pair in zip(lanes, inits, strict=True)])

    @functools.cache
    def trials() -> list[list[Bounded]]:
        forwards = np.arange(count)
        rotated = np.roll(forwards, count // 2)
        return [in_order(forwards, 1, 0), in_order(forwards[::-1], 1, 1), in_order(rotated, 0 if count else 1, 0)]

    def result(k: int) -> Bounded:
        if (form := closed_form(body, k)) is not None:
            return sum_or_product(form, lambda u, a: u.reduce(a, axes, a.dtype), lanes[k], count, along(axes))
        agreed = functools.reduce(_agreed, (each[k] for each in trials()))
        return agreed.leaving_out(_compared_nans(body, lanes).any(axes))

    return list(map(result, range(len(lanes))))


def _compared_nans(body: Region, operands: Sequence[Bounded]) -> Array:
    """A NaN fails every comparison, so what a body that compares floats picks beside one depends on the order."""
    compares = any(is_float(x.dtype) and node.outputs[0].dtype == BOOL for node in body.nodes for x in node.inputs)
    return np.asarray(np.logical_or.reduce([np.isnan(x.wide) for x in operands]) & compares)


def _as_a_tree(ctx: Context, body: Region, lanes: list[Bounded]) -> list[Bounded]:
    while (count := lanes[0].shape[-1]) > 1:
        even = count - count % 2
        pairs = applied(ctx, body, picked(lanes, np.s_[..., 0:even:2]), picked(lanes, np.s_[..., 1:even:2]))
        rest = picked(lanes, np.s_[..., even:])
        lanes = [moved(lambda *parts: np.concatenate(parts, -1), *both) for both in zip(pairs, rest, strict=True)]
    return picked(lanes, np.s_[..., 0])


def _agreed(x: Bounded, other: Bounded) -> Bounded:
    """The results of two orders. Where they differ by more than their ranges, a third order could give anything."""
    return or_else(x, other).leaving_out((x.high < other.low) | (other.high < x.low)).with_free_zero_sign()


def scattered(
    ctx: Context, body: Region, bases: list[Bounded], updates: list[Bounded], targets: Array
) -> list[Bounded]:
    """Each update goes, in any order, to the element of the bases at its target. All tensors are flat."""
    if not targets.size:
        return bases
    order = np.argsort(targets, stable=True)
    cells, firsts, hits = np.unique(targets[order], return_index=True, return_counts=True)
    olds, updates = picked(bases, cells), picked(updates, order)

    def in_order(position: Callable[[int], Array]) -> list[Bounded]:
        values = olds
        for turn in range(hits.max()):
            due = hits > turn
            news = applied(ctx, body, picked(values, due), picked(updates, (firsts + position(turn))[due]))
            values = [written(old, due, new) for old, new in zip(values, news, strict=True)]
        return values

    forwards = functools.cache(lambda: in_order(lambda turn: np.array(turn)))
    backwards = functools.cache(lambda: in_order(lambda turn: hits - 1 - turn))

    def fold_runs(function: np.ufunc, runs: Array) -> Array:
        return function.reduceat(runs, firsts + np.arange(cells.size), dtype=runs.dtype)

    def result(k: int) -> Bounded:
        if (form := closed_form(body, k)) is not None:
            runs = moved(lambda new, old: np.insert(new, firsts, old), updates[k], olds[k])
            return sum_or_product(form, fold_runs, runs, hits + 1, along([0]), is_open=True)
        if not never_rounds(body, k):
            return forwards()[k].leaving_out(hits > 1)
        return _agreed(forwards()[k], backwards()[k]).leaving_out(is_order_bound(k))

    def is_order_bound(k: int) -> Array:
        """Whether two updates in a row do not commute. Both orders above agree on the replacements 7, 8, 7."""
        owners = np.repeat(np.arange(cells.size), hits)
        pairs = np.flatnonzero(owners[:-1] == owners[1:])
        old, first, second = picked(olds, owners[pairs]), picked(updates, pairs), picked(updates, pairs + 1)
        one = applied(ctx, body, applied(ctx, body, old, first), second)[k]
        other = applied(ctx, body, applied(ctx, body, old, second), first)[k]
        differs = _agreed(one, other).left_out | _compared_nans(body, [*old, *first, *second])
        return np.isin(np.arange(cells.size), owners[pairs[differs]])

    return [written(base, cells, result(k)) for k, base in enumerate(bases)]
