"""Tensors that are made from a shape and a value."""

import math
from typing import Any

import numpy as np

from cinn_like.ir import Variable, require
from cinn_like.ir.dtypes import BOOL, COMPLEX128, FLOAT32, INT64, DType, accumulator, finfo, is_integral
from .._arguments import Ints, Scalar, Sizes
from .._graph import Graph
from .._mapper import maps
from .._refusals import unrecorded
from ._promotion import require_real


@maps("empty")
def empty(g: Graph, shape: Sizes, dtype: DType | None = None) -> Variable:
    g.require_room(shape)
    return g.empty(shape, dtype or FLOAT32)


@maps("empty_like")
def empty_like(g: Graph, x: Variable, dtype: DType | None = None) -> Variable:
    return g.empty(x.shape, dtype or x.dtype)


@maps("full")
def full(g: Graph, shape: Ints, fill_value: Scalar | complex | str, dtype: DType | None = None) -> Variable:
    default = BOOL if isinstance(fill_value, bool) else COMPLEX128 if isinstance(fill_value, complex) else FLOAT32
    return g.filled(shape, fill_value, dtype or default)


@maps("full_like")
def full_like(g: Graph, x: Variable, fill_value: Scalar | complex | str, dtype: DType | None = None) -> Variable:
    dtype = dtype or x.dtype
    if x.size and dtype != BOOL and isinstance(fill_value, int | float) and abs(fill_value) < math.inf:
        limits = np.iinfo(dtype) if is_integral(dtype) else finfo(dtype)
        require(float(limits.min) <= fill_value <= float(limits.max), f"fill_value is out of range for {dtype}")
    return g.filled(x.shape, fill_value, dtype)


def _constant(name: str, value: int) -> None:
    @maps(name)
    def of_shape(g: Graph, shape: Sizes, dtype: DType | None = None) -> Variable:
        return full(g, shape, value, dtype)

    @maps(f"{name}_like")
    def like(g: Graph, x: Variable, dtype: DType | None = None) -> Variable:
        return full_like(g, x, value, dtype)


_constant("zeros", 0)
_constant("ones", 1)


@maps("arange")
def arange(
    g: Graph, start: Scalar = 0, end: Scalar | None = None, step: Scalar = 1, dtype: DType | None = None
) -> Variable:
    if isinstance(start, Variable) or isinstance(end, Variable) or isinstance(step, Variable):
        raise unrecorded("start, end or step")
    given = (0, start, step) if end is None else (start, end, step)
    require(all(abs(number) < 2**63 for number in given), "start, end and step must be finite")
    dtype = dtype or (INT64 if all(isinstance(number, int) for number in given) else FLOAT32)
    if is_integral(dtype):
        first, last, stride = map(int, given)
        return g.arange(first, last, stride, dtype)
    require_real(dtype)
    # Paddle rounds all three to the dtype before it counts the elements.
    with np.errstate(all="ignore"):
        low, high, pace = np.array(given, float).astype(dtype).astype(accumulator(dtype))
        count = np.ceil((high - low) / pace)
    require(np.isfinite(count), "step must not be 0, and all three must fit the dtype")
    return g.arange(float(low), float(low) + (float(count) - 0.5) * float(pace), float(pace), dtype)


@maps("assign")
def assign(g: Graph, x: Any, output: Variable | None = None) -> Variable:
    return g.identity(g.literal([x] if isinstance(x, int | float | complex) else x))
