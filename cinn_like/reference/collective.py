"""Ops by which devices exchange data."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from cinn_like.ir.dtypes import INT32, Array
from cinn_like.ops import checked_axes
from ._bounded import Bounded, exact, moved, ordered
from ._interpreter import reference
from ._sums import along, summed


def _in_groups(exchange: Callable[[Array], Any], over: Sequence[int], mesh_rank: int) -> Callable[[Array], Array]:
    """`exchange` takes and gives an array whose first axis counts the devices of a group, and its second the groups."""
    inner = checked_axes(over, mesh_rank)
    order = [*inner, *(axis for axis in range(mesh_rank) if axis not in inner)]

    def on_the_mesh(a: Array) -> Array:
        sizes = [a.shape[axis] for axis in order]
        counts = math.prod(sizes[: len(inner)]), math.prod(sizes[len(inner) :])
        result = np.asarray(exchange(np.moveaxis(a, order, range(mesh_rank)).reshape(*counts, *a.shape[mesh_rank:])))
        return np.moveaxis(result.reshape(*sizes, *result.shape[2:]), range(mesh_rank), order)

    return on_the_mesh


def _held(axis: int) -> int:
    """An axis of one device's block, shifted past the leading axis that counts the groups."""
    return axis + (axis >= 0)


def _sum(x: Bounded, share: Callable[[Array, int], Any], over: Sequence[int], mesh_rank: int) -> Bounded:
    """`share` gives each of so many devices its part of the total."""
    axes = checked_axes(over, mesh_rank)
    add_up = _in_groups(lambda a: share(a.sum(0, dtype=a.dtype), len(a)), over, mesh_rank)
    return summed(add_up, x, count=math.prod(x.shape[axis] for axis in axes), steps=along(axes), widened=False)


@reference("all_reduce")
def _all_reduce(x: Bounded, reducer: str, **group: Any) -> Bounded:
    if reducer == "sum":
        return _sum(x, lambda total, count: [total] * count, **group)

    def everywhere(pick: Callable[..., Any]) -> Callable[[Array], Array]:
        return _in_groups(lambda a: [pick(a, 0)] * len(a), **group)

    return ordered(everywhere(np.max if reducer == "max" else np.min), x, everywhere(np.any)(x.left_out))


@reference("reduce_scatter")
def _reduce_scatter(x: Bounded, axis: int, **group: Any) -> Bounded:
    return _sum(x, lambda total, count: np.split(total, count, _held(axis)), **group)


@reference("all_gather")
def _all_gather(x: Bounded, axis: int, **group: Any) -> Bounded:
    return moved(_in_groups(lambda a: [np.concatenate(list(a), _held(axis))] * len(a), **group), x)


@reference("all_to_all")
def _all_to_all(x: Bounded, split_axis: int, concat_axis: int, **group: Any) -> Bounded:
    def exchange(a: Array) -> list[Array]:
        sent = [np.split(own, len(a), _held(split_axis)) for own in a]
        return [np.concatenate(received, _held(concat_axis)) for received in zip(*sent, strict=True)]

    return moved(_in_groups(exchange, **group), x)


@reference("collective_permute")
def _collective_permute(x: Bounded, sources: Sequence[int], targets: Sequence[int], **group: Any) -> Bounded:
    def exchange(a: Array) -> Array:
        received = np.zeros_like(a)
        received[list(targets)] = a[list(sources)]
        return received

    return moved(_in_groups(exchange, **group), x)


@reference("axis_index")
def _axis_index(shape: Sequence[int], **group: Any) -> Bounded:
    numbered = _in_groups(lambda a: [np.full_like(own, number) for number, own in enumerate(a)], **group)
    return exact(numbered(np.empty(shape, INT32)))
