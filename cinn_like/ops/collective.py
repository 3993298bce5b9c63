"""Ops by which devices exchange data. Each is lowered to one collective, under `shard_map`.

The first `mesh_rank` axes of x are a mesh of devices: with two, `x[i, j]` is what device (i, j) holds. The result is
stacked in the same way. Devices that differ only along the mesh's axes in `over` form a group, in which they are
numbered with the first of those axes as the major one. Any other axis counts within what one device holds.
"""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Literal

from cinn_like.ir import FusionClass, Job, Node, Shape, TensorType, Variable, nodes_in, require
from cinn_like.ir.dtypes import ALL, COMPLEX, INT32, NUMBERS, is_complex
from ._arguments import Axis
from ._axes import checked_axes, checked_axis
from ._builder import Builder, op
from ._definition import OPS, Arguments
from ._domains import terms
from ._draw import Draw

_MOST_DEVICES = 16

_collective = functools.partial(op, FusionClass.NonFusible, dtypes=ALL + COMPLEX, has_gradient=False)


def mesh_of(node: Node) -> Shape | None:
    """The sizes of a collective's mesh. None for any other node."""
    return node.outputs[0].shape[: node.attrs["mesh_rank"]] if OPS[node.op].is_collective else None


def devices_for(job: Job) -> int:
    """Where the job and its collectives have meshes of several sizes, each is repeated to fill this many devices."""
    meshes = filter(None, map(mesh_of, nodes_in(job.program)))
    return math.lcm(job.mesh_size, *map(math.prod, meshes))


def _group_size(shape: Sequence[int], over: Sequence[int], mesh_rank: int) -> int:
    require(mesh_rank in (1, 2), "mesh_rank must be 1 or 2")
    require(len(shape) >= mesh_rank, "there must be an axis for each axis of the mesh")
    require(2 <= math.prod(shape[:mesh_rank]) <= _MOST_DEVICES, f"the mesh must have 2 to {_MOST_DEVICES} devices")
    require(over, "over must not be empty")
    return math.prod(shape[axis] for axis in checked_axes(over, mesh_rank))


def _scaled(x: TensorType, mesh_rank: int, axis: int, times: int = 1, parts: int = 1) -> TensorType:
    at = mesh_rank + checked_axis(axis, x.rank - mesh_rank)
    require(x.shape[at] % parts == 0, f"an axis of {x.shape[at]} cannot be split among {parts} devices")
    return TensorType(x.dtype, (*x.shape[:at], x.shape[at] * times // parts, *x.shape[at + 1 :]))


def _scaled_not_empty(x: TensorType, mesh_rank: int, axis: int, **factor: int) -> TensorType:
    result = _scaled(x, mesh_rank, axis, **factor)
    require(result.shape[mesh_rank:][axis], "the axis must not be empty")  # StableHLO's verifier says so
    return result


def _draw_group(d: Draw, least_rank: int = 0) -> Arguments:
    mesh = d.choice(((2,), (4,), (2, 2)))
    held = [math.prod(mesh) * d.size(1) for _ in range(least_rank)] + [d.size() for _ in range(d.integer(0, 2))]
    x = d.shaped(d.offered_or((*mesh, *held)))
    mesh_rank = len(mesh) if x.shape[: len(mesh)] == mesh else 1
    return dict(x=x, over=d.axes(mesh_rank, at_least=1), mesh_rank=mesh_rank)


def _draw_with_axes(*names: str) -> Callable[[Draw], Arguments]:
    def draw(d: Draw) -> Arguments:
        call = _draw_group(d, least_rank=1)
        return call | {name: d.choice((0, d.axis(call["x"].rank - call["mesh_rank"]))) for name in names}

    return draw


def _draw_permute(d: Draw) -> Arguments:
    call = _draw_group(d)
    call["over"] = sorted(checked_axes(call["over"], call["mesh_rank"]))
    size = _group_size(call["x"].shape, call["over"], call["mesh_rank"])
    count = d.choice((size, d.integer(1, size)))
    return call | {name: d.rng.permutation(size)[:count].tolist() for name in ("sources", "targets")}


def _draw_axis_index(d: Draw) -> Arguments:
    shape = d.offered_or(d.choice(((2,), (4,), (2, 2))))
    mesh_rank = 2 if shape == (2, 2) else 1
    return dict(shape=shape, over=d.axes(mesh_rank, at_least=1), mesh_rank=mesh_rank)


class CollectiveOps(Builder):
    @_collective(dtypes=NUMBERS + COMPLEX, draw=_draw_group, domains={"x": terms}, regroups=True)
    def all_reduce(
        self, x: Variable, reducer: Literal["sum", "max", "min"] = "sum", over: Sequence[int] = (0,), mesh_rank: int = 1
    ) -> TensorType:
        """Each device gets the sum, maximum or minimum over its group. 16-bit floats may be added up as such."""
        _group_size(x.shape, over, mesh_rank)
        require(reducer == "sum" or not is_complex(x.dtype), "complex numbers have no order")
        return x.type

    @_collective(draw=_draw_with_axes("axis"))
    def all_gather(self, x: Variable, axis: Axis, over: Sequence[int] = (0,), mesh_rank: int = 1) -> TensorType:
        """Each device gets all that its group holds, joined along `axis`."""
        return _scaled_not_empty(x.type, mesh_rank, axis, times=_group_size(x.shape, over, mesh_rank))

    @_collective(dtypes=NUMBERS + COMPLEX, draw=_draw_with_axes("axis"), domains={"x": terms}, regroups=True)
    def reduce_scatter(self, x: Variable, axis: Axis, over: Sequence[int] = (0,), mesh_rank: int = 1) -> TensorType:
        """The sum over a group is split along `axis`, and its k-th device gets the k-th part."""
        return _scaled_not_empty(x.type, mesh_rank, axis, parts=_group_size(x.shape, over, mesh_rank))

    @_collective(draw=_draw_with_axes("split_axis", "concat_axis"))
    def all_to_all(
        self, x: Variable, split_axis: Axis, concat_axis: Axis, over: Sequence[int] = (0,), mesh_rank: int = 1
    ) -> TensorType:
        """Each device splits its data along `split_axis`. The k-th joins all k-th parts along `concat_axis`."""
        size = _group_size(x.shape, over, mesh_rank)
        return _scaled(_scaled(x.type, mesh_rank, split_axis, parts=size), mesh_rank, concat_axis, times=size)

    @_collective(draw=_draw_permute)
    def collective_permute(
        self,
        x: Variable,
        sources: Sequence[int],
        targets: Sequence[int],
        over: Sequence[int] = (0,),
        mesh_rank: int = 1,
    ) -> TensorType:
        """In each group, device `targets[k]` gets what device `sources[k]` holds. Any other device gets zeros."""
        size = _group_size(x.shape, over, mesh_rank)
        require(sorted(axes := checked_axes(over, mesh_rank)) == list(axes), "over must be in the mesh's order")
        require(len(sources) == len(targets), "there must be a target for each source")
        for name, devices in dict(sources=sources, targets=targets).items():
            is_legal = len(set(devices)) == len(devices) and all(0 <= device < size for device in devices)
            require(is_legal, f"{name} must be distinct devices of a group, from 0 to {size - 1}")
        return x.type

    @_collective(dtypes=(INT32,), draw=_draw_axis_index)
    def axis_index(self, shape: Sequence[int], over: Sequence[int] = (0,), mesh_rank: int = 1) -> TensorType:
        """Each device's number within its group, as int32. It fills all that the device holds."""
        _group_size(shape, over, mesh_rank)
        return TensorType(INT32, tuple(shape))
