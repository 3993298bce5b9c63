"""Lowering and running. Importing this package does not import jax: only the worker process does."""

from ._answers import as_result
from ._calls import (
    CONTENTS,
    DISABLED_PASSES,
    EXECUTE,
    LOWER,
    PORTABLE,
    READ,
    STANDALONE,
    BackendWorker,
    Controls,
    Execution,
    PortableModule,
    combined,
    typed,
    worker_for,
)
from ._dumps import NO_PASS, dump_options, dumps_in
from ._errors import BackendError, Crash, OwnFault, Stage, Timeout, Unchecked, Unsupported, failure_of_tool
from ._stages import Contents
from ._worker import Worker
