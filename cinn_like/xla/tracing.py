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
    if options := _options_of_the_callee(traced):
        traced = jax.jit(main, keep_unused=True, **options).trace(*arrays.values())
    lowered = traced.lower(lowering_platforms=(platform,))
    # JAX may pass the large arrays that `fn` closes over as leading parameters, and has no public way to get them.
    closed_over = lowered._lowering.const_args
    return lowered.as_text(debug_info=True), list(map(_as_passed, [*closed_over, *arrays.values()]))


def _options_of_the_callee(traced: jax.stages.Traced) -> dict[str, Any]:
    """A jitted function that another calls donates nothing, and its shardings are mere constraints.

    So the caller takes them over.
    """
    jaxpr = traced.jaxpr.jaxpr

    def found(variables: Sequence[Any], side: str, param: str) -> list[Any]:
        pairs = (zip(getattr(call, side), call.params.get(param, ()), strict=False) for call in jaxpr.eqns)
        by_variable = {id(x): value for each in pairs for x, value in each}
        return [by_variable.get(id(x)) for x in variables]

    def shardings(variables: Sequence[Any], side: str, param: str) -> list[Any]:
        return [x if isinstance(x, jax.sharding.NamedSharding) else None for x in found(variables, side, param)]

    options: dict[str, Any] = {}
    if any(donated := found(jaxpr.invars, "invars", "donated_invars")):
        options["donate_argnums"] = np.flatnonzero(donated).tolist()
    if len(jaxpr.eqns) == 1 and any(ins := shardings(jaxpr.invars, "invars", "in_shardings")):
        options["in_shardings"] = tuple(ins)
    if len(jaxpr.eqns) == 1 and any(outs := shardings(jaxpr.outvars, "outvars", "out_shardings")):
        options["out_shardings"] = jax.tree.unflatten(jax.tree.structure(traced.out_info), outs)
    return options


def _as_passed(leaf: Any) -> Array:
    """A random key is passed as its bits, and a 64-bit array as a 32-bit one unless the user has enabled x64."""
    if jax.dtypes.issubdtype(leaf.dtype, jax.dtypes.prng_key):
        leaf = jax.random.key_data(leaf)
    return np.asarray(leaf, jax.dtypes.canonicalize_dtype(leaf.dtype))
