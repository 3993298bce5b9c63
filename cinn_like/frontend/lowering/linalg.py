"""Factorisations and solvers."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from cinn_like.ir.dtypes import INT32
from cinn_like.ops import Context
from cinn_like.ops.linalg import relative_cutoff
from ..functions import lowering
from ._conversions import broadcast

_factor = functools.partial(lax.linalg.cholesky, symmetrize_input=False)


@jax.custom_jvp
def _factor_of_lower_triangle(x: jax.Array) -> jax.Array:
    return _factor(x)


@_factor_of_lower_triangle.defjvp
def _with_mirrored_tangent(primals: tuple[jax.Array], tangents: tuple[jax.Array]) -> Any:
    """JAX's rule assumes a symmetric tangent. Mirroring x itself would hide a backend that reads the wrong half."""
    return jax.jvp(_factor, primals, (jnp.tril(tangents[0]) + jnp.tril(tangents[0], -1).mT,))


@lowering("cholesky")
def _cholesky(x: jax.Array, upper: bool) -> jax.Array:
    return _factor_of_lower_triangle(x.mT).mT if upper else _factor_of_lower_triangle(x)


@lowering("triangular_solve", context=True)
def _triangular_solve(ctx: Context, input1: jax.Array, input2: jax.Array, upper: bool, **flags: bool) -> jax.Array:
    a, b = (broadcast(x, ctx.out.shape[:-2] + x.shape[-2:]) for x in (input1, input2))
    return lax.linalg.triangular_solve(a, b, lower=not upper, **flags)


@lowering("cond", context=True)
def _cond(ctx: Context, x: jax.Array, p: Any) -> jax.Array:
    return jnp.zeros(ctx.out.shape, ctx.out.dtype) if 0 in x.shape[-2:] else jnp.linalg.cond(x, p)


@lowering("lstsq")
def _lstsq(x: jax.Array, y: jax.Array, rcond: float | None) -> list[jax.Array]:
    # `jnp.linalg.lstsq` takes no batch, and keeps a singular value that equals the cutoff.
    u, singular, vt = lax.linalg.svd(x, full_matrices=False)
    kept = singular > relative_cutoff(rcond, x.shape, x.dtype) * singular[..., :1]
    inverted = jnp.where(kept, 1 / jnp.where(kept, singular, 1), 0)
    solution = vt.mT @ (inverted[..., None] * (u.mT @ y))
    is_tall = x.shape[-2] > x.shape[-1]
    residuals = lax.square(y - x @ solution).sum(-2) if is_tall else jnp.zeros(0, x.dtype)
    return [solution, residuals, kept.sum(-1, dtype=INT32), singular]
