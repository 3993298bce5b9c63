"""Lowers a user's function. Unlike the rest of this folder, it runs in the user's own process."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np

from cinn_like.ir.dtypes import Array


def module_of(fn: Callable[..., Any], args: Sequence[Any], platform: str) -> tuple[str, list[Array]]:
    """The StableHLO of `fn(*args)` with its locations, and an array for each of its parameters."""
    leaves, tree = jax.tree.flatten(tuple(args))
    arrays = {i: leaf for i, leaf in enumerate(leaves) if isinstance(leaf, jax.Array | np.ndarray | np.generic)}

    def main(*parameters: jax.Array) -> Any:
        traced = dict(zip(arrays, parameters, strict=True))
        return fn(*jax.tree.unflatten(tree, [traced.get(i, leaf) for i, leaf in enumerate(leaves)]))

    traced = jax.jit(main, keep_unused=True).trace(*arrays.values())
    if isinstance(fn, jax.stages.Wrapped) and (donated := _donated_by_the_callee(traced)):
        traced = jax.jit(main, keep_unused=True, donate_argnums=donated).trace(*arrays.values())
    lowered = traced.lower(lowering_platforms=(platform,))
    # JAX may pass the large arrays that `fn` closes over as leading parameters, and has no public way to get them.
    closed_over = lowered._lowering.const_args
    return lowered.as_text(debug_info=True), list(map(_as_passed, [*closed_over, *arrays.values()]))


def _donated_by_the_callee(traced: jax.stages.Traced) -> list[int]:
    """A jitted function donates nothing when another calls it, so the caller must do that in its place."""
    jaxpr = traced.jaxpr.jaxpr
    pairs = (zip(call.invars, call.params.get("donated_invars", ()), strict=False) for call in jaxpr.eqns)
    donated = [x for each in pairs for x, is_donated in each if is_donated]
    return [position for position, x in enumerate(jaxpr.invars) if any(x is other for other in donated)]


def _as_passed(leaf: Any) -> Array:
    """A random key is passed as its bits, and a 64-bit array as a 32-bit one unless the user has enabled x64."""
    if jax.dtypes.issubdtype(leaf.dtype, jax.dtypes.prng_key):
        leaf = jax.random.key_data(leaf)
    return np.asarray(leaf, jax.dtypes.canonicalize_dtype(leaf.dtype))
