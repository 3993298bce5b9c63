"""Element by element, with attributes or more than two operands."""

import math

import numpy as np

from cinn_like.ir import Variable, require
from cinn_like.ir.dtypes import BOOL, FLOAT32, INT32, INT64, is_float, is_integral
from cinn_like.ops import between, broadcast_shape
from .._arguments import Scalar, Tensors
from .._graph import Graph
from .._mapper import MAPPERS, maps
from .._refusals import Unmapped, unrecorded
from ._promotion import among_floats, as_tensor, require_float, require_real


@maps("scale")
def scale(
    g: Graph,
    x: Variable,
    scale: Scalar = 1.0,
    bias: Scalar = 0.0,
    bias_after_scale: bool = True,
    act: str | None = None,
) -> Variable:
    y = g.to(x, INT32) if x.dtype == BOOL else x
    if isinstance(scale, Variable) or isinstance(bias, Variable):
        factor, offset = g.like(y, scale), g.like(y, bias)
        y = g.add(g.multiply(y, factor), offset) if bias_after_scale else g.multiply(g.add(y, offset), factor)
    else:
        y = g.scale(y, scale, bias, bias_after_scale)
    if act is None:
        return g.to(y, x.dtype)
    if f"paddle.nn.functional.{act}" not in MAPPERS:
        raise Unmapped(f"scale(act={act!r:.40}) is not mapped")
    return MAPPERS[f"paddle.nn.functional.{act}"](g, [g.to(y, x.dtype)], {})[0]


@maps("clip")
def clip(g: Graph, x: Variable, min: Scalar | None = None, max: Scalar | None = None) -> Variable:
    if is_integral(x.dtype) and any(map(_is_float, (min, max))):
        x = g.to(x, FLOAT32)
    if not isinstance(min, Variable) and not isinstance(max, Variable):
        return g.clip(x, _within_dtype(min, x), _within_dtype(max, x))
    given = next((bound for bound in (min, max) if isinstance(bound, int | float) and math.isfinite(bound)), 0)
    if isinstance(min, Variable):
        g.draw(min, between(given - 3, given - 1))
    if isinstance(max, Variable):
        g.draw(max, between(given + 1, given + 3))
    g.draw(x, between(given - 5, given + 5))
    x = x if min is None else g.max(x, g.like(x, min))
    return x if max is None else g.min(x, g.like(x, max))


def _is_float(bound: Scalar | None) -> bool:
    return is_float(bound.dtype) if isinstance(bound, Variable) else isinstance(bound, float)


def _within_dtype(bound: float | None, x: Variable) -> float | None:
    if bound is None or x.dtype.kind not in "iu":
        return bound
    return min(max(bound, np.iinfo(x.dtype).min), np.iinfo(x.dtype).max)


@maps("add_n")
def add_n(g: Graph, inputs: Variable | Tensors) -> Variable:
    terms = [inputs] if isinstance(inputs, Variable) else inputs
    while len(terms) > 1 and terms[0].size == 0:  # Paddle takes the shape from the first that has elements
        terms = terms[1:]
    shape = next((term.shape for term in terms if term.rank), ())
    return g.sum([term if term.rank else g.shaped(term, shape) for term in terms])


@maps("where")
def where(
    g: Graph, condition: Variable, x: Variable | complex | None = None, y: Variable | complex | None = None
) -> Variable | list[Variable]:
    if x is None or y is None:
        require(x is None and y is None, "x and y must be given together")
        if condition.size:
            raise unrecorded("condition")
        return [g.empty([0], INT64) for _ in condition.shape]
    require(condition.dtype == BOOL, f"condition must be bool, not {condition.dtype}")
    x, y = as_tensor(g, x), as_tensor(g, y)
    dtype, shape = among_floats(x, y), broadcast_shape(condition.shape, x.shape, y.shape)
    return g.select(*(g.broadcast(each, shape) for each in (condition, g.to(x, dtype), g.to(y, dtype))))


@maps("masked_fill")
def masked_fill(g: Graph, x: Variable, mask: Variable, value: Variable | complex) -> Variable:
    shape = broadcast_shape(x.shape, mask.shape)
    value = g.beside(x, value)
    if value.size == 1 or math.prod(shape) == 0:
        value = g.shaped(value, []) if value.size == 1 else g.like(value, 0)
    return g.select(*(g.broadcast(each, shape) for each in (g.to(mask, BOOL), value, x)))


@maps("lerp")
def lerp(g: Graph, x: Variable, y: Variable, weight: Variable | float) -> Variable:
    require_float(x)
    require(not isinstance(weight, int), "weight must be a float or a tensor")
    return g.add(x, g.multiply(g.beside(x, weight), g.subtract(y, x)))


@maps("isclose")
def isclose(
    g: Graph, x: Variable, y: Variable, rtol: Scalar = 1e-5, atol: Scalar = 1e-8, equal_nan: bool = False
) -> Variable:
    require(x.shape == y.shape, "x and y must have one shape")
    for tolerance in (rtol, atol):
        if isinstance(tolerance, Variable):
            require_real(tolerance.dtype)
            g.draw(tolerance, between(0.5, 1))
    require(_is_float(rtol) and _is_float(atol), "rtol and atol must be floats")
    if not isinstance(rtol, Variable) and not isinstance(atol, Variable):
        return g.isclose(x, y, rtol, atol, equal_nan)
    tolerated = g.add(g.like(x, atol), g.multiply(g.like(x, rtol), g.abs(y)))
    return g.less_equal(g.abs(g.subtract(x, y)), tolerated)
