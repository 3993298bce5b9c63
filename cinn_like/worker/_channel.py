"""Pickled messages over a socket. Unlike multiprocessing's connections, it can give up on a frozen peer."""

import math
import pickle
import socket
import subprocess
import time
from collections.abc import Callable
from typing import Any

_HEADER_BYTES = 8

#: Once a message has begun, a peer that is silent for so many seconds is frozen.
_STALL_SECONDS = 30

#: A timeout of 0 would not wait at all. After the longest, it is time to see whether the peer still lives.
_SHORTEST_WAIT, _LONGEST_WAIT = 1e-6, 0.25


class Channel:
    """`TimeoutError` when the time is up, and `ConnectionError` when the peer is gone.

    A process that the peer has forked keeps the socket open after the peer's death, so `peer` is watched too.
    """

    def __init__(self, end: socket.socket, peer: "subprocess.Popen[bytes] | None" = None) -> None:
        self._socket, self._peer = end, peer

    def send(self, message: object, seconds: float = math.inf) -> None:
        data, deadline = pickle.dumps(message), time.monotonic() + seconds
        for part in (len(data).to_bytes(_HEADER_BYTES), data):  # joining them would copy the weights
            rest = memoryview(part)
            while rest:
                rest = rest[self._transfer(self._socket.send, rest, deadline) :]

    def receive(self, seconds: float = math.inf) -> Any:
        size = int.from_bytes(self._read(_HEADER_BYTES, seconds))
        return pickle.loads(self._read(size, math.inf if seconds == math.inf else _STALL_SECONDS))

    def close(self) -> None:
        self._socket.close()

    def _read(self, size: int, seconds: float) -> bytearray:
        rest = memoryview(data := bytearray(size))
        while rest:
            if not (count := self._transfer(self._socket.recv_into, rest, time.monotonic() + seconds)):
                raise ConnectionResetError
            rest = rest[count:]
        return data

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
