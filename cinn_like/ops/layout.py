"""Ops that rearrange, join or part tensors, and keep every element."""

import itertools
import math
from collections.abc import Sequence
from typing import Annotated

from cinn_like.ir import FusionClass, Shape, TensorType, Variable, require
from cinn_like.ir.dtypes import EVERY
from ._arguments import Axes, Axis, Role
from ._axes import checked_axes, checked_axis
from ._builder import Builder, op
from ._definition import Arguments, OnGpu
from ._draw import Draw


def squeezed_axes(shape: Shape, axes: Sequence[int]) -> tuple[int, ...]:
    return checked_axes(axes, len(shape), "axes") or tuple(a for a, size in enumerate(shape) if size == 1)


def reversed_axes(axis: Sequence[int], rank: int) -> tuple[int, ...]:
    return tuple(sorted({checked_axis(a, rank) for a in axis}))


def part_sizes(size: int, num_or_sections: Sequence[int]) -> list[int]:
    """The sizes into which `split` cuts an axis of `size`."""
    require(num_or_sections, "num_or_sections must not be empty")
    if len(num_or_sections) == 1:
        count = num_or_sections[0]
        require(count >= 1 and size % count == 0, f"the count of parts must be positive and divide the size, {size}")
        return [size // count] * count
    _require_sizes(num_or_sections, "num_or_sections")
    rest = size - sum(part for part in num_or_sections if part != -1)
    require(rest >= 0 if -1 in num_or_sections else rest == 0, f"the sections must add up to the size, {size}")
    return [rest if part == -1 else part for part in num_or_sections]


def without_axes(shape: Shape, axes: Sequence[int]) -> Shape:
    for axis in axes:
        require(shape[axis] == 1, f"axis {axis} has size {shape[axis]}, but must have size 1 to be dropped")
    return tuple(size for axis, size in enumerate(shape) if axis not in axes)


def _require_sizes(sizes: Sequence[int], name: str) -> None:
    require(all(size >= -1 for size in sizes), f"{name} has a negative entry other than -1")
    require(sizes.count(-1) <= 1, f"only one entry of {name} may be -1")


def _resized(shape: Shape, axis: int, size: int) -> Shape:
    return (*shape[:axis], size, *shape[axis + 1 :])


def _regrouped(d: Draw, shape: Shape) -> Shape:
    """Merges or splits one axis or two neighbours. Compilers simplify a reshape that leaves the others alone."""
    first = d.axis(len(shape)) % len(shape)
    last = first + d.choice([2, 1])
    size = math.prod(shape[first:last])
    part = d.choice([n for n in range(1, 65) if size % n == 0])
    parts = (size,) if part == 1 else (part, size // part) if d.flip() else (size // part, part)
    return (*shape[:first], *parts, *shape[last:])


def _draw_reshape(d: Draw) -> Arguments:
    x = d.tensor()
    if x.size == 0:
        sizes = [d.size() for _ in range(d.integer(0, 3))]
        sizes.insert(d.integer(0, len(sizes)), 0)
        return dict(x=x, shape=sizes)
    if x.rank and d.flip():
        return dict(x=x, shape=_regrouped(d, x.shape))
    sizes, rest = [], x.size
    for _ in range(d.integer(0, 3)):
        sizes.append(d.choice([n for n in range(1, 17) if rest % n == 0]))
        rest //= sizes[-1]
    if rest > 1 or d.flip():
        sizes.insert(d.integer(0, len(sizes)), -1 if d.flip() else rest)
    return dict(x=x, shape=[0 if x.shape[i : i + 1] == (n,) and d.flip() else n for i, n in enumerate(sizes)])


def _draw_squeeze(d: Draw) -> Arguments:
    a = d.tensor()
    return dict(a=a, axes=[axis for axis in d.axes(a.rank, at_least=a.rank) if a.shape[axis] == 1 and d.flip(0.7)])


def _draw_expand_dims(d: Draw) -> Arguments:
    x, count = d.tensor(), d.integer(0, 3)
    return dict(x=x, axes=d.axes(x.rank + count, at_least=count)[:count])


def _draw_transpose(d: Draw) -> Arguments:
    x = d.tensor()
    return dict(x=x, axis=d.axes(x.rank, at_least=x.rank))


def _draw_reverse(d: Draw) -> Arguments:
    x = d.tensor()
    return dict(x=x, axis=[d.axis(x.rank) for _ in range(d.integer(0, x.rank + 1) if x.rank else 0)])


def _draw_concat(d: Draw) -> Arguments:
    first = d.tensor(min_rank=1)
    axis = d.axis(first.rank)
    joined = checked_axis(axis, first.rank)
    others = [d.shaped(_resized(first.shape, joined, d.size())) for _ in range(d.integer(0, 3))]
    return dict(xs=[first, *others], axis=axis)


def _draw_split(d: Draw) -> Arguments:
    x = d.tensor(min_rank=1)
    axis = d.axis(x.rank)
    size = x.shape[checked_axis(axis, x.rank)]
    if d.flip(0.3):
        return dict(x=x, num_or_sections=[d.choice([n for n in range(1, 6) if size % n == 0])], axis=axis)
    cuts = sorted(d.integer(0, size) for _ in range(d.integer(1, 3)))
    sections = [end - start for start, end in itertools.pairwise([0, *cuts, size])]
    if d.flip():
        sections[d.axis(len(sections))] = -1
    return dict(x=x, num_or_sections=sections, axis=axis)


class LayoutOps(Builder):
    @op(FusionClass.ElementWise, dtypes=EVERY, draw=_draw_reshape, on_gpu=OnGpu.ONE_INSTRUCTION)
    def reshape(
        self, x: Variable, shape: Annotated[Sequence[int], Role.SIZE | Role.PER_AXIS | Role.INFERABLE]
    ) -> TensorType:
        """The same elements, in row-major order, in another shape.

        One entry may be -1, and is inferred. An entry of 0 copies x's size at that position.
        But if x has no elements, 0 means size 0 and -1 is illegal.
        """
        _require_sizes(shape, "shape")
        if x.size == 0:
            require(-1 not in shape, "-1 cannot be inferred when x has no elements")
        else:
            require(0 not in shape[x.rank :], f"a 0 in shape copies a size of x, which has only {x.rank} axes")
            shape = [size or x.shape[axis] for axis, size in enumerate(shape)]
        known = math.prod(size for size in shape if size != -1)
        sizes = tuple(x.size // known if size == -1 else size for size in shape)
        require(math.prod(sizes) == x.size, f"shape must hold exactly the {x.size} elements of x")
        return TensorType(x.dtype, sizes)

    @op(FusionClass.ElementWise, dtypes=EVERY, draw=_draw_squeeze)
    def squeeze(self, a: Variable, axes: Axes = ()) -> TensorType:
        """Drops `axes`, which must have size 1. The empty list drops every axis of size 1."""
        return TensorType(a.dtype, without_axes(a.shape, squeezed_axes(a.shape, axes)))

    @op(FusionClass.ElementWise, dtypes=EVERY, draw=_draw_expand_dims, on_gpu=OnGpu.ONE_INSTRUCTION)
    def expand_dims(self, x: Variable, axes: Axes) -> TensorType:
        """Adds axes of size 1. `axes` are positions in the result: (2, 3) with [2, 0] gives (1, 2, 1, 3)."""
        rank, sizes = x.rank + len(axes), iter(x.shape)
        added = checked_axes(axes, rank, "axes")
        return TensorType(x.dtype, tuple(1 if axis in added else next(sizes) for axis in range(rank)))

    @op(FusionClass.Injective, dtypes=EVERY, draw=_draw_transpose, on_gpu=OnGpu.TRANSPOSE)
    def transpose(self, x: Variable, axis: Axes) -> TensorType:
        """Axis i of the result is axis `axis[i]` of x. Each axis is named once, and may count from the end."""
        require(len(axis) == x.rank, f"axis must be a permutation of all {x.rank} axes")
        return TensorType(x.dtype, tuple(x.shape[a] for a in checked_axes(axis, x.rank)))

    @op(FusionClass.Injective, dtypes=EVERY, draw=_draw_reverse, is_plain=True)
    def reverse(self, x: Variable, axis: Axes) -> TensorType:
        """x backwards along the listed axes. The empty list reverses nothing; an axis named twice is reversed once."""
        reversed_axes(axis, x.rank)
        return x.type

    @op(FusionClass.Injective, dtypes=EVERY, draw=_draw_reverse)
    def flip(self, x: Variable, axis: Axes) -> TensorType:
        """The same as `reverse`: x backwards along the listed axes, once each, and along none for the empty list."""
        reversed_axes(axis, x.rank)
        return x.type

    @op(FusionClass.Injective, dtypes=EVERY, draw=_draw_concat)
    def concat(self, xs: Sequence[Variable], axis: Axis = 0) -> TensorType:
        """Joins one or more tensors along `axis`. They have equal rank and equal other sizes; some may be empty."""
        require(xs, "xs must not be empty")
        first = xs[0]
        axis = checked_axis(axis, first.rank)
        require(all(x.rank == first.rank for x in xs), "xs must have equal rank")
        require(len({_resized(x.shape, axis, 0) for x in xs}) == 1, f"xs must have equal sizes except on axis {axis}")
        return TensorType(first.dtype, _resized(first.shape, axis, sum(x.shape[axis] for x in xs)))

    @op(FusionClass.Injective, dtypes=EVERY, draw=_draw_split)
    def split(self, x: Variable, num_or_sections: Sequence[int], axis: Axis = 0) -> list[TensorType]:
        """Cuts x along `axis`, always into a list.

        One entry is a count of equal parts, and must divide the size. More entries are the parts' sizes
        (not offsets), and add up to it; one of them may be -1, and is inferred.
        """
        axis = checked_axis(axis, x.rank)
        sizes = part_sizes(x.shape[axis], num_or_sections)
        return [TensorType(x.dtype, _resized(x.shape, axis, size)) for size in sizes]
