"""The pieces that programs are made of. A layer keeps the shape of its input, which is [row, feature]."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import lax

#: Two square matrices `w` and `v`, two vectors `bias` and `gain`, and a `kernel` of 3 by 3 cells and 8 channels.
Weights = dict[str, jax.Array]
Part = Callable[[Weights, jax.Array], jax.Array]

CHANNELS = 8


def _wide(x: jax.Array) -> jax.Array:
    return x.astype(jnp.float32)


def _narrow_sum(x: jax.Array, axis: int) -> jax.Array:
    """In the dtype of `x`. `jnp.sum` would add up in float32."""
    total: jax.Array = lax.reduce(x, jnp.zeros((), x.dtype), lax.add, (axis,))
    return total


def _dense(activation: Callable[[jax.Array], jax.Array]) -> Part:
    return lambda p, x: activation(x @ p["w"] + p["bias"])


def _attention(p: Weights, x: jax.Array) -> jax.Array:
    """All of it is in the dtype of `x`."""
    scores = (x @ p["w"]) @ x.T / x.shape[1] ** 0.5
    return x + jax.nn.softmax(jnp.where(jnp.tri(len(x), dtype=bool), scores, -1e4)) @ (x @ p["v"])


def _library_attention(p: Weights, x: jax.Array) -> jax.Array:
    q, k, v = (_wide(y).reshape(len(x), 2, -1) for y in (x @ p["w"], x, x @ p["v"]))
    return jax.nn.dot_product_attention(q, k, v).reshape(x.shape).astype(x.dtype)


def _standardized(x: jax.Array, axis: int) -> jax.Array:
    centered = x - x.mean(axis, keepdims=True)
    return centered / jnp.sqrt(jnp.square(centered).mean(axis, keepdims=True) + 1e-3)


def _rms_norm(p: Weights, x: jax.Array) -> jax.Array:
    return (x * lax.rsqrt(jnp.square(_wide(x)).mean(1, keepdims=True) + 1e-6)).astype(x.dtype) * p["gain"]


def _as_image(x: jax.Array) -> jax.Array:
    return x.reshape(1, len(x), -1, CHANNELS)


def _convolution(p: Weights, x: jax.Array) -> jax.Array:
    y = lax.conv_general_dilated(_as_image(x), p["kernel"], (1, 1), "SAME", dimension_numbers=("NHWC", "HWIO", "NHWC"))
    return jax.nn.relu(y.reshape(x.shape) + p["bias"])


def _average_pool(p: Weights, x: jax.Array) -> jax.Array:
    sums: jax.Array = lax.reduce_window(_as_image(x), 0.0, lax.add, (1, 3, 3, 1), (1, 1, 1, 1), "SAME")
    return sums.reshape(x.shape) / 9


def _rotary(p: Weights, x: jax.Array) -> jax.Array:
    a, b = jnp.split(x, 2, axis=1)
    angles = jnp.arange(len(x))[:, None] * 100.0 ** -jnp.linspace(0, 1, a.shape[1])
    cos, sin = jnp.cos(angles).astype(x.dtype), jnp.sin(angles).astype(x.dtype)
    return jnp.concatenate([a * cos - b * sin, b * cos + a * sin], axis=1)


LAYERS: dict[str, Part] = {
    "linear": lambda p, x: x @ p["w"],
    "relu": _dense(jax.nn.relu),
    "tanh": _dense(jnp.tanh),
    "gelu": _dense(jax.nn.gelu),
    "exact gelu": _dense(lambda x: jax.nn.gelu(x, approximate=False)),
    "sigmoid": _dense(jax.nn.sigmoid),
    "residual": lambda p, x: x + 0.1 * jax.nn.relu(x @ p["w"]) @ p["v"],
    "gated": lambda p, x: jax.nn.silu(x @ p["w"]) * jnp.tanh(x @ p["v"]),
    "wide product": lambda p, x: jnp.dot(x, p["w"], preferred_element_type=jnp.float32).astype(x.dtype) + p["bias"],
    "attention": _attention,
    "library attention": _library_attention,
    "layer norm": lambda p, x: (_standardized(_wide(x), 1) * p["gain"] + p["bias"]).astype(x.dtype),
    "narrow layer norm": lambda p, x: _standardized(x, 1) * p["gain"] + p["bias"],
    "batch norm": lambda p, x: _standardized(x, 0) * p["gain"] + p["bias"],
    "rms norm": _rms_norm,
    "convolution": _convolution,
    "average pool": _average_pool,
    "rotary": _rotary,
    # Constants that are rounded, or whose reciprocals are, move every element the same way.
    "thirds": lambda p, x: x / 3 * 2.9,
    "tenths": lambda p, x: x * 0.1 * 7 / 0.7,
    "decay": lambda p, x: 0.99 * x + 0.01 * p["bias"],
    # So does a denominator that a row, a column or the whole array shares.
    "softmax": lambda p, x: jax.nn.softmax(x) * x.shape[1],
    "shares": lambda p, x: x / (_narrow_sum(abs(x), 1)[:, None] / x.shape[1] + 0.01),
    "unit norm": lambda p, x: x / jnp.sqrt(jnp.square(x).mean() + 0.01),
    "one divisor": lambda p, x: x / (1.1 + abs(p["gain"][0])),
    "column divisors": lambda p, x: x / (0.7 + abs(p["gain"])),
    # A small term is lost beside a large one.
    "bias": lambda p, x: x + p["bias"],
    "large bias": lambda p, x: (x + 30 * p["bias"]) / 30,
    "nudge": lambda p, x: x + 0.003,
    "square root": lambda p, x: jnp.sqrt(x * x + 0.1),
    "softplus": lambda p, x: jax.nn.softplus(x),
    "exp and log": lambda p, x: jnp.log(jnp.exp(x / 8) + 0.3) * 3,
    "running mean": lambda p, x: jnp.cumsum(x, 0) / jnp.arange(1, len(x) + 1, dtype=x.dtype)[:, None],
}


#: Each changes its input so little that the same rounding error comes back hundreds of times.
SMALL_STEPS: dict[str, Part] = {
    "growth": lambda p, x: x + x / 700,
    "drift": lambda p, x: x + jnp.tanh(x) / 3000,
    "there and back": lambda p, x: x / 3 * 3.01,
    "relaxation": lambda p, x: x + (p["bias"] - x) / 300,
    "renormalizing": lambda p, x: x * lax.rsqrt(jnp.square(x).mean(1, keepdims=True) + 0.01),
    "slow layer": lambda p, x: x + x @ p["w"] / 500,
}


def _cross_entropy(p: Weights, x: jax.Array) -> jax.Array:
    return -(jax.nn.log_softmax(x @ p["v"]) * jax.nn.one_hot(jnp.arange(len(x)) % 5, x.shape[1], dtype=x.dtype)).sum(1)


def _stagnating_sum(p: Weights, x: jax.Array) -> jax.Array:
    """The total soon grows so large that each further term is rounded the same way, or lost."""
    return lax.scan(lambda total, row: (total + abs(row) / 3, None), 100 * abs(p["bias"]), x)[0]


def _moving_average(p: Weights, x: jax.Array) -> jax.Array:
    return lax.scan(lambda mean, row: (0.9 * mean + 0.1 * row,) * 2, p["bias"], x)[1]


def _recurrence(p: Weights, x: jax.Array) -> jax.Array:
    return lax.scan(lambda state, row: (jnp.tanh(state @ p["v"] / 3 + row),) * 2, p["bias"], x[:12])[1]


#: What is done with the last layer's result.
HEADS: dict[str, Part] = {
    "mean pool": lambda p, x: x.mean(0),
    "narrow column sums": lambda p, x: _narrow_sum(abs(x), 0),
    "narrow row sums": lambda p, x: _narrow_sum(x * x, 1),
    "narrow total": lambda p, x: _narrow_sum(abs(x).ravel() / 16, 0),
    "gram matrix": lambda p, x: x.T @ x / len(x),
    "one-sided product": lambda p, x: abs(x) @ abs(p["v"]),
    "long product": lambda p, x: (lambda y: y @ y.T)(abs(x).reshape(4, -1) / 8),
    "segment sums": lambda p, x: jax.ops.segment_sum(abs(x), jnp.arange(len(x)) % 3, 3),
    "variance": lambda p, x: x.var(1),
    "log softmax": lambda p, x: jax.nn.log_softmax(x @ p["v"]),
    "probabilities": lambda p, x: jax.nn.softmax(x @ p["v"]),
    "cross entropy": _cross_entropy,
    "squared error": lambda p, x: jnp.square(x - p["bias"]).mean(),
    "stagnating sum": _stagnating_sum,
    "moving average": _moving_average,
    "recurrence": _recurrence,
}
