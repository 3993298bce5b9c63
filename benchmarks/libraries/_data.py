"""Seeded data for the programs."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np


def normal(*shape: int, seed: int = 0, dtype: Any = jnp.float32) -> jax.Array:
    return jnp.asarray(np.random.default_rng([seed, *shape]).normal(size=shape), dtype)


def labels(*shape: int, classes: int) -> jax.Array:
    return jnp.asarray(np.random.default_rng(shape).integers(classes, size=shape), jnp.int32)


def positive_definite(rows: int) -> jax.Array:
    a = normal(rows, rows)
    return a @ a.T / rows + jnp.eye(rows)
