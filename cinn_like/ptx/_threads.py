"""The state of some whole blocks of a launch, which run together."""

import contextlib
import copy
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from ._errors import Unknown
from ._observer import Observer
from ._parser import Module, Statement
from ._races import Scope
from ._sanitizer import FILLERS, Hazard, Report
from ._spaces import TAGS, Request, Space, tags_of
from ._types import UNSIGNED, Array

#: An instruction, ready to be executed by the active threads.
Step: TypeAlias = Callable[["Threads"], None]


@dataclass(frozen=True)
class Context:
    """What is the same for all threads of a launch."""

    module: Module
    observer: Observer
    #: The address of each variable.
    symbols: Mapping[str, int]
    #: Picks the direction in which each `.approx` result errs.
    seed: int
    most_trips: int


class Threads:
    """An array has a lane for each thread, or a single lane if all threads hold one value. None is changed in place."""

    def __init__(self, context: Context, numbers: range, spaces: Mapping[str, Space], special: Mapping[str, Array]):
        self.context, self.spaces, self.special = context, spaces, special
        self.count, self._first = len(numbers), numbers.start
        self.registers: dict[str, Array] = {}
        #: The registers that only some threads have set, with the mask of those. They are missing from `registers`.
        self._partly_set: dict[str, tuple[Array, Array]] = {}
        #: A row of bytes for each lane.
        self.parameters: dict[str, Array] = {}
        #: The accumulators that a `wgmma` is still writing. They are missing from `registers` until its wait.
        self.in_flight: dict[str, tuple[Array, object]] = {}
        self.copies, self.products = AsyncQueue(self.count), AsyncQueue(self.count)
        self.mask: Array = np.ones(self.count, bool)
        self.are_alone = True
        self._lanes: Array | None = None

    def activate(self, mask: Array, are_alone: bool) -> None:
        """`are_alone` says that no other thread will read its registers again, so that a write need not spare them."""
        if mask is not self.mask:
            self.mask, self._lanes = mask, None
        self.are_alone = are_alone

    @property
    def lanes(self) -> Array:
        """Those of the active threads."""
        if self._lanes is None:
            self._lanes = np.flatnonzero(self.mask)
        return self._lanes

    def forked(self, mask: Array) -> "Threads":
        """A copy of some threads, with registers of its own and the same memory."""
        fork = copy.copy(self)
        fork.registers, fork._partly_set = dict(self.registers), dict(self._partly_set)
        fork.in_flight = dict(self.in_flight)
        fork.activate(mask, are_alone=True)
        return fork

    @contextlib.contextmanager
    def calling(self, parameters: dict[str, Array]) -> Iterator[None]:
        """A function has registers and parameters of its own."""
        own, mask, are_alone = (self.registers, self._partly_set, self.parameters), self.mask, self.are_alone
        self.registers, self._partly_set, self.parameters = {}, {}, parameters
        yield
        self.registers, self._partly_set, self.parameters = own
        self.activate(mask, are_alone)

    def write(self, register: str, values: Array) -> None:
        if self.are_alone:
            self.registers[register] = values
            return
        old = self.registers.pop(register, None)
        if old is None and register in self.in_flight:
            old = _filled(FILLERS[0], values.dtype)
        # The sizes differ where a scope in braces has declared a name anew.
        if old is not None and old.itemsize == values.itemsize:
            self.registers[register] = np.where(self.mask, values, old.view(values.dtype))
            return
        old, are_set = self._partly_set.get(register, (values, self.mask))
        if are_set is self.mask or old.itemsize != values.itemsize:
            self._partly_set[register] = values, self.mask
        else:
            self._partly_set[register] = np.where(self.mask, values, old.view(values.dtype)), are_set | self.mask

    def read(self, statement: Statement, register: str, dtype: np.dtype[Any]) -> Array:
        """The threads that have not set the register get filler."""
        if register in self.registers:
            return self.registers[register].view(dtype)
        if register in self.in_flight:
            return self.undefined(statement, Hazard.RACE, f"reads {register} with no wait for its `wgmma`", dtype)
        values, are_set = self._partly_set.get(register, (None, self.mask))
        if values is not None and (are_set is self.mask or not (self.mask > are_set).any()):
            if self.are_alone:
                self.registers[register] = self._partly_set.pop(register)[0]
            return values.view(dtype)
        filler = self.undefined(statement, Hazard.UNINITIALIZED, f"reads {register}, which is not set", dtype)
        return filler if values is None else np.where(are_set, values.view(dtype), filler)

    def undefined(self, statement: Statement, hazard: Hazard, event: str, dtype: np.dtype[Any]) -> Array:
        """What an instruction gets for a value that PTX does not define."""
        observer = self.context.observer
        return _filled(observer.sanitizer.filler_for(Report(hazard, observer.place(statement), event)), dtype)

    def of_all(self, values: Array) -> Array:
        return values if len(values) == self.count else values.repeat(self.count, axis=0)

    def of_active(self, values: Array) -> Array:
        if len(values) == 1:
            return values.repeat(len(self.lanes), axis=0)
        return values if len(self.lanes) == self.count else values[self.lanes]

    def from_active(self, values: Array) -> Array:
        """The inverse of `of_active`."""
        if len(self.lanes) == self.count:
            return values
        spread = np.zeros((self.count, *values.shape[1:]), values.dtype)
        spread[self.lanes] = values
        return spread

    def request(self, statement: Statement, lanes: Array, addresses: Array, size: int) -> Request:
        return Request(statement, lanes + self._first, addresses.astype(np.int64), size)

    def space(self, name: str | None, addresses: Array) -> Space:
        """An instruction that names no space takes generic addresses, whose tag tells it."""
        if name is not None:
            return self.spaces[name]
        tags = tags_of(addresses)
        for space, tag in TAGS.items():
            if (are_there := tags == tag).any():
                if not are_there.all():
                    raise Unknown("an instruction whose threads point into different state spaces")
                return self.spaces[space]
        return self.spaces["global"]

    def barrier(self, scope: Scope, unordered: Array | None = None) -> None:
        for space in self.spaces.values():
            space.barrier(scope, None if unordered is None else np.flatnonzero(unordered) + self._first)


def _filled(byte: int, dtype: np.dtype[Any]) -> Array:
    if dtype.kind == "b":
        return np.array([byte != 0])
    return np.full(dtype.itemsize, byte, UNSIGNED[1]).view(dtype)


class AsyncQueue:
    """The operations that threads have begun, in the groups that they commit and wait for.

    Each is finished as late as PTX allows, by the wait that covers it. So a missing wait shows.
    """

    def __init__(self, count: int) -> None:
        self._committed = np.zeros(count, np.int64)
        self._begun: list[tuple[Array, Array, Array, Callable[[Array], None]]] = []

    def begin(self, lanes: Array, finish: Callable[[Array], None]) -> None:
        """`finish` is told which of `lanes` to finish it for."""
        self._begun.append((lanes, self._committed[lanes], np.ones(len(lanes), bool), finish))

    def commit(self, mask: Array) -> None:
        self._committed += mask

    def wait(self, mask: Array, newest_left: int) -> None:
        for lanes, groups, are_open, finish in self._begun:
            are_due = are_open & mask[lanes] & (groups < self._committed[lanes] - newest_left)
            if are_due.any():
                finish(are_due)
                are_open &= ~are_due
        self._begun = [each for each in self._begun if each[2].any()]
