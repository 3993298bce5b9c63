"""PTX's state spaces. Every load and store of a kernel passes through here, and is checked.

A space keeps its buffers' addresses far apart, and takes an access to be meant for the nearest. So an access is held to
the bounds of its own buffer, even where the next one lies right behind it in XLA's temporary allocation.
"""

import bisect
import functools
import itertools
from collections.abc import Iterable, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np

from ._memory import Buffer, Memory, State, fill_undefined
from ._observer import Observer
from ._parser import Statement, Variable
from ._races import Access, Detector, Kind, Race, Scope
from ._sanitizer import Hazard, Report
from ._types import Array

#: A generic pointer's bits from this one on name the buffer or the space that it came from.
TAG_SHIFT = 40

#: The tags of pointers into shared and local memory. Those of a kernel's arguments count from 1.
TAGS = {"shared": 1 << 16, "local": 1 << 17}

#: No index of 32 bits gets an address so far from its buffer.
_WILD = 1 << TAG_SHIFT - 1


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


def tags_of(addresses: Array) -> Array:
    return addresses.astype(np.int64) + _WILD >> TAG_SHIFT


class Space:
    #: A read that misses its buffer by more bytes than this may stop a GPU, even if its value is never used.
    _REACH: ClassVar[int]

    def __init__(self, memory: Memory, buffers: Sequence[Buffer], pointers: Sequence[int], observer: Observer) -> None:
        """`pointers` has the address of each buffer, in ascending order."""
        self.memory, self.buffers, self.pointers, self._observer = memory, buffers, pointers, observer
        self.detectors: list[Detector] = []
        #: The buffers of an earlier kernel for which the threads have yet to wait.
        self.still_in_use: Sequence[Buffer] = ()
        self._has_had_copies = False
        ranges = [range(pointer, pointer + x.size) for pointer, x in zip(pointers, buffers, strict=True)]
        self._borders = [(a.stop + b.start) // 2 for a, b in itertools.pairwise(ranges)]
        written = [x for x in buffers if x.is_written]
        self._is_written = np.array([x.is_written or any(map(x.overlaps, written)) for x in buffers])

    def load(self, request: Request, dtype: np.dtype[Any], is_atomic: bool = False) -> Array:
        """A row of values for each thread."""
        return self.read(request, self.locate(request), Kind.ATOMIC if is_atomic else Kind.READ).view(dtype)

    def store(self, request: Request, values: Array, is_atomic: bool = False) -> None:
        """`values` has a row for each thread."""
        found = self.locate(request)
        if self._has_had_copies:
            self._check_no_copy_is_due(request, found)
        self._put(request, found, values, State.SET, is_atomic)

    def store_async(self, request: Request, values: Array, has_arrived: bool) -> None:
        """A copy may write at any time from its start to its wait, so it counts as a store at both."""
        self._has_had_copies = True
        self._put(request, self.locate(request), values, State.SET if has_arrived else State.IN_FLIGHT, is_atomic=False)

    def locate(self, request: Request) -> Located:
        """Nearly always, all threads stay within one buffer. The lowest and the highest address show that."""
        addresses, size = request.addresses, request.size
        low, high = int(addresses.min()), int(addresses.max())
        position = bisect.bisect(self._borders, low)
        buffer, pointer = self.buffers[position], self.pointers[position]
        if low < pointer or high + size > pointer + buffer.size or np.bitwise_or.reduce(addresses) % size:
            return self._locate_each(request)
        starts = addresses + (self._origins(request.threads) + (buffer.start - pointer))
        return Located(_everywhere(position)[: len(starts)], starts, None)

    def read(self, request: Request, found: Located, kind: Kind = Kind.READ) -> Array:
        """A row of bytes for each thread."""
        size = request.size
        data, states = (_gathered(x, found.starts, size) for x in (self.memory.data, self.memory.states))
        if found.outside is not None:
            data[found.outside], states[found.outside] = self._filler_for_stray_read(request, found), State.SET
        if states.min() != State.SET:
            name = self.buffers[found.buffers[states.argmin() // size]].name
            fill_undefined(data, states, self._observer.place(request.statement), name, self._observer.sanitizer)
        self._log(request, found, kind)
        return data

    def write(self, found: Located, data: Array, state: State = State.SET) -> None:
        """The bytes that are out of bounds are left as they are."""
        size = data.shape[1]
        if found.outside is None:
            rows = found.starts >> size.bit_length() - 1
            _as_rows(self.memory.data, size)[rows] = _as_rows(data.reshape(-1), size)
            _as_rows(self.memory.states, size)[rows] = _as_rows(np.full(size, state, np.uint8), size)
        else:
            places = (found.starts[:, None] + np.arange(size))[~found.outside]
            self.memory.data[places], self.memory.states[places] = data[~found.outside], state

    def barrier(self, scope: Scope, unordered: Array | None = None) -> None:
        for detector in self.detectors:
            if detector.scope <= scope:
                self._report_race(detector.barrier(unordered))

    def report_stray_write(self, request: Request, found: Located, are_stray: Array) -> None:
        self._observer.sanitizer.fault(self._stray(request, found, are_stray.argmax(), "writes"))

    def _origins(self, threads: Array) -> Array | int:
        """What to add to a buffer's start, to find each thread's own copy of it in the memory."""
        return 0

    def _plain(self, addresses: Array) -> Array:
        """In the terms of `pointers`."""
        return addresses

    def _name_of_byte(self, byte: int) -> str:
        return " or ".join(f"byte {byte - x.start} of {x.name}" for x in self.buffers if x.start <= byte < x.end)

    def _locate_each(self, request: Request) -> Located:
        addresses, size = self._plain(request.addresses), request.size
        buffers = np.searchsorted(np.array(self._borders, np.int64), addresses, "right")
        offsets = np.clip(addresses - np.take(self.pointers, buffers), -_WILD, _WILD)
        firsts, sizes = np.array([(x.start, x.size) for x in self.buffers]).T.take(buffers, axis=1)
        starts = firsts + offsets + self._origins(request.threads)
        if (excess := addresses % size).any():
            found = Located(buffers, starts, None)
            self._observer.sanitizer.fault(self._stray(request, found, excess.argmax(), "uses", "misaligned "))
            offsets, starts = offsets - starts % size, starts - starts % size
        if not ((offsets < 0) | (offsets + size > sizes)).any():
            return Located(buffers, starts, None)
        each = offsets[:, None] + np.arange(size)
        return Located(buffers, starts, (each < 0) | (each >= sizes[:, None]))

    def _put(self, request: Request, found: Located, values: Array, state: State, is_atomic: bool) -> None:
        data = np.ascontiguousarray(values).view(np.uint8)
        if found.outside is not None:
            self.report_stray_write(request, found, np.asarray(found.outside.any(1)))
        self.write(found, data, state)
        self._log(request, found, *((Kind.ATOMIC_WRITE, None) if is_atomic else (Kind.WRITE, data)))

    def _check_no_copy_is_due(self, request: Request, found: Located) -> None:
        are_due = _gathered(self.memory.states, found.starts, request.size) == State.IN_FLIGHT
        if found.outside is None and are_due.any():
            i, byte = divmod(int(are_due.argmax()), request.size)
            event = f"{self._observer.thread(request.threads[i])} writes {self._name_of_byte(found.starts[i] + byte)}"
            self._observer.fault(Hazard.RACE, request.statement, f"{event}, with no wait for the `cp.async` to it")

    def _check_earlier_kernel_is_done(self, request: Request, found: Located, is_write: bool) -> None:
        for buffer in (self.buffers[i] for i in np.unique(found.buffers)):
            if any(buffer.overlaps(other) and (is_write or other.is_written) for other in self.still_in_use):
                event = f"uses {buffer.name} with no `griddepcontrol.wait` for the kernel before"
                self._observer.fault(Hazard.RACE, request.statement, event)

    def _log(self, request: Request, found: Located, kind: Kind, values: Array | None = None) -> None:
        """Nothing can race in a buffer that the kernel may only read, so a write to it is a fault in itself."""
        if self.still_in_use:
            self._check_earlier_kernel_is_done(request, found, is_write=kind is not Kind.READ)
        is_one_buffer = found.buffers.strides == (0,)
        are_written = self._is_written[found.buffers[:1] if is_one_buffer else found.buffers]
        if kind in (Kind.WRITE, Kind.ATOMIC_WRITE) and not are_written.all():
            report = self._stray(request, found, are_written.argmin(), "writes", remark=" and is only for reading")
            self._observer.sanitizer.fault(report)
        if self.detectors and are_written.any():
            access = Access(request.statement, kind, request.threads, found.starts, request.size, values)
            if found.outside is not None:
                access = access.only(np.flatnonzero(~found.outside.any(1)))
            for detector in self.detectors:
                self._report_race(detector.add(access))

    def _offsets(self, request: Request, found: Located) -> Array:
        """Of each thread's access within its buffer."""
        return found.starts - self._origins(request.threads) - np.take([x.start for x in self.buffers], found.buffers)

    def _filler_for_stray_read(self, request: Request, found: Located) -> int:
        offsets, sizes = self._offsets(request, found), np.take([x.size for x in self.buffers], found.buffers)
        distances = np.maximum(-offsets, offsets + request.size - sizes)
        report = self._stray(request, found, distances.argmax(), "reads")
        if distances.max() > self._REACH:
            self._observer.sanitizer.fault(report)
        return self._observer.sanitizer.filler_for(report)

    def _stray(self, request: Request, found: Located, i: Any, verb: str, manner: str = "", remark: str = "") -> Report:
        """About the access of the request's thread `i`."""
        buffer, offset = self.buffers[found.buffers[i]], self._offsets(request, found)[i]
        where = f"offset {offset} of {buffer.name}, which has {buffer.size}{remark}"
        if abs(offset) >= _WILD:
            where = f"the address {int(request.addresses[i]) % 2**64:#x}, which is near no buffer"
        event = f"{self._observer.thread(request.threads[i])} {verb} {request.size} {manner}bytes at {where}"
        return Report(Hazard.OUT_OF_BOUNDS, self._observer.place(request.statement), event)

    def _report_race(self, race: Race | None) -> None:
        if race is not None:
            self._observer.race(race, self._name_of_byte(race.byte))


class GlobalSpace(Space):
    _REACH = 2 << 20  # a page

    def __init__(self, memory: Memory, buffers: Sequence[Buffer], observer: Observer) -> None:
        buffers = buffers or [Buffer("an empty memory", 0, 0)]
        super().__init__(memory, buffers, [(tag << TAG_SHIFT) + x.start for tag, x in enumerate(buffers, 1)], observer)


class PrivateSpace(Space):
    """Shared or local memory: each owner, a block or a thread, has the variables once."""

    _REACH = 512 << 10  # no thread has more local memory, and no block as much shared memory

    def __init__(self, layout: Sequence[Buffer], threads: range, owner_size: int, observer: Observer) -> None:
        self._stride, self._first_thread, self._owner_size = size_of(layout), threads.start, owner_size
        layout = layout or [Buffer("an empty memory", 0, 0)]
        memory = Memory(self._stride * len(threads) // owner_size)
        super().__init__(memory, layout, [x.start for x in layout], observer)

    def _origins(self, threads: Array) -> Array:
        return (threads - self._first_thread) // self._owner_size * self._stride

    def _plain(self, addresses: Array) -> Array:
        """The address of a variable has 32 bits, and a generic one has a tag above them."""
        return addresses.astype(np.int32).astype(np.int64)

    def _name_of_byte(self, byte: int) -> str:
        return super()._name_of_byte(byte % self._stride)


def laid_out(variables: Iterable[Variable], dynamic_size: int) -> list[Buffer]:
    """Each is followed by a gap of its own size or more, so that an overrun does not land in the next one.

    The dynamic shared memory is aligned as `wgmma`'s widest swizzle needs, which Triton takes for granted.
    """
    layout, start = [], 0
    for variable in variables:
        start += -start % (1024 if variable.size is None else max(16, variable.alignment))
        size = dynamic_size if variable.size is None else variable.size
        layout.append(Buffer(f"{variable.space} variable {variable.name}", start, size))
        start += size + max(size, 128)
    return layout


def size_of(layout: Sequence[Buffer]) -> int:
    """Of one owner's part. The widest access must be aligned in each."""
    end = max((x.end for x in layout), default=0)
    return end + -end % 32


@functools.cache
def _everywhere(value: int) -> Array:
    """An array that is long enough for any request, and takes no room."""
    return np.broadcast_to(value, 1 << 30)


def _gathered(data: Array, starts: Array, size: int) -> Array:
    """A row of bytes for each start. One that lies outside the memory gets any."""
    return _as_rows(data, size).take(starts >> size.bit_length() - 1, mode="clip").view(np.uint8).reshape(-1, size)


def _as_rows(data: Array, size: int) -> Array:
    """One element for each `size` bytes, since NumPy indexes those much faster than rows."""
    return data.view(f"V{size}" if size > 8 else f"u{size}")
