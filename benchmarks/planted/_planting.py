"""Runs in the worker, and changes each executable on its way from the compiler or the cache to the simulator."""

import random
from dataclasses import replace
from unittest import mock

from benchmarks.planted import CATALOGUE
from benchmarks.planted._fault import Compiled
from cinn_like import simulator
from cinn_like.simulator._executable import Executable

#: The faults that had a place in an executable since `plant` was called.
_placed: set[str] = set()


def plant(name: str | None, seed: str) -> None:
    """With no name, nothing is changed, and all faults look for places."""

    def read(binary: simulator.Binary) -> Executable:
        executable = Executable(binary)
        compiled = Compiled(list(binary.ptx), executable.proto)
        if name is None:
            _placed.update(each for each, fault in CATALOGUE.items() if any(fault.places(compiled)))
        elif edits := list(CATALOGUE[name].places(compiled)):
            _placed.add(name)
            random.Random(seed).choice(edits)()
            executable = _reread(executable, replace(binary, ptx=compiled.ptx))
        return executable

    _placed.clear()
    vars(simulator)["Executable"] = read


def _reread(changed: Executable, binary: simulator.Binary) -> Executable:
    """So that all which the simulator works out from the protobuf follows the change."""
    with mock.patch("cinn_like.simulator._executable.unwrapped", return_value=changed.proto):
        return Executable(binary)


def placed() -> set[str]:
    return _placed
