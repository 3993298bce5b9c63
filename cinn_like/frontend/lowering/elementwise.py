"""Ops that work element by element, and take attributes or several operands of one shape."""

import functools
from collections.abc import Sequence

import jax
from jax import lax

from ..functions import lower_to, lowering
from ._conversions import scalar, widened, wrapped

lower_to(lax.select)


@lowering("clip")
def _clip(x: jax.Array, min: float | None, max: float | None) -> jax.Array:
    if min is None:
        return x if max is None else lax.min(x, scalar(max, x.dtype))
    if max is None:
        return lax.max(x, scalar(min, x.dtype))
    return lax.clamp(scalar(min, x.dtype), x, scalar(max, x.dtype))


@lowering("relu6")
def _relu6(a: jax.Array, threshold: float) -> jax.Array:
    return lax.min(lax.max(a, scalar(0, a.dtype)), scalar(threshold, a.dtype))


@lowering("relu_grad")
def _relu_grad(dout: jax.Array, x: jax.Array) -> jax.Array:
    return lax.select(lax.gt(x, scalar(0, x.dtype)), dout, lax.full_like(dout, 0))


@lowering("scale")
def _scale(x: jax.Array, scale: float, bias: float, bias_after_scale: bool) -> jax.Array:
    wide = widened(x)
    factor, term = wrapped(scale, wide.dtype), wrapped(bias, wide.dtype)
    result = lax.add(lax.mul(wide, factor), term) if bias_after_scale else lax.mul(lax.add(wide, term), factor)
    return result.astype(x.dtype)


@lowering("dropout_infer")
def _dropout_infer(x: jax.Array, dropout_prob: float, dropout_implementation: str) -> jax.Array:
    if dropout_implementation == "upscale_in_train":
        return x
    wide = widened(x)
    return lax.mul(wide, scalar(1 - dropout_prob, wide.dtype)).astype(x.dtype)


@lowering("sum")
def _sum(inputs: Sequence[jax.Array]) -> jax.Array:
    return functools.reduce(lax.add, map(widened, inputs)).astype(inputs[0].dtype)
