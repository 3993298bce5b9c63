"""Pickled messages over a socket. Unlike multiprocessing's connections, it can give up on a frozen peer."""

import pickle
import socket
from typing import Any

_HEADER_BYTES = 8

#: Once a message has begun, a peer that is silent for so many seconds is frozen.
_STALL_SECONDS = 30

#: A timeout of 0 would not wait at all, and poll(2) counts milliseconds in 32 bits.
_SHORTEST_WAIT, _LONGEST_WAIT = 1e-6, 2e6


class Channel:
    """`TimeoutError` when the time is up, and `ConnectionError` when the peer is gone."""

    def __init__(self, end: socket.socket) -> None:
        self._socket = end

    def send(self, message: object, seconds: float | None = None) -> None:
        data = pickle.dumps(message)
        self._wait_at_most(seconds)
        self._socket.sendall(len(data).to_bytes(_HEADER_BYTES) + data)

    def receive(self, seconds: float | None = None) -> Any:
        size = int.from_bytes(self._read(_HEADER_BYTES, seconds))
        return pickle.loads(self._read(size, None if seconds is None else _STALL_SECONDS))

    def close(self) -> None:
        self._socket.close()

    def _read(self, size: int, seconds: float | None) -> bytearray:
        self._wait_at_most(seconds)
        rest = memoryview(data := bytearray(size))
        while rest:
            if not (count := self._socket.recv_into(rest)):
                raise ConnectionResetError
            rest = rest[count:]
        return data

    def _wait_at_most(self, seconds: float | None) -> None:
        self._socket.settimeout(None if seconds is None else min(max(seconds, _SHORTEST_WAIT), _LONGEST_WAIT))
