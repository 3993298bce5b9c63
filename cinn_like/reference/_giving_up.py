"""When ranges stop following a loop, and leave it to the free walks. docs/numerics.md explains the method."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

import numpy as np

from cinn_like.ir import Region, nodes_in, nodes_needed, results_of
from cinn_like.ir.dtypes import is_integral
from cinn_like.ops import Context
from ._bounded import Bounded, exact, setting

#: Through so many nodes of adaptive loops the ranges are followed. The free walks are many times as fast, if the
#: nodes' results have on average no more elements than `_SMALL`.
_MOST_NODES, _SMALL = 500, 1024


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
def giving_up() -> Iterator[Patience]:
    """In the block, a loop that ranges cannot settle is not finished. Its results are left out, and have no values."""
    with setting(_patience, patience := Patience()):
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


def before_a_trip(cond: Region, body: Region) -> None:
    if (patience := _patience.get()) is not None:
        patience.nodes_left -= (cost := _cost_of_a_trip(cond, body))
        if cost and patience.nodes_left < 0:
            raise _GivenUp


@functools.lru_cache(64)
def _cost_of_a_trip(cond: Region, body: Region) -> int:
    """Its nodes, or 0 for a loop that is followed for as long as its trips are certain."""
    nodes = [*nodes_in(cond), *nodes_in(body)]
    is_small = sum(x.size for x in results_of(nodes)) <= _SMALL * len(nodes)
    return len(nodes) if is_small and _is_adaptive(cond, body) else 0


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
