"""Foresees that a loop will not end, by running only the few instructions that decide whether it does.

To run all its trips in earnest, with their loads and stores in thousands of threads, would take minutes.
"""

import re
from collections.abc import Sequence

from ._blocks import BasicBlock
from ._parser import Statement
from ._table import decoded
from ._threads import Threads
from ._types import Array

#: What a compiler counts with. These read and write registers, and nothing else.
_COUNTING = re.compile(r"(add|sub|mul|mad|shl|shr|and|or|xor|not|min|max|setp|selp|mov|cvt|cvta)\.(?!.*\bcc\b)")

_NAME = re.compile(r"(?<!\w)[%$_a-zA-Z][\w$]*")


def outlasts(blocks: Sequence[BasicBlock], header: int, trips: int, threads: Threads, mask: Array) -> bool:
    """Whether some of `mask`, which stand at the loop's header, will surely make so many more trips."""
    members = _members(blocks, header)
    if min(members) < header or "trap" in threads.context.module.spellings:
        return False
    once_a_trip = _once_a_trip(blocks, header, members)
    exits = [number for number in members if not members.issuperset(blocks[number].successors)]
    steering = _steering([x for number in members for x in blocks[number].body], [blocks[x].last for x in exits])
    may_steer = {statement for number in once_a_trip for statement in blocks[number].body}
    if not (set(exits) <= set(once_a_trip) and steering <= may_steer):
        return False
    if not all(_COUNTING.match(statement.spelling) for statement in steering):
        return False

    steps = {number: [decoded(x) for x in blocks[number].body if x in steering] for number in once_a_trip}
    scouts = threads.forked(mask)
    for trip in range(trips):
        before = dict(scouts.registers) if trip == 1 else None
        for number in once_a_trip:
            for step in steps[number]:
                step(scouts)
            if number in exits:
                takers, others = blocks[number].parted(scouts)
                if (staying := takers if blocks[number].taken in members else others) is None:
                    return False
                scouts.activate(staying, are_alone=True)
        if before is not None and all(_is_same(before.get(name), x) for name, x in scouts.registers.items()):
            break  # every further trip is like this one
    return True


def _is_same(old: Array | None, new: Array) -> bool:
    return old is new or (old is not None and old.tobytes() == new.tobytes())


def _members(blocks: Sequence[BasicBlock], header: int) -> set[int]:
    """The blocks that lead to a back edge. Some come before the header if the loop has another way in."""
    sources: dict[int | None, list[int]] = {}
    for number, block in enumerate(blocks):
        for successor in block.successors:
            sources.setdefault(successor, []).append(number)
    members, pending = {header}, [number for number in sources[header] if number >= header]
    while pending:
        if (number := pending.pop()) not in members:
            members.add(number)
            pending += sources.get(number, [])
    return members


def _once_a_trip(blocks: Sequence[BasicBlock], header: int, members: set[int]) -> list[int]:
    """The members that no branch skips, and no inner loop repeats."""
    left = set(members)
    for source in members:
        for goal in members.intersection(blocks[source].successors):
            if goal == header:
                left.difference_update(range(source + 1, len(blocks)))
            else:
                left.difference_update(range(source + 1, goal) if source < goal else range(goal, source + 1))
    return sorted(left)


def _steering(statements: Sequence[Statement], branches: Sequence[Statement]) -> set[Statement]:
    """Those of `statements` on which the guards of `branches` depend."""
    writers: dict[str, list[Statement]] = {}
    for statement in statements:
        if (operands := statement.operands) and not operands[0].startswith("["):
            for name in _NAME.findall(operands[0]):
                writers.setdefault(name, []).append(statement)
    found, pending = set[Statement](), [name for each in branches for name in _NAME.findall(each.guard or "")]
    while pending:
        for statement in writers.pop(pending.pop(), []):
            found.add(statement)
            pending += _NAME.findall(" ".join([statement.guard or "", *statement.operands[1:]]))
    return found
