"""Runs a known fault's reproducer in a process of its own, for the price of a fork and not of importing jax."""

import os
import signal
import tempfile
import traceback
from typing import NamedTuple

from cinn_like.worker import Worker

_SECONDS = 120


class Outcome(NamedTuple):
    #: `pass`, the name of the exception, or the name of the signal that ended the process.
    ending: str
    printed: str

    @property
    def is_crash(self) -> bool:
        return self.ending.startswith("SIG")


def forking_worker(**variables: str) -> Worker:
    """It has imported jax and started no backend, so it has no threads that a fork would lose."""
    return Worker("tools.forked:_import_jax", variables={"JAX_PLATFORMS": "cpu", **variables})


def outcome_of(code: str, worker: Worker) -> Outcome:
    return Outcome(*worker.call("tools.forked:_run_in_a_fork", code, timeout=2 * _SECONDS))


def _import_jax() -> bool:
    import jax.numpy  # noqa: F401

    return True


def _run_in_a_fork(code: str) -> tuple[str, str]:
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        if (child := os.fork()) == 0:
            os.dup2(log.fileno(), 2)
            signal.alarm(_SECONDS)
            try:
                exec(code, {})
            except BaseException as error:
                os.write(2, f"{traceback.format_exc()}\n{type(error).__name__}".encode(errors="replace"))
                os._exit(1)
            os._exit(0)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        log.seek(0)
        printed = log.read()
    if status < 0:
        return signal.Signals(-status).name, printed
    return "pass" if status == 0 else printed.rpartition("\n")[2], printed
