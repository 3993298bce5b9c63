"""Shardy's meshes and shardings, as ours."""

import math
from typing import Any, NamedTuple

import numpy as np
from jax.extend.mlir import ir
from jax.extend.mlir.dialects import sdy, stablehlo

from cinn_like.ir import Partition, require
from .._errors import Unchecked
from ._values import MlirOp


class Mesh(NamedTuple):
    sizes: dict[str, int]
    #: Where each device is, by its number.
    places: list[dict[str, int]]


def _mesh(module: MlirOp, mesh_or_symbol: Any) -> Mesh:
    if isinstance(mesh_or_symbol, ir.FlatSymbolRefAttr):
        mesh_or_symbol = ir.SymbolTable(module)[mesh_or_symbol.value].attributes["mesh"]
    mesh = sdy.MeshAttr(mesh_or_symbol)
    sizes = {axis.name: axis.size for axis in map(sdy.MeshAxisAttr, mesh.axes)}
    places = [dict(zip(sizes, place, strict=True)) for place in np.ndindex(*sizes.values())]
    return Mesh(sizes, [places[position] for position in np.argsort(list(mesh.device_ids) or range(len(places)))])


def mesh_of(module: MlirOp, sharding: Any) -> Mesh:
    return _mesh(module, sdy.TensorShardingAttr(sharding).mesh_or_ref)


def groups_of(module: MlirOp, replica_groups: Any) -> list[list[int]]:
    """A collective lists its groups of devices, or names the axes of a mesh along which they lie."""
    if isinstance(replica_groups, ir.DenseElementsAttr):
        return list(np.array(replica_groups).tolist())
    named: Any = stablehlo.ReplicaGroupMeshAxesAttr(replica_groups)
    axes = list(map(stablehlo.AxisRefAttr, named.axes))
    require(isinstance(named.mesh, ir.FlatSymbolRefAttr), "its mesh has no name")
    require(all(axis.sub_axis_info is None for axis in axes), "its groups lie along a part of an axis")
    mesh, inner = _mesh(module, named.mesh), [axis.name for axis in axes]
    order = [*(name for name in mesh.sizes if name not in inner), *inner]
    devices = sorted(range(len(mesh.places)), key=lambda device: [mesh.places[device][name] for name in order])
    return list(np.reshape(devices, (-1, math.prod(mesh.sizes[name] for name in inner))).tolist())


def devices_of(module: MlirOp) -> int:
    """A module that was lowered for an abstract mesh may state one partition, so its meshes count too."""
    meshes = (op.attributes["mesh"] for op in module.regions[0].blocks[0] if op.operation.name == "sdy.mesh")
    sizes = [math.prod(sdy.MeshAxisAttr(axis).size for axis in sdy.MeshAttr(mesh).axes) for mesh in meshes]
    stated = module.attributes["mhlo.num_partitions"].value if "mhlo.num_partitions" in module.attributes else 1
    return int(max([stated, *sizes]))


def manual_axes_of(op: MlirOp) -> set[str]:
    axes: Any = sdy.ManualAxesAttr(op.attributes["manual_axes"])
    return set(axes)


def partition_of(sharding: Any) -> Partition:
    """A part of a mesh's axis is left out. It only says where data is kept, and no `shard_map` splits by one."""
    whole = sdy.TensorShardingAttr(sharding)
    if whole.unreduced_axes:
        raise Unchecked("unreduced shardings")
    by_axis = (map(sdy.AxisRefAttr, sdy.DimensionShardingAttr(each).axes) for each in whole.dimension_shardings)
    return tuple(tuple(axis.name for axis in axes if axis.sub_axis_info is None) for axes in by_axis)
