"""Ops that cut a block out of a tensor, write one into it, or put cells around it."""

import functools
from collections.abc import Sequence

import jax
from jax import lax

from cinn_like.ir import Shape
from cinn_like.ir.dtypes import BOOL
from cinn_like.ops import Number
from cinn_like.ops.slicing import positions_of, slices_of
from ..functions import lower_to, lowering
from ._conversions import scalar


def _forwards(shape: Shape, **bounds: Sequence[int]) -> tuple[list[range], list[int]]:
    """XLA has no negative strides. Returns each axis's positions in rising order, and the axes to reverse."""
    positions = positions_of(shape, slices_of(len(shape), **bounds))
    rising = [range(min(p[0], p[-1]), max(p[0], p[-1]) + 1, abs(p.step)) if p else range(0) for p in positions]
    # A stride that passes the whole axis picks one element, however large it is.
    rising = [range(p.start, p.stop, min(p.step, size + 1)) for p, size in zip(rising, shape, strict=True)]
    return rising, [axis for axis, p in enumerate(positions) if p.step < 0]


@lowering("slice")
def _slice(
    x: jax.Array, infer_flags: Sequence[int], decrease_axis: Sequence[int], **bounds: Sequence[int]
) -> jax.Array:
    positions, turned = _forwards(x.shape, **bounds)
    block = lax.slice(x, [p.start for p in positions], [p.stop for p in positions], [p.step for p in positions])
    return lax.squeeze(lax.rev(block, turned) if turned else block, decrease_axis)


@lowering("slice_assign")
def _slice_assign(x: jax.Array, assign: jax.Array, **bounds: Sequence[int]) -> jax.Array:
    positions, turned = _forwards(x.shape, **bounds)
    block = lax.rev(assign, turned) if turned else assign
    if all(p.step == 1 for p in positions):
        return lax.dynamic_update_slice(x, block, [p.start for p in positions])
    spread = [(p.start, size - p.stop, p.step - 1) for p, size in zip(positions, x.shape, strict=True)]
    is_written = lax.pad(lax.full(block.shape, True, BOOL), False, spread)
    return lax.select(is_written, lax.pad(block, lax.full((), 0, x.dtype), spread), x)


@lowering("pad")
def _pad(x: jax.Array, low: Sequence[int], high: Sequence[int], interior: Sequence[int], value: Number) -> jax.Array:
    return lax.pad(x, scalar(value, x.dtype), list(zip(low, high, interior or [0] * x.ndim, strict=True)))


lower_to(dynamic_slice=functools.partial(lax.dynamic_slice, allow_negative_indices=False))
lower_to(dynamic_update_slice=functools.partial(lax.dynamic_update_slice, allow_negative_indices=False))
