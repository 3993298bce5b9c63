"""Bytes that know whether they have been written."""

import enum
from dataclasses import dataclass

import numpy as np

from ._sanitizer import Hazard, Report, Sanitizer
from ._types import Array

#: CUDA's allocations are aligned to so many bytes.
_ALIGNMENT = 256

#: The bytes that a memory has to spare for kernels' own tables, since to grow it is to copy it.
_SPARE = 4096


class State(enum.IntEnum):
    #: It is 0, so that a workspace which nothing touches costs no memory.
    UNSET = 0
    #: An asynchronous copy is on its way there.
    IN_FLIGHT = 1
    UNSPECIFIED = 2
    SET = 3


_READS = {
    State.UNSET: (Hazard.UNINITIALIZED, "that nothing has written"),
    State.IN_FLIGHT: (Hazard.RACE, "that a `cp.async` writes, with no wait for it"),
    State.UNSPECIFIED: (Hazard.UNSPECIFIED, "whose value the description of a library call leaves open"),
}


@dataclass(frozen=True)
class Buffer:
    """A range of a `Memory`."""

    name: str
    start: int
    size: int
    #: Whether a kernel that is given it is meant to write it.
    is_written: bool = True

    @property
    def end(self) -> int:
        return self.start + self.size

    def overlaps(self, other: "Buffer") -> bool:
        return max(self.start, other.start) < min(self.end, other.end)


class Memory:
    def __init__(self, size: int) -> None:
        self._end = self.aligned(size)
        self.data: Array = np.zeros(self._end + _SPARE, np.uint8)
        self.states: Array = np.zeros(self._end + _SPARE, np.uint8)
        self._variables: dict[tuple[str, bytes], int] = {}

    @staticmethod
    def aligned(size: int) -> int:
        return size + -size % _ALIGNMENT

    def write(self, start: int, data: Array, states: Array | State = State.SET) -> None:
        self.data[start : start + len(data)] = data
        self.states[start : start + len(data)] = states

    def read(self, buffer: Buffer, place: str, sanitizer: Sanitizer) -> Array:
        """A copy of its bytes, for a reader other than a kernel."""
        data = self.data[buffer.start : buffer.end].copy()
        fill_undefined(data, self.states[buffer.start : buffer.end], place, buffer.name, sanitizer)
        return data

    def variable(self, name: str, content: bytes) -> int:
        """Where a kernel's variable starts. It is given room and its content when it is first asked for."""
        if (name, content) not in self._variables:
            start = self._variables[name, content] = self._end
            self._end += self.aligned(len(content))
            if (lack := self._end - len(self.data)) > 0:
                self.data, self.states = (np.pad(x, (0, lack + _SPARE)) for x in (self.data, self.states))
            self.write(start, np.frombuffer(content, np.uint8))
        return self._variables[name, content]


def fill_undefined(data: Array, states: Array, place: str, buffer: str, sanitizer: Sanitizer) -> None:
    """Puts filler in place of each byte of `data` that is not set."""
    if states.min(initial=State.SET) == State.SET:
        return
    for state, (hazard, words) in _READS.items():
        if (are_so := states == state).any():
            data[are_so] = sanitizer.filler_for(Report(hazard, place, f"reads bytes of {buffer} {words}"))
