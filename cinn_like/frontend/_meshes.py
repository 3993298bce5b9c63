"""A job's shardings as JAX takes them. The meshes are abstract, so lowering needs no device."""

import contextlib
import math
from collections.abc import Iterator, Mapping
from contextvars import ContextVar

from jax.sharding import AbstractMesh, AxisType, NamedSharding, PartitionSpec

from cinn_like.ir import Partition

_devices: ContextVar[int] = ContextVar("devices")


@contextlib.contextmanager
def lowering_for_devices(count: int) -> Iterator[None]:
    token = _devices.set(count)
    try:
        yield
    finally:
        _devices.reset(token)


def mesh_of_sizes(sizes: Mapping[str, int]) -> AbstractMesh:
    """All meshes of a module must have the same devices, so a smaller one gets a further axis, which nothing uses."""
    if (copies := _devices.get() // math.prod(sizes.values())) > 1:
        sizes = {**sizes, "".join(sizes) + "_copies": copies}
    return AbstractMesh(tuple(sizes.values()), tuple(sizes), (AxisType.Auto,) * len(sizes))


def named_sharding(sizes: Mapping[str, int], partition: Partition) -> NamedSharding:
    return NamedSharding(mesh_of_sizes(sizes), PartitionSpec(*(axes or None for axes in partition)))
