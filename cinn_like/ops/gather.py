"""StableHLO's gather and scatter, with all their dimension numbers, under the specification's names.

Axes count from the front only. `index_vector_dim` is the axis of `indices` that holds the coordinates of a start: by
default the last, and the rank itself where each start is one number. The flags are promises, and the result of a
call that breaks one is unspecified.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from cinn_like.ir import FusionClass, Node, Shape, TensorType, Variable, require
from cinn_like.ir.dtypes import EVERY, INTEGERS, Array, limits_of
from ._arguments import Axes, Dims, Pairwise, Start
from ._builder import Builder, op
from ._definition import Arguments, Caveat, Domains, OnGpu
from ._domains import Domain
from ._draw import Draw
from ._reducers import data_for_reducer, draw_variadic, require_one_shape, require_pointwise, variadic

#: The names of `Addressing`'s fields in each op.
GATHER_NUMBERS = (
    "offset_dims",
    "collapsed_slice_dims",
    "start_index_map",
    "operand_batching_dims",
    "start_indices_batching_dims",
    "index_vector_dim",
)
SCATTER_NUMBERS = (
    "update_window_dims",
    "inserted_window_dims",
    "scatter_dims_to_operand_dims",
    "input_batching_dims",
    "scatter_indices_batching_dims",
    "index_vector_dim",
)


@dataclass(frozen=True)
class Addressing:
    """How an operand relates to a tensor of slices of it: the result of a gather, or the updates of a scatter."""

    #: The axes of the slices that run along one slice. The others follow the indices.
    window_axes: Sequence[int]
    #: The operand's axes on which a slice is one element, and which the slices lack.
    collapsed: Sequence[int]
    #: The operand's axis for each coordinate of a start.
    indexed: Sequence[int]
    #: Axes of the operand and of the indices that run together.
    operand_batching: Sequence[int]
    index_batching: Sequence[int]
    vector_axis: int
    operand: Shape
    indices: Shape

    @classmethod
    def of(cls, names: Sequence[str], attrs: Any, operand: Shape, indices: Shape) -> "Addressing":
        """`names` are those of the fields among `attrs`. `Error` unless the specification allows them."""
        window_axes, collapsed, indexed, operand_batching, index_batching, vector_axis = (attrs[n] for n in names)
        vector_axis = max(len(indices) - 1, 0) if vector_axis is None else vector_axis
        found = cls(window_axes, collapsed, indexed, operand_batching, index_batching, vector_axis, operand, indices)
        found._check(names)
        return found

    def _check(self, names: Sequence[str]) -> None:
        window, collapsed, indexed, batching, index_batching, vector = names
        rank, index_rank = len(self.operand), len(self.indices)
        require(0 <= self.vector_axis <= index_rank, f"{vector} must be from 0 to the rank of indices")
        for name, axes in ((window, self.window_axes), (collapsed, self.collapsed), (batching, self.operand_batching)):
            require(list(axes) == sorted(axes), f"{name} must be increasing")
        _require_distinct(f"{collapsed} and {batching}", [*self.collapsed, *self.operand_batching], rank)
        _require_distinct(f"{indexed} and {batching}", [*self.indexed, *self.operand_batching], rank)
        _require_distinct(index_batching, self.index_batching, index_rank)
        require(self.vector_axis not in self.index_batching, f"{index_batching} must not hold {vector}")
        sizes = [self.operand[axis] for axis in self.operand_batching], [self.indices[a] for a in self.index_batching]
        require(sizes[0] == sizes[1], f"{batching} and {index_batching} must name axes of the same sizes")
        coordinates = (*self.indices, 1)[self.vector_axis]
        require(len(self.indexed) == coordinates, f"{indexed} must have an entry for each of {coordinates} coordinates")
        kept = len(self.kept)
        require(len(self.window_axes) == kept, f"{window} must have an entry for each of the {kept} axes of a slice")
        _require_distinct(window, self.window_axes, kept + len(self.batch_shape))

    @property
    def kept(self) -> list[int]:
        """The operand's axes that the slices have, as `window_axes`."""
        return [axis for axis in range(len(self.operand)) if axis not in (*self.collapsed, *self.operand_batching)]

    @property
    def batch_shape(self) -> Shape:
        return self.indices[: self.vector_axis] + self.indices[self.vector_axis + 1 :]

    def shape_of_slices(self, slice_sizes: Sequence[int]) -> Shape:
        shape = list(self.batch_shape)
        for place, axis in zip(self.window_axes, self.kept, strict=True):
            shape.insert(place, slice_sizes[axis])
        return tuple(shape)

    def slice_sizes(self, slices: Shape) -> list[int]:
        """The inverse of `shape_of_slices`."""
        places = dict(zip(self.kept, self.window_axes, strict=True))
        return [slices[places[axis]] if axis in places else 1 for axis in range(len(self.operand))]


def _require_distinct(names: str, axes: Sequence[int], rank: int) -> None:
    is_legal = len(set(axes)) == len(axes) and all(0 <= axis < rank for axis in axes)
    require(is_legal, f"{names} must name distinct axes, each from 0 to {rank - 1}")


def _draw_addressing(d: Draw, x: TensorType, names: Sequence[str]) -> tuple[Arguments, list[int]]:
    """The indices with the dimension numbers, and the size of a slice."""
    roles = [d.choice(("collapsed", "window", "window", "batching")) if size else "window" for size in x.shape]
    collapsed, batching = ([axis for axis in range(x.rank) if roles[axis] == r] for r in ("collapsed", "batching"))
    sizes = [
        d.choice((n, d.integer(min(n, 1), n))) if r == "window" else 1 for n, r in zip(x.shape, roles, strict=True)
    ]
    free = [axis for axis in d.rng.permutation(x.rank).tolist() if axis not in batching]
    indexed = free[: d.integer(1, len(free))]

    batch = [*batching, *[None] * d.integer(0, 2)]
    batch = [batch[i] for i in d.rng.permutation(len(batch))]
    shape = [d.size(min_size=1) if axis is None else x.shape[axis] for axis in batch]
    is_implicit = len(indexed) == 1 and d.flip(0.3)
    vector_axis = len(shape) if is_implicit else len(shape) - d.integer(0, len(shape))
    shape[vector_axis:vector_axis] = [] if is_implicit else [len(indexed)]
    index_batching = [place + (place >= vector_axis) for place in map(batch.index, batching)]

    kept = roles.count("window")
    window_axes = sorted(d.rng.permutation(len(batch) + kept)[:kept].tolist())
    numbers = (window_axes, collapsed, indexed, batching, index_batching, vector_axis)
    indices = TensorType(d.index_dtype(), tuple(shape))
    return dict(zip(names, numbers, strict=True), indices=indices, indices_are_sorted=False), sizes


def _draw_gather(d: Draw) -> Arguments:
    call, sizes = _draw_addressing(d, x := d.tensor(min_rank=1), GATHER_NUMBERS)
    return dict(call, x=x, slice_sizes=sizes)


def _draw_scatter(d: Draw) -> Arguments:
    call, sizes = _draw_addressing(d, x := d.tensor(min_rank=1), SCATTER_NUMBERS)
    inputs, body, _ = draw_variadic(d, x)
    shape = Addressing.of(SCATTER_NUMBERS, call, x.shape, call["indices"].shape).shape_of_slices(sizes)
    updates = [TensorType(each.dtype, shape) for each in inputs]
    return dict(call, inputs=inputs, updates=updates, body=body, unique_indices=False)


def _starts(addressing: Addressing, sizes: Sequence[int], may_straddle: bool) -> Domain:
    """Most starts are in range. The others put a slice wholly outside the operand, or partly if `may_straddle`."""

    def draw(rng: np.random.Generator, x: TensorType) -> Array:
        shape = (*addressing.batch_shape, len(addressing.indexed))
        ends, lengths = (np.array([each[a] for a in addressing.indexed], int) for each in (addressing.operand, sizes))
        below, above = (-1, ends - lengths + 1) if may_straddle else (-lengths, ends)
        beyond = rng.integers(3, size=shape)
        outside = np.where(rng.random(shape) < 0.5, below - beyond, above + beyond)
        starts = np.where(rng.random(shape) < 0.1, outside, rng.integers(np.maximum(ends - lengths, 0) + 1, size=shape))
        lowest, highest = limits_of(x.dtype)
        fitting = np.clip(starts, max(lowest, -(2**62)), min(highest, 2**62))
        return np.moveaxis(fitting, -1, addressing.vector_axis).reshape(x.shape).astype(x.dtype)

    return draw


def _gather_domains(node: Node) -> Domains:
    addressing = Addressing.of(GATHER_NUMBERS, node.attrs, *(x.shape for x in node.inputs))
    return {"indices": _starts(addressing, node.attrs["slice_sizes"], may_straddle=True)}


def _scatter_domains(node: Node) -> Domains:
    operand, indices, updates = node.inputs[0], node.inputs[len(node.outputs)], node.inputs[-1]
    addressing = Addressing.of(SCATTER_NUMBERS, node.attrs, operand.shape, indices.shape)
    data = data_for_reducer(node.attrs["body"], int(np.prod(addressing.batch_shape)) + 1)
    starts = _starts(addressing, addressing.slice_sizes(updates.shape), may_straddle=False)
    return {"inputs": data, "indices": starts, "updates": data}


class GatherOps(Builder):
    @op(
        FusionClass.Injective,
        dtypes=EVERY,
        own_dtypes={"indices": INTEGERS},
        draw=_draw_gather,
        domains=_gather_domains,
        caveat=Caveat("indices", "several coordinates make one start"),
    )
    def gather_general(
        self,
        x: Variable,
        indices: Start,
        slice_sizes: Dims,
        offset_dims: Axes = (),
        collapsed_slice_dims: Axes = (),
        start_index_map: Axes = (),
        operand_batching_dims: Axes = (),
        start_indices_batching_dims: Axes = (),
        index_vector_dim: int | None = None,
        indices_are_sorted: bool = False,
    ) -> TensorType:
        """A slice of x for each start in `indices`. A start is clamped, so that the slice lies inside x."""
        addressing = Addressing.of(GATHER_NUMBERS, locals(), x.shape, indices.shape)
        require(len(slice_sizes) == x.rank, "slice_sizes must have one entry for each axis of x")
        require(all(0 <= n <= size for n, size in zip(slice_sizes, x.shape, strict=True)), "a slice must fit into x")
        require(all(slice_sizes[axis] == 1 for axis in collapsed_slice_dims), "a collapsed axis must have slices of 1")
        is_single = all(slice_sizes[axis] == min(x.shape[axis], 1) for axis in operand_batching_dims)
        require(is_single, "a batching axis must have slices of 1")
        return TensorType(x.dtype, addressing.shape_of_slices(slice_sizes))

    @variadic(
        FusionClass.NonFusible,
        "body",
        "inputs",
        own_dtypes={"indices": INTEGERS},
        draw=_draw_scatter,
        domains=_scatter_domains,
        regroups=True,
        writes_by_index=True,
        on_gpu=OnGpu.UPDATE_OF_A_COPY,
    )
    def scatter_general(
        self,
        inputs: Sequence[Variable],
        indices: Start,
        updates: Sequence[Variable],
        body: Pairwise,
        update_window_dims: Axes = (),
        inserted_window_dims: Axes = (),
        scatter_dims_to_operand_dims: Axes = (),
        input_batching_dims: Axes = (),
        scatter_indices_batching_dims: Axes = (),
        index_vector_dim: int | None = None,
        indices_are_sorted: bool = False,
        unique_indices: bool = False,
    ) -> list[TensorType]:
        """`inputs`, in which each element that an update addresses becomes `body(*elements, *updates)`.

        `body` is given as a [reducer](#fold-ops) is. Updates of one element come in any order, and it is left out if
        that matters. A slice outside the inputs is dropped. Of one that is partly outside, the specification applies
        the rest and XLA by design drops all, so the elements that it covers are left out.
        """
        attrs = locals()
        require([x.dtype for x in updates] == [x.dtype for x in inputs], "updates must have the dtypes of inputs")
        require_one_shape("inputs", inputs)
        require_one_shape("updates", updates)
        require_pointwise("body", body, [x.dtype for x in inputs])
        operand, slices = inputs[0].shape, updates[0].shape
        addressing = Addressing.of(SCATTER_NUMBERS, attrs, operand, indices.shape)
        rank = len(addressing.batch_shape) + len(addressing.kept)
        require(len(slices) == rank, f"updates must have rank {rank}")
        sizes = addressing.slice_sizes(slices)
        require(addressing.shape_of_slices(sizes) == slices, "updates must have a slice for each start in indices")
        require(all(sizes[axis] <= operand[axis] for axis in addressing.kept), "a slice must fit into inputs")
        return [x.type for x in inputs]
