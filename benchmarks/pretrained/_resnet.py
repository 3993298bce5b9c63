"""ResNet-18, which tells ImageNet's thousand classes apart."""

import jax
import jax.numpy as jnp
from jax import lax

from ._layers import Weights, numbered, under, widened


def _convolved(x: jax.Array, kernel: jax.Array, stride: int = 1) -> jax.Array:
    padding = [(kernel.shape[-1] // 2,) * 2] * 2
    return lax.conv_general_dilated(x, kernel, (stride, stride), padding, dimension_numbers=("NHWC", "OIHW", "NHWC"))


def _batch_norm(w: Weights, x: jax.Array) -> jax.Array:
    scale = w["weight"] * lax.rsqrt(widened(w["running_var"]) + 1e-5)
    return ((widened(x) - w["running_mean"]) * scale + w["bias"]).astype(x.dtype)


def _block(w: Weights, x: jax.Array) -> jax.Array:
    stride = 2 if "downsample.0.weight" in w else 1
    y = jax.nn.relu(_batch_norm(under(w, "bn1"), _convolved(x, w["conv1.weight"], stride)))
    y = _batch_norm(under(w, "bn2"), _convolved(y, w["conv2.weight"]))
    if stride > 1:
        x = _batch_norm(under(w, "downsample.1"), _convolved(x, w["downsample.0.weight"], stride))
    return jax.nn.relu(x + y)


def classify(weights: Weights, images: jax.Array) -> jax.Array:
    """The logits of images of [batch, height, width, color]."""
    x = jax.nn.relu(_batch_norm(under(weights, "bn1"), _convolved(images, weights["conv1.weight"], 2)))
    x = lax.reduce_window(x, -jnp.inf, lax.max, (1, 3, 3, 1), (1, 2, 2, 1), ((0, 0), (1, 1), (1, 1), (0, 0)))
    for stage in range(1, 5):
        for w in numbered(weights, f"layer{stage}"):
            x = _block(w, x)
    return x.mean((1, 2)) @ weights["fc.weight"].T + weights["fc.bias"]
