"""Shrinks shapes: shorter axes, then fewer. Compilers change strategy at sharp sizes, so these are searched for."""

import dataclasses
import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from cinn_like.ir import Job, Node
from cinn_like.ir.dtypes import Array, is_float
from cinn_like.ops import OPS, Role
from ._rebuilding import rebuilt
from ._shrinker import Shrinker, index_operands

#: Long axes whose sizes differ by no more than this are taken for one axis, padded or cropped.
_NEAR = 8
_MOST_GROUPS = 64


class _Place(NamedTuple):
    """Where a size is written: an axis of an input, or an entry of an attribute of the node at `node`."""

    size: int
    name: str
    entry: int | None
    node: int | None = None


def shrink_shapes(shrinker: Shrinker) -> None:
    while not shrinker.is_spent and _shorten_an_axis(shrinker):
        pass
    shrinker.exhaust(_with_an_axis_less)


def size_threshold(shrinker: Shrinker) -> int | None:
    """The longest axis's size, if it is long and the program is right with one element less."""
    group = next(_groups(shrinker.job), None)
    if group is None or (size := group[0].size) <= _NEAR:
        return None
    shorter = _resized(shrinker.job, group, 0, size - 1)
    result = None if shorter is None else shrinker.result_of(shorter)
    return size if result is not None and result.verdict.ok else None


def _shorten_an_axis(shrinker: Shrinker) -> bool:
    job = shrinker.job
    for group in _groups(job):
        size = group[0].size
        resized = functools.partial(_resized, job, group, _wrong_position(shrinker, size))
        _search(lambda length: shrinker.attempt(resized(length)), size)  # noqa: B023 - called at once
        if shrinker.job is not job:
            return True
    return False


def _search(fails_with: Callable[[int], bool], size: int) -> None:
    """Bisects among the sizes just past a power of two, where thresholds and bad remainders lie, then among all."""
    if any(fails_with(length) for length in (1, 2) if length < size):
        return
    passing, failing = _bisect(fails_with, [2, *(2**k + 1 for k in range(1, 63) if 2**k + 1 < size), size])
    for _ in range(2):
        if failing - 1 <= passing or not fails_with(failing - 1):
            return
        failing -= 1
    _bisect(fails_with, range(passing, failing + 1))


def _bisect(fails_with: Callable[[int], bool], sizes: Sequence[int]) -> tuple[int, int]:
    """Two neighbouring sizes of which the first passes and the second fails. The ends of `sizes` must do so."""
    low, high = 0, len(sizes) - 1
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if fails_with(sizes[middle]) else (middle, high)
    return sizes[low], sizes[high]


def _places(job: Job) -> Iterator[_Place]:
    for name, feed in job.feeds.items():
        yield from (_Place(size, name, axis) for axis, size in enumerate(feed.shape))
    for position, node in enumerate(job.program.nodes):
        for name in OPS[node.op].parameters_with(Role.SIZE):
            value = node.attrs[name]
            entries = enumerate(value) if isinstance(value, tuple) else [(None, value)]
            yield from (_Place(size, name, entry, position) for entry, size in entries if isinstance(size, int))


def _groups(job: Job) -> Iterator[Sequence[_Place]]:
    """Groups of places whose sizes can change together, the longest first. The builder tells which are legal."""
    places = sorted(_places(job), key=lambda place: -place.size)
    for size in dict.fromkeys(place.size for place in places if place.size > 1):
        equal = [place for place in places if place.size == size]
        if size > 4 * _NEAR and len(near := [p for p in places if 0 <= size - p.size <= _NEAR]) > len(equal):
            yield near
        yield equal
        subsets = (subset for count in range(1, len(equal)) for subset in itertools.combinations(equal, count))
        taken: set[_Place] = set()
        for subset in itertools.islice(subsets, _MOST_GROUPS):
            if taken.isdisjoint(subset) and _resized(job, subset, 0, max(size - 1, 1)):
                taken.update(subset)
                yield subset


def _wrong_position(shrinker: Shrinker, size: int) -> int:
    """Where the worst element lies along an axis of that size. A crop keeps the data there."""
    job, failure = shrinker.job, shrinker.result.failures[0]
    shapes = [x.shape for x in job.program.outputs] + [job.feeds[name].shape for name in job.differentiated]
    axes = zip(failure.index or (), shapes[failure.output or 0], strict=False)
    return next((position for position, length in axes if length == size), 0)


def _resized(job: Job, group: Sequence[_Place], keep: int, size: int) -> Job | None:
    """The group's first place gets `size`, and the others shrink by as much. A crop keeps the position `keep`."""
    feeds, nodes, loss = dict(job.feeds), list(job.program.nodes), group[0].size - size
    for place in group:
        if (length := place.size - loss) < 0:
            return None
        if place.node is None:
            start = min(keep, loss)
            feeds[place.name] = _cropped(feeds[place.name], place.entry or 0, start, length)
        else:
            attrs, i = dict(nodes[place.node].attrs), place.entry
            attrs[place.name] = length if i is None else (*attrs[place.name][:i], length, *attrs[place.name][i + 1 :])
            nodes[place.node] = dataclasses.replace(nodes[place.node], attrs=attrs)
    indices = {x.name for node in nodes for x in index_operands(node)}.intersection(feeds)
    if any(place.name not in indices for place in group):
        feeds |= {name: _within(feeds[name], size) for name in indices}
    return rebuilt(job, nodes, feeds)


def _cropped(feed: Array, axis: int, start: int, length: int) -> Array:
    """A NaN or an infinity that would be lost moves to the end of what is kept."""
    kept = feed.take(range(start, start + length), axis)
    if is_float(feed.dtype) and kept.size:
        for is_special in (np.isinf, np.isnan):
            if (special := is_special(feed)).any() and not is_special(kept).any():
                at = np.argwhere(special)[0]
                kept[tuple(np.minimum(at, np.array(kept.shape) - 1))] = feed[tuple(at)]
    return kept


def _within(index: Array, size: int) -> Array:
    limits = np.iinfo(index.dtype)
    return np.asarray(np.clip(index, max(-size, limits.min), min(size - 1, limits.max)))


def _with_an_axis_less(job: Job) -> Iterator[Job | None]:
    ones = [(name, x.ndim, axis) for name, x in job.feeds.items() for axis, size in enumerate(x.shape) if size == 1]
    for rank, axis in dict.fromkeys(place[1:] for place in ones):
        # Operands that broadcast are aligned at their last axes.
        feeds = {name: job.feeds[name].squeeze(a) for name, r, a in ones if r - a == rank - axis and r <= rank}
        has_rank = [any(x.rank == rank for x in node.inputs) for node in job.program.nodes]
        nodes = [_without_axis(n, axis, rank) if it else n for n, it in zip(job.program.nodes, has_rank, strict=True)]
        yield rebuilt(job, nodes, feeds)


def _without_axis(node: Node, axis: int, rank: int) -> Node:
    def renumbered(other: int) -> int:
        return other - (other > axis) if other >= 0 else other + (other + rank < axis)

    op = OPS[node.op]
    axes, per_axis = op.parameters_with(Role.AXIS), op.parameters_with(Role.PER_AXIS)

    def edited(name: str, value: Any) -> Any:
        if not isinstance(value, tuple):
            return renumbered(value) if name in axes and value is not None else value
        if name in axes:
            return tuple(renumbered(other) for other in value if other % rank != axis)
        return value[:axis] + value[axis + 1 :] if name in per_axis and len(value) == rank else value

    operands, attrs = ({name: edited(name, v) for name, v in each.items()} for each in (node.operands, node.attrs))
    return dataclasses.replace(node, operands=operands, attrs=attrs)
