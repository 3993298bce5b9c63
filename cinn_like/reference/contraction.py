"""StableHLO's dot_general and convolution."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from cinn_like.ir.dtypes import Array
from cinn_like.ops import ALGORITHMS, Context, checked_axes
from cinn_like.ops.contraction import Layouts, convolution_windows
from ._accuracy import accuracy
from ._arithmetic import convert
from ._bounded import Bounded, moved
from ._cut_operands import as_stored, operand_error
from ._gpu import may_transform, transformed
from ._interpreter import reference
from ._sums import Step, summed
from ._windows import cells_of
from .conv import convolved, is_unusable


def _accumulation(ctx: Context, x: Bounded, y: Bounded, precision: str) -> dict[str, Any]:
    target = accuracy.get()
    parts = max(target.devices, 2 if target.arithmetic.splits_sums else 1)
    error = max(operand_error(each.dtype, precision) for each in (x, y))
    # An algorithm's accumulator is the result's dtype, whatever the backend promises for other products.
    return dict(widened=ctx.wide_sums and precision not in ALGORITHMS, parts=parts, operand_error=error)


@reference("dot_general", context=True)
def _dot_general(
    ctx: Context,
    x: Bounded,
    y: Bounded,
    x_contracting: Sequence[int],
    y_contracting: Sequence[int],
    x_batch: Sequence[int],
    y_batch: Sequence[int],
    precision: str,
    **_: object,
) -> Bounded:
    def as_matrices(a: Array, batch: Sequence[int], contracting: Sequence[int]) -> Array:
        groups = [checked_axes(batch, a.ndim), (), checked_axes(contracting, a.ndim)]
        groups[1] = tuple(axis for axis in range(a.ndim) if axis not in groups[0] + groups[2])
        sizes = [math.prod(a.shape[axis] for axis in group) for group in groups]
        return a.transpose([axis for group in groups for axis in group]).reshape(sizes)

    def add_up(a: Array, b: Array) -> Array:
        product = as_matrices(a, x_batch, x_contracting) @ as_matrices(b, y_batch, y_contracting).swapaxes(1, 2)
        return np.reshape(product, ctx.out.shape)

    steps = [[(a, 1), (b, 1)] for a, b in zip(x_contracting, y_contracting, strict=True)]
    count = math.prod(x.shape[axis] for axis in x_contracting)
    accumulation = _accumulation(ctx, x, y, precision)
    operands = (convert(as_stored(each), ctx.out.dtype) for each in (x, y))
    return summed(add_up, *operands, count=count, steps=steps, **accumulation)


@reference("convolution", context=True)
def _convolution(
    ctx: Context,
    x: Bounded,
    w: Bounded,
    dimension_numbers: str,
    window_reversal: Sequence[bool],
    feature_groups: int,
    batch_groups: int,
    precision: str,
    **attrs: Any,
) -> Bounded:
    layouts = Layouts.of(dimension_numbers, x.rank)
    turned = tuple(2 + axis for axis, is_reversed in enumerate(window_reversal) if is_reversed)
    accumulation = _accumulation(ctx, x, w, precision)
    x = moved(lambda a: a.transpose(layouts.x), convert(as_stored(x), ctx.out.dtype))
    w = moved(lambda a: np.flip(a.transpose(layouts.w), turned), convert(as_stored(w), ctx.out.dtype))
    windows = convolution_windows(w.shape[2:], **attrs)
    shape = tuple(ctx.out.shape[axis] for axis in layouts.result)
    groups, places, terms = feature_groups * batch_groups, math.prod(shape[2:]), math.prod(w.shape[1:])
    cells = cells_of(x.shape[2:], windows).reshape(places, math.prod(w.shape[2:])).T

    def add_up(image: Array, kernel: Array) -> Array:
        planes = np.pad(image.reshape(*x.shape[:2], math.prod(x.shape[2:])), [(0, 0), (0, 0), (0, 1)])
        patches = planes.take(cells, 2).reshape(batch_groups, shape[0], feature_groups, terms, places)
        patches = patches.swapaxes(0, 1).reshape(shape[0], groups, terms, places)
        return np.reshape(kernel.reshape(groups, shape[1] // groups, terms) @ patches, shape)

    steps: list[Step] = [[(1, 1), (1, 1)], *([(2 + a, each.dilation), (2 + a, 1)] for a, each in enumerate(windows))]
    unusable = is_unusable(w).sum(tuple(range(1, w.rank))).reshape(-1, *[1] * len(windows))
    result = convolved(add_up, x, w, terms, steps, unusable, **accumulation)
    if may_transform(w.shape[2:], attrs["strides"], attrs["x_dilations"], attrs["w_dilations"]):
        result = transformed(result, add_up, x, w)
    return moved(lambda a: a.transpose(np.argsort(layouts.result)), result)
