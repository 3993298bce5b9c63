"""Functions of one tensor, element by element."""

from cinn_like.ir import Variable, require
from cinn_like.ir.dtypes import BOOL, INT32, DType, is_complex, is_integral
from cinn_like.ops import Domain, between
from .._graph import Graph
from .._mapper import maps
from ._promotion import floating


def _same_dtype(op: str, *names: str) -> None:
    @maps(*names or [op])
    def mapper(g: Graph, x: Variable) -> Variable:
        result: Variable = getattr(g, op)(x)
        return result


def _to_float(op: str, integers: Domain, *other_names: str) -> None:
    """An integer x gives float32. It is drawn from `integers`, where the function is defined."""

    @maps(op, *other_names)
    def mapper(g: Graph, x: Variable) -> Variable:
        if is_integral(x.dtype):
            g.draw(x, integers)
        result: Variable = getattr(g, op)(g.to(x, floating(x.dtype)))
        return result


for _op in ("ceil", "floor", "sign"):
    _same_dtype(_op)
_same_dtype("abs", "abs", "__abs__")
_same_dtype("bitwise_not", "bitwise_not", "bitwise_invert", "__invert__")
_same_dtype("identity", "clone", "detach")
_same_dtype("is_finite", "isfinite")
_same_dtype("is_inf", "isinf")
_same_dtype("is_nan", "isnan")

for _op in ("asinh", "atan", "cos", "cosh", "erf", "exp", "expm1", "sin", "sinh", "tan"):
    _to_float(_op, between(-9, 9))
for _op in ("acosh", "digamma", "lgamma", "log", "log10", "log2", "reciprocal", "rsqrt", "sqrt"):
    _to_float(_op, between(1, 99))
for _op in ("acos", "asin", "atanh"):
    _to_float(_op, between(-1, 1))
for _op in ("sigmoid", "tanh"):
    _to_float(_op, between(-9, 9), f"nn.functional.{_op}")


@maps("cast", "astype")
def cast(g: Graph, x: Variable, dtype: DType) -> Variable:
    return g.truth(x) if dtype == BOOL and is_complex(x.dtype) else g.cast(x, dtype)


@maps("logical_not")
def logical_not(g: Graph, x: Variable) -> Variable:
    return g.logical_not(g.logical(x))


@maps("neg", "__neg__")
def neg(g: Graph, x: Variable) -> Variable:
    return g.cast(g.negative(g.cast(x, INT32)), BOOL) if x.dtype == BOOL else g.negative(x)


@maps("negative")
def negative(g: Graph, x: Variable) -> Variable:
    require(x.dtype != BOOL, "a bool cannot be negated")
    return g.negative(x)


@maps("trunc")
def trunc(g: Graph, input: Variable) -> Variable:
    return g.trunc(input)


@maps("round")
def round_(g: Graph, x: Variable, decimals: int = 0) -> Variable:
    if decimals == 0 or is_integral(x.dtype):
        return g.round(x)
    wide = g.widened(x)
    power = g.filled([], f"1e{abs(decimals)}", wide.dtype)
    there, back = (g.multiply, g.divide) if decimals > 0 else (g.divide, g.multiply)
    return g.to(back(g.round(there(wide, power)), power), x.dtype)


@maps("square")
def square(g: Graph, x: Variable) -> Variable:
    return g.multiply(x, x)


@maps("erfinv")
def erfinv(g: Graph, x: Variable) -> Variable:
    if is_integral(x.dtype):
        g.draw(x, between(-1, 1))
    return g.erf_inv(g.to(x, floating(x.dtype)))


@maps("log1p")
def log1p(g: Graph, x: Variable) -> Variable:
    g.draw(x, between(-0.9, 9))
    return g.log1p(g.to(x, floating(x.dtype)))
