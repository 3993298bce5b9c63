"""The activations of `nn.functional`."""

import math
from typing import Literal

from cinn_like.ir import Variable
from cinn_like.ir.dtypes import DType
from cinn_like.ops import checked_axis
from .._graph import Graph
from .._mapper import maps, maps_to_op
from ._promotion import require_float

maps_to_op("relu", "nn.functional.relu")
maps_to_op("relu6", "nn.functional.relu6")


@maps("nn.functional.leaky_relu")
def leaky_relu(g: Graph, x: Variable, negative_slope: float = 0.01) -> Variable:
    require_float(x)
    return g.select(g.greater_than(x, g.like(x, 0)), x, g.scale(x, negative_slope))


@maps("nn.functional.gelu")
def gelu(g: Graph, x: Variable, approximate: bool | Literal["tanh", "none"] = False) -> Variable:
    if approximate in (False, "none"):
        return g.gelu(x)
    wide = g.widened(x)
    cubic = g.multiply(wide, g.scale(g.multiply(wide, wide), 0.044715, 1))
    return g.to(g.multiply(wide, g.scale(g.tanh(g.scale(cubic, math.sqrt(2 / math.pi))), 0.5, 0.5)), x.dtype)


@maps("nn.functional.silu")
def silu(g: Graph, x: Variable, inplace: bool = False) -> Variable:
    wide = g.widened(x)
    return g.to(g.multiply(wide, g.sigmoid(wide)), x.dtype)


@maps("nn.functional.hardsigmoid")
def hardsigmoid(g: Graph, x: Variable, slope: float = 0.1666667, offset: float = 0.5) -> Variable:
    require_float(x)
    return g.clip(g.scale(x, slope, offset), 0, 1)


@maps("nn.functional.hardswish")
def hardswish(g: Graph, x: Variable) -> Variable:
    wide = g.widened(x)
    return g.to(g.divide(g.multiply(wide, g.relu6(g.add(wide, g.like(wide, 3)))), g.like(wide, 6)), x.dtype)


@maps("nn.functional.softmax")
def softmax(g: Graph, x: Variable, axis: int = -1, dtype: DType | None = None) -> Variable:
    return g.shaped(g.softmax(g.shaped(g.to(x, dtype), x.shape or [1]), [axis]), x.shape)


@maps("nn.functional.log_softmax")
def log_softmax(g: Graph, x: Variable, axis: int = -1, dtype: DType | None = None) -> Variable:
    x = g.to(x, dtype)
    wide = g.widened(g.shaped(x, x.shape or [1]))
    if wide.shape[checked_axis(axis, wide.rank)]:
        wide = g.subtract(wide, g.reduce_max(wide, [axis], keepdim=True))
    total = g.reduce_sum(g.exp(wide), [axis], keepdim=True)
    return g.shaped(g.to(g.subtract(wide, g.log(total)), x.dtype), x.shape)
