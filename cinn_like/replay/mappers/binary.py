"""Arithmetic, comparisons, logic and shifts, as functions and as operators."""

from collections.abc import Callable
from typing import Literal

import numpy as np

from cinn_like.ir import TensorType, Variable, require
from cinn_like.ir.dtypes import BOOL, FLOAT64, Array, DType, is_complex, is_integral, join_parts, part_dtype
from cinn_like.ops import Domain, between, broadcast_shape, with_ties
from .._graph import Graph
from .._mapper import maps
from .._refusals import Unmapped
from ._promotion import among_floats, as_arithmetic, as_tensor, floating, operand_for, with_rank_0

_Binary = Callable[[Graph, Variable, Variable], Variable]

_DIVISORS = between(1, 99)


def _promoting(op: str, rule: Callable[[Variable, Variable], DType] = as_arithmetic) -> _Binary:
    def apply(g: Graph, x: Variable, y: Variable) -> Variable:
        dtype = rule(x, y)
        if op in ("floor_divide", "mod") and y.dtype != dtype and is_integral(y.dtype):
            g.draw(y, _DIVISORS)
        result: Variable = getattr(g, op)(g.to(x, dtype), g.to(y, dtype))
        return result

    return apply


def _operator(function: _Binary, *names: str, reflected: str | None = None) -> None:
    """Unlike most functions, an operator takes a Python number."""

    def operand(g: Graph, x: Variable, y: Variable | complex) -> Variable:
        if isinstance(y, complex) and x.rank == 0 and function in (_true_divide, _power):
            # Paddle returns the shape [1], and may narrow the dtype.
            raise Unmapped("/ and ** between a tensor of rank 0 and a complex number are not mapped")
        return operand_for(g, x, y)

    @maps(*names)
    def forwards(g: Graph, x: Variable, y: Variable | complex) -> Variable:
        return function(g, x, operand(g, x, y))

    if reflected:

        @maps(reflected)
        def backwards(g: Graph, x: Variable, y: Variable | complex) -> Variable:
            return function(g, operand(g, x, y), x)


plus, _minus, _modulo = _promoting("add"), _promoting("subtract"), _promoting("mod")
_times = maps("multiply")(_promoting("multiply"))
_floor_divide = _promoting("floor_divide", with_rank_0)


def _true_divide(g: Graph, x: Variable, y: Variable) -> Variable:
    dtype = as_arithmetic(x, y)
    if is_integral(y.dtype):
        g.draw(y, _DIVISORS)
    quotient = g.divide(g.to(x, floating(dtype)), g.to(y, floating(dtype)))
    return g.cast(quotient, BOOL) if dtype == BOOL else quotient


def _power(g: Graph, x: Variable, y: Variable) -> Variable:
    dtype = as_arithmetic(x, y)
    g.draw(x, between(-9 if is_integral(dtype) else 1, 9) if is_integral(x.dtype) else between(0.25, 4))
    g.draw(y, between(0, 5) if is_integral(dtype) else between(-3, 3))
    return g.pow(g.to(x, dtype), g.to(y, dtype))


_operator(plus, "__add__", reflected="__radd__")
_operator(_minus, "__sub__", reflected="__rsub__")
_operator(_times, "__mul__", reflected="__rmul__")
_operator(_true_divide, "__truediv__", "__div__", reflected="__rtruediv__")
_operator(_floor_divide, "__floordiv__")
_operator(_modulo, "__mod__", reflected="__rmod__")
_operator(_power, "__pow__", reflected="__rpow__")


@maps("add")
def add(g: Graph, x: Variable, y: Variable, *, alpha: complex = 1) -> Variable:
    return plus(g, x, y if alpha == 1 else _times(g, y, operand_for(g, y, alpha)))


@maps("subtract")
def subtract(g: Graph, x: Variable, y: Variable, *, alpha: complex = 1) -> Variable:
    return _minus(g, x, y if alpha == 1 else _times(g, y, operand_for(g, y, alpha)))


@maps("divide")
def divide(g: Graph, x: Variable, y: Variable, *, rounding_mode: Literal[None, "trunc", "floor"] = None) -> Variable:
    if rounding_mode == "trunc":
        return g.trunc(_promoting("divide")(g, x, y))
    return _floor_divide(g, x, y) if rounding_mode else _true_divide(g, x, y)


@maps("floor_divide")
def floor_divide(g: Graph, x: Variable, y: Variable | complex) -> Variable:
    return _floor_divide(g, x, as_tensor(g, y))


@maps("remainder", "mod", "floor_mod")
def remainder(g: Graph, x: Variable, y: Variable | float) -> Variable:
    return _modulo(g, x, g.beside(x, y))


@maps("pow")
def pow_(g: Graph, x: Variable, y: Variable | complex) -> Variable:
    require(not isinstance(y, complex), "y must be a real number or a tensor")
    return _power(g, x, g.beside(x, y))


@maps("atan2")
def atan2(g: Graph, x: Variable, y: Variable) -> Variable:
    dtype = among_floats(x, y)
    dtype = FLOAT64 if is_integral(dtype) else dtype
    return g.atan2(g.to(x, dtype), g.to(y, dtype))


@maps("nextafter")
def nextafter(g: Graph, x: Variable, y: Variable) -> Variable:
    dtype, shape = among_floats(x, y), broadcast_shape(x.shape, y.shape)
    return g.nextafter(*(g.broadcast(g.to(each, dtype), shape) for each in (x, y)))


maps("maximum")(_promoting("max", among_floats))
maps("minimum")(_promoting("min", among_floats))


def _around(value: complex) -> Domain:
    """A third of the elements equal `value`, so that no comparison with it has one answer throughout."""

    def draw(rng: np.random.Generator, x: TensorType) -> Array:
        if is_complex(x.dtype):
            parts = TensorType(part_dtype(x.dtype), x.shape)
            near = join_parts(_around(value.real)(rng, parts), _around(value.imag)(rng, parts))
            return np.where(rng.random(x.shape) < 1 / 4, x.dtype.type(value), near)
        middle = float(value.real)
        step = max(1, abs(middle) / 8) if np.isfinite(middle) else 0
        with np.errstate(all="ignore"):
            return np.asarray(middle + step * rng.integers(-1, 2, x.shape)).astype(x.dtype)

    return draw


def _comparison(op: str, operator: str, *other_names: str) -> None:
    def compare(g: Graph, x: Variable, y: Variable) -> Variable:
        g.draw(x, with_ties)
        g.draw(y, with_ties)
        return _promoting(op)(g, x, y)

    @maps(operator)
    def as_operator(g: Graph, x: Variable, y: Variable | complex) -> Variable:
        if not isinstance(y, Variable):
            g.draw(x, _around(y))
        return compare(g, x, operand_for(g, x, y))

    @maps(op, *other_names)
    def as_function(g: Graph, x: Variable, y: Variable | complex) -> Variable:
        if not isinstance(y, Variable):
            require(op == "equal", "y must be a tensor")
            g.draw(x, _around(y))
        return compare(g, x, as_tensor(g, y) if isinstance(y, Variable | complex) else g.like(x, y))


_comparison("equal", "__eq__")
_comparison("not_equal", "__ne__")
_comparison("less_than", "__lt__", "less")
_comparison("less_equal", "__le__")
_comparison("greater_than", "__gt__")
_comparison("greater_equal", "__ge__")


def _logic(kind: str) -> None:
    @maps(f"logical_{kind}")
    def logical(g: Graph, x: Variable, y: Variable) -> Variable:
        if is_complex(among_floats(x, y)):  # promotion makes no number 0, so it can be left out
            x, y = g.truth(x), g.truth(y)
        elif x.dtype == y.dtype:
            x, y = g.logical(x), g.logical(y)
        else:
            g.draw(x, with_ties)
            g.draw(y, with_ties)
        return _promoting(f"logical_{kind}", among_floats)(g, x, y)

    bitwise = maps(f"bitwise_{kind}", f"__{kind}__")(_promoting(f"bitwise_{kind}", among_floats))

    @maps(f"__r{kind}__")
    def reflected(g: Graph, x: Variable, y: float) -> Variable:
        require(isinstance(y, int), "y must be an integer or a bool")
        return bitwise(g, g.like(x, y), x)


for _kind in ("and", "or", "xor"):
    _logic(_kind)


def _shift(side: str, arithmetic: str, logical: str) -> None:
    @maps(f"bitwise_{side}_shift")
    def shift(g: Graph, x: Variable, y: Variable, is_arithmetic: bool = True) -> Variable:
        result: Variable = getattr(g, arithmetic if is_arithmetic else logical)(x, y)
        return result

    @maps(f"__{side[0]}shift__")
    def forwards(g: Graph, x: Variable, y: Variable | int, is_arithmetic: bool = True) -> Variable:
        return shift(g, x, g.beside(x, y), is_arithmetic)

    @maps(f"__r{side[0]}shift__")
    def backwards(g: Graph, x: Variable, y: Variable | int, is_arithmetic: bool = True) -> Variable:
        return shift(g, g.beside(x, y), x, is_arithmetic)


_shift("left", "left_shift", "left_shift")
_shift("right", "right_shift", "logical_right_shift")
