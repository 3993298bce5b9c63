"""Flax's Linen modules."""

from typing import Any

import jax
import jax.numpy as jnp
import optax
from flax import linen as nn
from flax.training.train_state import TrainState

from .. import Call
from .._data import labels, normal


class _Block(nn.Module):
    dtype: Any = jnp.float32

    @nn.compact
    def __call__(self, x: jax.Array) -> Any:
        attention = nn.MultiHeadDotProductAttention(num_heads=4, dtype=self.dtype)
        x = x + attention(nn.LayerNorm(dtype=self.dtype)(x), mask=nn.make_causal_mask(x[..., 0]))
        hidden = nn.gelu(nn.Dense(64, dtype=self.dtype)(nn.LayerNorm(dtype=self.dtype)(x)))
        return x + nn.Dense(x.shape[-1], dtype=self.dtype)(hidden)


class _Cnn(nn.Module):
    @nn.compact
    def __call__(self, x: jax.Array) -> Any:
        for features in (8, 16):
            x = nn.avg_pool(nn.relu(nn.Conv(features, kernel_size=(3, 3))(x)), window_shape=(2, 2), strides=(2, 2))
        return nn.Dense(10)(nn.relu(nn.Dense(32)(x.reshape(len(x), -1))))


def _applied(model: nn.Module, x: jax.Array) -> Call:
    return model.apply, model.init(jax.random.key(0), x), x


def attention() -> Call:
    return _applied(_Block(), normal(2, 12, 32))


def attention_in_bfloat16() -> Call:
    return _applied(_Block(jnp.bfloat16), normal(2, 12, 32, dtype=jnp.bfloat16))


def attention_gradient() -> Call:
    apply, variables, x = attention()
    return jax.grad(lambda variables, x: jnp.mean(apply(variables, x) ** 2)), variables, x


def cnn_training_step() -> Call:
    apply, variables, images = _applied(_Cnn(), normal(4, 12, 12, 1))
    state = TrainState.create(apply_fn=apply, params=variables["params"], tx=optax.sgd(0.01, momentum=0.9))

    def step(state: Any, images: jax.Array, targets: jax.Array) -> Any:
        def loss(params: Any) -> Any:
            logits = state.apply_fn({"params": params}, images)
            return optax.softmax_cross_entropy_with_integer_labels(logits, targets).mean()

        return state.apply_gradients(grads=jax.grad(loss)(state.params))

    return step, state, images, labels(4, classes=10)


def dropout_with_batch_norm() -> Call:
    class Model(nn.Module):
        @nn.compact
        def __call__(self, x: jax.Array, train: bool) -> Any:
            x = nn.relu(nn.BatchNorm(use_running_average=not train)(nn.Dense(32)(x)))
            return nn.Dense(4)(nn.Dropout(0.2, deterministic=not train)(x))

    def forward(variables: Any, x: jax.Array, key: jax.Array) -> Any:
        return Model().apply(variables, x, train=True, rngs={"dropout": key}, mutable=["batch_stats"])

    x = normal(16, 8)
    return forward, Model().init(jax.random.key(0), x, train=False), x, jax.random.key(1)


def dropout_with_rbg() -> Call:
    def forward(x: jax.Array, key: jax.Array) -> Any:
        return nn.Dropout(0.1, deterministic=False).apply({}, x, rngs={"dropout": key})

    return forward, normal(16, 32), jax.random.key(0, impl="rbg")


def scan_with_remat() -> Call:
    class Layer(nn.Module):
        @nn.compact
        def __call__(self, x: jax.Array, _: None) -> Any:
            return x + nn.tanh(nn.Dense(16)(x)), None

    stack = nn.scan(nn.remat(Layer), variable_axes={"params": 0}, split_rngs={"params": True}, length=6)()
    x = normal(4, 16)
    loss = jax.value_and_grad(lambda variables, x: jnp.mean(stack.apply(variables, x, None)[0] ** 2))
    return loss, stack.init(jax.random.key(0), x, None), x


def bidirectional_gru() -> Call:
    return _applied(nn.Bidirectional(nn.RNN(nn.GRUCell(16)), nn.RNN(nn.GRUCell(16))), normal(2, 10, 8))


def float8_dense() -> Call:
    return _applied(nn.Dense(16, dot_general_cls=nn.Fp8DotGeneralOp), normal(8, 32))


def language_model_loss() -> Call:
    class Model(nn.Module):
        @nn.compact
        def __call__(self, tokens: jax.Array) -> Any:
            embed = nn.Embed(20, 16)
            return embed.attend(nn.RMSNorm()(nn.RNN(nn.OptimizedLSTMCell(16))(embed(tokens))))

    def loss(variables: Any, tokens: jax.Array) -> Any:
        return optax.softmax_cross_entropy_with_integer_labels(apply(variables, tokens[:, :-1]), tokens[:, 1:]).mean()

    apply, variables, tokens = _applied(Model(), labels(4, 9, classes=20))
    return jax.value_and_grad(loss), variables, tokens
