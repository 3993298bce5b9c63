"""Simplifies attributes and data."""

import dataclasses
from collections.abc import Iterator
from typing import Any

import numpy as np

from cinn_like.ir import Job, Node
from cinn_like.ir.dtypes import BOOL, Array, is_float
from cinn_like.ops import OPS, Role
from ._rebuilding import with_node
from ._shrinker import Shrinker

#: Counting starts again after so many elements. It is prime, so that rows seldom repeat.
_CYCLE = 7


def simplify_attributes(shrinker: Shrinker) -> None:
    shrinker.exhaust(_with_a_plainer_attribute)


def simplify_data(shrinker: Shrinker) -> None:
    job = shrinker.job
    ones = {name: np.ones_like(feed) for name, feed in job.feeds.items()}
    weights = {position: np.ones_like(cotangent) for position, cotangent in job.cotangents.items()}
    if shrinker.attempt(dataclasses.replace(job, feeds=ones, cotangents=weights)):
        return
    shrinker.attempt(dataclasses.replace(job, cotangents=weights))
    for name, feed in job.feeds.items():
        feeds = shrinker.job.feeds
        for plainer in _plainer_data(feed):
            candidate = dataclasses.replace(shrinker.job, feeds={**feeds, name: plainer})
            if plainer.tobytes() == feed.tobytes() or shrinker.attempt(candidate):
                break


def _with_a_plainer_attribute(job: Job) -> Iterator[Job | None]:
    return (with_node(job, node, attrs=attrs) for node in job.program.nodes for attrs in plainer_attributes(node))


def plainer_attributes(node: Node) -> Iterator[dict[str, Any]]:
    for name, value in node.attrs.items():
        parameter = OPS[node.op].signature.parameters[name]
        if isinstance(value, np.dtype) or value == parameter.default:
            continue
        defaults = [] if parameter.default is parameter.empty else [parameter.default]
        kind = OPS[node.op].kinds[name]
        numbers = () if kind.role & (Role.AXIS | Role.DATA) else _plainer_values(value)
        earlier_choices = kind.choices[: kind.choices.index(value)] if kind.choices and not defaults else ()
        yield from ({**node.attrs, name: plainer} for plainer in [*defaults, *earlier_choices, *numbers])


def _plainer_values(value: Any) -> Iterator[Any]:
    if isinstance(value, tuple):
        for i, entry in enumerate(value):
            yield from ((*value[:i], plainer, *value[i + 1 :]) for plainer in _plainer_values(entry))
    elif isinstance(value, float):
        yield from (plainer for plainer in (0.0, 1.0, 2.0) if value not in (0, 1, 2))
    elif type(value) is int:
        sign = 1 if value > 0 else -1
        yield from (sign * size for size in dict.fromkeys((0, 1, 2, abs(value) // 2)) if size < abs(value))


def _plainer_data(feed: Array) -> Iterator[Array]:
    """The plainest first."""
    ones = np.ones_like(feed)
    yield ones
    yield np.zeros_like(feed)
    counts = np.arange(feed.size).reshape(feed.shape)
    counting = np.asarray(counts % 2 if feed.dtype == BOOL else counts % _CYCLE + 1).astype(feed.dtype)
    yield counting
    if is_float(feed.dtype):
        for special in (np.isnan(feed), ~np.isfinite(feed)):
            yield np.where(special & (special.cumsum().reshape(feed.shape) == 1), feed, ones)
        yield np.where(np.isfinite(feed), ones, feed)
    if feed.size > 1:
        yield np.full_like(feed, feed.flat[0])
        yield np.full_like(feed, feed.flat[-1])
    if is_float(feed.dtype):
        yield np.asarray(np.rint(feed))
