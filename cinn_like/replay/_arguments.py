"""What Paddle accepts for a parameter, as told by the annotation in its mapper."""

import types
import typing
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, Literal, TypeAlias

from cinn_like.ir import Error, Variable, format_value
from cinn_like.ir.dtypes import DType, as_dtype
from ._refusals import Unmapped, unrecorded
from ._syntax import DTypeName

_NAMES = (
    "bool uint8 int8 int16 int32 int64 float16 bfloat16 float32 float64 complex64 complex128 float8_e4m3fn float8_e5m2"
)
_NICKNAMES = dict(
    uint16="bfloat16", bool_="bool", int="int64", long="int64", half="float16", float="float64", double="float64"
) | dict(complex="complex128")
_DTYPES = {name: as_dtype(_NICKNAMES.get(name, name)) for name in [*_NAMES.split(), *_NICKNAMES]}


def dtype_named(name: str) -> DType:
    if name not in _DTYPES:
        raise Unmapped(f"the dtype {name:.40} is not mapped")
    return _DTYPES[name]


@dataclass(frozen=True)
class PaddleType:
    description: str
    admits: Callable[[Any], bool]
    #: Is given the parameter's name, and a value that is admitted.
    convert: Callable[[str, Any], Any] = lambda name, value: value


def _is_integer(value: Any) -> bool:
    return type(value) is int or isinstance(value, Variable)


def _integer(name: str, value: int | Variable) -> int:
    if isinstance(value, Variable):
        raise unrecorded(name)
    return value


def _integers(name: str, value: Any) -> list[int]:
    items = value if isinstance(value, list | tuple) else [value]
    return [_integer(name, item) for item in items if not (isinstance(item, Variable) and item.size == 0)]


def _are_integers(value: Any) -> bool:
    return all(map(_is_integer, value)) if isinstance(value, list | tuple) else _is_integer(value)


def _are_tensors(value: Any) -> bool:
    return isinstance(value, list | tuple) and bool(value) and all(isinstance(item, Variable) for item in value)


def _is_scalar(value: Any) -> bool:
    return value.size == 1 if isinstance(value, Variable) else isinstance(value, int | float)


INTEGERS = PaddleType("an integer or a list of integers", _are_integers, _integers)
SIZES = PaddleType("a list of integers", _are_integers, _integers)

Ints: TypeAlias = Annotated[list[int], INTEGERS]
#: May also be spread over several arguments, as in `x.reshape(2, 3)`.
Sizes: TypeAlias = Annotated[list[int], SIZES]
Tensors: TypeAlias = Annotated[
    list[Variable], PaddleType("a list of tensors", _are_tensors, lambda _, value: list(value))
]
Scalar: TypeAlias = Annotated[float | Variable, PaddleType("a number or a tensor of one element", _is_scalar)]

_PLAIN: dict[Any, PaddleType] = {
    Any: PaddleType("anything", lambda value: True),
    types.NoneType: PaddleType("None", lambda value: value is None),
    Variable: PaddleType("a tensor", lambda value: isinstance(value, Variable)),
    bool: PaddleType(
        "True or False", lambda value: value is None or isinstance(value, int), lambda _, value: bool(value)
    ),
    int: PaddleType("an integer", _is_integer, _integer),
    float: PaddleType("a number", lambda value: isinstance(value, int | float)),
    complex: PaddleType("a number", lambda value: isinstance(value, int | float | complex)),
    str: PaddleType("a string", lambda value: isinstance(value, str)),
    DType: PaddleType(
        "a dtype",
        lambda value: isinstance(value, str | DTypeName),
        lambda _, value: dtype_named(value if isinstance(value, str) else value.name),
    ),
}


def kinds_of(annotation: Any) -> list[PaddleType]:
    """The alternatives, in the order that they are tried."""
    origin, members = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is Annotated:
        return [members[1]]
    if origin is Literal:
        return [PaddleType(" or ".join(map(repr, members)), lambda value: value in members)]
    if origin in (types.UnionType, typing.Union):  # None first, since a flag would take it for False
        return [kind for each in sorted(members, key=lambda m: m is not types.NoneType) for kind in kinds_of(each)]
    return [_PLAIN[annotation]]


def converted(name: str, value: Any, *kinds: PaddleType) -> Any:
    for kind in kinds:
        if kind.admits(value):
            return kind.convert(name, value)
    if isinstance(value, complex) and any(kind.admits(value.real) for kind in kinds):
        raise Unmapped(f"a complex number for {name} is not mapped")
    wanted = " or ".join(dict.fromkeys(kind.description for kind in kinds))
    raise Error(f"{name} must be {wanted}, not {format_value(value):.80}")


def integers(name: str, value: Any) -> list[int]:
    """For a part of an argument, which no annotation reaches."""
    return list(converted(name, value, INTEGERS))
