"""How a job's tensors are split over a mesh of devices. The reference ignores all of it."""

from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

from ._editing import results_of
from ._errors import require, require_known
from ._graph import Variable
from ._program import Program

#: For each axis of a tensor, the mesh's axes that split it, the major one first.
Partition: TypeAlias = tuple[tuple[str, ...], ...]


@dataclass(frozen=True)
class Sharding:
    #: The size of each axis. Without any, the job runs on one device.
    mesh: Mapping[str, int] = field(default_factory=dict)
    #: By variable name. An input without one is replicated, and the compiler chooses for any other tensor.
    partitions: Mapping[str, Partition] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.mesh)

    def within(self, program: Program) -> "Sharding":
        """Without the partitions of variables that the program lacks."""
        names = {x.name for x in shardable(program)}
        return replace(self, partitions={name: each for name, each in self.partitions.items() if name in names})

    @property
    def mesh_text(self) -> str:
        return f"mesh {', '.join(f'{name}={size}' for name, size in self.mesh.items())}"

    def text_of(self, name: str) -> str:
        """Such as `{-,a,b*c}`. Empty for a variable without a partition."""
        if name not in self.partitions:
            return ""
        return "{" + ",".join("*".join(axes) or "-" for axes in self.partitions[name]) + "}"


def shardable(program: Program) -> tuple[Variable, ...]:
    """The variables of a region have names of their own, and take no partition."""
    return (*program.used_inputs, *results_of(program.nodes))


def checked_sharding(program: Program, mesh: Any, shardings: Any) -> Sharding:
    """From a user's arguments, or a saved program's fields. A partition is written as a `PartitionSpec` is."""
    is_mesh = isinstance(mesh, Mapping) and all(
        isinstance(name, str) and name and type(size) is int and size > 0 for name, size in mesh.items()
    )
    require(is_mesh, f"mesh must map names of axes to sizes, as in {{'a': 2}}, and not be {mesh!r}")
    require(isinstance(shardings, Mapping), f"shardings must map variables to partitions, and not be {shardings!r}")
    require(mesh or not shardings, "shardings need a mesh")
    variables = {x.name: x for x in (*program.inputs, *results_of(program.nodes))}
    partitions = {}
    for key, given in shardings.items():
        name = key.name if isinstance(key, Variable) else key
        require_known(name, variables, f"shardings: the program has no variable {name!r}")
        require(key in (name, variables[name]), f"shardings: {key} belongs to another program")
        partitions[name] = _checked_partition(variables[name], given, mesh)
    return Sharding(dict(mesh), partitions).within(program)


def _checked_partition(x: Variable, given: Any, mesh: Mapping[str, int]) -> Partition:
    where = f"shardings: the partition of {x}"
    require(isinstance(given, Iterable) and not isinstance(given, str | Mapping | Set), f"{where} must be a tuple")
    entries = [
        () if entry is None else tuple(entry) if isinstance(entry, tuple | list) else (entry,) for entry in given
    ]
    require(len(entries) <= x.rank, f"{where} has {len(entries)} entries")
    used: Sequence[Any] = [name for entry in entries for name in entry]
    for name in used:
        require(isinstance(name, str) and name in mesh, f"{where} names {name!r}, which is no axis of the mesh")
        require(used.count(name) == 1, f"{where} names {name!r} twice")
    return (*entries, *[()] * (x.rank - len(entries)))
