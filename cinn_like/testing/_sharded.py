"""`sharded`: a grid's calls, each split over devices in the ways that partitioners get wrong."""

import functools
import hashlib
import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from cinn_like.ir import Partition, Program, Sharding, Variable, shardable
from ._case import Case
from ._grid import Grid


class _Split(NamedTuple):
    mesh: Mapping[str, int]
    #: The mesh's axes that split each of the chosen axes of a tensor.
    by: Sequence[tuple[str, ...]]


_SQUARE = {"a": 2, "b": 2}
_IN_TWO = _Split({"a": 2}, [("a",)])
#: In four; in two with two replicas of each shard; and in four, with the devices out of order.
_ON_FOUR = [_Split({"a": 4}, [("a",)]), _Split(_SQUARE, [("b",)]), _Split(_SQUARE, [("b", "a")])]
_IN_BLOCKS = _Split(_SQUARE, [("a",), ("b",)])


def _partition(x: Variable, axes: Sequence[int | None], split: _Split) -> Partition:
    by_axis = dict(zip(axes, split.by, strict=True))
    return tuple(by_axis.get(axis, ()) for axis in range(x.rank))


def _counterpart(axis: int, x: Variable, other: Variable) -> int | None:
    """The axis of `other` that goes with this one of x: the nearest of its size, or else the one in its place."""
    alike = [i for i, size in enumerate(other.shape) if size == x.shape[axis]]
    return min(alike, key=lambda i: abs(i - axis)) if alike else axis if other.rank == x.rank else None


def _shardings(tensors: Sequence[Variable], x: Variable, axes: Sequence[int], split: _Split) -> list[Sharding]:
    """With x split along `axes`: alone; with the other tensors split to match; and with them split across."""
    own = {x.name: _partition(x, axes, split)}
    found = [Sharding(split.mesh, own)]
    for shift in (0, 1):
        partitions = {}
        for other in tensors:
            matching = (_counterpart(axis, x, other) for axis in axes)
            shifted = [None if axis is None else (axis + shift) % other.rank for axis in matching]
            if any(partition := _partition(other, shifted, split)):
                partitions[other.name] = partition
        found.append(Sharding(split.mesh, partitions | own))
    return found


def _choices(program: Program) -> Iterator[list[Sharding]]:
    """Lists of alternatives. The first tensor gets the most, since it is what most ops work on."""
    tensors = [x for x in shardable(program) if x.size > 1]
    for x in tensors:
        along = functools.partial(_shardings, tensors, x)
        axes = [axis for axis, size in enumerate(x.shape) if size > 1]
        pairs = [each for pair in itertools.permutations(axes, 2) for each in along(pair, _IN_BLOCKS)]
        on_two = [along([axis], _IN_TWO) for axis in axes]
        on_four = [[each for split in _ON_FOUR for each in along([axis], split)] for axis in axes]
        if x is tensors[0]:
            yield from filter(None, [*on_two, *on_four, pairs])
        else:
            yield from (two + four + pairs for two, four in zip(on_two, on_four, strict=True))


def _label(program: Program, sharding: Sharding) -> str:
    """Such as `on_2x2__x_r_ab__out_a_r`, where r is an axis that is not split."""
    outputs = {x.name: f"out{i or ''}" for i, x in enumerate(program.outputs) if x not in program.inputs}
    parts = [
        "_".join([outputs.get(x.name, x.name), *("".join(names) or "r" for names in sharding.partitions[x.name])])
        for x in shardable(program)
        if x.name in sharding.partitions
    ]
    return "__".join([f"on_{'x'.join(map(str, sharding.mesh.values()))}", *parts])


@dataclass(frozen=True)
class sharded(Grid):
    """Each case of `calls` on 2, 4 and 2 x 2 devices, with each axis of each of its tensors split in turn.

    The other tensors are left to the compiler, split to match, or split across. `--full` takes every combination.
    The sizes decide the rest: over 4 devices, 4 gives shards of one element, and 5 uneven ones and an empty one.
    """

    calls: Grid

    def expand(self, group: str, full: bool) -> Iterator[Case]:
        # `full` gives every sharding, and leaves the calls as they are.
        for case in self.calls.expand(group, full=False):
            program = case.program()
            for options in _choices(program):
                named = {f"{case.name}__{_label(program, sharding)}": sharding for sharding in options}
                for name in named if full else [max(named, key=lambda name: hashlib.blake2s(name.encode()).digest())]:
                    yield replace(case, name=name, sharding=named[name])
