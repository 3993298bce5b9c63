"""PTX's state spaces. Every load and store of a kernel passes through here, and is checked."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ._errors import Unknown
from ._memory import Buffer, Memory, State, fill_undefined
from ._parser import Statement, Variable
from ._races import Access, Detector, Race, Scope, Use
from ._sanitizer import Hazard, Report, Sanitizer
from ._types import Array

#: A generic pointer's bits from this one on name the buffer that it came from. So an access is held to the bounds of
#: that buffer, even where the next one lies right behind it in XLA's temporary allocation.
TAG_SHIFT = 40

#: The tags of pointers into shared and local memory. Those of a kernel's arguments count from 1.
TAGS = {"shared": 1 << 16, "local": 1 << 17}

#: Added to a global address, so that a negative offset leaves the tag alone.
_MIDDLE = 1 << TAG_SHIFT - 1

#: A read that misses its buffer by more than a page may hit unmapped memory, and then fails even if it is not used.
_PAGE = 2 << 20

#: The bytes that are left free behind each variable, so that an overrun does not land in the next one.
_GAP = 128


@dataclass(frozen=True)
class Observer:
    """Says in which kernel and thread something happened, and tells the sanitizer."""

    sanitizer: Sanitizer
    kernel: str
    #: The lanes of a block: its threads, rounded up to whole warps.
    width: int

    def place(self, statement: Statement) -> str:
        return f"kernel {self.kernel}, {statement}"

    def thread(self, number: int) -> str:
        return f"thread {number % self.width} of block {number // self.width}"


class Request(NamedTuple):
    """An instruction's access to `size` bytes in each of some threads."""

    statement: Statement
    #: Their numbers in the whole launch.
    threads: Array
    addresses: Array
    size: int


class Located(NamedTuple):
    #: For each thread, the position of its buffer, and of its first byte in the memory.
    buffers: Array
    starts: Array
    #: For each thread and byte, whether it lies outside the buffer. None if none does.
    outside: Array | None


class Space:
    """The buffers are in terms of the space's own addresses."""

    def __init__(self, memory: Memory, buffers: Sequence[Buffer], observer: Observer) -> None:
        self.memory, self.buffers, self._observer = memory, buffers, observer
        self.detectors: list[Detector] = []
        self._starts, self._ends = np.array([x.start for x in buffers]), np.array([x.end for x in buffers])
        written = [x for x in buffers if x.is_written]
        self._may_race = np.array([any(map(x.overlaps, written)) for x in buffers])

    def load(self, request: Request, dtype: np.dtype[Any]) -> Array:
        """A row of values for each thread."""
        return self.read(request, self.locate(request)).view(dtype)

    def store(self, request: Request, values: Array, state: State = State.SET, is_atomic: bool = False) -> None:
        """`values` has a row for each thread. A write out of bounds is reported and left undone."""
        found, data = self.locate(request), np.ascontiguousarray(values).view(np.uint8)
        if found.outside is not None:
            are_outside = np.asarray(found.outside.any(1))
            self.report_stray_write(request, found, are_outside)
            request = request._replace(threads=request.threads[~are_outside])
            found, data = Located(found.buffers[~are_outside], found.starts[~are_outside], None), data[~are_outside]
        self.write(found, data, state)
        self.log(request, found, None if is_atomic else data)

    def locate(self, request: Request) -> Located:
        buffers, offsets = self._resolved(request.addresses)
        if np.bitwise_or.reduce(offsets) & request.size - 1:
            self._report(request, (offsets % request.size).argmax(), buffers, offsets, "accesses", ", not aligned")
            offsets = offsets & -request.size
        first, end = self._starts[buffers], self._ends[buffers]
        outside = None
        if ((offsets < first) | (offsets > end - request.size)).any():
            each = offsets[:, None] + np.arange(request.size)
            outside = (each < first[:, None]) | (each >= end[:, None])
        return Located(buffers, offsets + self._origins(request.threads), outside)

    def read(self, request: Request, found: Located) -> Array:
        """A row of bytes for each thread."""
        rows = found.starts // request.size
        data, states = (
            self._rows(x, request.size).take(rows, mode="clip") for x in (self.memory.data, self.memory.states)
        )
        data, states = (x.view(np.uint8).reshape(-1, request.size) for x in (data, states))
        if found.outside is not None:
            data[found.outside], states[found.outside] = self._filler_for_stray_read(request, found), State.SET
        if states.min() != State.SET:
            name = self.buffers[found.buffers[states.argmin() // request.size]].name
            fill_undefined(data, states, self._observer.place(request.statement), name, self._observer.sanitizer)
        if self.detectors and self._may_race[found.buffers].any():
            are_inside = slice(None) if found.outside is None else ~found.outside.any(1)
            self.log(
                request._replace(threads=request.threads[are_inside]), found._replace(starts=found.starts[are_inside])
            )
        return data

    def write(self, found: Located, data: Array, state: State = State.SET) -> None:
        size = data.shape[1]
        if found.outside is None:
            rows = found.starts // size
            self._rows(self.memory.data, size)[rows] = self._rows(data.reshape(-1), size)
            self._rows(self.memory.states, size)[rows] = self._rows(np.full(size, state, np.uint8), size)
        else:
            places = (found.starts[:, None] + np.arange(size))[~found.outside]
            self.memory.data[places], self.memory.states[places] = data[~found.outside], state

    def log(self, request: Request, found: Located, written: Array | None = None) -> None:
        access = Access(request.statement, request.threads, found.starts, request.size, written)
        for detector in self.detectors:
            self._report_race(detector.add(access))

    def barrier(self, scope: Scope, unordered: Array | None = None) -> None:
        for detector in self.detectors:
            if detector.scope <= scope:
                self._report_race(detector.barrier(unordered))

    def report_stray_write(self, request: Request, found: Located, are_stray: Array) -> None:
        self._report(
            request, are_stray.argmax(), found.buffers, found.starts - self._origins(request.threads), "writes"
        )

    @staticmethod
    def _rows(data: Array, size: int) -> Array:
        """One element for each `size` bytes, since NumPy indexes those much faster than rows."""
        return data.view(f"V{size}" if size > 8 else f"u{size}")

    def _resolved(self, addresses: Array) -> tuple[Array, Array]:
        """The buffer that each address is meant for, and the address without its tag."""
        raise NotImplementedError

    def _origins(self, threads: Array) -> Array | int:
        """Where in the memory each thread's address 0 lies."""
        raise NotImplementedError

    def _name_of_byte(self, byte: int) -> str:
        raise NotImplementedError

    def _filler_for_stray_read(self, request: Request, found: Located) -> int:
        offsets = found.starts - self._origins(request.threads)
        distances = np.maximum(
            self._starts[found.buffers] - offsets, offsets + request.size - self._ends[found.buffers]
        )
        report = self._described(request, distances.argmax(), found.buffers, offsets, "reads")
        if distances.max() > _PAGE:
            self._observer.sanitizer.fault(report)
        return self._observer.sanitizer.filler_for(report)

    def _report(self, request: Request, i: Any, buffers: Array, offsets: Array, verb: str, remark: str = "") -> None:
        self._observer.sanitizer.fault(self._described(request, i, buffers, offsets, verb, remark))

    def _described(
        self, request: Request, i: Any, buffers: Array, offsets: Array, verb: str, remark: str = ""
    ) -> Report:
        buffer, who = self.buffers[buffers[i]], self._observer.thread(request.threads[i])
        event = f"{who} {verb} {request.size} bytes at offset {offsets[i] - buffer.start}{remark}"
        event += f", of {buffer.name}, which has {buffer.size}"
        return Report(Hazard.OUT_OF_BOUNDS, self._observer.place(request.statement), event)

    def _report_race(self, race: Race | None) -> None:
        def told(use: Use) -> str:
            return f"{self._observer.thread(use.thread)} {'writes' if use.writes else 'reads'}"

        if race is not None:
            other = f"{told(race.other)} it at {race.other.statement}" if race.other else "another thread has used it"
            event = f"{told(race.use)} {self._name_of_byte(race.byte)}, and {other}, with no barrier between them"
            self._observer.sanitizer.fault(Report(Hazard.RACE, self._observer.place(race.use.statement), event))


class GlobalSpace(Space):
    def __init__(self, memory: Memory, buffers: Sequence[Buffer], observer: Observer) -> None:
        # A pointer that comes from no argument is taken to be far from an empty buffer.
        super().__init__(memory, [Buffer("no buffer", 0, 0), *buffers], observer)

    def pointer(self, position: int) -> int:
        """To the start of one of the buffers that it was given."""
        return (position + 1 << TAG_SHIFT) + _MIDDLE + self.buffers[position + 1].start

    def _resolved(self, addresses: Array) -> tuple[Array, Array]:
        tags = addresses >> TAG_SHIFT
        if tags.view(np.uint64).max() >= len(self.buffers):
            if np.isin(tags, list(TAGS.values())).any():
                raise Unknown("an instruction whose threads point into different state spaces")
            tags = np.where(tags.view(np.uint64) < len(self.buffers), tags, 0)
        return tags, (addresses & (1 << TAG_SHIFT) - 1) - _MIDDLE

    def _origins(self, threads: Array) -> int:
        return 0

    def _name_of_byte(self, byte: int) -> str:
        return _name_among(self.buffers, byte)


class PrivateSpace(Space):
    """Shared or local memory: each owner, a block or a thread, has the variables once."""

    def __init__(self, layout: Sequence[Buffer], threads: range, owner_size: int, observer: Observer) -> None:
        self._stride, self._first_thread, self._owner_size = size_of(layout), threads.start, owner_size
        memory = Memory(self._stride * len(threads) // owner_size)
        super().__init__(memory, layout or [Buffer("no variable", 0, 0)], observer)
        self._borders = self._starts[1:] - _GAP // 2

    def _resolved(self, addresses: Array) -> tuple[Array, Array]:
        offsets = addresses.astype(np.int32).astype(np.int64)
        return self._borders.searchsorted(offsets), offsets

    def _origins(self, threads: Array) -> Array:
        return (threads - self._first_thread) // self._owner_size * self._stride

    def _name_of_byte(self, byte: int) -> str:
        return _name_among(self.buffers, byte % self._stride)


def laid_out(variables: Iterable[Variable], dynamic_size: int) -> list[Buffer]:
    """The dynamic shared memory is aligned as `wgmma`'s widest swizzle needs, which Triton takes for granted."""
    layout, start = [], 0
    for variable in variables:
        start += -start % (1024 if variable.size is None else max(16, variable.alignment))
        size = dynamic_size if variable.size is None else variable.size
        layout.append(Buffer(f"{variable.space} variable {variable.name}", start, size))
        start += size + _GAP
    return layout


def size_of(layout: Sequence[Buffer]) -> int:
    """Of one owner's part. The widest access must be aligned in each."""
    end = max((x.end for x in layout), default=0)
    return end + -end % 32


def _name_among(buffers: Sequence[Buffer], byte: int) -> str:
    return " or ".join(f"byte {byte - x.start} of {x.name}" for x in buffers if x.start <= byte < x.end)
