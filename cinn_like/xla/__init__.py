"""Lowering and running. Importing this package does not import jax: only the worker process does."""

from ._calls import CONTENTS, EXECUTE, LOWER, READ, STANDALONE, BackendWorker, Controls, Execution, typed, worker_for
from ._errors import BackendError, Crash, OwnFault, Stage, Timeout, Unsupported
from ._stages import Contents
from ._worker import Worker
