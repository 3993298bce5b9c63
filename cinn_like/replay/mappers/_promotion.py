"""Paddle's type promotion, which differs between APIs wherever an operand has rank 0."""

import numpy as np

from cinn_like.ir import Error, Variable, require
from cinn_like.ir.dtypes import BOOL, FLOAT32, HALVES, INT64, DType, as_dtype, is_float
from .._graph import Graph


def joined(a: DType, b: DType) -> DType:
    """A float of any width holds any integer."""
    if a == b:
        return a
    if is_float(a) and is_float(b):
        return FLOAT32 if a in HALVES and b in HALVES else max(a, b, key=lambda dtype: dtype.itemsize)
    return a if is_float(a) else b if is_float(b) else as_dtype(np.promote_types(a, b))


def among_floats(x: Variable, y: Variable) -> DType:
    """The strictest rule: only floats mix."""
    if x.dtype != y.dtype and not (is_float(x.dtype) and is_float(y.dtype)):
        raise Error(f"{x.dtype} and {y.dtype} are not promoted: only floats of different widths are")
    return joined(x.dtype, y.dtype)


def with_rank_0(x: Variable, y: Variable) -> DType:
    """A tensor of rank 0 mixes with any dtype."""
    return among_floats(x, y) if x.rank and y.rank else joined(x.dtype, y.dtype)


def as_arithmetic(x: Variable, y: Variable) -> DType:
    """As `with_rank_0`, but a tensor of rank 0 does not widen a larger one of its own kind."""
    kinds = {"float" if is_float(dtype) else "bool" if dtype == BOOL else "integer" for dtype in (x.dtype, y.dtype)}
    if len(kinds) == 1 and bool(x.rank) != bool(y.rank):
        return x.dtype if x.rank else y.dtype
    return with_rank_0(x, y)


def floating(dtype: DType) -> DType:
    return dtype if is_float(dtype) else FLOAT32


def operand_for(g: Graph, x: Variable, y: Variable | float) -> Variable:
    """What an operator such as `+` makes of a Python number beside `x`."""
    if isinstance(y, Variable):
        return y
    if isinstance(y, float):
        return g.filled([], y, floating(x.dtype))
    return g.filled([], y, INT64 if x.dtype == BOOL and not isinstance(y, bool) else x.dtype)


def as_tensor(g: Graph, value: Variable | float) -> Variable:
    """What `paddle.to_tensor` makes of a Python number."""
    if isinstance(value, Variable):
        return value
    return g.filled([], value, FLOAT32 if isinstance(value, float) else BOOL if isinstance(value, bool) else INT64)


def require_float(x: Variable) -> None:
    require(is_float(x.dtype), f"x must be a float, not {x.dtype}")
