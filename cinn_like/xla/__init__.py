"""Lowering and running. Importing this package does not import jax: only the worker process does."""

from cinn_like.xla._backend import EXECUTE, LOWER, OFFLINE, Backend, Environment, Execution, Job, worker_for
from cinn_like.xla._worker import BackendError, Crash, Timeout, Unsupported, Worker

__all__ = [
    "EXECUTE",
    "LOWER",
    "OFFLINE",
    "Backend",
    "BackendError",
    "Crash",
    "Environment",
    "Execution",
    "Job",
    "Timeout",
    "Unsupported",
    "Worker",
    "worker_for",
]
