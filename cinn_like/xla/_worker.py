"""A long-lived child process that is replaced when it dies or hangs. This is the parent's side."""

import contextlib
import multiprocessing
import os
import re
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

from cinn_like.ir import Error

_START_SECONDS = 300
_LONGEST_POLL = 2e6  # seconds; poll(2) counts milliseconds in 32 bits
_LOG_TAIL_BYTES = 100_000
_TAIL_CHARACTERS = 2000

#: The outer frames of a C++ stack, which would push the failed CHECK above them out of a message.
_DEEP_STACK = re.compile(r"((?:^ +@ +0x.*\n){8})(?:^ +@ +0x.*\n)+", re.MULTILINE)


class BackendError(RuntimeError):
    """The backend raised, died or did not answer."""


class Crash(BackendError):
    pass


class Timeout(BackendError):
    pass


class Unsupported(BackendError):
    """The program needs what the backend is declared to lack."""


class Worker:
    """Calls functions in the child. They are named `module:function`, so the parent need not import them.

    Each new child first calls `setup(*arguments)`.
    """

    def __init__(self, setup: str, *arguments: Any) -> None:
        self._setup = (setup, arguments)
        self._process: subprocess.Popen[bytes] | None = None
        self._greeting: Any = None
        self._lock = threading.RLock()

    def launch(self) -> None:
        """Have a child starting or running. Returns at once."""
        with self._lock:
            if self._process is not None and self._process.poll() is None:
                return
            self.stop()
            self._connection, theirs = multiprocessing.Pipe()
            self._log = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115 - closed by stop()
            with theirs:
                self._process = subprocess.Popen(
                    [sys.executable, "-P", "-m", "cinn_like.xla._serve", str(theirs.fileno())],
                    pass_fds=[theirs.fileno()],
                    stdin=subprocess.PIPE,
                    stdout=self._log,
                    stderr=self._log,
                    env=os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
                )
            self._connection.send(self._setup)

    def ready(self) -> Any:
        """Wait for a child that is set up, and return what `setup` did. `Error` if there can be none."""
        with self._lock:
            self.launch()
            if self._greeting is None:
                try:
                    self._greeting = self._receive(time.monotonic(), _START_SECONDS)
                except BaseException as failure:
                    self.stop()
                    if isinstance(failure, BackendError):
                        raise Error(f"the backend cannot start: {failure}") from None
                    raise
            return self._greeting

    @contextlib.contextmanager
    def calling(self, function: str, *arguments: Any, timeout: float) -> Iterator[Callable[[], Any]]:
        """Start a call, and give the block a function that waits for its result."""
        with self._lock:
            self.ready()
            self._log.seek(0)  # the child shares this position
            self._log.truncate()
            started, pending = time.monotonic(), True

            def result() -> Any:
                nonlocal pending
                try:
                    value = self._receive(started, timeout)
                except (BackendError, Error):
                    pending = False
                    raise
                pending = False
                return value

            try:
                with contextlib.suppress(ConnectionError):  # `result` reports the death
                    self._connection.send((function, arguments))
                yield result
            finally:
                if pending:  # or its late answer would be taken for the next call's
                    self.stop()

    def call(self, function: str, *arguments: Any, timeout: float) -> Any:
        with self.calling(function, *arguments, timeout=timeout) as result:
            return result()

    def stop(self) -> None:
        process, self._process, self._greeting = self._process, None, None
        if process is not None:
            with process:
                process.kill()
            self._connection.close()
            self._log.close()

    def _receive(self, started: float, timeout: float) -> Any:
        if not self._connection.poll(min(max(0, started + timeout - time.monotonic()), _LONGEST_POLL)):
            raise Timeout(self._last_words(f"no answer within {timeout:g} s"))
        try:
            value, error = self._connection.recv()
        except (EOFError, OSError):
            raise Crash(self._last_words(self._cause_of_death())) from None
        if error is not None:
            raise error
        return value

    def _cause_of_death(self) -> str:
        assert self._process is not None
        try:
            status = self._process.wait(timeout=10)
        except subprocess.TimeoutExpired:
            return "the worker closed its connection"
        if status < 0:
            return f"the worker was killed by {signal.Signals(-status).name}"
        return f"the worker exited with status {status}"

    def _last_words(self, headline: str) -> str:
        """Ends the child, and returns `headline` with the end of what it printed."""
        self._log.seek(max(0, self._log.seek(0, os.SEEK_END) - _LOG_TAIL_BYTES))
        tail = _DEEP_STACK.sub(r"\1    ...\n", self._log.read().decode(errors="replace"))[-_TAIL_CHARACTERS:].strip()
        self.stop()
        return f"{headline}\n{tail}".strip()
