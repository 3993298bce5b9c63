"""Batch normalisation."""

import math

import jax
from jax import lax

from cinn_like.ops.batchnorm import DataLayout, batch_axes
from ..functions import lowering
from ._conversions import widened


@lowering("batchnorm")
def _batchnorm(
    x: jax.Array,
    scale: jax.Array,
    bias: jax.Array,
    mean: jax.Array,
    variance: jax.Array,
    epsilon: float,
    momentum: float,
    data_layout: DataLayout,
    is_test: bool,
) -> list[jax.Array]:
    axes, wide = batch_axes(x.ndim, data_layout), widened(x)
    count = float(math.prod(x.shape[axis] for axis in axes))

    def normalised(centred: jax.Array, variance: jax.Array) -> jax.Array:
        gain = widened(scale) * lax.rsqrt(variance + float(epsilon))
        return (centred * lax.expand_dims(gain, axes) + lax.expand_dims(widened(bias), axes)).astype(x.dtype)

    def running(given: jax.Array, latest: jax.Array) -> jax.Array:
        return float(momentum) * widened(given) + float(1 - momentum) * latest

    if is_test:
        return [normalised(wide - lax.expand_dims(widened(mean), axes), widened(variance))]
    batch_mean = lax.reduce_sum(wide, axes) / count
    centred = wide - lax.expand_dims(batch_mean, axes)
    batch_variance = lax.reduce_sum(centred * centred, axes) / count
    statistics = [batch_mean, batch_variance, running(mean, batch_mean), running(variance, batch_variance)]
    return [normalised(centred, batch_variance), *(statistic.astype(scale.dtype) for statistic in statistics)]


@lowering("batch_norm_grad")
def _batch_norm_grad(
    dy: jax.Array,
    x: jax.Array,
    scale: jax.Array,
    save_mean: jax.Array,
    save_variance: jax.Array,
    epsilon: float,
    data_layout: DataLayout,
) -> list[jax.Array]:
    axes, dy = batch_axes(x.ndim, data_layout), widened(dy)
    count = float(math.prod(x.shape[axis] for axis in axes))

    def spread(per_channel: jax.Array) -> jax.Array:
        return lax.expand_dims(widened(per_channel), axes)

    r = lax.rsqrt(spread(save_variance) + float(epsilon))
    h = (widened(x) - spread(save_mean)) * r
    dscale, dbias = lax.reduce_sum(dy * h, axes), lax.reduce_sum(dy, axes)
    dx = spread(scale) * r * (dy - spread(dbias / count) - h * spread(dscale / count))
    return [dx.astype(x.dtype), dscale.astype(scale.dtype), dbias.astype(scale.dtype)]
