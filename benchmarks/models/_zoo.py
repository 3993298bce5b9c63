"""Programs as users write them, with Equinox and Optax where they would."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import optax
from jax.experimental.ode import odeint

Key = jax.Array


@dataclass(frozen=True)
class Model:
    function: Callable[..., Any]
    #: The first is a network, if there is one.
    arguments: tuple[Any, ...]
    #: Finds a network's first layer, which has a `weight` and a `bias`.
    first_layer: Callable[[Any], Any] | None = None

    def astype(self, dtype: str) -> "Model":
        cast = jax.tree.map(lambda x: x.astype(dtype) if eqx.is_inexact_array(x) else x, self.arguments)
        return dataclasses.replace(self, arguments=cast)


def _batched(network: Any, x: jax.Array) -> Any:
    return jax.vmap(network)(x)


def mlp(key: Key) -> Model:
    first, second = jax.random.split(key)
    network = eqx.nn.MLP(256, 256, 256, depth=7, key=first)
    # Equinox's own initialiser shrinks the signal in each layer, until the last biases are all that is left of it.
    # These factors give He's weights, and biases with a standard deviation of 0.1.
    network = jax.tree.map(lambda x: x * (6**0.5 if x.ndim == 2 else 2.77) if eqx.is_array(x) else x, network)
    return Model(_batched, (network, jax.random.normal(second, (32, 256))), lambda n: n.layers[0])


class Block(eqx.Module):
    attention: eqx.nn.MultiheadAttention
    mlp: eqx.nn.MLP
    norms: list[eqx.nn.LayerNorm]

    def __init__(self, width: int, key: Key) -> None:
        first, second = jax.random.split(key)
        biases = dict.fromkeys(("use_query_bias", "use_key_bias", "use_value_bias", "use_output_bias"), True)
        self.attention = eqx.nn.MultiheadAttention(4, width, **biases, key=first)
        self.mlp = eqx.nn.MLP(width, width, 4 * width, depth=1, activation=jax.nn.gelu, key=second)
        self.norms = [eqx.nn.LayerNorm(width) for _ in range(2)]

    def __call__(self, x: jax.Array) -> jax.Array:
        h = jax.vmap(self.norms[0])(x)
        x = x + self.attention(h, h, h, mask=jnp.tri(len(x), dtype=bool))
        return x + jax.vmap(self.mlp)(jax.vmap(self.norms[1])(x))


class Transformer(eqx.Module):
    embedding: eqx.nn.Linear
    blocks: list[Block]

    def __init__(self, width: int, depth: int, key: Key) -> None:
        first, *others = jax.random.split(key, depth + 1)
        self.embedding = eqx.nn.Linear(16, width, key=first)
        self.blocks = [Block(width, each) for each in others]

    def __call__(self, x: jax.Array) -> jax.Array:
        x = jax.vmap(self.embedding)(x)
        for block in self.blocks:
            x = block(x)
        return x


def transformer(key: Key, width: int = 64, depth: int = 4) -> Model:
    first, second = jax.random.split(key)
    return Model(
        _batched, (Transformer(width, depth, first), jax.random.normal(second, (2, 16, 16))), lambda n: n.embedding
    )


def training_step(key: Key, width: int = 64, depth: int = 4) -> Model:
    """The first step of Adam, in which a gradient that is only rounding noise still gives a full update."""
    forward, optimizer = transformer(key, width, depth), optax.adam(1e-3)
    network, x = forward.arguments

    def loss_of(network: Transformer, x: jax.Array, labels: jax.Array) -> Any:
        return optax.softmax_cross_entropy_with_integer_labels(_batched(network, x), labels).mean()

    def step(network: Transformer, state: Any, x: jax.Array, labels: jax.Array) -> Any:
        differentiated: Any = eqx.filter_value_and_grad(loss_of)
        loss, gradients = differentiated(network, x, labels)
        updates, state = optimizer.update(gradients, state)
        return loss, eqx.filter(eqx.apply_updates(network, updates), eqx.is_array), state

    state = optimizer.init(eqx.filter(network, eqx.is_array))
    return Model(step, (network, state, x, jax.random.randint(key, x.shape[:2], 0, width)), forward.first_layer)


def convolutions(key: Key) -> Model:
    """With a skip connection around each block, since a batch norm undoes any scale or bias that comes before it."""
    *keys, last = jax.random.split(key, 6)
    stem = eqx.nn.Conv2d(3, 16, 3, padding=1, key=keys[0])
    blocks = [
        (eqx.nn.Conv2d(16, 16, 3, padding=1, key=each), jnp.ones((16, 1, 1)), jnp.zeros((16, 1, 1)))
        for each in keys[1:]
    ]

    def forward(network: Any, x: Any) -> Any:
        x = _batched(network[0], x)
        for convolution, scale, shift in network[1]:
            x = x + jax.nn.relu(jax.nn.standardize(_batched(convolution, x), axis=(0, 2, 3)) * scale + shift)
        return x

    return Model(forward, ((stem, blocks), jax.random.normal(last, (4, 3, 16, 16))), lambda n: n[0])


def lstm(key: Key) -> Model:
    keys = jax.random.split(key, 3)

    def forward(network: Any, xs: jax.Array) -> Any:
        def trip(state: Any, x: jax.Array) -> Any:
            return (state := network[1](network[0](x), state)), state[0]

        return jax.vmap(lambda sequence: jax.lax.scan(trip, (jnp.zeros(64, xs.dtype),) * 2, sequence)[1])(xs)

    network = (eqx.nn.Linear(16, 64, key=keys[0]), eqx.nn.LSTMCell(64, 64, key=keys[1]))
    return Model(forward, (network, jax.random.normal(keys[2], (4, 50, 16))), lambda n: n[0])


def routing(key: Key) -> Model:
    keys = jax.random.split(key, 4)
    experts = eqx.filter_vmap(lambda each: eqx.nn.MLP(64, 64, 128, 1, key=each))(jax.random.split(keys[0], 8))
    network = (eqx.nn.Linear(16, 64, key=keys[1]), eqx.nn.Linear(64, 8, key=keys[2]), experts)

    def token(network: Any, x: jax.Array) -> Any:
        h = network[0](x)
        scores, chosen = jax.lax.top_k(network[1](h), 2)
        outputs = eqx.filter_vmap(lambda expert: expert(h))(network[2])
        return h + jax.nn.softmax(scores) @ outputs[chosen]

    def forward(network: Any, xs: jax.Array) -> Any:
        return jax.vmap(lambda x: token(network, x))(xs)

    return Model(forward, (network, jax.random.normal(keys[3], (64, 16))), lambda n: n[0])


def conjugate_gradients(key: Key) -> Model:
    first, second = jax.random.split(key)
    root = jax.random.normal(first, (64, 64)) / 8

    def solve(a: jax.Array, b: jax.Array) -> Any:
        return jax.scipy.sparse.linalg.cg(a, b, maxiter=100)[0]

    return Model(solve, (root @ root.T + jnp.eye(64), jax.random.normal(second, (64,))))


def _pendulums(state: jax.Array, _: Any = None) -> jax.Array:
    return jnp.stack([state[1], -jnp.sin(state[0]) - state[1] / 4])


def runge_kutta(key: Key) -> Model:
    def step(y: jax.Array, _: None) -> tuple[jax.Array, jax.Array]:
        k1 = _pendulums(y)
        k2 = _pendulums(y + 0.05 * k1)
        k3 = _pendulums(y + 0.05 * k2)
        k4 = _pendulums(y + 0.1 * k3)
        return (y := y + 0.1 / 6 * (k1 + 2 * k2 + 2 * k3 + k4)), y

    return Model(lambda y: jax.lax.scan(step, y, length=50)[1], (jax.random.normal(key, (2, 32)),))


def adaptive_ode(key: Key) -> Model:
    def solve(y: jax.Array, times: jax.Array) -> Any:
        tolerance = max(1e-5, 4 * float(jnp.finfo(y.dtype).eps))
        return odeint(_pendulums, y, times, rtol=tolerance, atol=tolerance)

    return Model(solve, (jax.random.normal(key, (2, 32)), jnp.linspace(0, 2, 3)))


def sampling(key: Key) -> Model:
    def draw(key: Key, logits: jax.Array) -> Any:
        keys = jax.random.split(key, 4)
        noisy = logits + jax.random.normal(keys[0], logits.shape, logits.dtype)
        kept = jnp.where(jax.random.bernoulli(keys[1], 0.9, logits.shape), noisy / 0.9, 0)
        return kept, jax.random.categorical(keys[2], logits / 0.8), jax.random.permutation(keys[3], 100)

    return Model(draw, (key, jax.random.normal(key, (64, 100))))


MODELS: dict[str, Callable[[Key], Model]] = {
    each.__name__: each
    for each in (
        mlp,
        transformer,
        training_step,
        convolutions,
        lstm,
        routing,
        conjugate_gradients,
        runge_kutta,
        adaptive_ode,
        sampling,
    )
}
