"""Reads a config line. Python's parser makes the tree, and only the forms listed here are given a value."""

import ast
import itertools
import math
import re
import warnings
from dataclasses import dataclass
from typing import Any

from cinn_like.ir import NOT_UTF_8, Shape
from ._refusals import Malformed

MAX_LENGTH = 100_000
MAX_NESTING = 32

#: A string, or the rest of the line if it is never closed: that keeps the search linear in time.
STRING = r"""(?:"(?:[^"\\]|\\.?)*+"?|'(?:[^'\\]|\\.?)*+'?)"""

#: What Python cannot parse: `list[]`, `Place(gpu:0)`, and the lone point that is left of an array.
_DIALECT = re.compile(
    rf"{STRING}|(?P<list>\blist\s*\[)|(?P<place>\bPlace\([\w: ]*+\))|(?P<debris>(?<![\w.])\.(?=\s*+[,)\]]))"
)
_IN_PYTHON = {"list": "[", "place": "None", "debris": "debris"}
_STRING_OR_BRACKET = re.compile(rf"{STRING}|([][(){{}}])")


@dataclass(frozen=True)
class Tensor:
    shape: Shape
    dtype: str


@dataclass(frozen=True)
class DTypeName:
    name: str


@dataclass(frozen=True)
class Unrecorded:
    """An argument whose value the trace did not record."""


@dataclass(frozen=True)
class Call:
    api: str
    args: tuple[Any, ...]
    kwargs: dict[str, Any]


_NAMED = {"Ellipsis": ..., "debris": Unrecorded()} | {
    prefix + name: value for prefix in ("", "math.") for name, value in [("inf", math.inf), ("nan", math.nan)]
}


def parse(text: str) -> Call:
    """Raises `Malformed`, and nothing else."""
    if len(text) > MAX_LENGTH:
        raise Malformed(f"the line is longer than {MAX_LENGTH} characters")
    if "\ufffd" in text or "\0" in text:
        raise Malformed(NOT_UTF_8)
    steps = (1 if bracket in "([{" else -1 for bracket in _STRING_OR_BRACKET.findall(text) if bracket)
    if any(depth > MAX_NESTING for depth in itertools.accumulate(steps)):
        raise Malformed(f"brackets are nested more than {MAX_NESTING} deep")
    source = _DIALECT.sub(lambda found: _IN_PYTHON.get(found.lastgroup or "", found[0]), text)
    try:
        with warnings.catch_warnings(action="ignore"):
            return _call(ast.parse(source.strip(), mode="eval").body)
    except Malformed:
        raise
    except SyntaxError as cause:
        raise Malformed(cause.msg) from None
    except (ValueError, OverflowError) as cause:
        raise Malformed(str(cause)) from None
    except (RecursionError, MemoryError):
        raise Malformed("operators are nested too deeply") from None


def _call(node: ast.expr) -> Call:
    if not isinstance(node, ast.Call) or not (api := _dotted(node.func)).startswith("paddle."):
        raise Malformed("a line must be one call of the form paddle.name(...)")
    kwargs = {keyword.arg: _value(keyword.value) for keyword in node.keywords if keyword.arg}
    if len(kwargs) != len(node.keywords):
        raise Malformed("each keyword must be named, and only once")
    return Call(api, tuple(map(_value, node.args)), kwargs)


def _dotted(node: ast.expr) -> str:
    """Such as `math.inf`; empty for anything but a name."""
    match node:
        case ast.Name(name):
            return name
        case ast.Attribute(owner, name) if prefix := _dotted(owner):
            return f"{prefix}.{name}"
    return ""


def _value(node: ast.expr) -> Any:
    match node:
        case ast.Constant(value) if not isinstance(value, bytes):
            return value
        case ast.List(items):
            return list(map(_value, items))
        case ast.Call(ast.Name("Tensor"), [shape, ast.Constant(str(dtype))]):
            return _tensor(_value(shape), dtype)  # keywords only give its device and strides
        case ast.Tuple(items) | ast.Call(ast.Name("tuple"), items, []):
            return tuple(map(_value, items))
        case ast.Call(ast.Name("slice"), items, []) if 1 <= len(items) <= 3:
            return slice(*map(_value, items))
        case ast.Call(ast.Name("Dtype" | "VarType" | "type"), [name], []) if _dotted(name):
            return DTypeName(_dotted(name).rpartition(".")[2])
        case ast.Call(ast.Name("complex"), [real, imaginary], []):
            return complex(_number(real), _number(imaginary))
        case ast.Call(function, [ast.List() as sizes], []) if _dotted(function) == "paddle.Size":
            return _value(sizes)
        case ast.UnaryOp(ast.USub(), operand):
            return -_number(operand)
        case ast.BinOp(real, ast.Add() | ast.Sub() as sign, ast.Constant(complex() as imaginary)):
            return _number(real) + (imaginary if isinstance(sign, ast.Add) else -imaginary)
        case ast.Name() | ast.Attribute() if _dotted(node) in _NAMED:
            return _NAMED[_dotted(node)]
    raise Malformed(f"{ast.unparse(node)!r:.60} is not a value")


def _number(node: ast.expr) -> Any:
    if type(value := _value(node)) not in (int, float, complex):
        raise Malformed(f"{ast.unparse(node)!r:.60} is not a number")
    return value


def _tensor(shape: Any, dtype: str) -> Tensor:
    if not isinstance(shape, list) or not all(type(size) is int and size >= 0 for size in shape):
        raise Malformed("the shape of a Tensor must be a list of integers, none negative")
    return Tensor(tuple(shape), dtype)
