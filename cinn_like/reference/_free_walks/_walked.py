"""A tensor's value in each of several walks."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from cinn_like.ir.dtypes import Array
from ._rounding import Walks


class Walked(NamedTuple):
    #: In the wide dtype, with the walks along a first axis. If they all agree, that axis may have a single entry.
    array: Array
    #: Marks the elements that are unspecified, and has the same shape. None if there are none.
    unknown: Array | None = None

    @property
    def is_shared(self) -> bool:
        return len(self.array) == 1

    def of(self, chosen: Array | slice) -> "Walked":
        return self if self.is_shared else moved(lambda a: a[chosen], self)


#: Takes some walks through one node: from its inputs to its results.
Step: TypeAlias = Callable[[Walks, Sequence[Walked]], Sequence[Walked]]


def marked(array: Array, unknown: Array) -> Walked:
    if not unknown.any():
        return Walked(array)
    array, unknown = np.broadcast_arrays(array, unknown)
    return Walked(array, unknown)


def unknown_in(x: Walked) -> Array:
    return np.zeros(x.array.shape, bool) if x.unknown is None else x.unknown


def moved(move: Callable[..., Array], *operands: Walked) -> Walked:
    """`move` only moves or picks elements, and takes an array of any dtype for each operand."""
    array = move(*[x.array for x in operands])
    for x in operands:
        if x.unknown is not None:
            return marked(array, move(*map(unknown_in, operands)))
    return Walked(array)


def stretched(array: Array, count: int) -> Array:
    """With an entry for each of `count` walks."""
    return array if len(array) == count else array.repeat(count, 0)


def shared_if_equal(x: Walked) -> Walked:
    """For integers and bools, so that the walks need not part at an index or a branch on which they agree."""
    if len(x.array) > 1 and x.unknown is None and x.array.dtype.kind in "biu" and (x.array == x.array[0]).all():
        return Walked(x.array[:1])
    return x


def rejoined(groups: Sequence[Array], results: Sequence[Sequence[Walked]]) -> Sequence[Walked]:
    """From the results of several groups of walks. A group has the positions of its walks among all of them."""
    if len(groups) == 1:
        return results[0]
    order = np.argsort(np.concatenate(groups))

    def join(*parts: Array) -> Array:
        return np.concatenate([stretched(part, len(group)) for part, group in zip(parts, groups, strict=True)])[order]

    return [
        parts[0] if parts[0].is_shared and all(x is parts[0] for x in parts) else shared_if_equal(moved(join, *parts))
        for parts in zip(*results, strict=True)
    ]


def in_groups(
    keys: Array, run: Callable[[Array, Walks, list[Walked]], Sequence[Walked]], walks: Walks, inputs: Sequence[Walked]
) -> Sequence[Walked]:
    """Calls `run` for each key that occurs, with the walks that have it. `keys` has a row for each walk, or one."""
    if len(keys) == 1 or (keys == keys[0]).all():
        return run(keys[0], walks, list(inputs))
    distinct, numbers = np.unique(keys, axis=0, return_inverse=True)
    groups = [np.flatnonzero(numbers == number) for number in range(len(distinct))]
    results = [run(key, walks.of(g), [x.of(g) for x in inputs]) for key, g in zip(distinct, groups, strict=True)]
    return rejoined(groups, results)
