"""Lowering and running. Importing this package does not import jax: only the worker process does."""

from cinn_like.xla._backend import EXECUTE, Backend, Environment, Job, worker_for
from cinn_like.xla._worker import BackendError, Crash, Timeout, Worker

__all__ = [
    "EXECUTE",
    "Backend",
    "BackendError",
    "Crash",
    "Environment",
    "Job",
    "Timeout",
    "Worker",
    "worker_for",
]
