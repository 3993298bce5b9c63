"""What the threads of a warp do together, but for matrices."""

import functools
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from .._operands import Operands
from .._races import Scope
from .._sanitizer import Hazard
from .._table import Form, performs
from .._threads import Step, Threads
from .._types import PRED, S32, U32, WARP, Array
from . import floating


def _by_warp(threads: Threads, values: Array) -> Array:
    return threads.of_all(values).reshape(-1, WARP)


def _ballot(threads: Threads, predicates: Array) -> Array:
    """For each thread, a word with a bit for each active thread of its warp that has the predicate."""
    return np.packbits(threads.mask & predicates, bitorder="little").view(np.uint32).repeat(WARP)


@performs("shfl.sync.up shfl.sync.down shfl.sync.bfly shfl.sync.idx", "b32", collective=True)
def _shuffle(form: Form, operands: Operands) -> Step:
    """The third source packs the last lane that may be read, and a mask that cuts the warp into segments."""
    writes, value = operands.targets(0), operands.source(1, U32)
    distance, control = operands.source(2, S32), operands.source(3, S32)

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
        if (is_absent := threads.mask & ~threads.mask[sources]).any():
            event = "reads a register of a thread that takes no part"
            result[is_absent] = threads.undefined(operands.statement, Hazard.UNINITIALIZED, event, U32.dtype)
        for write, values in zip(writes, (result, is_valid), strict=False):
            write(threads, values)

    return step


@performs("vote.sync.all vote.sync.any vote.sync.uni", "pred", collective=True)
@performs("vote.sync.ballot", "b32", collective=True)
def _vote(form: Form, operands: Operands) -> Step:
    write, predicate, members = operands.target(0), operands.source(1, PRED), operands.source(2, U32)

    def step(threads: Threads) -> None:
        ayes, noes = (_ballot(threads, x) & members(threads) for x in (predicate(threads), ~predicate(threads)))
        outcomes = {"ballot": ayes, "all": noes == 0, "any": ayes != 0, "uni": (ayes == 0) | (noes == 0)}
        write(threads, outcomes[form.one_of(outcomes)])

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


_REDUCTIONS: dict[str, np.ufunc] = {
    "add": np.add,
    "min": np.minimum,
    "max": np.maximum,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
}


@performs("redux.sync.add redux.sync.min redux.sync.max", "u32 s32", collective=True)
@performs("redux.sync.and redux.sync.or redux.sync.xor", "b32", collective=True)
@performs("redux.sync.min redux.sync.max", "f32", knows="abs NaN", collective=True)
def _reduce(form: Form, operands: Operands) -> Step:
    write, value, members = operands.target(0), operands.source(1, form.type), operands.source(2, U32)
    operation = form.one_of(_REDUCTIONS)
    combine: Callable[[Array, Array], Array] = _REDUCTIONS[operation]
    if form.type.is_float:
        combine = functools.partial(floating.extreme, replace(form, opcode=operation))

    def step(threads: Threads) -> None:
        present, values = _ballot(threads, threads.mask) & members(threads), _by_warp(threads, value(threads))
        total, has_begun = values.reshape(-1), np.zeros(threads.count, bool)
        for lane in range(WARP):
            counts, x = present >> lane & 1 == 1, values[:, lane].repeat(WARP)
            first = combine(x, x) if form.type.is_float else x
            total = np.where(counts, np.where(has_begun, combine(total, x), first), total)
            has_begun |= counts
        write(threads, total)

    return step


@performs("bar.warp.sync", collective=True)
def _warp_barrier(_: Form, __: Operands) -> Step:
    return lambda threads: threads.barrier(Scope.WARP, None if threads.are_alone else ~threads.mask)
