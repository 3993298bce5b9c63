"""Loops, branches, and other ops that run a region or pass values through."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar

import numpy as np

from cinn_like.ir import Error, Region
from cinn_like.ops import Context
from cinn_like.ops.control import MOST_TRIPS, trips_of_scan
from ._bounded import Bounded, exact, moved, setting
from ._choice import or_else
from ._giving_up import at_the_limit_of_trips, before_a_trip, before_deciding, may_be_given_up
from ._interpreter import reference
from ._observed import NotVisited
from ._reducers import picked


class TooManyTrips(Error):
    """A loop goes on for longer than the reference follows it, and perhaps for ever."""

    def __str__(self) -> str:
        return f"a loop makes more than {MOST_TRIPS} trips, which is as far as the reference goes"


#: The trips that the outermost running loop has left, for itself and the loops inside it.
_trips_left: ContextVar[Iterator[int] | None] = ContextVar("trips_left", default=None)


def following_at_most(trips: int) -> contextlib.AbstractContextManager[None]:
    """In the block, all loops together get only so many trips."""
    return setting(_trips_left, iter(range(trips)))


@contextlib.contextmanager
def _counting_trips() -> Iterator[Callable[[], None]]:
    """Gives a function to call before each trip."""
    left = _trips_left.get() or iter(range(MOST_TRIPS))

    def count() -> None:
        if next(left, None) is None:
            at_the_limit_of_trips()
            raise TooManyTrips

    with setting(_trips_left, left):
        yield count


@reference("while_loop", context=True)
@may_be_given_up
def _while_loop(
    ctx: Context, carry: list[Bounded], cond: Region, body: Region, operands: list[Bounded]
) -> list[Bounded]:
    is_in_doubt = False
    with _counting_trips() as count_trip:
        while True:
            try:
                (goes_on,) = ctx.call(cond, carry + operands)
                before_deciding(goes_on)
                is_in_doubt |= bool(goes_on.is_ambiguous)
                if not goes_on.value:
                    break
                count_trip()
                before_a_trip(cond, body)
                carry = ctx.call(body, carry + operands)
            except NotVisited:
                if not is_in_doubt:
                    raise
                break  # the backend has made fewer trips, as it may
    return [x.leaving_out(is_in_doubt) for x in carry]


@reference("case", context=True)
def _case(ctx: Context, index: Bounded, branches: Sequence[Region], operands: list[Bounded]) -> list[Bounded]:
    """Where the index is in doubt, the results of any branch that it may take pass, unless it was seen not to."""
    before_deciding(index)
    last = len(branches) - 1
    low, high = (-1, last) if index.left_out else (max(int(index.low), -1), min(int(index.high), last))
    numbers = dict.fromkeys(n if 0 <= n < last else last for n in (int(index.value), *range(low, high + 1)))
    outcomes, not_taken = [], []
    for number in numbers:
        try:
            outcomes.append(ctx.call(branches[number], operands))
        except NotVisited as sign:
            not_taken.append(sign)
    if not outcomes:
        raise not_taken[0]
    return [functools.reduce(or_else, results) for results in zip(*outcomes, strict=True)]


@reference("scan", context=True)
@may_be_given_up
def _scan(
    ctx: Context,
    carry: list[Bounded],
    xs: list[Bounded],
    body: Region,
    operands: list[Bounded],
    length: int | None,
    reverse: bool,
    **_: int,
) -> list[Bounded]:
    direction, further = -1 if reverse else 1, []
    with _counting_trips() as count_trip:
        for trip in range(trips_of_scan(xs, length))[::direction]:
            count_trip()
            before_a_trip(None, body)
            results = ctx.call(body, carry + picked(xs, trip) + operands)
            carry = results[: len(carry)]
            further.append(results[len(carry) :])
    if not further:
        return carry + [exact(np.zeros(y.shape, y.dtype)) for y in ctx.results[len(carry) :]]
    return carry + [moved(lambda *rows: np.stack(rows), *ys) for ys in zip(*further[::direction], strict=True)]


@reference("composite", context=True)
def _composite(ctx: Context, operands: list[Bounded], decomposition: Region, **_: object) -> list[Bounded]:
    return ctx.call(decomposition, operands)


@reference("optimization_barrier")
def _optimization_barrier(operands: list[Bounded]) -> list[Bounded]:
    return operands
