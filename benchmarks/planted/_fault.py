"""What a fault is, and where in the suite to look for executables that can have it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias

#: Patterns for the ids of cases. Few executables have the places for some faults, and these spare the search.
ANYWHERE = ""
CASTS = r"^TestCast"
COLLECTIVES = r"^TestCollective"
CONTROL = r"^TestControl"
PRODUCTS = r"^Test(Matmul|Contraction)\w+\.[a-z_]+__b?f16_\d\d+x\d\d+"  # large enough for a pipeline
EPILOGUES = r"^TestEpilogues"
REDUCTIONS = r"^Test(Reduce|Kernels)"
SCATTERS = r"\.test_scatter"
SHARDED = r"^Test(Collective|\w+Sharded)"
TRANSFORMS = r"\.test_i?r?fft"


@dataclass
class Compiled:
    """What a fault may change, in place."""

    ptx: list[str]
    #: XLA's `GpuExecutableProto`.
    proto: Any


#: Plants a fault in one place.
Edit: TypeAlias = Callable[[], object]


@dataclass(frozen=True)
class Fault:
    name: str
    #: Gives an edit for each place where the executable can have the fault.
    places: Callable[[Compiled], Iterator[Edit]]
    where: str = ANYWHERE
