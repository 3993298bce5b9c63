"""Ops that read or write the places that an index tensor names.

An index into an axis of size n lies in [-n, n), and a negative one counts from the end. n need not fit the
index's dtype: an int8 index of -1 into 300 rows means row 299. Any other index gives an unspecified result:
the slice that it reads, or the whole tensor that it writes to.
"""

import functools

import numpy as np

from cinn_like.ir import FusionClass, Node, Shape, TensorType, Variable, require
from cinn_like.ir.dtypes import ALL, EVERY, FLOATS, INDICES, INTEGERS, NUMBERS, Array, as_dtype
from ._arguments import Axis, Dims, Index
from ._axes import checked_axis
from ._builder import Builder, op
from ._definition import Arguments, Caveat, Domains, OnGpu
from ._domains import Domain, terms
from ._draw import Draw

_INDEX = {"index": INTEGERS}
_ID_DTYPES = (as_dtype("int16"), *INDICES)
_COORDINATES = Caveat("index", "several coordinates pick one element")
_injective = functools.partial(op, FusionClass.Injective, own_dtypes=_INDEX)
_scatter = functools.partial(op, FusionClass.NonFusible, dtypes=NUMBERS, own_dtypes=_INDEX, writes_by_index=True)


def _slices_along(shape: Shape, index: Shape, axis: int) -> Shape:
    """The shape of the slices that a 1-D index addresses."""
    axis = checked_axis(axis, len(shape))
    require(len(index) == 1, "index must have rank 1")
    return shape[:axis] + index + shape[axis + 1 :]


def _leading_slices(shape: Shape, index: Shape) -> Shape:
    """The shape of the slices that vectors of coordinates address."""
    require(index, "index must have rank 1 or more")
    require(index[-1] <= len(shape), f"the last size of index must be at most the rank addressed, {len(shape)}")
    return index[:-1] + shape[index[-1] :]


def _require_updates(updates: Variable, shape: Shape) -> None:
    require(updates.shape == shape, f"updates must have the shape of the addressed slices, {list(shape)}")


def _within(first: int | Array, last: int | Array, favourite: int = -1) -> Domain:
    """Indices from `first` to `last`, as far as the dtype reaches. A third are an end, 0 or `favourite`."""

    def draw(rng: np.random.Generator, index: TensorType) -> Array:
        limits = np.iinfo(index.dtype)
        low, high = np.maximum(first, limits.min), np.clip(last, 0, min(limits.max, np.iinfo(np.int64).max))
        anywhere = rng.integers(low, high, index.shape, endpoint=True)
        notable = np.choose(rng.integers(0, 4, index.shape), [low, high, 0, np.clip(favourite, low, high)])
        return np.where(rng.random(index.shape) < 1 / 3, notable, anywhere).astype(index.dtype)

    return draw


def _axis_domains(node: Node) -> Domains:
    size = node.inputs[0].shape[node.attrs.get("axis", 0)]
    return {"index": _within(-size, size - 1)}


def _coordinates(shape: Shape, index: Variable) -> Domain:
    sizes = np.array(shape[: index.shape[-1]], np.int64)
    return _within(-sizes, sizes - 1)


def _gather_nd_domains(node: Node) -> Domains:
    x, index = node.inputs
    return {"index": _coordinates(x.shape, index)}


def _lookup_domains(node: Node) -> Domains:
    return {"ids": _within(0, node.inputs[0].shape[0] - 1, node.attrs["padding_idx"])}


def _scatter_sum_domains(node: Node) -> Domains:
    return {**_axis_domains(node), "updates": terms}


def _scatter_nd_domains(node: Node) -> Domains:
    return {"index": _coordinates(node.attrs["shape"], node.inputs[0]), "updates": terms}


def _draw_index(d: Draw, x: TensorType, axis: int) -> TensorType:
    size = x.shape[checked_axis(axis, x.rank)]
    return TensorType(d.index_dtype(), (d.size() if size else 0,))


def _draw_batch(d: Draw, addressed: Shape, min_rank: int = 0) -> Shape:
    """There is no legal index into an empty axis."""
    return d.shape(min_rank, max_rank=2) if all(addressed) else (0,)


def _draw_gather(d: Draw) -> Arguments:
    x = d.tensor(min_rank=1)
    axis = d.axis(x.rank)
    return dict(x=x, index=_draw_index(d, x, axis), axis=axis)


def _draw_gather_nd(d: Draw) -> Arguments:
    x = d.tensor()
    depth = d.choice([min(1, x.rank), *range(x.rank + 1)])
    return dict(x=x, index=TensorType(d.index_dtype(), (*_draw_batch(d, x.shape[:depth]), depth)))


def _draw_lookup(d: Draw) -> Arguments:
    table = d.tensor(min_rank=2, max_rank=2)
    ids = TensorType(d.choice(_ID_DTYPES), (*_draw_batch(d, table.shape[:1], min_rank=1), 1))
    return dict(table=table, ids=ids, padding_idx=d.integer(-1, table.shape[0] - 1) if table.rank else -1)


def _draw_scatter_along(d: Draw) -> Arguments:
    call = _draw_gather(d)
    return dict(call, updates=d.shaped(_slices_along(call["x"].shape, call["index"].shape, call["axis"])))


def _draw_scatter(d: Draw) -> Arguments:
    x = d.tensor(min_rank=1)
    index = _draw_index(d, x, 0)
    return dict(x=x, index=index, updates=d.shaped(index.shape + x.shape[1:]))


def _draw_scatter_nd(d: Draw) -> Arguments:
    updates = d.tensor()
    batch_rank = d.integer(0, updates.rank)
    # XLA is known to fail on one element addressed by no coordinates, so that is left to the grids.
    is_one_element = all(size == 1 for size in updates.shape[batch_rank:])
    addressed = d.shape(min_rank=int(is_one_element), max_rank=3, min_size=1)
    index = TensorType(d.index_dtype(), (*updates.shape[:batch_rank], len(addressed)))
    return dict(index=index, updates=updates, shape=addressed + updates.shape[batch_rank:])


class IndexingOps(Builder):
    @_injective(dtypes=EVERY, draw=_draw_gather, domains=_axis_domains)
    def gather(self, x: Variable, index: Index, axis: Axis = 0) -> TensorType:
        """The slices of x along `axis` that the 1-D `index` names, as `numpy.take`."""
        return TensorType(x.dtype, _slices_along(x.shape, index.shape, axis))

    @_injective(dtypes=ALL, draw=_draw_gather_nd, domains=_gather_nd_domains, caveat=_COORDINATES)
    def gather_nd(self, x: Variable, index: Index) -> TensorType:
        """The last axis of `index`, of size k from 0 to x's rank, holds coordinates along x's first k axes.

        The result has the shape `index.shape[:-1] + x.shape[k:]`.
        """
        return TensorType(x.dtype, _leading_slices(x.shape, index.shape))

    @_injective(dtypes=FLOATS, own_dtypes={"ids": _ID_DTYPES}, draw=_draw_lookup, domains=_lookup_domains)
    def lookup_table(self, table: Variable, ids: Index, padding_idx: int) -> TensorType:
        """The rows of the (V, D) `table` that `ids` names, in the shape `ids.shape[:-1] + (D,)`.

        `ids` has rank 2 or more, a last axis of size 1, and values in [0, V): none counts from the end.
        Rows whose id is `padding_idx` are zero; -1 means that there is no such id, not the last.
        """
        require(table.rank == 2, "table must have rank 2")
        require(ids.rank >= 2 and ids.shape[-1] == 1, "ids must have rank 2 or more and a last axis of size 1")
        require(-1 <= padding_idx < table.shape[0], "padding_idx must be -1 or a row of table")
        return TensorType(table.dtype, _leading_slices(table.shape, ids.shape))

    @_injective(
        dtypes=ALL,
        draw=_draw_scatter_along,
        domains=_axis_domains,
        caveat=Caveat("index", "several of its elements can address one slice"),
        writes_by_index=True,
        on_gpu=OnGpu.UPDATE_OF_A_COPY,
    )
    def scatter_assign(self, x: Variable, updates: Variable, index: Index, axis: Axis = 0) -> TensorType:
        """x with slice `index[i]` along `axis` replaced by slice i of `updates`. Among duplicates the last wins.

        `index` is 1-D, and `updates` has x's shape but for `len(index)` along `axis`.
        """
        _require_updates(updates, _slices_along(x.shape, index.shape, axis))
        return x.type

    @_scatter(draw=_draw_scatter_along, domains=_scatter_sum_domains, is_plain=True)
    def scatter_add(self, x: Variable, updates: Variable, index: Index, axis: Axis = 0) -> TensorType:
        """x with slice i of `updates` along `axis` added to slice `index[i]`. Duplicates accumulate.

        `index` is 1-D, and `updates` has x's shape but for `len(index)` along `axis`.
        """
        _require_updates(updates, _slices_along(x.shape, index.shape, axis))
        return x.type

    @_scatter(draw=_draw_scatter, domains=_scatter_sum_domains)
    def scatter(self, x: Variable, index: Index, updates: Variable, overwrite: bool = True) -> TensorType:
        """x with row `index[i]` replaced by row i of `updates`. Here the 1-D `index` comes before `updates`.

        With `overwrite`, the last of duplicates wins. Without it, an addressed row becomes the sum of its
        updates: what x held there is dropped all the same.
        """
        _require_updates(updates, _slices_along(x.shape, index.shape, 0))
        return x.type

    @_scatter(draw=_draw_scatter_nd, domains=_scatter_nd_domains)
    def scatter_nd(self, index: Index, updates: Variable, shape: Dims) -> TensorType:
        """Zeros of `shape`, with `updates` added where `gather_nd` would read. Duplicates accumulate.

        With k the last size of `index`, `updates` has the shape `index.shape[:-1] + shape[k:]`.
        """
        result = TensorType(updates.dtype, tuple(shape))
        _require_updates(updates, _leading_slices(result.shape, index.shape))
        return result
