"""Convolution."""

from typing import Any

from cinn_like.ir import Variable, require
from cinn_like.ops import terms
from .._graph import Graph
from .._mapper import maps
from ._windows import Layout, is_named, pair, sweeps, swept_shape
from .binary import plus


@maps("nn.functional.conv2d")
def conv2d(
    g: Graph,
    x: Variable,
    weight: Variable,
    bias: Variable | None = None,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
    data_format: Layout = "NCHW",
) -> Variable:
    require(x.rank == weight.rank == 4, "x and weight must have rank 4")
    channels, (filters, per_group, *kernel) = x.shape[data_format.index("C")], weight.shape
    require(filters > 0, "there must be a filter")
    require(groups > 0 and filters % groups == 0, "groups must divide the number of filters")
    require(channels == per_group * groups, f"x must have {per_group * groups} channels: those of weight times groups")
    strides, dilations = pair("stride", stride), pair("dilation", 1 if is_named(padding, "SAME") else dilation)
    spans = [d * (k - 1) + 1 for d, k in zip(dilations, kernel, strict=True)]
    both = sweeps(x, data_format, spans, strides, padding)
    require(all(min(sweep.low, sweep.high) >= 0 for sweep in both), "padding must not be negative")

    counts = [sweep.count for sweep in both]
    if weight.size and all(counts):
        g.draw(weight, terms)
        sides = [side for sweep in both for side in (sweep.low, max(sweep.high, sweep.overhang))]
        convolve = g.depthwise_conv2d if groups == channels > 1 else g.conv2d
        weight = weight if data_format == "NCHW" else g.transpose(weight, [0, 2, 3, 1])
        y = convolve(x, weight, strides, sides, dilations, groups, data_format)
    else:
        y = g.filled(swept_shape(x, data_format, counts, filters if channels else 0), 0, x.dtype)
    if bias is None:
        return y
    return plus(g, y, g.reshape(bias, [*bias.shape, 1, 1]) if data_format == "NCHW" and bias.rank < 4 else bias)
