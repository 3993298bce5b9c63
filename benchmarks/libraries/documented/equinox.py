"""Equinox's layers, errors and debugging tools."""

from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import optax

from .. import Call
from .._data import labels, normal


def training_step() -> Call:
    model, optimizer = eqx.nn.MLP(8, 3, 32, depth=2, activation=jax.nn.gelu, key=jax.random.key(0)), optax.adam(1e-3)

    def step(model: Any, state: Any, x: jax.Array, y: jax.Array) -> Any:
        def loss(model: Any) -> Any:
            return optax.softmax_cross_entropy_with_integer_labels(jax.vmap(model)(x), y).mean()

        differentiated: Any = eqx.filter_value_and_grad(loss)
        value, gradients = differentiated(model)
        updates, state = optimizer.update(gradients, state)
        return value, eqx.filter(eqx.apply_updates(model, updates), eqx.is_array), state

    return step, model, optimizer.init(eqx.filter(model, eqx.is_array)), normal(16, 8), labels(16, classes=3)


def error_if() -> Call:
    return lambda x: jnp.log(eqx.error_if(x, x <= 0, "x must be positive")), jnp.linspace(0.5, 4, 16)


def attention_with_rotary_embeddings() -> Call:
    def attend(layer: Any, x: jax.Array) -> Any:
        rotate = jax.vmap(eqx.nn.RotaryPositionalEmbedding(8), in_axes=1, out_axes=1)
        return layer(x, x, x, process_heads=lambda q, k, v: (rotate(q), rotate(k), v))

    return attend, eqx.nn.MultiheadAttention(4, 32, key=jax.random.key(0)), normal(10, 32)


def stateful_spectral_norm() -> Call:
    first, second = jax.random.split(jax.random.key(0))
    layer, state = eqx.nn.make_with_state(eqx.nn.SpectralNorm)(eqx.nn.Linear(8, 8, key=first), "weight", key=second)
    return lambda layer, state, x: layer(x, state), layer, state, normal(8)


def upsampling_block() -> Call:
    first, second = jax.random.split(jax.random.key(0))
    layers: Any = [
        eqx.nn.Conv2d(3, 8, 3, padding=1, key=first),
        eqx.nn.GroupNorm(2, 8),
        eqx.nn.MaxPool2d(2, 2),
        eqx.nn.ConvTranspose2d(8, 3, 4, stride=2, padding=1, key=second),
    ]
    return lambda model, x: jax.vmap(model)(x), eqx.nn.Sequential(layers), normal(2, 3, 8, 8)
