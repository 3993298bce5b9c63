"""Which backend a user asks for, and what was found when it was opened."""

import functools
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field

from cinn_like.ir import require
from cinn_like.profiles import Accuracy, Profile, package_of, shipped_profile

#: These backends compile for a GPU that is only described. The second also has the optimized HLO judged.
OFFLINE, CUDA_HLO = WITHOUT_A_GPU = ("cuda-offline", "cuda-hlo")
JAX_PLATFORMS = ("cpu", "cuda", *WITHOUT_A_GPU, "rocm", "tpu")

#: The compilers other than XLA that come with a class, a profile and known faults.
BUILT_IN = {"iree": "cinn_like.drivers.iree:Iree", "interpreter": "cinn_like.drivers.interpreter:Interpreter"}
ELSEWHERE = "cinn_like.drivers._elsewhere:Elsewhere"

#: JAX has no rules of its own for this platform, so what it lowers for it calls no library.
_NO_PLATFORM = "stablehlo"

#: For devices that cost nothing to add: the CPU's, each of which is a few threads, and described ones.
MOST_VIRTUAL_DEVICES = 256

NO_KERNEL_RAN = "No kernel ran: the values are those of the optimized HLO, as the reference works them out."


def is_jax_variable(name: str) -> bool:
    """Whether an environment variable can change what JAX or XLA does with a program."""
    return name in ("XLA_FLAGS", "PJRT_NAMES_AND_LIBRARY_PATHS") or name.startswith("JAX_")


@dataclass(frozen=True)
class Backend:
    """Which backend to run on, and how."""

    #: A JAX platform, one of `WITHOUT_A_GPU` or `BUILT_IN`, or `module:Class`. None means CUDA, or else the CPU.
    name: str | None = None
    #: A folder for JAX's persistent compilation cache.
    cache: str | None = None
    #: Names and values of XLA options, for every program.
    options: tuple[tuple[str, str], ...] = ()
    #: The GPU to compile for: the name of one that is shipped, or a file that describes it. None means an H100.
    target: str | None = None
    #: The worker's number. Workers take the backend's devices in turn.
    slot: int = 0
    #: The user's profile. `profile` adds it to the shipped one.
    own_profile: Profile = field(default_factory=Profile)
    #: Environment variables for the worker, on top of this process's.
    variables: tuple[tuple[str, str], ...] = ()
    #: Whether modules are only made for it, and compiled elsewhere.
    only_lowers: bool = False
    #: How many devices the worker opens.
    devices: int = 1

    def __post_init__(self) -> None:
        is_name = isinstance(self.name, str) and self.name
        require(self.name is None or is_name, f"backend must be the name of a platform, not {self.name!r}")
        takes_target = self.name in WITHOUT_A_GPU
        require(self.target is None or takes_target, f"a GPU target is only for the backends {OFFLINE} and {CUDA_HLO}")
        require(not (self.options and self.is_class), f"an XLA option means nothing to the backend {self.name}")

    @property
    def is_class(self) -> bool:
        return is_class(self.name)

    @functools.cached_property
    def profile(self) -> Profile:
        if self.name in BUILT_IN:
            return shipped_profile(self.name) | self.own_profile
        if self.name == "tpu":
            return shipped_profile("xla") | shipped_profile("tpu") | self.own_profile
        return self.own_profile if self.is_class else shipped_profile("xla") | self.own_profile


def is_class(backend: str | None) -> bool:
    return backend in BUILT_IN or ":" in (backend or "")


@dataclass(frozen=True)
class Environment:
    """What a worker found when it opened its backend."""

    backend: str
    device: str
    #: Of jax, jaxlib and any plugin; and that of a class, under its name.
    versions: Mapping[str, str]
    #: Those for which `is_jax_variable` holds.
    variables: Mapping[str, str] = field(default_factory=dict)
    #: For a backend that only compiles: the platform that it compiles for, and its description of the device.
    compiles_for: str | None = None
    target: str | None = None
    #: What the user should know before the first case.
    warnings: tuple[str, ...] = ()
    #: How many workers the devices can serve at once. None if only the cores limit them.
    most_workers: int | None = None
    #: How many devices a job can have.
    most_devices: int = 1
    #: The XLA options with which a program that has a product is checked a second time, if it is.
    library_options: Mapping[str, str] = field(default_factory=dict)
    #: For a compiler behind a class: what the user gave as the backend. `backend` is then the class's own name.
    class_path: str | None = None
    profile: Profile = field(default_factory=Profile)
    #: What the profile says of this backend and version.
    accuracy: Accuracy = field(default_factory=Accuracy)

    @property
    def choice(self) -> str:
        """The name by which another process opens the same backend."""
        return self.class_path or self.backend

    @property
    def package(self) -> str:
        return package_of(self.backend, self.versions)

    @property
    def version(self) -> str:
        return self.versions[self.package]

    @property
    def lowers_for(self) -> str:
        return _NO_PLATFORM if self.class_path else self.platform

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
        return described(self.backend, self.versions)


def described(backend: str, versions: Mapping[str, str]) -> str:
    """Where a verdict comes from."""
    if backend in versions:
        return f"{backend} {versions[backend]}"
    return f"{backend}, jaxlib {versions.get('jaxlib', 'of unknown version')}" + ", no kernel ran" * (
        backend == CUDA_HLO
    )
