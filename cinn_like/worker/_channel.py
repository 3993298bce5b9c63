"""Pickled messages over a socket. Unlike multiprocessing's connections, it can give up on a frozen peer."""

import io
import math
import pickle
import socket
import subprocess
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

_HEADER_BYTES, _LARGE_BYTES = 8, 2**16

#: Once a message has begun, a peer that is silent for so many seconds is frozen.
_STALL_SECONDS = 30

#: A timeout of 0 would not wait at all. After the longest, it is time to see whether the peer still lives.
_SHORTEST_WAIT, _LONGEST_WAIT = 1e-6, 0.25


class _Pickler(pickle.Pickler):
    """Leaves large arrays out, so that a model's weights are sent from where they lie and are not copied."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.arrays: list[NDArray[Any]] = []

    def persistent_id(self, obj: Any) -> int | None:
        if type(obj) is not np.ndarray or obj.nbytes < _LARGE_BYTES or not obj.flags.c_contiguous:
            return None
        self.arrays.append(obj)
        return len(self.arrays) - 1


class _Unpickler(pickle.Unpickler):
    arrays: list[NDArray[Any]]

    def persistent_load(self, pid: int) -> NDArray[Any]:
        return self.arrays[pid]


def _bytes_of(array: NDArray[Any]) -> memoryview:
    return array.reshape(-1).view(np.uint8).data


class Channel:
    """`TimeoutError` when the time is up, and `ConnectionError` when the peer is gone.

    A process that the peer has forked keeps the socket open after the peer's death, so `peer` is watched too.
    """

    def __init__(self, end: socket.socket, peer: "subprocess.Popen[bytes] | None" = None) -> None:
        self._socket, self._peer = end, peer

    def send(self, message: object, seconds: float = math.inf) -> None:
        pickler, deadline = _Pickler(body := io.BytesIO()), time.monotonic() + seconds
        pickler.dump(message)
        head = pickle.dumps((body.tell(), [(x.shape, x.dtype) for x in pickler.arrays]))
        # Not `getbuffer`: Python 3.12.1 crashes when it collects that view along with a traceback.
        pickled = memoryview(len(head).to_bytes(_HEADER_BYTES) + head), memoryview(body.getvalue())
        for rest in (*pickled, *map(_bytes_of, pickler.arrays)):
            while rest:
                rest = rest[self._transfer(self._socket.send, rest, deadline) :]

    def receive(self, seconds: float = math.inf) -> Any:
        stall = math.inf if seconds == math.inf else _STALL_SECONDS
        size, types = pickle.loads(self._read(int.from_bytes(self._read(_HEADER_BYTES, seconds)), stall))
        unpickler = _Unpickler(io.BytesIO(self._read(size, stall)))
        unpickler.arrays = [np.empty(*each) for each in types]
        for array in unpickler.arrays:
            self._fill(_bytes_of(array), stall)
        return unpickler.load()

    def close(self) -> None:
        self._socket.close()

    def _read(self, size: int, seconds: float) -> bytearray:
        self._fill(memoryview(data := bytearray(size)), seconds)
        return data

    def _fill(self, rest: memoryview, seconds: float) -> None:
        while rest:
            if not (count := self._transfer(self._socket.recv_into, rest, time.monotonic() + seconds)):
                raise ConnectionResetError
            rest = rest[count:]

    def _transfer(self, move: Callable[[memoryview], int], data: memoryview, deadline: float) -> int:
        """How many bytes `move` has sent or received."""
        while True:
            # This is asked first, so that the last message of a peer is still read.
            has_ended = self._peer is not None and self._peer.poll() is not None
            self._socket.settimeout(min(max(deadline - time.monotonic(), _SHORTEST_WAIT), _LONGEST_WAIT))
            try:
                return move(data)
            except TimeoutError:
                if has_ended:
                    raise ConnectionResetError from None
                if time.monotonic() >= deadline:
                    raise
