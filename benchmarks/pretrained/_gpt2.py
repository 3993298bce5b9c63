"""GPT-2: the logits of a whole text, and decoding token by token with a cache of keys and values."""

import jax
import jax.numpy as jnp
from jax import lax

from ._layers import Weights, attention, layer_norm, numbered, under

_HEADS = 12
_EPSILON = 1e-5

STEPS = 8

#: The keys and the values of each layer, as [position, feature].
Cache = list[tuple[jax.Array, jax.Array]]


def _dense(w: Weights, x: jax.Array) -> jax.Array:
    return x @ w["weight"] + w["bias"]


def _states(
    weights: Weights, tokens: jax.Array, start: int | jax.Array, cache: Cache | None
) -> tuple[jax.Array, Cache]:
    """Of tokens that stand at `start` and after. They see each other, and what the cache holds before them."""
    positions = start + jnp.arange(len(tokens))
    x = weights["wte.weight"][tokens] + weights["wpe.weight"][positions]
    updated = []
    for i, w in enumerate(numbered(weights, "h")):
        q, k, v = jnp.split(_dense(under(w, "attn.c_attn"), layer_norm(under(w, "ln_1"), x, _EPSILON)), 3, axis=-1)
        if cache is not None:
            k, v = (
                lax.dynamic_update_slice_in_dim(old, new, start, 0) for old, new in zip(cache[i], (k, v), strict=True)
            )
        updated.append((k, v))
        x += _dense(under(w, "attn.c_proj"), attention(q, k, v, jnp.arange(len(k)) <= positions[:, None], _HEADS))
        inner = jax.nn.gelu(_dense(under(w, "mlp.c_fc"), layer_norm(under(w, "ln_2"), x, _EPSILON)))
        x += _dense(under(w, "mlp.c_proj"), inner)
    return layer_norm(under(weights, "ln_f"), x, _EPSILON), updated


def logits(weights: Weights, tokens: jax.Array) -> jax.Array:
    return _states(weights, tokens, 0, None)[0] @ weights["wte.weight"].T


def _prefilled(weights: Weights, tokens: jax.Array) -> Cache:
    """With room for `STEPS` more tokens."""
    table = weights["wte.weight"]
    empty = jnp.zeros((len(tokens) + STEPS, table.shape[1]), table.dtype)
    return _states(weights, tokens, 0, [(empty, empty)] * len(numbered(weights, "h")))[1]


def _step(weights: Weights, cache: Cache, token: jax.Array, position: jax.Array) -> tuple[Cache, jax.Array]:
    x, cache = _states(weights, token[None], position, cache)
    return cache, weights["wte.weight"] @ x[0]


def decode(weights: Weights, prompt: jax.Array) -> tuple[jax.Array, jax.Array]:
    """The next `STEPS` tokens, each the likeliest, and the logits that they were chosen by."""

    def step(
        carry: tuple[Cache, jax.Array], position: jax.Array
    ) -> tuple[tuple[Cache, jax.Array], tuple[jax.Array, jax.Array]]:
        cache, scores = _step(weights, *carry, position)
        token = jnp.argmax(scores).astype(prompt.dtype)
        return (cache, token), (token, scores)

    first = (_prefilled(weights, prompt[:-1]), prompt[-1])
    return lax.scan(step, first, len(prompt) - 1 + jnp.arange(STEPS))[1]


def decode_given(weights: Weights, tokens: jax.Array) -> jax.Array:
    """The same loop over the last `STEPS` of `tokens`, so that no near tie between two logits can change its course."""
    start = len(tokens) - STEPS
    given = (tokens[start:], start + jnp.arange(STEPS))
    return lax.scan(lambda cache, each: _step(weights, cache, *each), _prefilled(weights, tokens[:start]), given)[1]
