"""Paddle's type promotion, which differs between APIs wherever an operand has rank 0."""

import numpy as np

from cinn_like.ir import Variable, dtypes, require
from cinn_like.ir.dtypes import BOOL, COMPLEX64, COMPLEX128, FLOAT8S, FLOAT32, FLOAT64, HALVES, INT64, DType
from .._graph import Graph
from .._partial import MissingDType


def joined(a: DType, b: DType) -> DType:
    """A float of any width holds any integer, and a complex number has parts as wide as the widest float."""
    if a == b:
        return a
    require(a not in FLOAT8S and b not in FLOAT8S, f"{a} and {b} are not promoted: a float8 mixes with nothing")
    if dtypes.is_complex(a) or dtypes.is_complex(b):
        return COMPLEX128 if FLOAT64 in (dtypes.part_dtype(a), dtypes.part_dtype(b)) else COMPLEX64
    if dtypes.is_float(a) and dtypes.is_float(b):
        return FLOAT32 if a in HALVES and b in HALVES else max(a, b, key=lambda dtype: dtype.itemsize)
    return a if dtypes.is_float(a) else b if dtypes.is_float(b) else dtypes.as_dtype(np.promote_types(a, b))


def among_floats(x: Variable, y: Variable) -> DType:
    """The strictest rule: floats mix with floats, and complex numbers with anything."""
    mix = (
        (dtypes.is_float(x.dtype) and dtypes.is_float(y.dtype))
        or dtypes.is_complex(x.dtype)
        or dtypes.is_complex(y.dtype)
    )
    rule = "only floats of different widths, and complex numbers, are"
    require(x.dtype == y.dtype or mix, f"{x.dtype} and {y.dtype} are not promoted: {rule}")
    return joined(x.dtype, y.dtype)


def with_rank_0(x: Variable, y: Variable) -> DType:
    """A tensor of rank 0 mixes with any dtype."""
    return among_floats(x, y) if x.rank and y.rank else joined(x.dtype, y.dtype)


def as_arithmetic(x: Variable, y: Variable) -> DType:
    """As `with_rank_0`, but a tensor of rank 0 does not widen a larger one of its own kind."""
    if _kind(x.dtype) == _kind(y.dtype) and bool(x.rank) != bool(y.rank):
        return x.dtype if x.rank else y.dtype
    return with_rank_0(x, y)


def _kind(dtype: DType) -> str:
    if dtype in FLOAT8S:
        return dtype.name
    return (
        "complex"
        if dtypes.is_complex(dtype)
        else "float"
        if dtypes.is_float(dtype)
        else "bool"
        if dtype == BOOL
        else "integer"
    )


def floating(dtype: DType) -> DType:
    return FLOAT32 if dtypes.is_integral(dtype) else dtype


def operand_for(g: Graph, x: Variable, y: Variable | complex) -> Variable:
    """What an operator such as `+` makes of a Python number beside `x`."""
    if isinstance(y, Variable):
        return y
    if isinstance(y, complex):
        return g.filled([], y, joined(x.dtype, COMPLEX64))
    if isinstance(y, float):
        return g.filled([], y, floating(x.dtype))
    return g.filled([], y, INT64 if x.dtype == BOOL and not isinstance(y, bool) else x.dtype)


def as_tensor(g: Graph, value: Variable | complex) -> Variable:
    """What `paddle.to_tensor` makes of a Python number."""
    if isinstance(value, Variable):
        return value
    if isinstance(value, complex):
        return g.filled([], value, COMPLEX64)
    return g.filled([], value, FLOAT32 if isinstance(value, float) else BOOL if isinstance(value, bool) else INT64)


def require_real(dtype: DType) -> None:
    """For a mapper whose formula would mean something else on complex numbers."""
    if dtypes.is_complex(dtype):
        raise MissingDType(dtype, "the mapper is for real numbers")


def require_float(x: Variable) -> None:
    require_real(x.dtype)
    require(dtypes.is_float(x.dtype), f"x must be a float, not {x.dtype}")
