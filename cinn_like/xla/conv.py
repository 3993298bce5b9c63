"""Convolution and its gradients."""

from typing import Any

import jax
from jax import lax

from cinn_like.ir import TensorType
from cinn_like.ops.conv import Convolution, ConvType, convolution, forward_of
from cinn_like.xla._lowering import lowering


def _forward(conv: Convolution, image: jax.Array, filter: jax.Array) -> jax.Array:
    return lax.conv_general_dilated(
        image,
        filter,
        conv.strides,
        conv.pads,
        rhs_dilation=conv.dilations,
        dimension_numbers=("NHWC", "OHWI", "NHWC") if conv.data_format == "NHWC" else ("NCHW", "OIHW", "NCHW"),
        feature_group_count=conv.groups,
        precision=lax.Precision.HIGHEST,
    )


@lowering("conv2d")
def _conv2d(x: jax.Array, w: jax.Array, **attrs: Any) -> jax.Array:
    return _forward(convolution(x.shape, w.shape, **attrs), x, w)


@lowering("depthwise_conv2d")
def _depthwise_conv2d(x: jax.Array, w: jax.Array, out: TensorType, **attrs: Any) -> jax.Array:
    conv = convolution(x.shape, w.shape, depthwise=True, **attrs)
    # StableHLO has no convolution of 0 groups.
    return _forward(conv, x, w) if conv.groups else lax.full(out.shape, 0, out.dtype)


@lowering("conv")
def _conv(x: jax.Array, w: jax.Array, conv_type: ConvType, out: TensorType, **attrs: Any) -> jax.Array:
    conv = forward_of(x.shape, w.shape, conv_type, **attrs)
    if conv_type == "forward":
        return _forward(conv, x, w)

    def forward(wanted: jax.Array) -> jax.Array:
        return _forward(conv, wanted, x) if conv_type == "backward_data" else _forward(conv, x, wanted)

    # The transpose is one convolution, and the very one that training a model hands to the backend.
    gradient: jax.Array = jax.linear_transpose(forward, lax.full(out.shape, 0, out.dtype))(w)[0]
    return gradient
