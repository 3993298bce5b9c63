"""The same elements in another shape or order."""

import math
from typing import Any

from cinn_like.ir import Variable, require
from cinn_like.ir.dtypes import INT32
from cinn_like.ops import checked_axes, checked_axis
from .._arguments import Ints, Sizes, Tensors, integers
from .._graph import Graph
from .._mapper import maps


@maps("reshape")
def reshape(g: Graph, x: Variable, shape: Sizes) -> Variable:
    if x.size == 0 and shape.count(-1) == 1:
        shape[shape.index(-1)] = _missing_size(x, shape)
    return g.reshape(x, shape)


def _missing_size(empty: Variable, shape: list[int]) -> int:
    """Sizes of 0 on both sides cancel, one for one."""
    if 0 not in shape:
        return 0
    require(shape.count(0) == empty.shape.count(0), "beside a -1, shape must have no 0, or as many as x has")
    whole, known = (math.prod(size for size in sizes if size > 0) for sizes in (empty.shape, shape))
    require(whole % known == 0, "the sizes other than 0 must divide those of x")
    return whole // known


@maps("flatten")
def flatten(g: Graph, x: Variable, start_axis: int = 0, stop_axis: int = -1) -> Variable:
    start, stop = (checked_axis(axis, max(x.rank, 1)) for axis in (start_axis, stop_axis))
    require(start <= stop, "start_axis must not come after stop_axis")
    return g.reshape(x, [*x.shape[:start], math.prod(x.shape[start : stop + 1]), *x.shape[stop + 1 :]])


@maps("squeeze")
def squeeze(g: Graph, x: Variable, axis: Ints | None = None) -> Variable:
    named = {checked_axis(a, max(x.rank, 1)) for a in axis} if axis else range(x.rank)
    ones = [a for a, size in enumerate(x.shape) if size == 1 and a in named]
    return g.squeeze(x, ones) if ones else g.identity(x)


@maps("unsqueeze")
def unsqueeze(g: Graph, x: Variable, axis: Ints) -> Variable:
    is_new = [False] * x.rank
    for position in axis:  # each counts in the shape that those before it left
        is_new.insert(checked_axis(position, len(is_new) + 1), True)
    return g.expand_dims(x, [a for a, new in enumerate(is_new) if new]) if axis else g.identity(x)


@maps("transpose")
def transpose(g: Graph, x: Variable, perm: Any = None, dim1: Any = None, *, dim0: Any = None) -> Variable:
    if isinstance(dim1, int):
        first, second = (checked_axis(a, x.rank) for a in integers("dim0", [perm if dim0 is None else dim0, dim1]))
        return g.transpose(x, [{first: second, second: first}.get(a, a) for a in range(x.rank)])
    order = integers("perm", perm)
    return g.transpose(x, [*order, *range(len(order), x.rank)])


@maps("t")
def t(g: Graph, input: Variable) -> Variable:
    require(input.rank <= 2, "the rank must be at most 2")
    return g.transpose(input, range(input.rank)[::-1])


@maps("moveaxis")
def moveaxis(g: Graph, x: Variable, source: Ints, destination: Ints) -> Variable:
    require(len(source) == len(destination), "source and destination must be equally long")
    sources = checked_axes(source, x.rank, "source")
    moved = dict(zip(checked_axes(destination, x.rank, "destination"), sources, strict=True))
    others = (a for a in range(x.rank) if a not in sources)
    return g.transpose(x, [moved[a] if a in moved else next(others) for a in range(x.rank)])


@maps("flip", "reverse")
def flip(g: Graph, x: Variable, axis: Ints) -> Variable:
    return g.flip(x, checked_axes(axis, x.rank))


@maps("expand", "broadcast_to")
def expand(g: Graph, x: Variable, shape: Sizes) -> Variable:
    if not shape:
        return g.identity(x)
    new = len(shape) - x.rank
    require(new >= 0, "shape must have an entry for each axis of x")
    require(min(shape[:new], default=0) >= 0, "a new axis must be given a size")
    return g.broadcast(x, [x.shape[a - new] if size == -1 else size for a, size in enumerate(shape)])


@maps("expand_as")
def expand_as(g: Graph, x: Variable, y: Variable) -> Variable:
    fits = all(n in (1, m) for n, m in zip(x.shape[::-1], y.shape[::-1], strict=False))
    if not fits and x.rank <= y.rank and 0 in (x.size, y.size):
        return g.empty(y.shape, x.dtype)
    return g.broadcast(x, y.shape)


@maps("broadcast_tensors")
def broadcast_tensors(g: Graph, input: Tensors) -> list[Variable]:
    results = g.broadcast_tensors(input)
    require(results[0].rank <= 6, "the rank must be at most 6")
    return results


@maps("tile")
def tile(g: Graph, x: Variable, repeat_times: Ints) -> Variable:
    require(min(repeat_times, default=0) >= 0, "repeat_times must not be negative")
    rank = max(x.rank, len(repeat_times))
    times, sizes = ([1] * (rank - len(each)) + list(each) for each in (repeat_times, x.shape))
    pairs = list(zip(times, sizes, strict=True))
    spaced = g.shaped(x, [each for size in sizes for each in (1, size)])
    return g.shaped(g.broadcast(spaced, [each for pair in pairs for each in pair]), [n * m for n, m in pairs])


@maps("repeat_interleave")
def repeat_interleave(
    g: Graph, x: Variable, repeats: int, axis: int | None = None, *, output_size: int | None = None
) -> Variable:
    result = g.repeat(g.shaped(x, [x.size]), repeats, 0) if axis is None else g.repeat(x, repeats, axis)
    require(output_size in (None, -1, result.shape[axis or 0]), "output_size must be the size of the result's axis")
    return result


def _triangle(name: str, comparison: str) -> None:
    @maps(name)
    def mapper(g: Graph, x: Variable, diagonal: int = 0) -> Variable:
        require(x.rank >= 2, "x must have rank 2 or more")
        rows, columns = x.shape[-2:]
        diagonal = min(max(diagonal, -rows), columns)
        edge = g.reshape(g.arange(diagonal, diagonal + rows, 1, INT32), [rows, 1])
        inside = getattr(g, comparison)(g.arange(0, columns, 1, INT32), edge)
        return g.select(g.broadcast(inside, x.shape), x, g.filled(x.shape, 0, x.dtype))


_triangle("tril", "less_equal")
_triangle("triu", "greater_equal")
