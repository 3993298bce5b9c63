"""StableHLO's reductions with a body of the caller's, and running totals."""

from collections.abc import Sequence
from typing import Any

import jax
from jax import lax

from cinn_like.ir import Region
from cinn_like.ops import Context, Init, checked_axes, init_number
from cinn_like.ops.pool import windows_of
from ..functions import lowering
from ._conversions import scalar
from ._stablehlo import WINDOW, body_of, emit, window_attributes

_Arrays = list[jax.Array]


def _with_inits(operands: _Arrays, inits: Sequence[Init]) -> _Arrays:
    return operands + [scalar(init_number(init, x.dtype), x.dtype) for init, x in zip(inits, operands, strict=True)]


@lowering("reduce", context=True)
def _reduce(ctx: Context, operands: _Arrays, inits: Sequence[Init], body: Region, axes: Sequence[int]) -> _Arrays:
    dimensions = checked_axes(axes, operands[0].ndim)
    return emit("reduce", _with_inits(operands, inits), ctx.results, body_of(ctx, body), dimensions=dimensions)


@lowering("reduce_window_general", context=True)
def _reduce_window(ctx: Context, operands: _Arrays, inits: Sequence[Init], body: Region, **attrs: Any) -> _Arrays:
    windows = windows_of(ctx.out.rank, **attrs)
    attributes = window_attributes(windows, **WINDOW, base_dilations="base_dilation", window_dilations="dilation")
    return emit("reduce_window", _with_inits(operands, inits), ctx.results, body_of(ctx, body), **attributes)


@lowering("select_and_scatter", context=True)
def _select_and_scatter(
    ctx: Context, x: jax.Array, source: jax.Array, init: Init, select: Region, scatter: Region, **attrs: Any
) -> _Arrays:
    attributes = window_attributes(windows_of(x.ndim, base_dilations=(), window_dilations=(), **attrs), **WINDOW)
    bodies = body_of(ctx, select), body_of(ctx, scatter)
    return emit("select_and_scatter", [x, *_with_inits([source], [init])], ctx.results, *bodies, **attributes)


for _function in (lax.cumsum, lax.cumprod, lax.cummax, lax.cummin):
    lowering(_function.__name__)(lambda x, axis, reverse, function=_function: function(x, axis % x.ndim, reverse))
