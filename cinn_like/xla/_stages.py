"""Marks the stages of a job in the worker, so that a failure can say where it happened."""

import contextlib
from collections.abc import Callable, Iterator

from cinn_like.ir import Error
from ._errors import BackendError, Stage

#: Each is called as a stage begins. The parent listens, since a process that crashes cannot say where it was.
listeners: list[Callable[[Stage], None]] = []


@contextlib.contextmanager
def stage(name: Stage) -> Iterator[None]:
    """An exception in the block is the backend's."""
    for listener in listeners:
        listener(name)
    try:
        yield
    except (BackendError, Error):
        raise
    except Exception as cause:
        words = f"{type(cause).__name__}: {cause}"
        error = BackendError(f"while {name}: {words}")
        error.stage, error.words = name, words
        raise error from None
