"""Slices, and elements that are picked or placed by a tensor of indices."""

from typing import Any

import numpy as np

from cinn_like.ir import Shape, TensorType, Variable, require
from cinn_like.ir.dtypes import FLOAT32, INDICES, Array
from cinn_like.ops import between, checked_axis
from .._arguments import Ints
from .._graph import Graph
from .._mapper import maps
from .._refusals import Unmapped, unrecorded
from .binary import plus


@maps("slice")
def slice_(g: Graph, input: Variable, axes: Ints, starts: Ints, ends: Ints) -> Variable:
    require(axes and input.rank, "there must be an axis to slice")
    clamped = [max(axis + input.rank, 0) if axis < 0 else min(axis, input.rank - 1) for axis in axes]
    return strided_slice(g, input, clamped, starts, ends, [1] * len(axes))


@maps("strided_slice")
def strided_slice(g: Graph, x: Variable, axes: Ints, starts: Ints, ends: Ints, strides: Ints) -> Variable:
    require(len(axes) == len(starts) == len(ends) == len(strides), "each axis needs a start, an end and a stride")
    require(min(axes, default=0) >= 0, "an axis must not be negative")
    last = list({axis: position for position, axis in enumerate(axes)}.values())
    axes, starts, ends, strides = ([each[position] for position in last] for each in (axes, starts, ends, strides))
    return g.slice(x, axes, starts, ends, strides=strides)


def _addressing(g: Graph, index: Variable, sizes: int | Shape) -> None:
    """`sizes` is that of the one axis that `index` addresses, or of the axes that its last axis stands for."""
    require(index.dtype in INDICES, f"an index must be int32 or int64, not {index.dtype}")

    def draw(rng: np.random.Generator, x: TensorType) -> Array:
        return np.asarray(rng.integers(0, np.maximum(sizes, 1), x.shape), x.dtype)

    g.draw(index, draw)


def _as_list(g: Graph, index: Variable) -> Variable:
    require(index.rank < 2 or index.shape[1:] in [(0,), (1,)], "index must be a list, or one column")
    return g.shaped(index, [index.size])


def _require_own_order(api: str, index: Any) -> Variable:
    if not isinstance(index, Variable):
        require(isinstance(index, int), "index must be a tensor")
        raise Unmapped(f"{api} with Torch's arguments (dim, index) is not mapped")
    return index


@maps("gather")
def gather(g: Graph, x: Variable, index: Any, axis: Any = None) -> Variable:
    index = _require_own_order("gather", index)
    if isinstance(axis, Variable):
        raise unrecorded("axis")
    require(isinstance(axis, int | None), "axis must be an integer")
    axis = checked_axis(axis or 0, x.rank)
    _addressing(g, index, x.shape[axis])
    listed = _as_list(g, index)
    shape = x.shape[:axis] + (listed.shape if index.rank else ()) + x.shape[axis + 1 :]
    return g.shaped(g.gather(x, listed, axis), shape) if x.shape[axis] or not index.size else g.empty(shape, x.dtype)


@maps("index_select")
def index_select(g: Graph, x: Variable, index: Any, axis: Any = 0) -> Variable:
    if isinstance(index, int):  # Torch's order
        index, axis = axis, index
    is_list = isinstance(index, Variable) and index.rank and index.shape[1:] in [(), (1,)]
    require(is_list, "index must be a tensor that is a list, or one column")
    result = gather(g, x, index, axis)
    require(x.size or not result.size, "an axis of size 0 has no index")
    return result


@maps("gather_nd")
def gather_nd(g: Graph, x: Variable, index: Variable) -> Variable:
    result = g.by_parts(lambda part: g.gather_nd(part, index), x)
    _addressing(g, index, addressed := x.shape[: index.shape[-1]])
    return g.empty(result.shape, x.dtype) if 0 in addressed and index.size else result


@maps("scatter")
def scatter(g: Graph, x: Variable, index: Any, updates: Variable, overwrite: bool = True) -> Variable:
    index = _require_own_order("scatter", index)
    require(x.rank, "x must have rank 1 or more")
    _addressing(g, index, x.shape[0])
    listed = _as_list(g, index)
    require(updates.rank == x.rank - (index.rank == 0), "updates must have a row for each index, of the rank of x's")
    rows = updates if index.rank else g.expand_dims(updates, [0])
    require(rows.shape[0] >= listed.size, "updates must have a row for each index")
    if 0 in (x.size, index.size, updates.size) and (rows.shape[1:] != x.shape[1:] or not x.shape[0]):
        return g.identity(x)
    rows = rows if rows.shape[0] == listed.size else g.slice(rows, [0], [0], [listed.size])
    return g.scatter(x, listed, rows, overwrite)


@maps("scatter_nd")
def scatter_nd(g: Graph, index: Variable, updates: Variable, shape: Ints) -> Variable:
    g.require_room(shape)
    if index.size == 0:
        return plus(g, g.filled(shape, 0, updates.dtype), updates)
    result = g.scatter_nd(index, updates, shape)
    _addressing(g, index, addressed := result.shape[: index.shape[-1]])
    return g.empty(shape, updates.dtype) if 0 in addressed else result


@maps("scatter_nd_add")
def scatter_nd_add(g: Graph, x: Variable, index: Variable, updates: Variable) -> Variable:
    return g.add(x, scatter_nd(g, index, updates, list(x.shape)))


@maps("nn.functional.one_hot")
def one_hot(g: Graph, x: Variable, num_classes: int = -1) -> Variable:
    if num_classes == -1:
        raise unrecorded("x")
    if num_classes == x.size == 0:
        return g.empty([*x.shape, 0])
    g.require_room([*x.shape, num_classes])
    _addressing(g, x, num_classes)
    return g.one_hot(x, g.filled([], 1, FLOAT32), g.filled([], 0, FLOAT32), num_classes)


@maps("nn.functional.embedding")
def embedding(
    g: Graph,
    x: Variable,
    weight: Variable,
    padding_idx: int | None = None,
    max_norm: float | None = None,
    norm_type: float = 2.0,
    sparse: bool = False,
    scale_grad_by_freq: bool = False,
) -> Variable:
    require(weight.rank == 2, "weight must have rank 2")
    require(not (sparse and scale_grad_by_freq), "sparse and scale_grad_by_freq exclude each other")
    rows = weight.shape[0]
    require(rows or not x.size, "a table without rows has no index")
    _addressing(g, x, rows)
    padding = -1 if padding_idx is None or not rows else max(padding_idx + rows, -1) if padding_idx < 0 else padding_idx
    if max_norm:
        require(norm_type > 0, "norm_type must be positive")
        g.draw(weight, between(-max_norm, max_norm))
        powers = g.reduce_sum(g.pow(g.abs(weight), g.like(weight, norm_type)), [1], keepdim=True)
        norms = g.pow(powers, g.like(weight, 1 / norm_type))
        weight = g.multiply(weight, g.divide(g.like(weight, max_norm), g.max(norms, g.like(weight, max_norm))))
    ids = g.reshape(x, [x.size, 1])
    return g.shaped(g.lookup_table(weight, ids, padding), [*x.shape, weight.shape[1]])
