"""StableHLO's reductions with a body of the caller's, and running totals."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from cinn_like.ir import Region
from cinn_like.ir.dtypes import Array
from cinn_like.ops import Context, Init, checked_axes, init_number
from cinn_like.ops.pool import windows_of
from ._arithmetic import scalar
from ._bounded import Bounded, moved, ordered, reshaped
from ._interpreter import reference
from ._reducers import applied, picked, reduced, scattered, sum_or_product
from ._sums import along
from ._windows import cells_of


def _scalars(inits: Sequence[Init], operands: Sequence[Bounded]) -> list[Bounded]:
    return [scalar(init_number(init, x.dtype), x.dtype) for init, x in zip(inits, operands, strict=True)]


@reference("reduce", context=True)
def _reduce(
    ctx: Context, operands: list[Bounded], inits: Sequence[Init], body: Region, axes: Sequence[int]
) -> list[Bounded]:
    axes = sorted(checked_axes(axes, operands[0].rank))
    lanes = [moved(lambda a: np.moveaxis(a, axes, range(-len(axes), 0)), x) for x in operands]
    return reduced(ctx, body, lanes, _scalars(inits, operands), ctx.out.rank)


@reference("reduce_window_general", context=True)
def _reduce_window(
    ctx: Context, operands: list[Bounded], inits: Sequence[Init], body: Region, **attrs: Any
) -> list[Bounded]:
    cells, fillers = cells_of(operands[0].shape, windows_of(ctx.out.rank, **attrs)), _scalars(inits, operands)
    lanes = [
        moved(lambda a, filler: np.append(a, filler)[cells], *pair) for pair in zip(operands, fillers, strict=True)
    ]
    return reduced(ctx, body, lanes, fillers, ctx.out.rank)


@reference("select_and_scatter", context=True)
def _select_and_scatter(
    ctx: Context, x: Bounded, source: Bounded, init: Init, select: Region, scatter: Region, **attrs: Any
) -> Bounded:
    size, (filler,) = x.value.size, _scalars([init], [x])
    windows = windows_of(x.rank, base_dilations=(), window_dilations=(), **attrs)
    cells = cells_of(x.shape, windows).reshape(source.value.size, math.prod(attrs["window"]))
    winners, is_in_doubt = _winners(ctx, select, moved(np.append, x, filler), cells)
    blank, is_cell = moved(lambda a: np.full(size, a), filler), winners < size
    (result,) = scattered(ctx, scatter, [blank], picked([reshaped(source, winners.shape)], is_cell), winners[is_cell])
    (twice,) = applied(ctx, scatter, [filler], [filler])  # a backend may use the init any number of times
    unknown = np.isin(np.arange(size), cells[is_in_doubt]) | (twice.wide != filler.wide)
    return reshaped(result.leaving_out(unknown).with_free_zero_sign(), x.shape)


def _winners(ctx: Context, select: Region, values: Bounded, cells: Array) -> tuple[Array, Array]:
    """The cell that each window picks, and whether that is in doubt. The last of `values` stands for no cell."""
    nothing = values.value.size - 1
    winners, is_in_doubt = cells[:, 0], (np.isnan(values.wide) | values.left_out)[cells].any(1)
    for later in cells.T[1:]:
        (stays,) = applied(ctx, select, picked([values], winners), picked([values], later))
        is_contest = (winners != nothing) & (later != nothing)
        is_in_doubt = is_in_doubt | (is_contest & stays.is_ambiguous)
        winners = np.where(np.where(is_contest, stays.value, later == nothing), winners, later)
    return winners, np.asarray(is_in_doubt)


def running(ufunc: np.ufunc, a: Array, axis: int, reverse: bool) -> Array:
    turned = (axis,) if reverse else ()
    return np.flip(ufunc.accumulate(np.flip(a, turned), axis, a.dtype), turned)


def _running_total(form: str, x: Bounded, axis: int, reverse: bool) -> Bounded:
    fold = functools.partial(running, axis=axis, reverse=reverse)
    return sum_or_product(form, fold, x, fold(np.add, np.ones(x.shape)), along([axis]))


def _running_extreme(ufunc: np.ufunc, x: Bounded, axis: int, reverse: bool) -> Bounded:
    fold = functools.partial(running, axis=axis, reverse=reverse)
    return ordered(functools.partial(fold, ufunc), x, fold(np.logical_or, x.left_out))


reference.each(_running_total, cumsum="sum", cumprod="product")
reference.each(_running_extreme, cummax=np.maximum, cummin=np.minimum)
