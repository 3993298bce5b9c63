"""Finds two threads that use one byte, of which one writes it, with no barrier between them.

Threads run in lockstep here, so a race seldom changes a value. It has to be looked for.
"""

import enum
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ._parser import Statement
from ._types import UNSIGNED, Array

#: In a shadow: nobody has used the cell, or more than one party has.
_NOBODY, _SEVERAL = 0, -1

#: So many accesses are logged before they are checked together, which saves NumPy calls.
_MOST_LOGGED = 1 << 20


class Scope(enum.IntEnum):
    """Which threads a barrier orders. The end of a launch orders them all."""

    WARP = 1
    BLOCK = 2
    LAUNCH = 3


@dataclass(frozen=True, slots=True)
class Access:
    """Of one instruction, in all threads that executed it."""

    statement: Statement
    #: Their numbers in the whole launch, and where each one's bytes start.
    threads: Array
    starts: Array
    size: int
    #: The bytes that each wrote. None for a read. An atomic counts as a read, since it races only with a plain write.
    values: Array | None = None

    def only(self, chosen: Array) -> "Access":
        values = None if self.values is None else self.values[chosen]
        return replace(self, threads=self.threads[chosen], starts=self.starts[chosen], values=values)


class Use(NamedTuple):
    statement: Statement
    thread: int
    writes: bool


class Race(NamedTuple):
    byte: int
    use: Use
    #: None if the other thread's access has left the log.
    other: Use | None


class Detector:
    """For one memory and one scope. A party is `party_size` threads in a row, which another detector tells apart."""

    def __init__(self, size: int, scope: Scope, party_size: int) -> None:
        self.scope, self._size, self._party_size = scope, size, party_size
        self._log: list[Access] = []
        self._logged = 0
        self._shadow: _Shadow | None = None

    def add(self, access: Access) -> Race | None:
        self._log.append(access)
        self._logged += len(access.starts)
        return self._check() if self._logged > _MOST_LOGGED else None

    def barrier(self, unordered: Array | None = None) -> Race | None:
        """Checks and forgets all accesses, but for those of the threads `unordered`, which did not take part."""
        kept = [] if unordered is None else [each.only(np.isin(each.threads, unordered)) for each in self._log]
        can_race = self._shadow is not None or any(each.values is not None for each in self._log)
        race = self._check() if can_race else None
        self._log, self._shadow = [each for each in kept if len(each.threads)], None
        self._logged = sum(len(each.starts) for each in self._log)
        return race

    def _check(self) -> Race | None:
        log, self._log, self._logged = self._log, [], 0
        if not log:
            return None
        unit = min(8, *(each.size for each in log))
        shadow = self._shadow = self._shadow or _Shadow(self._size, unit)
        shadow.refine(unit)
        reads, writes = [x for x in log if x.values is None], [x for x in log if x.values is not None]
        touched = []
        if reads:
            cells, parties = self._cells(reads, shadow.unit)
            shadow.read(cells, parties)
            touched.append(cells)
        if writes:
            cells, parties = self._cells(writes, shadow.unit)
            values = [x.values.view(UNSIGNED[shadow.unit]).reshape(-1) for x in writes if x.values is not None]
            shadow.write(cells, parties, np.concatenate(values))
            touched.append(cells)
        for cells in touched:
            if (cell := shadow.first_race(cells)) is not None:
                return self._race_at(cell * shadow.unit, [*writes, *reads])
        return None

    def _cells(self, accesses: list[Access], unit: int) -> tuple[Array, Array]:
        """Each cell that they use, and the party that uses it, counted from 1."""
        cells, threads = [], []
        for each in accesses:
            count = each.size // unit
            first = each.starts // unit
            cells.append(first if count == 1 else (first[:, None] + np.arange(count)).reshape(-1))
            threads.append(each.threads if count == 1 else each.threads.repeat(count))
        return np.concatenate(cells), (np.concatenate(threads) // self._party_size + 1).astype(np.int32)

    def _race_at(self, byte: int, log: list[Access]) -> Race:
        first, *others = _uses(byte, log)
        party = first.thread // self._party_size
        return Race(byte, first, next((use for use in others if use.thread // self._party_size != party), None))


def _uses(byte: int, log: list[Access]) -> Iterator[Use]:
    for each in log:
        threads = each.threads[(each.starts <= byte) & (byte < each.starts + each.size)]
        for thread in np.unique([*threads[:1], *threads[-1:]]):
            yield Use(each.statement, int(thread), each.values is not None)


class _Shadow:
    """For each cell of `unit` bytes: who has read it, who has written it, and whether it was given two values."""

    def __init__(self, size: int, unit: int) -> None:
        self.unit = unit
        self._readers, self._writers = np.zeros(size // unit, np.int32), np.zeros(size // unit, np.int32)
        self._values, self._has_two_values = np.zeros(size // unit, UNSIGNED[unit]), np.zeros(size // unit, bool)

    def refine(self, unit: int) -> None:
        if unit < self.unit:
            tables = (self._readers, self._writers, self._has_two_values)
            self._readers, self._writers, self._has_two_values = (x.repeat(self.unit // unit) for x in tables)
            self.unit, self._values = unit, self._values.view(UNSIGNED[unit])

    def read(self, cells: Array, parties: Array) -> None:
        _enter(self._readers, cells, parties)

    def write(self, cells: Array, parties: Array, values: Array) -> None:
        changes = (self._writers[cells] != _NOBODY) & (self._values[cells] != values)
        self._values[cells] = values
        self._has_two_values[cells[changes | (self._values[cells] != values)]] = True
        _enter(self._writers, cells, parties)

    def first_race(self, cells: Array) -> int | None:
        """Several threads may store one value, as Triton has them do where a tile is smaller than a block."""
        readers, writers = self._readers[cells], self._writers[cells]
        is_shared = writers == _SEVERAL
        races = (readers != _NOBODY) & (writers != _NOBODY) & (is_shared | (readers != writers))
        if is_shared.any():
            races |= is_shared & self._has_two_values[cells]
        return int(cells[races.argmax()]) if races.any() else None


def _enter(users: Array, cells: Array, parties: Array) -> None:
    before = users[cells]
    users[cells] = parties
    # Where `cells` names one cell twice, only one of its parties has stayed.
    users[cells[((before != _NOBODY) & (before != parties)) | (users[cells] != parties)]] = _SEVERAL
