"""Converts Shardy's meshes and shardings to ours."""

import math
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from jax.extend.mlir import ir
from jax.extend.mlir.dialects import sdy, stablehlo
from jax.extend.sharding import get_hlo_sharding_from_serialized_proto

from cinn_like.ir import Error, Partition, require
from cinn_like.worker import Unchecked
from ._values import MlirOp

#: The attributes that may hold a sharding or a mesh.
_SHARDINGS = ("mhlo.sharding", "sdy.sharding", "sharding", "in_shardings", "out_shardings", "mesh")

#: As in `{devices=[1,2]<=[2]}`; in Shardy's `mesh<["x"=2]>` and XLA's `mesh['x'=2]`; and in `{maximal device=1}`.
_TILES = re.compile(r"\bdevices\s*=\s*\[([\d,\s]*)\]")
_MESH_AXES = re.compile(r"\bmesh<?\[([^\]]*)\]")
_ONE_DEVICE = re.compile(r"\bmaximal\s+device\s*=\s*(\d+)")


class Mesh(NamedTuple):
    sizes: dict[str, int]
    #: Each device's coordinates in the mesh, in the order of the devices' numbers.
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
    """`num_partitions` is not enough: torch-xla omits it, and JAX gives 1 for an abstract mesh."""
    counts = [module.attributes["mhlo.num_partitions"].value if "mhlo.num_partitions" in module.attributes else 1]

    def visit(op: MlirOp) -> ir.WalkResult:
        notes = [note for name in ("arg_attrs", "res_attrs") if name in op.attributes for note in op.attributes[name]]
        for attributes in (op.attributes, *notes):
            for name in _SHARDINGS:
                if name in attributes:
                    counts.extend(_device_counts(_sharding_text(attributes[name])))
        return ir.WalkResult.ADVANCE

    module.walk(visit)
    return int(max(counts))


def _sharding_text(attribute: Any) -> str:
    """XLA's own kind of sharding is a string, which holds either its text or its serialized proto."""
    if not isinstance(attribute, ir.StringAttr):
        return str(attribute)
    if (data := attribute.value_bytes).lstrip().startswith(b"{"):
        return data.decode(errors="replace")
    try:
        return str(get_hlo_sharding_from_serialized_proto(data))
    except (RuntimeError, ValueError):
        raise Error(f"XLA cannot read the sharding {attribute}") from None


def _device_counts(text: str) -> Iterator[int]:
    """The number of devices of each sharding or mesh that is written out in the text."""
    for tiles in _TILES.findall(text):
        yield math.prod(map(int, re.findall(r"\d+", tiles)))
    for axes in _MESH_AXES.findall(text):
        yield math.prod(map(int, re.findall(r"=\s*(\d+)", axes)))
    for device in _ONE_DEVICE.findall(text):
        yield int(device) + 1


def manual_axes_of(op: MlirOp) -> set[str]:
    axes: Any = sdy.ManualAxesAttr(op.attributes["manual_axes"])
    return set(axes)


def partition_of(sharding: Any) -> Partition:
    """Sub-axes of the mesh are ignored. They only say where data is kept, and no `shard_map` splits by one."""
    whole = sdy.TensorShardingAttr(sharding)
    if whole.unreduced_axes:
        raise Unchecked("unreduced shardings")
    by_axis = (map(sdy.AxisRefAttr, sdy.DimensionShardingAttr(each).axes) for each in whole.dimension_shardings)
    return tuple(tuple(axis.name for axis in axes if axis.sub_axis_info is None) for axes in by_axis)
