"""What the parent and the worker tell each other."""

import atexit
import functools
from collections.abc import Mapping
from dataclasses import dataclass, field

from cinn_like.ir import FLOATS, Array, Program, require
from cinn_like.xla._worker import Worker

#: The function that runs a `Job` in the worker and returns its outputs.
EXECUTE = "cinn_like.xla._device:execute"


@dataclass(frozen=True)
class Backend:
    """Which backend to run on, and how."""

    #: A JAX platform. None means CUDA if it is there, and otherwise the CPU.
    name: str | None = None
    #: A folder for JAX's persistent compilation cache.
    cache: str | None = None

    def __post_init__(self) -> None:
        is_name = isinstance(self.name, str) and self.name
        require(self.name is None or is_name, f"backend must be the name of a platform, not {self.name!r}")


@dataclass(frozen=True)
class Environment:
    """What a worker found when it opened its backend."""

    backend: str
    device: str
    #: Of jax, jaxlib and any plugin.
    versions: Mapping[str, str]

    def __str__(self) -> str:
        return f"{self.backend}, jaxlib {self.versions['jaxlib']}"


@dataclass(frozen=True)
class Job:
    program: Program
    feeds: Mapping[str, Array]
    #: The inputs to bake into the program. The others are its parameters.
    constants: frozenset[str] = frozenset()
    #: A cotangent for some of the outputs, by position. The results are then the outputs, followed by the gradients.
    cotangents: Mapping[int, Array] = field(default_factory=dict)

    @property
    def differentiated(self) -> list[str]:
        """The inputs whose gradients are among the results."""
        floats = [name for name, feed in self.feeds.items() if feed.dtype in FLOATS and name not in self.constants]
        return floats if self.cotangents else []


@functools.cache
def worker_for(backend: Backend) -> Worker:
    """This process's one worker for `backend`. `ready()` gives its `Environment`."""
    worker = Worker("cinn_like.xla._device:open_backend", backend)
    atexit.register(worker.stop)
    return worker
