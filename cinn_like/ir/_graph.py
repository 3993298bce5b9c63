"""The parts of a program: types, variables and nodes."""

import enum
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any, TypeAlias

import numpy as np

from ._errors import require
from .dtypes import DType, short_name

Shape: TypeAlias = tuple[int, ...]

MAX_RANK = 32


class FusionClass(enum.StrEnum):
    """How an op's output indices depend on its input indices, which decides what it can fuse with."""

    ElementWise = "ElementWise"
    Broadcast = "Broadcast"
    Injective = "Injective"
    Reduction = "Reduction"
    OutFusible = "OutFusible"
    NonFusible = "NonFusible"


@dataclass(frozen=True)
class TensorType:
    dtype: DType
    shape: Shape

    def __post_init__(self) -> None:
        require(all(size >= 0 for size in self.shape), f"shape {list(self.shape)} has a negative size")
        require(max(self.size, *self.shape, 0) < 2**63, "a tensor must have fewer than 2**63 elements")
        require(self.rank <= MAX_RANK, f"rank {self.rank} is above the limit of {MAX_RANK}")

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def __str__(self) -> str:
        return f"{short_name(self.dtype)}[{','.join(map(str, self.shape))}]"


@dataclass(frozen=True)
class Variable:
    """A tensor in a program: an input, or a result of a node."""

    name: str
    type: TensorType

    @property
    def dtype(self) -> DType:
        return self.type.dtype

    @property
    def shape(self) -> Shape:
        return self.type.shape

    @property
    def rank(self) -> int:
        return self.type.rank

    @property
    def size(self) -> int:
        return self.type.size

    def __str__(self) -> str:
        return f"%{self.name}: {self.type}"


Operand: TypeAlias = Variable | tuple[Variable, ...] | None


def variables_of(operand: Operand) -> tuple[Variable, ...]:
    return (operand,) if isinstance(operand, Variable) else operand or ()


def format_value(value: object) -> str:
    """An operand or attribute as a program prints it."""
    if isinstance(value, tuple | list):
        return f"[{', '.join(map(format_value, value))}]"
    return str(value) if isinstance(value, Variable | np.dtype) else repr(value)


@dataclass(frozen=True, eq=False)
class Node:
    """One call of an op. Operands and attributes are keyed by the builder method's parameter names."""

    op: str
    operands: Mapping[str, Operand]
    attrs: Mapping[str, Any]
    outputs: tuple[Variable, ...]
    fusion_class: FusionClass

    def __post_init__(self) -> None:
        object.__setattr__(self, "operands", MappingProxyType(dict(self.operands)))
        object.__setattr__(self, "attrs", MappingProxyType(dict(self.attrs)))

    @property
    def inputs(self) -> tuple[Variable, ...]:
        return tuple(variable for operand in self.operands.values() for variable in variables_of(operand))

    def map_operands(self, function: Callable[[Variable], Any]) -> dict[str, Any]:
        """The operands, with `function(variable)` in place of each variable."""

        def mapped(operand: Operand) -> Any:
            if isinstance(operand, tuple):
                return [function(variable) for variable in operand]
            return None if operand is None else function(operand)

        return {name: mapped(operand) for name, operand in self.operands.items()}

    def __str__(self) -> str:
        arguments = [format_value(operand) for operand in self.operands.values()]
        arguments += [f"{name}={format_value(value)}" for name, value in self.attrs.items()]
        results = ", ".join(map(str, self.outputs))
        return f"{results} = {self.op}({', '.join(arguments)})    {self.fusion_class}"
