"""What the models share. In 16 bits they keep the statistics of a norm, and a softmax, in float32, as is usual."""

import math

import jax
import jax.numpy as jnp

#: By the names that they have in the published checkpoint.
Weights = dict[str, jax.Array]


def under(weights: Weights, prefix: str) -> Weights:
    return {name.removeprefix(f"{prefix}."): x for name, x in weights.items() if name.startswith(f"{prefix}.")}


def numbered(weights: Weights, prefix: str) -> list[Weights]:
    """The weights under `prefix.0`, `prefix.1` and so on."""
    inner = under(weights, prefix)
    return [under(inner, str(i)) for i in range(len({name.split(".")[0] for name in inner}))]


def widened(x: jax.Array) -> jax.Array:
    return x.astype(jnp.promote_types(x.dtype, jnp.float32))


def layer_norm(w: Weights, x: jax.Array, epsilon: float) -> jax.Array:
    wide = widened(x)
    centered = wide - wide.mean(-1, keepdims=True)
    normal = centered * jax.lax.rsqrt(jnp.square(centered).mean(-1, keepdims=True) + epsilon)
    return (normal * w["weight"] + w["bias"]).astype(x.dtype)


def attention(q: jax.Array, k: jax.Array, v: jax.Array, is_seen: jax.Array, heads: int) -> jax.Array:
    """Of arrays of [token, feature]. `is_seen` broadcasts to [query, key]."""
    q, k, v = (x.reshape(len(x), heads, -1) for x in (q, k, v))
    scores = widened(jnp.einsum("qhd,khd->hqk", q, k)) / math.sqrt(q.shape[-1])
    shares = jax.nn.softmax(jnp.where(is_seen, scores, jnp.finfo(scores.dtype).min))
    return jnp.einsum("hqk,khd->qhd", shares.astype(v.dtype), v).reshape(len(q), -1)
