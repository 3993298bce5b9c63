"""`x[index]` and `x[index] = value`.

Unlike NumPy, Paddle applies integers together with slices, and only then the arrays.
"""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from cinn_like.ir import Error, Variable, require
from cinn_like.ir.dtypes import BOOL, INDICES, INT64
from cinn_like.ops import between, broadcast_shape
from .._arguments import integers
from .._graph import Graph
from .._mapper import maps
from .._refusals import unrecorded


@dataclass
class _Subscript:
    #: What is kept of each axis of x.
    ranges: list[range] = field(default_factory=list)
    #: The shape of that block, without the axes of integers and with those of `None`.
    view: list[int] = field(default_factory=list)
    #: Integer tensors, and bool tensors, by the first axis of the view that they address.
    arrays: dict[int, Variable] = field(default_factory=dict)
    masks: dict[int, Variable] = field(default_factory=dict)

    @property
    def bounds(self) -> dict[str, Any]:
        """As `slice` takes them, for which an end of -1 is the last element."""
        kept = [each or range(0) for each in self.ranges]
        ends = [each.stop if each.stop >= 0 else -(2**62) for each in kept]
        return dict(axes=range(len(kept)), starts=[r.start for r in kept], ends=ends, strides=[r.step for r in kept])


@maps("__getitem__")
def getitem(g: Graph, x: Variable, index: Any) -> Variable:
    subscript = _read(g, x, index)
    if subscript.masks:
        raise unrecorded("a mask")
    return _pick(g, _view(g, x, subscript), subscript.arrays)


@maps("__setitem__")
def setitem(g: Graph, x: Variable, index: Any, value: Variable | complex) -> Variable:
    subscript = _read(g, x, index)
    value = g.to(value, x.dtype) if isinstance(value, Variable) else g.like(x, value)
    if value.size == 0 and (subscript.masks or subscript.arrays or x.size == 0 or math.prod(subscript.view)):
        return g.identity(x)
    if subscript.masks:
        block = _masked(g, _view(g, x, subscript), subscript, value)
    elif subscript.arrays:
        # The same subscript, applied to the numbers of the elements, says where each value goes.
        numbers = g.reshape(g.arange(0, x.size, 1, INT64), x.shape)
        places = _pick(g, _view(g, numbers, subscript), subscript.arrays, strict=False)
        updates = g.shaped(_fitted(g, value, places.shape), [places.size])
        if x.size == 0:
            return g.identity(x)
        line, listed = g.shaped(x, [x.size]), g.shaped(places, [places.size])
        return g.shaped(g.by_parts(lambda old, new: g.scatter_assign(old, new, listed), line, updates), x.shape)
    elif x.size == 0:
        return g.identity(x)
    else:
        block = _fitted(g, value, tuple(subscript.view))
    return g.slice_assign(x, g.shaped(block, list(map(len, subscript.ranges))), **subscript.bounds)


def _read(g: Graph, x: Variable, index: Any) -> _Subscript:
    items = [_item(g, item) for item in (index if isinstance(index, tuple) else [index])]
    require(sum(item is ... for item in items) <= 1, "an index can have only one Ellipsis")
    spare = x.rank - sum(map(_axes_taken, items))
    require(spare >= 0, f"there are too many indices for rank {x.rank}")
    at = next((position for position, item in enumerate(items) if item is ...), len(items))
    items[at : at + 1] = [slice(None)] * spare

    found = _Subscript()
    for item in items:
        sizes = x.shape[len(found.ranges) :][: _axes_taken(item)]
        if item is None or isinstance(item, bool):
            found.view.append(1)
            if item is False:
                found.arrays[len(found.view) - 1] = g.filled([0], 0, INT64)
        elif isinstance(item, int):
            require(-sizes[0] <= item < sizes[0], f"index {item} is out of range for size {sizes[0]}")
            found.ranges.append(range(item % sizes[0], item % sizes[0] + 1))
        elif isinstance(item, slice):
            parts = [None if n is None else _integer(n) for n in (item.start, item.stop, item.step)]
            require(parts[2] != 0, "the step of a slice must not be 0")
            found.ranges.append(range(sizes[0])[slice(*parts)])
            found.view.append(len(found.ranges[-1]))
        else:
            _add_array(g, found, item, sizes)
    return found


def _integer(bound: Any) -> int:
    require(type(bound) is int or (isinstance(bound, Variable) and bound.size == 1), "a slice is made of integers")
    return integers("a slice", bound)[0]


def _item(g: Graph, item: Any) -> Any:
    """A list becomes a NumPy array while its values are known, and otherwise a tensor."""
    if not isinstance(item, list | tuple):
        require(item is ... or isinstance(item, int | slice | Variable | None), f"{item!r:.40} is no index")
        return item
    tensor = g.literal(item)
    try:
        known = np.array(item, BOOL if tensor.dtype == BOOL else INT64)
    except (TypeError, ValueError, OverflowError):
        return tensor
    return known if tensor.dtype in (BOOL, INT64) or not known.size else tensor


def _axes_taken(item: Any) -> int:
    if item is None or item is ... or isinstance(item, bool):
        return 0
    return len(item.shape) if isinstance(item, Variable | np.ndarray) and item.dtype == BOOL else 1


def _add_array(g: Graph, found: _Subscript, item: Any, sizes: tuple[int, ...]) -> None:
    axis = len(found.view)
    found.ranges += map(range, sizes)
    found.view += sizes or [1]
    if item.dtype == BOOL:
        require(item.shape == sizes, f"a mask of shape {list(item.shape)} does not match the sizes {list(sizes)}")
        if isinstance(item, Variable) and item.size:
            found.masks[axis] = item
            return
        lists = np.nonzero(item) if isinstance(item, np.ndarray) else [np.zeros(0, INT64)] * item.rank
        found.arrays |= {axis + offset: _constant(g, each) for offset, each in enumerate(lists)}
    elif isinstance(item, Variable):
        require(item.dtype in INDICES, f"an index must be int32, int64 or bool, not {item.dtype}")
        g.draw(item, between(-sizes[0], sizes[0] - 1))
        found.arrays[axis] = item
    else:
        in_range = not sizes[0] or ((-sizes[0] <= item) & (item < sizes[0])).all()
        require(in_range, f"an index is out of range for size {sizes[0]}")
        found.arrays[axis] = _constant(g, item)


def _constant(g: Graph, indices: Any) -> Variable:
    return g.constant(indices, dtype=INT64) if indices.size else g.filled(indices.shape, 0, INT64)


def _view(g: Graph, x: Variable, subscript: _Subscript) -> Variable:
    return g.shaped(g.slice(x, **subscript.bounds), subscript.view)


def _pick(g: Graph, x: Variable, arrays: dict[int, Variable], strict: bool = True) -> Variable:
    """`strict` refuses an index into an axis of size 0, where otherwise the result is undefined."""
    if scalars := [axis for axis, index in arrays.items() if index.rank == 0]:  # these count as integers
        axis = scalars[-1]
        require(x.shape[axis], "an axis of size 0 has no index")
        x = g.squeeze(g.gather(x, g.reshape(arrays[axis], [1]), axis), [axis])
        return _pick(g, x, {a - (a > axis): index for a, index in arrays.items() if a != axis}, strict)
    if not arrays:
        return x
    axes, shape = list(arrays), broadcast_shape(*(index.shape for index in arrays.values()))
    others = [axis for axis in range(x.rank) if axis not in arrays]
    dtype = arrays[axes[0]].dtype if len(arrays) == 1 else INT64
    coordinates = g.stacked([g.broadcast(g.to(index, dtype), shape) for index in arrays.values()], -1)
    picked = g.by_parts(lambda part: g.gather_nd(part, coordinates), g.permuted(x, axes + others))
    if math.prod(shape) and not all(x.shape[axis] for axis in axes):
        require(not strict or not picked.size, "an axis of size 0 has no index")
        picked = g.empty(picked.shape, x.dtype)
    # The arrays' axes stay in place if they are neighbours, and otherwise come first.
    before, new = (axes[0] if axes[-1] - axes[0] < len(axes) else 0), len(shape)
    return g.permuted(picked, [*range(new, new + before), *range(new), *range(new + before, picked.rank)])


def _fitted(g: Graph, value: Variable, shape: tuple[int, ...]) -> Variable:
    extra = max(value.rank - len(shape), 0)
    if any(size != 1 for size in value.shape[:extra]):
        raise Error(f"a value of shape {list(value.shape)} does not broadcast to {list(shape)}")
    return g.broadcast(g.shaped(value, value.shape[extra:]), shape)


def _masked(g: Graph, view: Variable, subscript: _Subscript, value: Variable) -> Variable:
    """`view` with `value` where the mask is true. The result must not depend on how many those are."""
    (axis, mask), *more = subscript.masks.items()
    end = axis + max(mask.rank, 1)
    before, after = view.shape[:axis], view.shape[end:]
    if more or subscript.arrays or (value.rank > len(after) and value.shape[-len(after) - 1] != 1):
        raise unrecorded("a mask")
    one_place = g.shaped(_fitted(g, value, (*before, 1, *after)), [*before, *[1] * (end - axis), *after])
    condition = g.shaped(mask, [*mask.shape, *[1] * len(after)])
    return g.select(g.broadcast(condition, view.shape), g.broadcast(one_place, view.shape), view)
