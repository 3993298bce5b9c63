"""Control flow: cuts a function into basic blocks, and decides which threads run which of them next."""

import functools
import itertools
import weakref
from collections import Counter
from dataclasses import dataclass

from ._errors import Hang, Unknown
from ._operands import Operands, Source
from ._parser import Function, Statement
from ._races import Scope
from ._table import decoded, looked_up
from ._threads import Step, Threads
from ._types import Array

BLOCK_BARRIERS = frozenset(
    f"{opcode}{scope}.sync{aligned}"
    for opcode, aligned in [("bar", ""), ("barrier", ""), ("barrier", ".aligned")]
    for scope in ("", ".cta")
)
_BRANCHES, _RETURNS = ("bra", "bra.uni"), ("ret", "ret.uni")
_TERMINATORS = frozenset([*BLOCK_BARRIERS, *_BRANCHES, *_RETURNS])


@dataclass
class _BasicBlock:
    body: list[Statement]
    terminator: Statement | None
    #: Where threads go that take the terminator, and where the others go. None is the function's end.
    taken: int | None
    following: int | None

    @functools.cached_property
    def steps(self) -> list[Step]:
        """Decoded when a thread first gets here. Much of a math library's code is for inputs that never come."""
        return list(map(decoded, self.body))

    @functools.cached_property
    def guard(self) -> Source | None:
        return Operands(self.terminator).guard() if self.terminator and self.terminator.guard else None

    @functools.cached_property
    def is_collective(self) -> bool:
        entries = (looked_up(statement.spelling)[1] for statement in self.body)
        return any(entry is not None and entry.is_collective for entry in entries)

    @property
    def ends_in_barrier(self) -> bool:
        return self.terminator is not None and self.terminator.spelling in BLOCK_BARRIERS


_BLOCKS: "weakref.WeakKeyDictionary[Function, list[_BasicBlock]]" = weakref.WeakKeyDictionary()


def run(function: Function, threads: Threads, is_called_by_all: bool = True) -> None:
    """Runs the active threads through the function.

    Of the blocks where threads stand, the earliest runs next, so threads that a branch has parted meet again. A block
    with a shuffle or the like runs only when no other can. Threads pass a barrier when all stand at one, or have ended.
    """
    if function not in _BLOCKS:
        _BLOCKS[function] = _in_order(_basic_blocks(function))
    blocks, trips = _BLOCKS[function], Counter[int]()
    ready: dict[int, Array] = {0: threads.mask}
    waiting: dict[int, Array] = {}
    while ready or waiting:
        if not ready:
            if not is_called_by_all:
                raise Unknown("a barrier in a function that only some threads call")
            threads.barrier(Scope.BLOCK)
            ready, waiting = waiting, {}
        number = min(ready, key=lambda x: (blocks[x].is_collective, x))
        block, mask = blocks[number], ready.pop(number)
        threads.activate(mask, are_alone=not ready and not waiting)
        for step in block.steps:
            step(threads)
        takers = mask if block.guard is None else mask & block.guard(threads)
        ways = [(block.taken, takers, waiting if block.ends_in_barrier else ready)]
        if block.guard is not None:
            ways.append((block.following, mask & ~takers, ready))
        for goal, lanes, queue in ways:
            if goal is not None and lanes.any():
                queue[goal] = queue[goal] | lanes if goal in queue else lanes
                trips[goal] = trips[goal] + 1 if goal <= number else 0
                if trips[goal] > threads.context.most_trips:
                    place = threads.context.observer.place(block.terminator or block.body[-1])
                    raise Hang(f"{place}: the loop is still running after {threads.context.most_trips} trips")


def _basic_blocks(function: Function) -> dict[int, _BasicBlock]:
    """By the position of their first statement."""
    statements, end = function.statements, len(function.statements)
    after_terminators = (i + 1 for i, each in enumerate(statements) if each.spelling in _TERMINATORS)
    borders = sorted({0, end, *function.labels.values(), *after_terminators})

    def goal(position: int) -> int | None:
        """Threads that have only `ret` before them end at once, and the others then need no mask."""
        has_ended = position == end or (statements[position].spelling in _RETURNS and not statements[position].guard)
        return None if has_ended else position

    blocks = {}
    for first, following in itertools.pairwise(borders):
        last = statements[following - 1]
        if last.spelling not in _TERMINATORS:
            blocks[first] = _BasicBlock(statements[first:following], None, goal(following), None)
            continue
        if last.spelling in BLOCK_BARRIERS and last.operands != ["0"]:
            raise Unknown(f"a named barrier ({last})")
        taken = None if last.spelling in _RETURNS else goal(following)
        if last.spelling in _BRANCHES:
            taken = goal(function.labels[last.operands[0]])
        blocks[first] = _BasicBlock(
            statements[first : following - 1], last, taken, goal(following) if last.guard else None
        )
    return blocks or {0: _BasicBlock([], None, None, None)}


def _in_order(blocks: dict[int, _BasicBlock]) -> list[_BasicBlock]:
    """In reverse postorder, in which a block comes after all that lead to it, but for the back edges of loops."""
    finished, seen, path = [], {0}, [0]
    while path:
        block = blocks[path[-1]]
        if unseen := [x for x in (block.taken, block.following) if x is not None and x not in seen]:
            seen.add(max(unseen))
            path.append(max(unseen))
        else:
            finished.append(path.pop())
    rank: dict[int | None, int] = {position: number for number, position in enumerate(reversed(finished))}
    ordered = [blocks[position] for position in reversed(finished)]
    return [_BasicBlock(x.body, x.terminator, rank.get(x.taken), rank.get(x.following)) for x in ordered]
