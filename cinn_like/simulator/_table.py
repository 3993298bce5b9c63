"""The table of thunks, and the loop over a sequence of them."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeAlias, TypeVar

from cinn_like.ptx import Unknown
from ._device import Device

#: A thunk that may wait for other devices is a generator. Each time that it must, it says what it waits for.
Waits: TypeAlias = Iterator[str]

#: It takes the device, the thunk's own message, and the `ThunkInfoProto` that names its HLO instruction.
_Runner = TypeVar("_Runner", bound=Callable[[Device, Any, Any], Waits | None])

_THUNKS: dict[str, Callable[[Device, Any, Any], Waits | None]] = {}


def runs(*kinds: str) -> Callable[[_Runner], _Runner]:
    """A kind is the name of a field of XLA's `ThunkProto`, less its `_thunk`."""

    def enter(function: _Runner) -> _Runner:
        _THUNKS.update(dict.fromkeys(kinds, function))
        return function

    return enter


def run_thunks(device: Device, thunks: Iterable[Any]) -> Waits:
    for thunk in thunks:
        field = thunk.WhichOneof("impl") or "unnamed"
        if (kind := field.removesuffix("_thunk")) not in _THUNKS:
            raise Unknown(f"the thunk {kind}")
        device.place = f"the {kind} thunk of {thunk.thunk_info.profile_annotation}"
        if not kind.endswith("kernel"):
            device.last_launch = ()
        yield from _THUNKS[kind](device, getattr(thunk, field), thunk.thunk_info) or ()
