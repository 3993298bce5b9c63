"""Stands in the worker for a driver that runs under another interpreter. host.py is the other side."""

import functools
import os
import pickle
import signal
import socket
import subprocess
import threading
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from cinn_like.ir import require
from cinn_like.worker import Unchecked, Unsupported
from . import host

_PROBE = "import sys; assert sys.version_info >= (3, 10), 'it is Python ' + sys.version.split()[0]; import numpy"


def require_numpy(python: str) -> None:
    probed = subprocess.run([python, "-c", _PROBE], stdin=subprocess.DEVNULL, capture_output=True, errors="replace")
    cause = probed.stderr.strip().rpartition("\n")[2]
    require(not probed.returncode, f"--python needs Python 3.10 or later with NumPy, and {python} says: {cause}")


class RemoteDriver:
    def __init__(self, python: str) -> None:
        ours, theirs = socket.socketpair()
        with ours, theirs:
            command = [python, host.__file__, str(theirs.fileno())]
            self._process = subprocess.Popen(command, pass_fds=[theirs.fileno()], stdin=subprocess.DEVNULL)
            self._file = ours.makefile("rwb")
        threading.Thread(target=self._end_with_the_host, daemon=True).start()
        for name in ("XLA_FLAGS", "PJRT_NAMES_AND_LIBRARY_PATHS"):
            os.environ.pop(name, None)  # they are meant for that jaxlib, and ours might refuse them

    def compile(self, module: str, **arguments: Any) -> "_RemoteExecutable":
        self.call("compile", module, arguments)
        return _RemoteExecutable(self.call)

    def call(self, method: str, *arguments: Any) -> Any:
        """Returns or raises what the driver did, so that a verdict reads the same as with a driver in this process."""
        try:
            host.send((method, *arguments), self._file)
            outcome, value = host.receive(self._file)
        except (EOFError, ConnectionError, pickle.UnpicklingError):
            self._end_with_the_host()
        if outcome == "returned":
            return value
        if outcome == "refused":
            raise Unsupported(value)
        if outcome == "tool failed":
            raise subprocess.CalledProcessError(*value)
        name, words = value
        if outcome == "unfit":
            raise Unchecked(f"cinn_like's driver cannot do this with that interpreter's jax: {name}: {words}")
        raise type(name, (MemoryError if name == "MemoryError" else Exception,), {})(words)

    def _end_with_the_host(self) -> NoReturn:
        """Waits for that, and ends in the same way. The parent then reports the crash, and starts both anew."""
        if (status := self._process.wait()) < 0:
            signal.raise_signal(-status)
        os._exit(status)


class _RemoteExecutable:
    def __init__(self, call: Callable[..., Any]) -> None:
        self._call = call

    def __call__(self, arrays: Sequence[Any]) -> Any:
        return self._call("run", arrays)

    def __getattr__(self, method: str) -> Callable[..., Any]:
        return functools.partial(self._call, "ask_executable", method)
