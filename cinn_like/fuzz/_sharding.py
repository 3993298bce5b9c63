"""Draws how a program's tensors are split over devices, and which of its inputs are donated."""

import dataclasses

import numpy as np

from cinn_like.ir import Job, Partition, Sharding, Variable, shardable
from cinn_like.ops import Draw

#: The chance that a program has donations, and that one with donations stays on one device.
_DONATES, _STAYS = 0.25, 0.3


def distributed(job: Job, devices: int, rng: np.random.Generator) -> Job:
    d = Draw(rng, job.program.outputs[0].dtype)
    reusable = [x.name for x in job.program.used_inputs if x.type in job.result_types and x.name not in job.constants]
    chance = 0.7 if d.flip(_DONATES) else 0
    donated = frozenset(name for name in reusable if d.flip(chance))
    sharding = Sharding() if donated and d.flip(_STAYS) else _sharding(job, _mesh(devices, d), d)
    return dataclasses.replace(job, sharding=sharding, donated=donated)


def _mesh(devices: int, d: Draw) -> dict[str, int]:
    """Of all the devices or of a part of them, along one axis or two."""
    first = d.choice([size for size in range(2, devices + 1) if devices % size == 0])
    return {"a": first, "b": devices // first} if first < devices and d.flip(0.7) else {"a": first}


def _sharding(job: Job, mesh: dict[str, int], d: Draw) -> Sharding:
    """Some programs have a single partition, which the compiler spreads. Others have many, which disagree."""
    variables = [x for x in shardable(job.program) if x.rank]
    ends = {*job.program.inputs, *job.program.outputs}
    density = d.choice((0.2, 0.5, 0.9))
    chosen = [x for x in variables if d.flip(density if x in ends else density / 2)]
    partitions: dict[Variable, Partition] = {}
    for x in chosen or ([d.choice(variables)] if variables else []):
        alike = [partition for other, partition in partitions.items() if other.rank == x.rank]
        partitions[x] = d.choice(alike) if alike and d.flip(0.4) else _partition(x, mesh, d)
    return Sharding(mesh, {x.name: partition for x, partition in partitions.items()})


def _partition(x: Variable, mesh: dict[str, int], d: Draw) -> Partition:
    long_axes = [axis for axis, size in enumerate(x.shape) if size > 1]
    names = [str(name) for name in d.rng.permutation(list(mesh)) if d.flip(0.85)]
    axes = {name: d.choice(long_axes if long_axes and d.flip(0.9) else range(x.rank)) for name in names}
    return tuple(tuple(name for name in names if axes[name] == axis) for axis in range(x.rank))
