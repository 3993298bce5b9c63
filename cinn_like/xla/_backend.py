"""What the parent and the worker tell each other."""

import atexit
import functools
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from cinn_like.ir import FLOATS, Array, DTypes, Program, require
from cinn_like.xla._worker import Worker

#: Functions of a `Job` in the worker. One gives an `Execution`, the other StableHLO as text.
EXECUTE = "cinn_like.xla._device:execute"
LOWER = "cinn_like.xla._device:stablehlo"

#: The backend that compiles for a GPU that is not there.
OFFLINE = "cuda-offline"


@dataclass(frozen=True)
class Backend:
    """Which backend to run on, and how."""

    #: A JAX platform, or `OFFLINE`. None means CUDA if it is there, and otherwise the CPU.
    name: str | None = None
    #: A folder for JAX's persistent compilation cache.
    cache: str | None = None
    #: Names and values of XLA options, for every program.
    options: tuple[tuple[str, str], ...] = ()
    #: A file that describes the card of `OFFLINE`. None means an H100.
    target: str | None = None
    #: The worker's number. Workers take the backend's devices in turn.
    slot: int = 0
    #: Dtypes that must not reach the backend.
    lacks: DTypes = ()

    def __post_init__(self) -> None:
        is_name = isinstance(self.name, str) and self.name
        require(self.name is None or is_name, f"backend must be the name of a platform, not {self.name!r}")
        require(self.target is None or self.name == OFFLINE, f"a GPU target is only for the backend {OFFLINE}")


@dataclass(frozen=True)
class Environment:
    """What a worker found when it opened its backend."""

    backend: str
    device: str
    #: Of jax, jaxlib and any plugin.
    versions: Mapping[str, str]

    @property
    def runs(self) -> bool:
        return self.backend != OFFLINE

    @property
    def platform(self) -> str:
        """Whose compiler it is."""
        return self.backend if self.runs else "cuda"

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
    #: XLA options, on top of the backend's.
    options: Mapping[str, str] = field(default_factory=dict)
    #: A folder for the program's text at each stage.
    dump: Path | None = None
    #: The most kernels that a CUDA compiler may use.
    kernels: int | None = None

    @property
    def differentiated(self) -> list[str]:
        """The inputs whose gradients are among the results."""
        floats = [name for name, feed in self.feeds.items() if feed.dtype in FLOATS and name not in self.constants]
        return floats if self.cotangents else []


@dataclass(frozen=True)
class Execution:
    #: None from a backend that only compiles.
    outputs: list[Array] | None
    #: Spent compiling and running.
    xla_seconds: float
    #: Only for a job that counts its kernels.
    optimized_hlo: str | None = None


@functools.cache
def worker_for(backend: Backend) -> Worker:
    """This process's one worker for `backend`. `ready()` gives its `Environment`."""
    worker = Worker("cinn_like.xla._device:open_backend", backend)
    atexit.register(worker.stop)
    return worker
