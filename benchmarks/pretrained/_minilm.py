"""MiniLM, a BERT encoder of sentences, and a step of fine-tuning it."""

from typing import Any

import jax
import jax.numpy as jnp
import optax

from ._layers import Weights, attention, layer_norm, numbered, under, widened

_HEADS = 12
_EPSILON = 1e-12

OPTIMIZER = optax.adamw(2e-5, weight_decay=0.01)


def _dense(w: Weights, x: jax.Array) -> jax.Array:
    return x @ w["weight"].T + w["bias"]


def _added_and_normed(w: Weights, x: jax.Array, residual: jax.Array) -> jax.Array:
    return layer_norm(under(w, "LayerNorm"), _dense(under(w, "dense"), x) + residual, _EPSILON)


def encode(weights: Weights, tokens: jax.Array, is_text: jax.Array) -> tuple[jax.Array, jax.Array]:
    """The state of each token, and the embedding of the whole text. `is_text` is false for padding."""
    w = under(weights, "embeddings")
    x = w["word_embeddings.weight"][tokens] + w["position_embeddings.weight"][: len(tokens)]
    x = layer_norm(under(w, "LayerNorm"), x + w["token_type_embeddings.weight"][0], _EPSILON)
    for w in numbered(weights, "encoder.layer"):
        q, k, v = (_dense(under(w, f"attention.self.{name}"), x) for name in ("query", "key", "value"))
        x = _added_and_normed(under(w, "attention.output"), attention(q, k, v, is_text, _HEADS), x)
        inner = jax.nn.gelu(_dense(under(w, "intermediate.dense"), x), approximate=False)
        x = _added_and_normed(under(w, "output"), inner, x)
    mean = (widened(x) * is_text[:, None]).sum(0) / is_text.sum()
    return x, mean / jnp.linalg.norm(mean)


def fine_tune(
    weights: Weights, state: Any, tokens: jax.Array, is_text: jax.Array, *, dtype: str
) -> tuple[Weights, Any, jax.Array]:
    """Teaches it that rows 0 and 1 of `tokens` belong together, and rows 2 and 3, and so on.

    The model computes in `dtype`. The weights and the optimizer's state keep their own dtype.
    """

    def loss_of(weights: Weights) -> jax.Array:
        cast = {name: x.astype(dtype) for name, x in weights.items()}
        _, embeddings = jax.vmap(encode, (None, 0, 0))(cast, tokens, is_text)
        scores = 20 * embeddings[0::2] @ embeddings[1::2].T
        return jnp.mean(optax.softmax_cross_entropy_with_integer_labels(scores, jnp.arange(len(scores))))

    loss, gradients = jax.value_and_grad(loss_of)(weights)
    updates, state = OPTIMIZER.update(gradients, state, weights)
    return optax.apply_updates(weights, updates), state, loss
