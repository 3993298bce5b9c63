"""Functions of one tensor, element by element."""

from cinn_like.ir import Variable, require
from cinn_like.ir.dtypes import BOOL, INT32, DType, is_complex, is_integral
from cinn_like.ops import Domain, between
from .._graph import Graph
from .._mapper import maps, maps_to_op
from ._promotion import floating


def _to_float(op: str, integers: Domain, *names: str) -> None:
    """An integer x gives float32. It is drawn from `integers`, where the function is defined."""

    @maps(*names or [op])
    def mapper(g: Graph, x: Variable) -> Variable:
        if is_integral(x.dtype):
            g.draw(x, integers)
        result: Variable = getattr(g, op)(g.to(x, floating(x.dtype)))
        return result


for _op in ("ceil", "floor", "sign"):
    maps_to_op(_op)
maps_to_op("abs", "abs", "__abs__")
maps_to_op("bitwise_not", "bitwise_not", "bitwise_invert", "__invert__")
maps_to_op("identity", "clone", "detach")
maps_to_op("is_finite", "isfinite")
maps_to_op("is_inf", "isinf")
maps_to_op("is_nan", "isnan")

for _op in ("asinh", "atan", "cos", "cosh", "erf", "exp", "expm1", "sin", "sinh", "tan"):
    _to_float(_op, between(-9, 9))
for _op in ("acosh", "digamma", "lgamma", "log", "log10", "log2", "reciprocal", "rsqrt", "sqrt"):
    _to_float(_op, between(1, 99))
for _op in ("acos", "asin", "atanh"):
    _to_float(_op, between(-1, 1))
for _op in ("sigmoid", "tanh"):
    _to_float(_op, between(-9, 9), _op, f"nn.functional.{_op}")
_to_float("erf_inv", between(-1, 1), "erfinv")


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


@maps("log1p")
def log1p(g: Graph, x: Variable) -> Variable:
    g.draw(x, between(-0.9, 9))
    return g.log1p(g.to(x, floating(x.dtype)))
