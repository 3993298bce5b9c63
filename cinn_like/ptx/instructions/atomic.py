"""Atomic updates of memory. The threads that meet at one address take turns, in the order of their numbers."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from .._operands import Operands
from .._races import Kind
from .._spaces import Located, Request, Space
from .._table import Form, crossed, for_each_half, performs
from .._threads import Step, Threads
from .._types import F32, Array
from . import floating
from .integer import REDUCTIONS
from .movement import SCOPES, VECTORS

#: From the old value and the operands to the new value.
_ON_INTEGERS: dict[str, Callable[..., Any]] = {
    **REDUCTIONS,
    "inc": lambda old, limit: np.where(old >= limit, 0, old + 1),
    "dec": lambda old, limit: np.where((old == 0) | (old > limit), limit, old - 1),
    "exch": lambda old, new: new,
    "cas": lambda old, expected, new: np.where(old == expected, new, old),
}

#: Orderings are accepted and order nothing here. XLA's kernels pass no data from block to block.
_MODIFIERS = f"global shared relaxed acquire release acq_rel {SCOPES}"


@performs(crossed("atom red", "add"), "u32 s32 u64", knows=_MODIFIERS)
@performs(crossed("atom red", "min max"), "u32 s32 u64 s64", knows=_MODIFIERS)
@performs(crossed("atom red", "inc dec"), "u32", knows=_MODIFIERS)
@performs(crossed("atom red", "and or xor") + " atom.exch", "b32 b64", knows=_MODIFIERS)
@performs("atom.cas", "b16 b32 b64", knows=_MODIFIERS)
@performs(crossed("atom red", "add"), "f32 f64", knows=f"{_MODIFIERS} {VECTORS}")
@performs(crossed("atom red", "add.noftz min.noftz max.noftz"), floating.HALVES, knows=f"{_MODIFIERS} {VECTORS}")
def _atomic(form: Form, operands: Operands) -> Step:
    """`red` is `atom` without a result. Each element of a vector is updated on its own."""
    first = 1 if form.opcode == "atom" else 0
    writes, address = operands.targets(0) if first else [], operands.address(first)
    elements = list(zip(*(operands.sources(i, form.type) for i in range(first + 1, len(operands))), strict=True))

    def step(threads: Threads) -> None:
        addresses = threads.of_active(address(threads))
        space = threads.space(form.space, addresses)
        update = _update(form, is_global=space is threads.spaces["global"])
        results = []
        for i, reads in enumerate(elements):
            request = threads.request(operands.statement, threads.lanes, addresses + i * form.type.size, form.type.size)
            values = [threads.of_active(read(threads)) for read in reads]
            results.append(_applied(form, space, request, update, values))
        for write, old in zip(writes, results, strict=False):
            write(threads, threads.from_active(old))

    return step


def _update(form: Form, is_global: bool) -> Callable[..., Array]:
    operation = form.one_of(_ON_INTEGERS)
    if not form.type.is_float:
        return _ON_INTEGERS[operation]
    # The adder in front of global memory flushes float32 subnormals.
    plain = replace(form, opcode=operation, modifiers=frozenset(["ftz"] if is_global and form.type is F32 else []))
    return for_each_half(floating.add if operation == "add" else floating.extreme, plain)


def _applied(form: Form, space: Space, request: Request, update: Callable[..., Array], values: list[Array]) -> Array:
    """Gives what each thread found."""
    found = space.locate(request)
    before = space.read(request, found, Kind.ATOMIC if form.one_of(("cas", "min", "max")) else Kind.ATOMIC_WRITE)
    _, firsts, cells = np.unique(found.starts, return_index=True, return_inverse=True)
    current = before[firsts].view(values[0].dtype).reshape(-1)
    old = np.empty_like(values[0])
    for turn in _turns_of_swaps(cells, current, *values) if "cas" in form else _turns(cells):
        old[turn] = current[cells[turn]]
        current[cells[turn]] = update(old[turn], *(x[turn] for x in values))
    after = current.view(np.uint8).reshape(len(firsts), -1)
    outside = None if found.outside is None else found.outside[firsts]
    if outside is not None:
        # An element narrower than a word is updated through the word around it, which may reach past the buffer.
        strays = outside.all(1) | (outside & (after != before[firsts])).any(1)
        if strays.any():
            space.report_stray_write(request, found, strays[cells])
    space.write(Located(found.buffers[firsts], found.starts[firsts], outside), after)
    return old


def _turns(cells: Array) -> list[Array]:
    """The first thread at each cell, then the second at each, and so on."""
    by_cell = np.argsort(cells, kind="stable")
    ranks = np.arange(len(cells)) - np.searchsorted(cells[by_cell], cells[by_cell])
    return np.split(by_cell[np.argsort(ranks, kind="stable")], np.cumsum(np.bincount(ranks))[:-1])


def _turns_of_swaps(cells: Array, current: Array, expected: Array, new: Array) -> list[Array]:
    """An order that needs only three turns: the threads that change nothing, one winner at each cell, and its rivals.

    A rival expects the value that the winner has replaced, so it fails and changes nothing either.
    """
    would_change = (current[cells] == expected) & (expected != new)
    rivals = np.flatnonzero(would_change)
    winners = rivals[np.unique(cells[rivals], return_index=True)[1]]
    return [np.flatnonzero(~would_change), winners, np.setdiff1d(rivals, winners, assume_unique=True)]
