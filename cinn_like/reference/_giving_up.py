"""When ranges stop following a loop, and leave it to the free walks. docs/numerics.md explains the method."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

import numpy as np

from cinn_like.ir import Region, nodes_in, nodes_needed, results_of
from cinn_like.ir.dtypes import is_float, is_integral
from cinn_like.ops import Context
from ._bounded import Bounded, exact, setting

#: Through so many nodes of loops the ranges are followed. A node of an adaptive loop counts many times, since its
#: trips will mostly end up in doubt. The free walks are far faster, if the average result is `_SMALL`.
_MOST_NODES, _ADAPTIVE_WEIGHT, _SMALL = 10_000, 20, 1024


class _GivenUp(Exception):
    """The outermost loop catches it."""


@dataclass
class Patience:
    """Of one run of a program."""

    has_given_up: bool = False
    nodes_left: int = _MOST_NODES
    is_in_a_loop: bool = False


_patience: ContextVar[Patience | None] = ContextVar("patience", default=None)


@contextlib.contextmanager
def giving_up(earlier: Patience | None = None) -> Iterator[Patience]:
    """In the block, a loop that ranges cannot settle is not finished. Its results are left out, and have no values.

    What was too long for an `earlier` run of the program is not begun again.
    """
    is_too_long = earlier is not None and earlier.nodes_left < 0
    with setting(_patience, patience := Patience(nodes_left=0 if is_too_long else _MOST_NODES)):
        yield patience


def may_be_given_up(loop: Callable[..., list[Bounded]]) -> Callable[..., list[Bounded]]:
    def follow(ctx: Context, **arguments: Any) -> list[Bounded]:
        if (patience := _patience.get()) is None or patience.is_in_a_loop:
            return loop(ctx, **arguments)
        operands = [x for name in ("carry", "xs", "operands") for x in arguments.get(name, ())]
        patience.is_in_a_loop = True
        try:
            if not (patience.has_given_up and any(x.left_out.any() for x in operands)):
                return loop(ctx, **arguments)
        except _GivenUp:
            patience.has_given_up = True
        finally:
            patience.is_in_a_loop = False
        return [exact(np.zeros(x.shape, x.dtype), left_out=True) for x in ctx.results]

    return follow


def before_deciding(condition: Bounded) -> None:
    """For a loop's predicate, or a branch's index."""
    if (patience := _patience.get()) is not None and patience.is_in_a_loop and condition.is_ambiguous:
        raise _GivenUp


def at_the_limit_of_trips() -> None:
    """The free walks allow more trips of nested loops."""
    if (patience := _patience.get()) is not None:
        patience.nodes_left = -1
        raise _GivenUp


def before_a_trip(cond: Region | None, body: Region) -> None:
    if (patience := _patience.get()) is not None:
        patience.nodes_left -= (cost := _cost_of_a_trip(cond, body))
        if cost and patience.nodes_left < 0:
            raise _GivenUp


@functools.lru_cache(64)
def _cost_of_a_trip(cond: Region | None, body: Region) -> int:
    """It is 0 for a loop that is followed for as long as its trips are certain."""
    nodes = [*(cond.nodes if cond else ()), *nodes_in(body)]
    results = results_of(nodes)
    if sum(x.size for x in results) > _SMALL * len(nodes):
        return 0
    if cond and _is_adaptive(cond, body):
        return _ADAPTIVE_WEIGHT * len(nodes)
    # In 16 bits, only errors that are judged together are sharp, and that takes the lockstep.
    return 0 if any(is_float(x.dtype) and x.dtype.itemsize < 4 for x in results) else len(nodes)


def _is_adaptive(cond: Region, body: Region) -> bool:
    """Whether the predicate depends on a float that the loop computes."""
    nodes, carried = nodes_needed(cond.nodes, cond.outputs, with_effects=False), set[int]()
    while not any(not is_integral(x.dtype) for x in results_of(node for node in nodes if node.inputs)):
        sources = {x for node in nodes for x in node.inputs} | {*cond.outputs, *(body.outputs[i] for i in carried)}
        found = {i for i in range(len(body.outputs)) if not sources.isdisjoint((cond.inputs[i], body.inputs[i]))}
        if found <= carried:
            return False
        carried |= found
        nodes += nodes_needed(body.nodes, [body.outputs[i] for i in carried], with_effects=False)
    return True
