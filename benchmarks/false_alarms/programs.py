"""Draws programs and their data. A seed and a number name each."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from cinn_like.ir.dtypes import Array
from . import _data
from ._parts import CHANNELS, HEADS, LAYERS, SMALL_STEPS, Part, Weights

DTYPES = ("bfloat16", "float16", "float32")

#: Rows and features. The reference treats tensors of some thousands of elements in another way than small ones.
_SHAPES = ((4, 8), (8, 16), (16, 32), (24, 48), (2, 256), (256, 8), (96, 64), (40, 128), (320, 16))

_Function = Callable[[Weights, jax.Array], Any]


class Program(NamedTuple):
    fn: _Function
    dtype: str
    shape: tuple[int, int]
    #: The shapes of the weights that it uses.
    weights: dict[str, tuple[int, ...]]
    description: str


def _stacked(layers: list[Part], times: int = 1) -> Part:
    def stack(p: Weights, x: jax.Array) -> jax.Array:
        for layer in layers * times:
            x = layer(p, x)
        return x

    return stack


def _looped(layers: list[Part], trips: int) -> Part:
    return lambda p, x: lax.fori_loop(0, trips, lambda _, x: _stacked(layers)(p, x), x)


_MANY_STEPS = ((_stacked, 48, "times"), (_looped, 200, "trips of"))


def _gradients(network: Part) -> _Function:
    def loss(p: Weights, x: jax.Array) -> jax.Array:
        return jnp.square(network(p, x).astype(jnp.float32)).sum() / 64

    return jax.grad(loss, (0, 1))


def _descent(network: Part) -> _Function:
    """Most updates are lost in 16 bits, or nearly."""
    return lambda p, x: jax.tree.map(lambda w, slope: w - 0.01 * slope, (p, x), _gradients(network)(p, x))


def _weights_of(network: Part, dtype: str, shape: tuple[int, int]) -> dict[str, tuple[int, ...]]:
    """An unused weight would have a gradient of exactly 0, in which any noise is noticed."""
    width = shape[1]
    shapes = dict(w=(width, width), v=(width, width), bias=(width,), gain=(width,), kernel=(3, 3, CHANNELS, CHANNELS))
    used: dict[str, tuple[int, ...]] = {}

    class OnDemand(Weights):
        def __missing__(self, name: str) -> jax.Array:
            return jnp.zeros(used.setdefault(name, shapes[name]), dtype)

    jax.eval_shape(lambda: network(OnDemand(), jnp.zeros(shape, dtype)))
    return used


def _one_of(rng: np.random.Generator, choices: Any) -> Any:
    return list(choices)[rng.integers(len(choices))]


def program(seed: int, number: int) -> Program:
    rng = np.random.default_rng([seed, number])
    dtype, shape = DTYPES[number % len(DTYPES)], _one_of(rng, _SHAPES)
    form = _one_of(rng, ("stack", "stack", "repeated", "loop", "gradients", "descent", "small steps"))
    names = [_one_of(rng, LAYERS) for _ in range(rng.integers(3, 7) if form == "stack" else rng.integers(1, 3))]
    layers, words = [LAYERS[name] for name in names], ", ".join(names)
    if form == "repeated":
        body, words = _stacked(layers, times := _one_of(rng, (4, 8))), f"{times} times ({words})"
    elif form == "loop":
        body, words = _looped(layers, trips := _one_of(rng, (5, 12, 30))), f"{trips} trips of ({words})"
    elif form == "small steps":
        # A compiler may keep unrolled steps in float32, where a loop has to round after each.
        name, (repeat, times, how) = _one_of(rng, SMALL_STEPS), _one_of(rng, _MANY_STEPS)
        body, words = repeat([SMALL_STEPS[name]], times), f"{times} {how} ({name})"
        shape = _one_of(rng, ((8, 16), (72, 64)))
    else:
        body = _stacked(layers)
    if rng.random() < 0.6:
        head = _one_of(rng, HEADS)
        body, words = _stacked([body, HEADS[head]]), f"{words}, {head}"
    weights = _weights_of(body, dtype, shape)
    fn: _Function = body
    if form in ("gradients", "descent"):
        fn, words = (_gradients if form == "gradients" else _descent)(body), f"{form} of ({words})"
    return Program(fn, dtype, shape, weights, f"{dtype}{list(shape)}: {words}")


def arguments(seed: int, number: int, drawn: Program) -> tuple[tuple[dict[str, Array], Array], str]:
    """The weights and the input, and what they are like."""
    rng = np.random.default_rng([seed, number, 1])
    of_input, of_weights = _one_of(rng, _data.INPUTS), _one_of(rng, _data.WEIGHTS) if rng.random() < 0.6 else "normal"
    weights = {name: _data.weight(of_weights, rng, shape).astype(drawn.dtype) for name, shape in drawn.weights.items()}
    x = _data.INPUTS[of_input](rng, drawn.shape).astype(drawn.dtype, order="C")
    return (weights, x), f"input {of_input}, weights {of_weights}"
