"""Which backend a user asks for, and what was found when it was opened."""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field

from cinn_like.ir import require
from cinn_like.ir.dtypes import DTypes

#: These backends compile for a GPU that is only described. The second also has the optimized HLO judged.
OFFLINE, CUDA_HLO = WITHOUT_A_GPU = ("cuda-offline", "cuda-hlo")

NO_KERNEL_RAN = "No kernel ran: the values are those of the optimized HLO, as the reference works them out."


def is_jax_variable(name: str) -> bool:
    """Whether an environment variable can change what JAX or XLA does with a program."""
    return name == "XLA_FLAGS" or name.startswith("JAX_")


@dataclass(frozen=True)
class Backend:
    """Which backend to run on, and how."""

    #: A JAX platform, or one of `WITHOUT_A_GPU`. None means CUDA if it is there, and otherwise the CPU.
    name: str | None = None
    #: A folder for JAX's persistent compilation cache.
    cache: str | None = None
    #: Names and values of XLA options, for every program.
    options: tuple[tuple[str, str], ...] = ()
    #: The GPU to compile for: the name of one that is shipped, or a file that describes it. None means an H100.
    target: str | None = None
    #: The worker's number. Workers take the backend's devices in turn.
    slot: int = 0
    #: Dtypes that must not reach the backend.
    lacks: DTypes = ()
    #: Environment variables for the worker, on top of this process's.
    variables: tuple[tuple[str, str], ...] = ()
    #: StableHLO ops that must not reach the backend, without their dialect.
    lacks_ops: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        is_name = isinstance(self.name, str) and self.name
        require(self.name is None or is_name, f"backend must be the name of a platform, not {self.name!r}")
        takes_target = self.name in WITHOUT_A_GPU
        require(self.target is None or takes_target, f"a GPU target is only for the backends {OFFLINE} and {CUDA_HLO}")


@dataclass(frozen=True)
class Environment:
    """What a worker found when it opened its backend."""

    backend: str
    device: str
    #: Of jax, jaxlib and any plugin.
    versions: Mapping[str, str]
    #: `XLA_FLAGS` and the `JAX_*` variables.
    variables: Mapping[str, str] = field(default_factory=dict)
    #: For a backend that only compiles: the platform that it compiles for, and its description of the device.
    compiles_for: str | None = None
    target: str | None = None
    #: What the user should know before the first case.
    warnings: tuple[str, ...] = ()
    #: How many workers the devices can serve at once. None if only the cores limit them.
    most_workers: int | None = None
    #: The XLA options with which a program that has a product is checked a second time, if it is.
    library_options: Mapping[str, str] = field(default_factory=dict)

    @property
    def runs(self) -> bool:
        return self.compiles_for is None

    @property
    def judges_hlo(self) -> bool:
        return self.backend == CUDA_HLO

    @property
    def platform(self) -> str:
        """Whose compiler it is."""
        return self.compiles_for or self.backend

    @property
    def assignments(self) -> list[str]:
        """The variables as a shell takes them before a command."""
        return [f"{name}={shlex.quote(value)}" for name, value in self.variables.items() if name.isidentifier()]

    def __str__(self) -> str:
        return described(self.backend, self.versions["jaxlib"])


def described(backend: str, jaxlib: str) -> str:
    """Where a verdict comes from."""
    return f"{backend}, jaxlib {jaxlib}" + ", no kernel ran" * (backend == CUDA_HLO)
