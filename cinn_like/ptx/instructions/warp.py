"""What the threads of a warp do together, but for matrices."""

import functools
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from .._operands import Operands
from .._races import Scope
from .._sanitizer import Hazard
from .._table import Form, crossed, performs
from .._threads import Step, Threads
from .._types import PRED, S32, U32, WARP, Array
from . import floating
from .integer import REDUCTIONS


def _by_lane(threads: Threads, values: Array) -> Array:
    """Row i has, for each thread, the value of lane i of its warp."""
    return threads.of_all(values).reshape(-1, WARP).T.repeat(WARP, axis=1)


def _ballot(threads: Threads, predicates: Array) -> Array:
    """For each thread, a word with a bit for each active thread of its warp that has the predicate."""
    return np.packbits(threads.mask & predicates, bitorder="little").view(np.uint32).repeat(WARP)


#: A column, to go with the rows of `_by_lane`.
_LANE_BITS = 1 << np.arange(WARP, dtype=np.uint32)[:, None]


@performs(crossed("shfl.sync", "up down bfly idx"), "b32", collective=True)
def _shuffle(form: Form, operands: Operands) -> Step:
    """The third source packs the last lane that may be read, and a mask that cuts the warp into segments."""
    writes, value = operands.targets(0), operands.source(1, U32)
    distance, control, members = (operands.source(i, S32) for i in (2, 3, 4))

    def step(threads: Threads) -> None:
        lane, b, segments = threads.special["%laneid"], distance(threads) & 31, control(threads) >> 8 & 31
        limit = lane & segments | control(threads) & 31 & ~segments
        if "up" in form:
            source = lane - b
        else:
            source = lane + b if "down" in form else lane ^ b if "bfly" in form else lane & segments | b & ~segments
        is_valid = source >= limit if "up" in form else source <= limit
        sources = np.arange(threads.count) + np.where(is_valid, source - lane, 0)
        result = threads.of_all(value(threads))[sources]
        takes_part = threads.mask[sources] & (members(threads) >> sources % WARP & 1 == 1)
        if (is_absent := threads.mask & ~takes_part).any():
            event = "reads a register of a thread that takes no part"
            result[is_absent] = threads.undefined(operands.statement, Hazard.UNINITIALIZED, event, U32.dtype)
        for write, values in zip(writes, (result, is_valid), strict=False):
            write(threads, values)

    return step


@performs(crossed("vote.sync", "all any uni"), "pred", collective=True)
@performs("vote.sync.ballot", "b32", collective=True)
def _vote(form: Form, operands: Operands) -> Step:
    write, predicate, members = operands.target(0), operands.source(1, PRED), operands.source(2, U32)

    def step(threads: Threads) -> None:
        ayes, noes = (_ballot(threads, x) & members(threads) for x in (predicate(threads), ~predicate(threads)))
        outcomes = {"ballot": ayes, "all": noes == 0, "any": ayes != 0, "uni": (ayes == 0) | (noes == 0)}
        write(threads, outcomes[form.one_of(outcomes)])

    return step


@performs("match.any.sync match.all.sync", "b32 b64", collective=True)
def _match(form: Form, operands: Operands) -> Step:
    """`.any` gives the members that hold the thread's own value. `.all` gives them only if they are all members."""
    writes, value, members = operands.targets(0), operands.source(1, form.type), operands.source(2, U32)

    def step(threads: Threads) -> None:
        present, own = _ballot(threads, threads.mask) & members(threads), value(threads)
        alike = present & np.bitwise_or.reduce(_LANE_BITS * (_by_lane(threads, own) == own))
        results = [alike] if "any" in form else [alike * (alike == present), alike == present]
        for write, values in zip(writes, results, strict=False):
            write(threads, values)

    return step


@performs("activemask", "b32")
def _active_mask(_: Form, operands: Operands) -> Step:
    write = operands.target(0)
    return lambda threads: write(threads, _ballot(threads, threads.mask))


@performs("elect.sync", collective=True)
def _elect(_: Form, operands: Operands) -> Step:
    """PTX does not say which member is elected. Here it is the first."""
    (write_lane, write_is_elected), members = operands.targets(0), operands.source(1, U32)

    def step(threads: Threads) -> None:
        present = _ballot(threads, threads.mask) & members(threads)
        first = np.bitwise_count(~present & present - 1).astype(np.uint32)
        write_lane(threads, first)
        write_is_elected(threads, first == threads.special["%laneid"])

    return step


@performs(crossed("redux.sync", "add min max"), "u32 s32", collective=True)
@performs(crossed("redux.sync", "and or xor"), "b32", collective=True)
@performs(crossed("redux.sync", "min max"), "f32", knows="abs NaN", collective=True)
def _reduce(form: Form, operands: Operands) -> Step:
    write, value, members = operands.target(0), operands.source(1, form.type), operands.source(2, U32)
    operation = form.one_of(REDUCTIONS)
    combine: Callable[[Array, Array], Array] = REDUCTIONS[operation]
    if form.type.is_float:
        combine = functools.partial(floating.extreme, replace(form, opcode=operation))

    def step(threads: Threads) -> None:
        present, own = _ballot(threads, threads.mask) & members(threads), value(threads)
        # In place of a lane that takes no part stands a value that changes nothing.
        neutral = np.zeros_like(own) if operation in ("add", "xor") else own
        write(threads, functools.reduce(combine, np.where(present & _LANE_BITS, _by_lane(threads, own), neutral)))

    return step


@performs("bar.warp.sync", collective=True)
def _warp_barrier(_: Form, __: Operands) -> Step:
    return lambda threads: threads.barrier(Scope.WARP, None if threads.are_alone else ~threads.mask)
