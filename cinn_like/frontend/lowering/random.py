"""Random tensors. 16-bit floats are drawn in float32: JAX would give them as few random bits as they have digits."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from cinn_like.ir import Shape
from cinn_like.ir.dtypes import Array, DType, accumulator, bit_width
from cinn_like.ops import Context
from cinn_like.ops.random import diagonal_positions
from ..functions import lowering
from ._conversions import on_host


def _key(seed: int) -> jax.Array:
    """Without x64, `jax.random.key` would drop the upper half of the seed."""
    if jax.config.values["jax_enable_x64"]:
        return jax.random.key(seed)
    key: jax.Array = jax.random.wrap_key_data(jnp.asarray(np.array(divmod(seed % 2**64, 2**32), np.uint32)))
    return key


@lowering("gaussian_random", context=True)
def _gaussian_random(ctx: Context, mean: float, std: float, seed: int, **_: Any) -> jax.Array:
    standard = jax.random.normal(_key(seed), ctx.out.shape, accumulator(ctx.out.dtype))
    return (float(mean) + float(std) * standard).astype(ctx.out.dtype)


def _ends(start: float, stop: float, dtype: DType) -> tuple[Array, Array]:
    """The first and last number of `dtype` in [start, stop), and below `stop` as the dtype rounds it."""
    nearest, up = np.array(start).astype(dtype), np.array(np.inf, dtype)
    first = nearest if float(nearest) >= start else np.nextafter(nearest, up)
    if float(first) >= stop:
        return nearest, nearest
    return first, np.maximum(first, np.nextafter(np.array(stop).astype(dtype), -up))


@lowering("uniform_random", context=True)
def _uniform_random(
    ctx: Context, min: float, max: float, seed: int, diag_num: int, diag_step: int, diag_val: float, **_: Any
) -> jax.Array:
    standard = jax.random.uniform(_key(seed), (ctx.out.size,), accumulator(ctx.out.dtype), -1, 1)
    # Each end is halved first, since max - min can overflow.
    flat = ((min / 2 + max / 2) + (max / 2 - min / 2) * standard).astype(ctx.out.dtype)
    first, last = _ends(float(min), float(max), ctx.out.dtype)
    flat = lax.clamp(first, flat, last)
    if diag_num:
        flat = flat.at[diagonal_positions(diag_num, diag_step)].set(on_host(diag_val, ctx.out.dtype))
    return flat.reshape(ctx.out.shape)


def _by_rejection(key: jax.Array, shape: Shape, largest: int, dtype: DType) -> jax.Array:
    """Unsigned integers up to `largest`: as many random bits as that needs, drawn again where they exceed it."""
    limit, mask = dtype.type(largest), dtype.type(2 ** largest.bit_length() - 1)

    def redraw(state: tuple[Any, jax.Array, jax.Array]) -> tuple[Any, jax.Array, jax.Array]:
        attempt, values, pending = state
        values = lax.select(pending, jax.random.bits(jax.random.fold_in(key, attempt), shape, dtype) & mask, values)
        return attempt + 1, values, values > limit

    return lax.while_loop(lambda state: state[2].any(), redraw, (0, jnp.zeros(shape, dtype), jnp.ones(shape, bool)))[1]


@lowering("randint", context=True)
def _randint(ctx: Context, min: int, max: int, seed: int, **_: Any) -> jax.Array:
    key, span, bits = _key(seed), max - min, bit_width(ctx.out.dtype)
    # jax.random.randint takes a remainder, which by its own docs is biased for a wide span.
    if span < 2 ** (bits // 2):
        offsets = jax.random.randint(key, ctx.out.shape, 0, span, ctx.out.dtype)
    else:
        offsets = _by_rejection(key, ctx.out.shape, span - 1, np.dtype(f"uint{bits}")).astype(ctx.out.dtype)
    return offsets + jnp.asarray(min, ctx.out.dtype)


@lowering("rng_bit_generator", context=True)
def _rng_bit_generator(ctx: Context, seed: int, algorithm: str, in_two_calls: bool, **_: Any) -> jax.Array:
    state, shape = jnp.asarray(np.array([seed % 2**64, 0], np.uint64), np.uint64), ctx.out.shape
    generate = functools.partial(
        lax.rng_bit_generator, dtype=ctx.out.dtype, algorithm=lax.RandomAlgorithm[f"RNG_{algorithm}"]
    )
    bits: jax.Array
    state, bits = generate(state, (shape[0] // 2, *shape[1:]) if in_two_calls else shape)
    return lax.concatenate([bits, generate(state, (shape[0] - len(bits), *shape[1:]))[1]], 0) if in_two_calls else bits
