"""What the worker needs of a backend, and which class serves which name."""

import pkgutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Protocol, runtime_checkable

from cinn_like.ir import Job
from cinn_like.ir.dtypes import Array
from ._backend import WITHOUT_A_GPU, Backend, Environment

if TYPE_CHECKING:
    from jax.stages import Compiled, Lowered, Traced

#: By name, since importing one imports jax. Any other backend is a PJRT platform.
_CLASSES = dict.fromkeys(WITHOUT_A_GPU, "cinn_like.drivers._offline:OfflineCompiler")
_PJRT = "cinn_like.drivers._pjrt:PjrtCompiler"
_BY_CLASS = "cinn_like.drivers._by_class:ClassCompiler"


@dataclass(frozen=True)
class Reading:
    """What was on the devices after a run."""

    #: The first replica of each result.
    outputs: list[Array]
    #: The further replicas whose bits differ from the first's, by the result's position and their own number.
    replicas: Mapping[tuple[int, int], Array] = field(default_factory=dict)
    #: Says which buffer was overwritten that should have been kept, if one was.
    damage: str | None = None


@runtime_checkable
class TextCompiler(Protocol):
    """One that takes a module's text, and shares nothing with JAX."""

    expand_chlo: bool
    stablehlo_version: str | None

    def describe(self) -> Environment: ...

    def compile(self, module: str) -> Callable[[Sequence[Array]], Sequence[Any]]:
        """The function gives an array for each result, or its bytes."""


class XlaCompiler(Protocol):
    def describe(self) -> Environment: ...

    def trace(self, function: Callable[..., Any], arguments: Sequence[Any]) -> "Traced":
        """The function, ready to be lowered for this backend."""

    def compile(self, lowered: "Lowered", options: Mapping[str, Any]) -> "Compiled": ...

    def run(self, compiled: "Compiled", arguments: Sequence[Any]) -> Reading | None:
        """None from a backend that only compiles."""

    def compile_module(self, module: str, devices: int, options: Mapping[str, Any]) -> Any:
        """PJRT's executable for StableHLO text, of which JAX sees nothing."""

    def run_module(self, executable: Any, job: Job) -> Reading | None: ...


def open_compiler(backend: Backend) -> XlaCompiler | TextCompiler:
    path = _BY_CLASS if backend.is_class else _CLASSES.get(backend.name or "", _PJRT)
    compiler: XlaCompiler | TextCompiler = pkgutil.resolve_name(path)(backend)
    return compiler
