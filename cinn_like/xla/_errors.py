"""The ways in which a call to the worker fails."""

import enum


class Stage(enum.StrEnum):
    """How far a job had come."""

    LOWERING = "lowering"
    COMPILING = "compiling"
    RUNNING = "running"
    COMPARING = "comparing"


class BackendError(RuntimeError):
    """The backend raised, died or did not answer."""

    stage: Stage | None = None
    #: The backend's own words: its exception, or the last that it printed.
    words = ""


class Crash(BackendError):
    #: How the process ended, as a sentence; and the name of the signal, if there was one.
    ending = ""
    signal = ""


class Timeout(BackendError):
    ending = ""


class Unsupported(BackendError):
    """The program needs what the backend is known to lack."""


class OwnFault(BackendError):
    """cinn_like's own code raised in the worker, so the backend is not to blame."""
