"""SmolLM2, which has Llama's architecture: rotary positions, grouped queries, RMS norms and gated MLPs."""

import jax
import jax.numpy as jnp

from ._layers import Weights, numbered, widened

_HEAD_SIZE = 64
_EPSILON = 1e-5
_LONGEST_WAVE = 100_000.0


def _rms_norm(scale: jax.Array, x: jax.Array) -> jax.Array:
    wide = widened(x)
    return scale * (wide * jax.lax.rsqrt(jnp.square(wide).mean(-1, keepdims=True) + _EPSILON)).astype(x.dtype)


def logits(weights: Weights, tokens: jax.Array) -> jax.Array:
    x = weights["embed_tokens.weight"][tokens]
    frequencies = _LONGEST_WAVE ** -(jnp.arange(0, _HEAD_SIZE, 2, widened(x).dtype) / _HEAD_SIZE)
    angles = jnp.arange(len(tokens))[:, None, None] * frequencies
    cos, sin = jnp.cos(angles).astype(x.dtype), jnp.sin(angles).astype(x.dtype)

    def rotated(heads: jax.Array) -> jax.Array:
        a, b = jnp.split(heads, 2, axis=-1)
        return jnp.concatenate([a * cos - b * sin, b * cos + a * sin], axis=-1)

    for w in numbered(weights, "layers"):
        y = _rms_norm(w["input_layernorm.weight"], x)
        q, k, v = ((y @ w[f"self_attn.{name}_proj.weight"].T).reshape(len(y), -1, _HEAD_SIZE) for name in "qkv")
        attended = jax.nn.dot_product_attention(rotated(q), rotated(k), v, is_causal=True)
        x += attended.reshape(x.shape) @ w["self_attn.o_proj.weight"].T
        y = _rms_norm(w["post_attention_layernorm.weight"], x)
        gated = jax.nn.silu(y @ w["mlp.gate_proj.weight"].T) * (y @ w["mlp.up_proj.weight"].T)
        x += gated @ w["mlp.down_proj.weight"].T
    return _rms_norm(weights["norm.weight"], x) @ weights["embed_tokens.weight"].T
