"""Ops that cut a block out of a tensor, write one into it, or put cells around it."""

import functools
from collections.abc import Sequence

from cinn_like.ir import FusionClass, Node, Shape, TensorType, Variable, require
from cinn_like.ir.dtypes import EVERY, INTEGERS, NUMBERS, SMALL_FLOATS
from ._arguments import Axes, Dims, PerAxis, Sizes, Starts
from ._axes import checked_axes
from ._builder import Builder, op
from ._definition import Arguments, Domains, OnGpu
from ._domains import between
from ._draw import Draw
from ._numbers import Number
from .layout import without_axes
from .pool import identity_of


def slices_of(
    rank: int, axes: Sequence[int], starts: Sequence[int], ends: Sequence[int], strides: Sequence[int]
) -> tuple[slice, ...]:
    """The attributes of `slice` as one Python slice an axis."""
    axes = checked_axes(axes or range(len(starts)), rank, "axes")
    strides = strides or [1] * len(axes)
    require(len(axes) == len(starts) == len(ends) == len(strides), "axes, starts, ends and strides differ in length")
    require(all(strides), "a stride must not be 0")
    listed = dict(zip(axes, map(slice, starts, ends, strides), strict=True))
    return tuple(listed.get(axis, slice(None)) for axis in range(rank))


def positions_of(shape: Shape, slices: Sequence[slice]) -> list[range]:
    """The positions that the slices pick on each axis, in order."""
    return [range(size)[part] for size, part in zip(shape, slices, strict=True)]


def _sliced_shape(shape: Shape, **bounds: Sequence[int]) -> Shape:
    return tuple(map(len, positions_of(shape, slices_of(len(shape), **bounds))))


def _dilated(size: int, interior: int) -> int:
    return size + max(size - 1, 0) * interior


def _require_block(x: Variable, starts: Sequence[Variable], sizes: Sequence[int], name: str) -> None:
    require(len(starts) == x.rank, f"starts must have one entry for each of the {x.rank} axes of x")
    require(all(start.rank == 0 for start in starts), "each of starts must have rank 0")
    require(len({start.dtype for start in starts}) <= 1, "starts must share one dtype")
    require(len(sizes) == x.rank, f"{name} must have one entry for each of the {x.rank} axes of x")
    fits = all(0 <= size <= limit for size, limit in zip(sizes, x.shape, strict=True))
    require(fits, f"{name} must lie between 0 and the size of x on each axis")


def _draw_bounds(d: Draw, shape: Shape) -> Arguments:
    """Most ranges hold something, and their ends are written in each of the ways that mean the same."""

    def spelling(position: int, size: int) -> int:
        if position < 0:
            return -size - d.integer(1, 3)
        if position >= size:
            return size + d.choice([0, 1, 2**31, 2**62])
        return position - size * d.flip()

    axes = d.axes(len(shape), at_least=min(1, len(shape)))
    implied = d.flip(0.15)
    strides = [] if d.flip(0.3) else [d.choice([1, 1, 2, 3, -1, -1, -2, -3]) for _ in axes]
    starts, ends = [], []
    for i, axis in enumerate(range(len(axes)) if implied else axes):
        size, backwards = shape[axis], bool(strides) and strides[i] < 0
        first = d.integer(0, size // 2)
        last = d.integer(first, size) if d.flip(0.9) else first - 1
        starts.append(spelling(last if backwards else first, size))
        ends.append(spelling(first - 1 if backwards else last + 1, size))
        if d.flip(0.05):
            starts[-1], ends[-1] = ends[-1], starts[-1]
    return dict(axes=[] if implied else axes, starts=starts, ends=ends, strides=strides)


def _draw_slice(d: Draw) -> Arguments:
    x = d.tensor()
    bounds = _draw_bounds(d, x.shape)
    ones = [axis for axis, size in enumerate(_sliced_shape(x.shape, **bounds)) if size == 1]
    return dict(bounds, x=x, decrease_axis=[axis - x.rank * d.flip() for axis in ones if d.flip(0.3)])


def _draw_slice_assign(d: Draw) -> Arguments:
    x = d.tensor()
    bounds = _draw_bounds(d, x.shape)
    return dict(bounds, x=x, assign=d.shaped(_sliced_shape(x.shape, **bounds)))


def _draw_pad(d: Draw) -> Arguments:
    x = d.tensor()
    interior = [] if d.flip() else [d.integer(0, 2) for _ in x.shape]
    sizes = list(map(_dilated, x.shape, interior or [0] * x.rank))
    low = [d.integer(-min(size, 2), 3) for size in sizes]
    high = [d.integer(-min(size + before, 2), 3) for size, before in zip(sizes, low, strict=True)]
    extremes = [identity_of(reducer, d.dtype) for reducer in ("max", "min") if d.dtype in NUMBERS]
    values = [1, 2] if d.dtype in SMALL_FLOATS else [0, 0, 1, 7, 2.5, *extremes]  # few fit all small floats
    return dict(x=x, low=low, high=high, interior=interior, value=d.choice(values))


def _draw_block(d: Draw) -> tuple[Arguments, list[int]]:
    x, start = d.tensor(), TensorType(d.index_dtype(), ())
    sizes = [0 if d.flip(0.05) else d.integer(min(1, size), size) for size in x.shape]
    return dict(x=x, starts=[start] * x.rank), sizes


def _draw_dynamic_slice(d: Draw) -> Arguments:
    operands, sizes = _draw_block(d)
    return dict(operands, sizes=sizes)


def _draw_dynamic_update_slice(d: Draw) -> Arguments:
    operands, sizes = _draw_block(d)
    return dict(operands, update=d.shaped(sizes))


def _starts_domain(node: Node) -> Domains:
    """From just before the first start that needs no clamping to just after the last."""
    sizes = node.attrs["sizes"] if "sizes" in node.attrs else node.inputs[1].shape
    room = max((limit - size for limit, size in zip(node.inputs[0].shape, sizes, strict=True)), default=0)
    return {"starts": between(-1, room + 1)}


_dynamic = functools.partial(
    op, FusionClass.Injective, dtypes=EVERY, own_dtypes={"starts": INTEGERS}, domains=_starts_domain
)


class SlicingOps(Builder):
    @op(FusionClass.Injective, dtypes=EVERY, draw=_draw_slice)
    def slice(
        self,
        x: Variable,
        axes: Axes,
        starts: Sizes,
        ends: Sizes,
        infer_flags: Sequence[int] = (),
        strides: Sequence[int] = (),
        decrease_axis: Axes = (),
    ) -> TensorType:
        """Python's `start:end:stride` on each of `axes`.

        Negative bounds count from the end, bounds clamp, and an empty range gives size 0. With a negative stride,
        an end of -1 is the last element: pass an end below -size to reach the first. Empty `axes` mean 0, 1, ...
        and empty `strides` mean ones. `decrease_axis` drops axes of the result, which must have size 1.
        `infer_flags` has no effect.
        """
        shape = _sliced_shape(x.shape, axes=axes, starts=starts, ends=ends, strides=strides)
        return TensorType(x.dtype, without_axes(shape, checked_axes(decrease_axis, x.rank, "decrease_axis")))

    @op(FusionClass.Injective, dtypes=EVERY, draw=_draw_slice_assign, on_gpu=OnGpu.UPDATE_OF_A_COPY)
    def slice_assign(
        self, x: Variable, assign: Variable, axes: Axes, starts: Sizes, ends: Sizes, strides: Sequence[int] = ()
    ) -> TensorType:
        """x with the elements that `slice` would pick replaced by `assign`, which has exactly that slice's shape.

        A negative stride writes backwards.
        """
        shape = _sliced_shape(x.shape, axes=axes, starts=starts, ends=ends, strides=strides)
        require(assign.shape == shape, f"assign must have the shape of the slice, {list(shape)}")
        return x.type

    @op(FusionClass.Injective, dtypes=EVERY, draw=_draw_pad)
    def pad(self, x: Variable, low: PerAxis, high: PerAxis, interior: PerAxis = (), value: Number = 0) -> TensorType:
        """StableHLO's pad. Each list has one entry an axis; an empty `interior` means zeros.

        First `interior` cells go between neighbours, then `low` before and `high` after. A negative `low` or `high`
        crops, inserted cells included: [a, b, c] with low -1, high 1 and interior 1 gives [0, b, 0, c, 0].
        New cells hold `value`, converted as by `fill_constant`.
        """
        interior = interior or [0] * x.rank
        for name, entries in dict(low=low, high=high, interior=interior).items():
            require(len(entries) == x.rank, f"{name} must have one entry for each of the {x.rank} axes of x")
        require(all(gap >= 0 for gap in interior), "interior must not be negative")
        shape = tuple(low[a] + _dilated(size, interior[a]) + high[a] for a, size in enumerate(x.shape))
        require(all(size >= 0 for size in shape), f"low and high crop more than there is, leaving {list(shape)}")
        return TensorType(x.dtype, shape)

    @_dynamic(draw=_draw_dynamic_slice)
    def dynamic_slice(self, x: Variable, starts: Starts, sizes: Dims) -> TensorType:
        """The block of shape `sizes` that begins at `starts`: one rank-0 variable an axis, all of one integer dtype.

        Each start is clamped so that the block lies within x, even if that limit does not fit its dtype.
        A start is not an index: a negative one becomes 0.
        """
        _require_block(x, starts, sizes, "sizes")
        return TensorType(x.dtype, tuple(sizes))

    @_dynamic(draw=_draw_dynamic_update_slice, writes_by_index=True, on_gpu=OnGpu.UPDATE_OF_A_COPY)
    def dynamic_update_slice(self, x: Variable, update: Variable, starts: Starts) -> TensorType:
        """x with the block that `dynamic_slice(x, starts, update.shape)` reads replaced by `update`.

        The starts are clamped in the same way, so all of `update` is always written.
        """
        _require_block(x, starts, update.shape, "the shape of update")
        return x.type
