"""Ops that cut a block out of a tensor, write one into it, or put cells around it."""

import functools
import itertools
import math
from collections.abc import Callable, Sequence

import numpy as np

from cinn_like.ir import Shape
from cinn_like.ir.dtypes import Array
from cinn_like.ops import Context, Number
from cinn_like.ops.slicing import slices_of
from ._arithmetic import scalar
from ._bounded import Bounded, moved, reshaped
from ._choice import or_else
from ._interpreter import reference
from ._reducers import written

_Block = tuple[slice, ...]

#: A block whose starts' ranges allow more positions than this is left out.
_MOST_PLACES = 32


def _read(x: Bounded, block: _Block) -> Bounded:
    return moved(lambda a: a[block], x)


@reference("slice", context=True)
def _slice(
    ctx: Context, x: Bounded, infer_flags: Sequence[int], decrease_axis: Sequence[int], **bounds: Sequence[int]
) -> Bounded:
    return reshaped(_read(x, slices_of(x.rank, **bounds)), ctx.out.shape)


@reference("slice_assign")
def _slice_assign(x: Bounded, assign: Bounded, **bounds: Sequence[int]) -> Bounded:
    return written(x, slices_of(x.rank, **bounds), assign)


@reference("pad", context=True)
def _pad(
    ctx: Context, x: Bounded, low: Sequence[int], high: Sequence[int], interior: Sequence[int], value: Number
) -> Bounded:
    gaps = interior or [0] * x.rank
    places = [low[axis] + np.arange(size) * (gaps[axis] + 1) for axis, size in enumerate(x.shape)]
    kept = [(place >= 0) & (place < size) for place, size in zip(places, ctx.out.shape, strict=True)]
    targets = np.ix_(*(place[keep] for place, keep in zip(places, kept, strict=True)))

    def spread(a: Array, filling: Array) -> Array:
        result = np.full(ctx.out.shape, filling)
        result[targets] = a[np.ix_(*kept)]
        return result

    return moved(spread, x, scalar(value, x.dtype))


@reference("dynamic_slice")
def _dynamic_slice(x: Bounded, starts: Sequence[Bounded], sizes: Shape) -> Bounded:
    return _at_starts(functools.partial(_read, x), starts, sizes, x.shape)


@reference("dynamic_update_slice")
def _dynamic_update_slice(x: Bounded, update: Bounded, starts: Sequence[Bounded]) -> Bounded:
    return _at_starts(lambda block: written(x, block, update), starts, update.shape, x.shape)


def _at_starts(access: Callable[[_Block], Bounded], starts: Sequence[Bounded], sizes: Shape, shape: Shape) -> Bounded:
    """`access` of the block at the clamped starts. Where a start is in doubt, any of its values passes."""

    def block(corner: Sequence[int]) -> _Block:
        return tuple(slice(first, first + size) for first, size in zip(corner, sizes, strict=True))

    limits = [whole - size for whole, size in zip(shape, sizes, strict=True)]
    result = access(block([_clamped(start.value, limit) for start, limit in zip(starts, limits, strict=True)]))
    choices = list(map(_possible_starts, starts, limits))
    count = math.prod(map(len, choices))
    if count == 1:
        return result
    if count > _MOST_PLACES:
        return result.leaving_out(True)
    return functools.reduce(or_else, (access(block(corner)) for corner in itertools.product(*choices)), result)


def _clamped(start: Array, limit: int) -> int:
    return min(max(int(start), 0), limit)


def _possible_starts(start: Bounded, limit: int) -> range:
    if start.left_out:
        return range(limit + 1)
    return range(_clamped(start.low, limit), _clamped(start.high, limit) + 1)
