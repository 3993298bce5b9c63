"""Checks the arguments of a builder method against its annotations, and freezes them."""

import contextlib
import dataclasses
import enum
import types
import typing
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal, TypeAlias

import numpy as np

from cinn_like.ir import Error, Program, Region, Variable, require
from cinn_like.ir.dtypes import DTypeLike, as_dtype


class Role(enum.Flag):
    """What a parameter stands for. Other folders go by this, and never by its name."""

    NONE = 0
    AXIS = enum.auto()
    #: It follows the size of an axis.
    SIZE = enum.auto()
    #: It has an entry for each axis of the op's operand.
    PER_AXIS = enum.auto()
    #: One entry may be -1, for the op to infer.
    INFERABLE = enum.auto()
    #: An operand of positions that are promised to be in range.
    INDEX = enum.auto()
    #: An operand of positions that the op clamps, or drops if they are out of range.
    START = enum.auto()
    #: An attribute that is the op's data, so that no other value of it is simpler.
    DATA = enum.auto()
    #: An attribute that is a region, or a list of them.
    REGION = enum.auto()
    #: The region that decides whether a loop makes another trip.
    CONDITION = enum.auto()
    #: An attribute that lets a backend cut the operands to fewer bits, unless it is "highest".
    PRECISION = enum.auto()


Axis: TypeAlias = Annotated[int, Role.AXIS]
Axes: TypeAlias = Annotated[Sequence[int], Role.AXIS]
Size: TypeAlias = Annotated[int, Role.SIZE]
Sizes: TypeAlias = Annotated[Sequence[int], Role.SIZE]
PerAxis: TypeAlias = Annotated[Sequence[int], Role.PER_AXIS]
Dims: TypeAlias = Annotated[Sequence[int], Role.SIZE | Role.PER_AXIS]
Index: TypeAlias = Annotated[Variable, Role.INDEX]
Start: TypeAlias = Annotated[Variable, Role.START]
Starts: TypeAlias = Annotated[Sequence[Variable], Role.START | Role.PER_AXIS]
Seed: TypeAlias = Annotated[int, Role.DATA]


class Mismatch(Exception):
    pass


@dataclass(frozen=True)
class ParameterType:
    """What an annotation admits."""

    description: str
    convert: Callable[[Any], Any]
    is_operand: bool = False
    #: Every legal value of a flag or an enum.
    choices: tuple[Any, ...] = ()
    role: Role = Role.NONE

    def checked(self, name: str, value: Any) -> Any:
        try:
            return self.convert(value)
        except Mismatch:
            raise Error(f"{name} must be {self.description}, not {value!r:.80}") from None


def kind_of(annotation: Any) -> ParameterType:
    origin, members = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is Annotated:
        base, note = members[:2]
        return note if isinstance(note, ParameterType) else dataclasses.replace(kind_of(base), role=note)
    if origin is Literal:
        return _enum(members)
    if origin is Sequence:
        return _list_of(kind_of(members[0]))
    if annotation in _PLAIN:
        return _PLAIN[annotation]
    if origin in (types.UnionType, typing.Union):
        if set(members) > (dtype_members := set(typing.get_args(DTypeLike))):
            return _either([*(kind_of(m) for m in members if m not in dtype_members), _PLAIN[DTypeLike]])
        return _either([kind_of(member) for member in members])
    raise TypeError(f"an op cannot have a parameter of type {annotation}")


def _expect(condition: bool) -> None:
    if not condition:
        raise Mismatch


def _instance_of(expected: type) -> Callable[[Any], Any]:
    def convert(value: Any) -> Any:
        _expect(isinstance(value, expected))
        return value

    return convert


def plain(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic | np.ndarray) and value.ndim == 0 else value


def _flag(value: Any) -> bool:
    _expect(isinstance(plain(value), int) and value in (0, 1))
    return bool(value)


def _any_integer(value: Any) -> int:
    value = plain(value)
    _expect(isinstance(value, int) and not isinstance(value, bool))
    return int(value)


#: The open end of a range, which may lie one past the largest int64. The op's rule limits it.
End: TypeAlias = Annotated[int, ParameterType("an integer", _any_integer)]


def _function(value: Any) -> Any:
    _expect(callable(value) or isinstance(value, Program | Region))
    return value


def _pairwise(value: Any) -> Any:
    if not isinstance(value, str):
        return _function(value)

    def apply(builder: Any, *inputs: Variable) -> list[Variable]:
        names, count = value.split(), len(inputs) // 2
        require(0 < len(names) <= count, f"name from 1 to {count} ops")
        require(all(hasattr(builder, name) for name in names), f"{value!r} is no list of ops")
        return [getattr(builder, name)(inputs[k], inputs[count + k]) for k, name in enumerate(names)]

    return apply


_REGION = ParameterType("a function or a program", _function, role=Role.REGION)

#: A `Program`, or a function that takes a new builder and the region's inputs, and returns a variable or a list.
Function: TypeAlias = Annotated[Any, _REGION]
Condition: TypeAlias = Annotated[Any, dataclasses.replace(_REGION, role=Role.REGION | Role.CONDITION)]

#: A `Function` of two lists of scalars. "add max" stands for one that adds the first pair, and so on.
Pairwise: TypeAlias = Annotated[
    Any, ParameterType("a function, a program or names of ops", _pairwise, role=Role.REGION)
]


def _integer(value: Any) -> int:
    number = _any_integer(value)
    require(-(2**63) <= number < 2**63, f"the integer {number!r:.40} does not fit 64 bits")
    return number


def _number(value: Any) -> Any:
    """Integers stay integers: a float cannot hold every int64."""
    _expect(isinstance(plain(value), int | float))
    return plain(value)


def _enum(members: tuple[Any, ...]) -> ParameterType:
    def convert(value: Any) -> Any:
        _expect(isinstance(plain(value), str | int | float | None) and value in members)
        return members[members.index(value)]

    return ParameterType(f"one of {', '.join(map(repr, members))}", convert, choices=members)


def _list_of(item: ParameterType) -> ParameterType:
    def convert(value: Any) -> tuple[Any, ...]:
        _expect(isinstance(value, list | tuple | range) or (isinstance(value, np.ndarray) and value.ndim > 0))
        return tuple(map(item.convert, value))

    description = f"a list, each entry {item.description}"
    return ParameterType(description, convert, item.is_operand, role=item.role & Role.REGION)


def _either(kinds: list[ParameterType]) -> ParameterType:
    def convert(value: Any) -> Any:
        for kind in kinds:
            with contextlib.suppress(Mismatch):
                return kind.convert(value)
        raise Mismatch

    description = " or ".join(kind.description for kind in kinds)
    return ParameterType(description, convert, any(kind.is_operand for kind in kinds), role=kinds[0].role)


_PLAIN: dict[Any, ParameterType] = {
    Variable: ParameterType("a variable", _instance_of(Variable), is_operand=True),
    bool: ParameterType("True or False", _flag, choices=(False, True)),
    int: ParameterType("an integer", _integer),
    float: ParameterType("a number", _number),
    str: ParameterType("a string", _instance_of(str)),
    types.NoneType: ParameterType("None", _instance_of(types.NoneType)),
    DTypeLike: ParameterType("a dtype", as_dtype),
}
