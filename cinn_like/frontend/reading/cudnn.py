"""XLA's calls to cuDNN, as its gpu_conv_runner.cc defines them. Each call describes the forward convolution."""

import re
from typing import Any

import numpy as np

from cinn_like.ir import Shape, Variable, require
from cinn_like.ir.dtypes import FLOAT64, is_integral, limits_of
from cinn_like.ops.contraction import Layouts
from cinn_like.worker import Stage, error_of
from ._call import Call, reads, require_known_fields
from ._epilogues import activated, scaled, working_dtype

_WINDOW_FIELDS = "size stride pad lhs_dilate rhs_dilate rhs_reversal dim_labels feature_group_count batch_group_count"
_CONFIG_FIELDS = "conv_result_scale side_input_scale activation_mode leakyrelu_alpha algorithm"


class _Forward:
    def __init__(self, call: Call) -> None:
        fields = dict(re.findall(r"(\w+)=([\w>-]+)", call.config["convolution"]))
        require_known_fields(fields, _WINDOW_FIELDS)
        require_known_fields(call.config["cudnn_conv_backend_config"], _CONFIG_FIELDS)
        require(fields.get("batch_group_count", "1") == "1" and "lhs_dilate" not in fields, "cuDNN has no such window")

        def numbers(name: str, default: int) -> list[int]:
            if name not in fields:
                return [default] * (call.out.rank - 2)
            return [int(each.partition("_")[0]) for each in fields[name].split("x")]

        self.layouts = Layouts.of(fields["dim_labels"], call.out.rank)
        self.strides = numbers("stride", 1)
        #: cuDNN pads both ends alike, by the window's low padding.
        self.paddings = numbers("pad", 0)
        self.dilations = numbers("rhs_dilate", 1)
        self.reversal = list(map(bool, numbers("rhs_reversal", 0)))
        self.groups = int(fields.get("feature_group_count", 1))


def _finished(call: Call, total: Variable, axes: list[int]) -> list[Variable]:
    """`total` has its axes in the order of `Layouts`, and the result has them at `axes`."""
    if is_integral(call.out.dtype):
        least, most = (call.filled(total, limit) for limit in limits_of(call.out.dtype))
        total = call.b.clamp(least, call.b.round(total), most)
    return call.with_workspace(call.b.transpose(total, np.argsort(axes).tolist()))


def _convolved(call: Call, x: Variable, w: Variable, **attrs: Any) -> Variable:
    if is_integral(x.dtype):  # cuDNN scales an integer sum as a float, and float64 holds the sum exactly
        x, w = call.converted(x, FLOAT64), call.converted(w, FLOAT64)
    total = call.b.convolution(x, w, result_dtype=working_dtype(x.dtype), **attrs)
    return scaled(call, total, call.config["cudnn_conv_backend_config"]["conv_result_scale"])


def _reach(kernel: Shape, dilations: list[int]) -> list[int]:
    """How far the last tap is from the first."""
    return [(size - 1) * dilation for size, dilation in zip(kernel, dilations, strict=True)]


@reads("@__cudnn$convForward", "@__cudnn$convBiasActivationForward")
def _forward(call: Call) -> list[Variable]:
    """activation(scale * convolution + side_scale * side + bias), from x, w, the bias and the side input."""
    b, conv, (x, w, *rest) = call.b, _Forward(call), call.operands
    config = call.config["cudnn_conv_backend_config"]
    total = _convolved(
        call,
        b.transpose(x, conv.layouts.x),
        b.transpose(w, conv.layouts.w),
        strides=conv.strides,
        paddings=[[each, each] for each in conv.paddings],
        w_dilations=conv.dilations,
        window_reversal=conv.reversal,
        feature_groups=conv.groups,
    )
    if not rest:
        return _finished(call, total, conv.layouts.result)
    bias, *sides = (call.converted(each, total.dtype) for each in rest)
    for side in sides:
        total = b.add(total, scaled(call, b.transpose(side, conv.layouts.result), config["side_input_scale"]))
    total = b.add(total, b.broadcast_in_dim(bias, total.shape, [1]))
    activation = config["activation_mode"].removeprefix("k").replace("None", "").lower()
    return _finished(call, activated(call, total, activation, config["leakyrelu_alpha"]), conv.layouts.result)


@reads("@__cudnn$convBackwardInput")
def _backward_input(call: Call) -> list[Variable]:
    b, conv = call.b, _Forward(call)
    dy, w = b.transpose(call.x, conv.layouts.result), b.transpose(call.operands[1], conv.layouts.w)
    if dy.shape[0] != (batch := call.out.shape[conv.layouts.x[0]]):
        raise error_of(Stage.COMPILING, f"the call to cuDNN is ill-formed: a batch of {dy.shape[0]} gives {batch}")
    outputs, inputs, *kernel = w.shape
    grouped = b.reshape(w, [conv.groups, outputs // conv.groups, inputs, *kernel])
    swapped = b.transpose(grouped, [0, 2, 1, *range(3, grouped.rank)])
    sizes = [call.out.shape[axis] for axis in conv.layouts.x[2:]]
    axes = zip(
        sizes, conv.paddings, _reach(w.shape[2:], conv.dilations), _reach(dy.shape[2:], conv.strides), strict=True
    )
    total = _convolved(
        call,
        dy,
        b.reshape(swapped, [conv.groups * inputs, outputs // conv.groups, *kernel]),
        paddings=[[taps - padding, size - 1 + padding - places] for size, padding, taps, places in axes],
        x_dilations=conv.strides,
        w_dilations=conv.dilations,
        window_reversal=[not each for each in conv.reversal],
        feature_groups=conv.groups,
    )
    return _finished(call, total, conv.layouts.x)


@reads("@__cudnn$convBackwardFilter")
def _backward_filter(call: Call) -> list[Variable]:
    """The image's features take the place of the batch, and dy that of the kernel."""
    b, conv = call.b, _Forward(call)
    swap = [1, 0, *range(2, call.out.rank)]
    x = b.transpose(call.x, [conv.layouts.x[axis] for axis in swap])
    dy = b.transpose(call.operands[1], [conv.layouts.result[axis] for axis in swap])
    kernel = tuple(call.out.shape[axis] for axis in conv.layouts.w[2:])
    axes = zip(
        x.shape[2:], conv.paddings, _reach(kernel, conv.dilations), _reach(dy.shape[2:], conv.strides), strict=True
    )
    total = _convolved(
        call,
        x,
        dy,
        strides=conv.dilations,
        paddings=[[padding, taps + places + 1 - size - padding] for size, padding, taps, places in axes],
        w_dilations=conv.strides,
        batch_groups=conv.groups,
    )
    if turned := [2 + axis for axis, is_reversed in enumerate(conv.reversal) if is_reversed]:
        total = b.reverse(total, turned)
    return _finished(call, b.transpose(total, swap), conv.layouts.w)
