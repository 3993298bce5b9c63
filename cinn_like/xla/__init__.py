"""Lowering and running. Importing this package does not import jax: only the worker process does."""

from cinn_like.xla._backend import (
    EXECUTE,
    LOWER,
    OFFLINE,
    STANDALONE,
    Backend,
    BackendWorker,
    Controls,
    Environment,
    Execution,
    is_jax_variable,
    worker_for,
)
from cinn_like.xla._errors import BackendError, Crash, OwnFault, Stage, Timeout, Unsupported
from cinn_like.xla._worker import Worker

__all__ = [
    "EXECUTE",
    "LOWER",
    "OFFLINE",
    "STANDALONE",
    "Backend",
    "BackendError",
    "BackendWorker",
    "Controls",
    "Crash",
    "Environment",
    "Execution",
    "OwnFault",
    "Stage",
    "Timeout",
    "Unsupported",
    "Worker",
    "is_jax_variable",
    "worker_for",
]
