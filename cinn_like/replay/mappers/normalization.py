"""Batch and layer normalisation."""

import math
from typing import Literal

from cinn_like.ir import Variable, require
from cinn_like.ir.dtypes import accumulator
from .._arguments import Ints
from .._graph import Graph
from .._mapper import maps
from ._promotion import require_float
from .reduce import mean


@maps("nn.functional.batch_norm")
def batch_norm(
    g: Graph,
    x: Variable,
    running_mean: Variable,
    running_var: Variable,
    weight: Variable | None = None,
    bias: Variable | None = None,
    training: bool = False,
    momentum: float = 0.9,
    epsilon: float = 1e-5,
    data_format: Literal["NC", "NCL", "NCHW", "NCDHW", "NLC", "NHWC", "NDHWC"] = "NCHW",
    use_global_stats: bool | None = None,
) -> Variable:
    require(2 <= x.rank <= 5, "x must have rank 2 to 5")
    layout: Literal["NCHW", "NHWC"] = "NCHW" if data_format[1] == "C" else "NHWC"
    channels = (x.shape[1 if layout == "NCHW" else -1],)
    if channels == (0,):
        return g.identity(x)
    ones, zeros = (g.filled(channels, value, (weight or bias or running_mean).dtype) for value in (1, 0))
    is_test = not training if use_global_stats is None else use_global_stats
    if x.size == 0 or not is_test:  # the running statistics are not read, so their shapes do not matter
        running_mean, running_var, is_test = zeros, ones, x.size == 0
    weight, bias = weight or ones, bias or zeros
    return g.batchnorm(x, weight, bias, running_mean, running_var, epsilon, momentum, layout, is_test)[0]


@maps("nn.functional.layer_norm")
def layer_norm(
    g: Graph,
    x: Variable,
    normalized_shape: Ints,
    weight: Variable | None = None,
    bias: Variable | None = None,
    epsilon: float = 1e-5,
) -> Variable:
    require_float(x)
    first = x.rank - len(normalized_shape)
    require(list(x.shape[max(first, 0) :]) == normalized_shape, f"the shape of x must end in {normalized_shape}")
    require(0 < first < x.rank, "some axes must be normalized, but not all")
    require(0 <= epsilon <= 1e-3, "epsilon must be from 0 to 0.001")
    wide, axes = g.widened(x), list(range(first, x.rank))
    deviation = g.subtract(wide, mean(g, wide, axes, keepdim=True))
    variance = mean(g, g.multiply(deviation, deviation), axes, keepdim=True)
    y = g.multiply(deviation, g.rsqrt(g.add(variance, g.like(wide, epsilon))))
    for name, operand, apply in [("weight", weight, g.multiply), ("bias", bias, g.add)]:
        if operand is not None:
            count, dtypes = math.prod(normalized_shape), (x.dtype, accumulator(x.dtype))
            require(operand.shape == (count,), f"{name} must have the shape [{count}]")
            require(operand.dtype in dtypes or x.size == 0, f"{name} must have the dtype of x")
            y = apply(y, g.shaped(g.to(operand, wide.dtype), normalized_shape))
    return g.to(y, x.dtype)
