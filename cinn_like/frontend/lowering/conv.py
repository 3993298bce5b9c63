"""Convolution and its gradients."""

import functools
from collections.abc import Callable
from typing import Any

import jax
from jax import lax
from jax.extend.core import Literal

from cinn_like.ir.dtypes import FLOAT32, HALVES
from cinn_like.ops import Context
from cinn_like.ops.conv import Convolution, ConvType, convolution, forward_of
from ..functions import lowering
from ._conversions import widened

_Convolve = Callable[[jax.Array, jax.Array], jax.Array]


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


def _accumulated_in_float32(convolve: _Convolve, x: jax.Array, w: jax.Array) -> jax.Array:
    """`convolve(x, w)`. For 16-bit floats the reference demands a float32 accumulator, so the module asks for it.

    JAX cannot transpose a convolution whose result is wider than its operands. So the plain one is traced,
    and then bound again with that result type. Its derivative is taken in float32.
    """
    if x.dtype not in HALVES:
        return convolve(x, w)

    @jax.custom_jvp
    def mixed(x: jax.Array, w: jax.Array) -> jax.Array:
        traced = jax.make_jaxpr(convolve)(x, w)
        values = dict(zip(traced.invars, (x, w), strict=True))
        for equation in traced.eqns:
            wider = dict(preferred_element_type=FLOAT32) if equation.primitive is lax.conv_general_dilated_p else {}
            operands = [each.val if isinstance(each, Literal) else values[each] for each in equation.invars]
            result: jax.Array = equation.primitive.bind(*operands, **equation.params | wider)
            values[equation.outvars[0]] = result
        return result

    @mixed.defjvp
    def _(primals: tuple[jax.Array, ...], tangents: tuple[jax.Array, ...]) -> tuple[jax.Array, jax.Array]:
        return mixed(*primals), jax.jvp(convolve, [*map(widened, primals)], [*map(widened, tangents)])[1]

    return mixed(x, w).astype(x.dtype)


@lowering("conv2d")
def _conv2d(x: jax.Array, w: jax.Array, **attrs: Any) -> jax.Array:
    return _accumulated_in_float32(functools.partial(_forward, convolution(x.shape, w.shape, **attrs)), x, w)


@lowering("depthwise_conv2d", context=True)
def _depthwise_conv2d(ctx: Context, x: jax.Array, w: jax.Array, **attrs: Any) -> jax.Array:
    conv = convolution(x.shape, w.shape, depthwise=True, **attrs)
    if not conv.groups:  # StableHLO has no convolution of 0 groups
        return lax.full(ctx.out.shape, 0, ctx.out.dtype)
    return _accumulated_in_float32(functools.partial(_forward, conv), x, w)


@lowering("conv", context=True)
def _conv(ctx: Context, x: jax.Array, w: jax.Array, conv_type: ConvType, **attrs: Any) -> jax.Array:
    conv = forward_of(x.shape, w.shape, conv_type, **attrs)

    def backward(given: jax.Array, dy: jax.Array) -> jax.Array:
        def forward(wanted: jax.Array) -> jax.Array:
            return _forward(conv, wanted, given) if conv_type == "backward_data" else _forward(conv, given, wanted)

        # The transpose is one convolution, and the very one that training a model hands to the backend.
        gradient: jax.Array = jax.linear_transpose(forward, jax.ShapeDtypeStruct(ctx.out.shape, dy.dtype))(dy)[0]
        return gradient

    return _accumulated_in_float32(functools.partial(_forward, conv) if conv_type == "forward" else backward, x, w)
