"""The limits on a module's size."""

import dataclasses
from dataclasses import dataclass
from numbers import Real

from cinn_like.ir import Program, TooLarge, require, require_size
from cinn_like.reference import memory_for

#: Enough for the embedding of a large vocabulary. It is memory that usually limits a model.
MAX_ELEMENTS = 2**28

#: In GB.
MAX_MEMORY = 16.0


@dataclass(frozen=True)
class Limits:
    max_elements: int = MAX_ELEMENTS
    max_memory: float = MAX_MEMORY
    #: Whether the user sets them with flags, and not with keywords.
    are_flags: bool = False

    def __post_init__(self) -> None:
        for name, limit in dict(max_elements=self.max_elements, max_memory=self.max_memory).items():
            require(isinstance(limit, Real) and limit == limit, f"{name} must be a number, not {limit!r}")

    def spelled(self, name: str) -> str:
        return f"--{name.replace('_', '-')}" if self.are_flags else f"{name}="

    def admit(self, program: Program) -> None:
        """Raises `TooLarge`, from the program's types alone. Call it before any array is made."""
        require_size(
            dataclasses.replace(program, outputs=program.inputs), self.max_elements, self.spelled("max_elements")
        )
        if (needed := memory_for(program) / 1e9) > self.max_memory:
            limit = f"the limit of {self.max_memory:g} GB; {self.spelled('max_memory')} raises it"
            raise TooLarge(f"checking it would take about {needed:.3g} GB of memory, above {limit}")
