"""Numbers that are given as attributes and become the elements of a tensor."""

import math
from typing import Annotated, Any, TypeAlias

import numpy as np

from cinn_like.ir.dtypes import BOOL, FLOAT64, INT64, Array
from ._arguments import Mismatch, ParameterType, Role, plain


def literal(value: float | str) -> Array:
    """A `Number` as a scalar of bool, int64, uint64 or float64: the first that holds it exactly, or else the last."""
    if isinstance(value, str):
        try:
            value = int(value)
        except ValueError:
            value = float(value)
    if isinstance(value, bool):
        return np.array(value, BOOL)
    if isinstance(value, int) and -(2**63) <= value < 2**64:
        return np.array(value, INT64 if value < 2**63 else np.uint64)
    try:
        return np.array(float(value), FLOAT64)
    except OverflowError:
        return np.array(math.inf if value > 0 else -math.inf)


def is_finite(value: float) -> bool:
    """Unlike `math.isfinite`, takes an integer of any length."""
    return abs(value) < math.inf


def is_whole(value: float) -> bool:
    return is_finite(value) and value == int(value)


def _number(value: Any) -> Any:
    value = plain(value)
    if not isinstance(value, int | float | str):
        raise Mismatch
    try:
        literal(value)
    except ValueError:
        raise Mismatch from None
    return value


def _nested(value: Any) -> Any:
    value = value.tolist() if isinstance(value, np.ndarray) else value
    return tuple(map(_nested, value)) if isinstance(value, list | tuple | range) else _number(value)


#: A bool, an int, a float, or a string that holds a number. An op converts it to a dtype as `cast` would.
Number: TypeAlias = Annotated[float | str, ParameterType("a number, or a string that holds one", _number)]

#: A `Number`, or lists of them nested to any depth.
NestedNumbers: TypeAlias = Annotated[
    Any, ParameterType("a number or a nested list of numbers", _nested, role=Role.DATA)
]
