"""The rest of JAX: attention, precisions, callbacks, refs, Pallas and sparse matrices."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.experimental import checkify, ode, sparse
from jax.experimental import pallas as pl

from .. import Call
from .._data import labels, normal


def _attention(dtype: Any) -> Call:
    heads = (normal(2, 16, 4, 8, seed=seed, dtype=dtype) for seed in range(3))
    return lambda q, k, v: jax.nn.dot_product_attention(q, k, v, is_causal=True), *heads


def attention() -> Call:
    return _attention(jnp.float32)


def attention_in_bfloat16() -> Call:
    return _attention(jnp.bfloat16)


def dot_algorithms() -> Call:
    def products(x: jax.Array, w: jax.Array) -> Any:
        return jnp.dot(x, w, precision="BF16_BF16_F32"), jnp.dot(x, w, precision="F32_F32_F32")

    return products, normal(8, 32), normal(32, 16)


def ragged_dot() -> Call:
    return lax.ragged_dot, normal(12, 8), normal(3, 8, 6), jnp.array([5, 3, 4])


def int8_matmul() -> Call:
    def product(x: jax.Array, weights: jax.Array) -> Any:
        scale = abs(x).max(1, keepdims=True) / 127
        return scale * jnp.dot(jnp.round(x / scale).astype(jnp.int8), weights, preferred_element_type=jnp.int32)

    return product, normal(8, 32), (labels(32, 16, classes=255) - 127).astype(jnp.int8)


def int4_weights() -> Call:
    weights = (labels(32, 16, classes=16) - 8).astype(jnp.int4)
    x, scales = normal(8, 32, dtype=jnp.bfloat16), abs(normal(16, dtype=jnp.bfloat16))
    return lambda x, weights, scales: x @ (weights.astype(x.dtype) * scales), x, weights, scales


def odeint() -> Call:
    def swing(y0: jax.Array, times: jax.Array, friction: jax.Array) -> Any:
        return ode.odeint(lambda y, t: jnp.stack([y[1], -friction * y[1] - 5 * jnp.sin(y[0])]), y0, times)

    return swing, jnp.array([2.0, 0.0]), jnp.linspace(0, 3, 10), jnp.array(0.25)


def draws() -> Call:
    def draw(key: jax.Array, logits: jax.Array) -> Any:
        keys = jax.random.split(key, 3)
        tokens, order = jax.random.categorical(keys[0], logits), jax.random.permutation(keys[1], 10)
        return tokens, order, jax.random.truncated_normal(keys[2], -2, 2, (16,))

    return draw, jax.random.key(0), normal(8, 20)


def quantiles() -> Call:
    return lambda x: jnp.quantile(x, jnp.array([0.1, 0.5, 0.9]), axis=0), normal(50, 4)


def histogram() -> Call:
    return lambda x: jnp.histogram(x, bins=10), normal(200)


def resize() -> Call:
    return lambda image: jax.image.resize(image, (7, 7, 3), "lanczos3"), normal(16, 16, 3)


def cumlogsumexp() -> Call:
    return lambda x: lax.cumlogsumexp(x, axis=1), normal(4, 16)


def nearest_neighbours() -> Call:
    return lambda queries, items: lax.approx_max_k(queries @ items.T, 5), normal(4, 16), normal(100, 16)


def sparse_product() -> Call:
    matrix = sparse.BCOO.fromdense(jnp.where(normal(12, 12) > 1, normal(12, 12), 0))
    return lambda matrix, x: matrix.T @ (matrix @ x), matrix, normal(12)


def checkified() -> Call:
    def pick(x: jax.Array, i: jax.Array) -> Any:
        checkify.check(jnp.all(i >= 0), "an index is negative")
        return jnp.sin(x[i])

    errors = checkify.user_checks | checkify.index_checks | checkify.float_checks
    return checkify.checkify(pick, errors), normal(16), labels(6, classes=16)


def debug_print() -> Call:
    def normalize(x: jax.Array) -> Any:
        jax.debug.print("norm: {}", jnp.linalg.norm(x))
        return x / jnp.linalg.norm(x)

    return normalize, normal(16)


def pure_callback() -> Call:
    return lambda x: 2 * jax.pure_callback(np.sinc, jax.ShapeDtypeStruct(x.shape, x.dtype), x + 1), normal(16)


def refs() -> Call:
    def running_mean(xs: jax.Array) -> Any:
        mean = jax.new_ref(jnp.zeros(xs.shape[1]))

        def update(i: jax.Array, _: None) -> None:
            mean[...] += (xs[i] - mean[...]) / (i + 1)

        lax.fori_loop(0, len(xs), update, None)
        return mean[...]

    return running_mean, normal(10, 6)


def pallas_softmax() -> Call:
    def kernel(x: Any, out: Any) -> None:
        out[...] = jax.nn.softmax(x[...])

    rows, out = pl.BlockSpec((4, 16), lambda i: (i, 0)), jax.ShapeDtypeStruct((16, 16), jnp.float32)
    return pl.pallas_call(kernel, out, grid=(4,), in_specs=[rows], out_specs=rows, interpret=True), normal(16, 16)


def symbolic_export() -> Call:
    batch = jax.ShapeDtypeStruct(jax.export.symbolic_shape("b, 8"), jnp.float32)
    return jax.export.export(jax.jit(lambda x: jnp.tanh(x - x.mean(0))))(batch).call, normal(5, 8)
