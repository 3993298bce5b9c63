"""Drops the shardings and donations that a failure does not need."""

import itertools
from collections.abc import Iterator
from dataclasses import replace

from cinn_like.ir import Job, Partition, Sharding
from ._locating import intermediates, part_of
from ._rebuilding import rebuilt
from ._shrinker import Candidates, Shrinker


def simplify_sharding(shrinker: Shrinker) -> None:
    shrinker.exhaust(_with_fewer_donations)
    shrinker.exhaust(_with_less_sharding)
    shrinker.exhaust(_with_a_partition_for_a_node)
    shrinker.exhaust(_with_less_sharding)


def _with_fewer_donations(job: Job) -> Candidates:
    choices = [frozenset[str](), *(job.donated - {name} for name in sorted(job.donated))]
    return (replace(job, donated=donated) for donated in choices)


def _with_less_sharding(job: Job) -> Candidates:
    return (replace(job, sharding=sharding) for sharding in _plainer(job.sharding))


def _plainer(sharding: Sharding) -> Iterator[Sharding]:
    mesh, partitions = sharding.mesh, sharding.partitions
    yield Sharding()
    for name in partitions:
        yield Sharding(mesh, {other: each for other, each in partitions.items() if other != name})
    for axis in mesh if len(mesh) > 1 else ():
        rest = {other: size for other, size in mesh.items() if other != axis}
        yield Sharding(rest, {name: _without(axis, each) for name, each in partitions.items()})
    for name, axis in itertools.product(partitions, mesh):
        yield Sharding(mesh, {**partitions, name: _without(axis, partitions[name])})
    for axis in (axis for axis, size in mesh.items() if size > 2):
        yield Sharding({**mesh, axis: 2}, partitions)


def _without(mesh_axis: str, partition: Partition) -> Partition:
    return tuple(tuple(name for name in names if name != mesh_axis) for names in partition)


def _with_a_partition_for_a_node(job: Job) -> Iterator[Job | None]:
    """A node may be needed only for the partition that it passes on, to its result or back to its operand."""
    if not job.sharding:
        return
    values, nodes, outputs = intermediates(job), job.program.nodes, job.program.outputs
    cuts = [(part_of(job, [x]), x) for x in values if x not in outputs]
    cuts += [(part_of(job, outputs, {x: values[x] for x in node.outputs}), node.outputs[0]) for node in nodes[:-1]]
    for cut, x in cuts:
        mesh = job.sharding.mesh
        own = [each for each in job.sharding.partitions.values() if len(each) == x.rank]
        along_one = [tuple(tuple(mesh) if a == axis else () for a in range(x.rank)) for axis in range(x.rank)]
        for partition in own + along_one:
            yield rebuilt(replace(cut, sharding=Sharding(mesh, {**cut.sharding.partitions, x.name: partition})))
