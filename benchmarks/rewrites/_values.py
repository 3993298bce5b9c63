"""A value of a StableHLO module, in the canonical form that a rule matches."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from jax.extend.mlir import ir

from cinn_like.frontend.reading._values import MlirOp, MlirValue, array_of, type_of
from cinn_like.ir import Shape, TensorType
from cinn_like.ir.dtypes import DTYPES, Array, DType, is_complex, is_float

_COMMUTATIVE = ("add", "multiply", "maximum", "minimum", "and", "or", "xor", "compare")
_MIRRORED = dict(EQ="EQ", NE="NE", LT="GT", LE="GE", GT="LT", GE="LE")


class Value:
    """Matches as `Value(op, operands)`. As in a compiler, a constant is the right operand of an op that commutes."""

    __match_args__ = ("op", "operands")

    def __init__(self, handle: MlirValue, is_commuted: bool = False) -> None:
        self.handle, self._is_commuted = handle, is_commuted
        self.owner: MlirOp = None if isinstance(handle.owner, ir.Block) else handle.owner.operation
        self._name: str = "argument" if self.owner is None else self.owner.name.removeprefix("stablehlo.")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Value) and bool(self.handle == other.handle)

    def __hash__(self) -> int:
        return hash(self.handle)

    @cached_property
    def op(self) -> str:
        if self._name == "compare" and "TOTALORDER" in str(self.attribute("compare_type")):
            return "total_compare"
        return "constant" if self.is_constant else self._name

    @cached_property
    def _written_operands(self) -> list["Value"]:
        return [] if self.owner is None else list(map(Value, self.owner.operands))

    @cached_property
    def _is_swapped(self) -> bool:
        if self._name not in _COMMUTATIVE:
            return False
        x, y = self._written_operands
        return (x.is_constant and not y.is_constant) != self._is_commuted

    @cached_property
    def operands(self) -> list["Value"]:
        return self._written_operands[::-1] if self._is_swapped else self._written_operands

    @cached_property
    def spellings(self) -> list["Value"]:
        """Itself, and the same with its operands the other way round if the canonical form leaves that open."""
        is_open = self._name in _COMMUTATIVE and not self.operands[1].is_constant
        return [self, Value(self.handle, is_commuted=True)] if is_open else [self]

    @cached_property
    def type(self) -> TensorType:
        return type_of(self.handle)

    @property
    def dtype(self) -> DType:
        return self.type.dtype

    @property
    def shape(self) -> Shape:
        return self.type.shape

    @property
    def is_integer(self) -> bool:
        return DTYPES[self.dtype].kind in ("signed", "unsigned")

    @property
    def is_float(self) -> bool:
        return is_float(self.dtype)

    @property
    def is_ordered(self) -> bool:
        return not is_complex(self.dtype)

    @cached_property
    def is_constant(self) -> bool:
        is_folded = self._name in ("broadcast_in_dim", "reshape", "convert")
        return self._name == "constant" or (is_folded and self.operands[0].is_constant)

    @cached_property
    def _elements(self) -> Array:
        """Those of a constant, flat and without the copies that a broadcast makes."""
        if self._name == "constant":
            array = array_of(self.owner)
            return array.reshape(-1) if any(array.strides) else array.flat[:1]
        with np.errstate(all="ignore"):
            return self.operands[0]._elements.astype(self.dtype)

    @cached_property
    def number(self) -> Any:
        """The one real number that fills a constant, or None."""
        is_splat = self.is_constant and self.is_ordered and self._elements.size == 1
        return self._elements[0].item() if is_splat else None

    def attribute(self, name: str) -> Any:
        return self.owner.attributes[name] if name in self.owner.attributes else None  # noqa: SIM401 - it has no get

    def __getitem__(self, name: str) -> list[int]:
        """An attribute that lists integers. Empty if the op leaves it out."""
        return list(self.attribute(name) or ())

    @property
    def direction(self) -> str:
        written = str(self.attribute("comparison_direction")).rstrip(">")[-2:]
        return _MIRRORED[written] if self._is_swapped else written

    @property
    def position(self) -> int:
        """Among the results of its op."""
        return int(ir.OpResult(self.handle).result_number)

    @property
    def regions(self) -> list["Body"]:
        blocks = [region.blocks[0] for region in self.owner.regions]
        return [Body([*map(Value, each.arguments)], [*map(Value, [*each.operations][-1].operands)]) for each in blocks]

    @property
    def reducer(self) -> str | None:
        """The op of a region that only applies it to its pair."""
        match self.regions:
            case [Body([x, y], [Value(op, [a, b])])] if {a, b} == {x, y}:
                return op
        return None


@dataclass(frozen=True)
class Body:
    arguments: list[Value]
    results: list[Value]
