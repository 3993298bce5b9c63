"""Lowers a user's function. Unlike the rest of this folder, it runs in the user's own process."""

import contextlib
import enum
import functools
import io
import logging
import types
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
from jax.extend.mlir import ir
from jax.interpreters.mlir import make_ir_context

from cinn_like.ir.dtypes import Array
from cinn_like.worker import Unchecked
from ._jit_internals import callbacks_of, lowered_for, parameters_of, settings_of
from ._leaves import as_in_a_module, by_path, results_in
from .porting import text_of

#: `jax.stages.Wrapped` would also take in other libraries' wrappers, which treat their arguments in their own ways.
_Jitted = type(jax.jit(abs))

_INNER_OPTIONS = (
    "cinn_like cannot keep the compiler_options of a jitted function that another calls. "
    "Check that function itself, or give the options to a jit around the whole"
)


@dataclass(frozen=True)
class TracedCall:
    traced: jax.stages.Traced
    #: The leaves of the arguments that are neither static nor baked in.
    leaves: Sequence[Any]

    @property
    def has_refs(self) -> bool:
        """Whether any is passed in or closed over. The module then also returns what those that it uses hold."""
        jaxpr = self.traced.jaxpr
        return any(isinstance(x.aval, jax.ref.AbstractRef) for x in (*jaxpr.constvars, *jaxpr.invars))

    @property
    def result_names(self) -> list[str]:
        return [f"result{path}" for path in by_path(self.traced.out_info)]

    def module_for(self, platform: str) -> tuple[bytes, list[Array], list[Callable[..., Any]]]:
        """The StableHLO, an array for each of its parameters, and its Python callbacks.

        It is bytecode, since the module may hold the weights that are closed over, and text would double them.
        """
        with _without_complaints_of_cuda():
            lowered = lowered_for(self.traced, platform)
            inputs = list(map(_as_passed, parameters_of(lowered, self.leaves)))
        module: Any = lowered.compiler_ir("stablehlo")
        module.operation.write_bytecode(bytecode := io.BytesIO())
        return bytecode.getvalue(), inputs, callbacks_of(lowered)

    def as_results(self, outputs: Any) -> list[Any]:
        """The leaves of a pytree that the call has returned, as the module returns them."""
        if self.has_refs:
            raise Unchecked("cinn_like cannot judge outputs without what each ref held before the call, and after it")
        return results_in(outputs, self.traced.out_info)


def traced_call(fn: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]) -> TracedCall:
    with _without_complaints_of_cuda():
        jitted = _jitted_in(functools.partial(fn, **kwargs))
        traced, leaves = _traced_in_a_jit(fn, args, kwargs) if jitted is None else _traced_as_it_is(jitted, args)
    return TracedCall(traced, leaves)


def module_of(fn: Callable[..., Any], args: Sequence[Any], platform: str) -> tuple[str, list[Array]]:
    """The StableHLO of `fn(*args)` as text with its locations, and an array for each of its parameters."""
    bytecode, inputs, _ = traced_call(fn, args, {}).module_for(platform)
    return text_of(ir.Module.parse(bytecode, make_ir_context()).operation.get_asm(enable_debug_info=True)), inputs


def compiler_options_of(fn: Callable[..., Any]) -> dict[str, Any]:
    """They are no part of the module. The values are plain, since a script has to spell them."""
    options = {} if (jitted := _jitted_in(fn)) is None else settings_of(jitted.func).compiler_options
    return {name: value.value if isinstance(value, enum.Enum) else value for name, value in options.items()}


def _jitted_in(fn: Callable[..., Any]) -> "functools.partial[Any] | None":
    """The jitted function that `fn` is, with any arguments that a `partial` or a method has bound to it."""
    if isinstance(fn, _Jitted):
        return functools.partial(fn)
    if isinstance(fn, types.MethodType):
        fn = functools.partial(fn.__func__, fn.__self__)
    if not isinstance(fn, functools.partial) or (inner := _jitted_in(fn.func)) is None:
        return None
    return functools.partial(inner.func, *inner.args, *fn.args, **inner.keywords | fn.keywords)


def _traced_as_it_is(jitted: "functools.partial[Any]", args: Sequence[Any]) -> tuple[jax.stages.Traced, list[Any]]:
    """With the leaves of the arguments that are not static."""
    function: Any = jitted.func
    settings, args = settings_of(function), (*jitted.args, *args)
    static = {position + len(args) if position < 0 else position for position in settings.static_argnums}
    dynamic = [x for position, x in enumerate(args) if position not in static]
    keywords = {name: x for name, x in jitted.keywords.items() if name not in settings.static_argnames}
    return function.trace(*args, **jitted.keywords), jax.tree.leaves((dynamic, keywords))


def _traced_in_a_jit(
    fn: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]
) -> tuple[jax.stages.Traced, list[Any]]:
    """With the leaves that are arrays. All others are baked in."""
    leaves, tree = jax.tree.flatten((tuple(args), dict(kwargs)))
    arrays = {i: leaf for i, leaf in enumerate(leaves) if isinstance(leaf, jax.Array | np.ndarray | np.generic)}

    def main(*parameters: jax.Array) -> Any:
        traced = dict(zip(arrays, parameters, strict=True))
        positional, named = jax.tree.unflatten(tree, [traced.get(i, leaf) for i, leaf in enumerate(leaves)])
        return fn(*positional, **named)

    try:
        traced = jax.jit(main, keep_unused=True).trace(*arrays.values())
    except ValueError as refusal:
        if "`compiler_options` can only be passed to top-level" in str(refusal):
            raise Unchecked(_INNER_OPTIONS) from None
        raise
    if any(call.params.get("compiler_options_kvs") for call in traced.jaxpr.eqns):  # from 0.12.2 on, JAX drops them
        raise Unchecked(_INNER_OPTIONS)
    if options := _options_of_the_callee(traced):
        traced = jax.jit(main, keep_unused=True, **options).trace(*arrays.values())
    return traced, list(arrays.values())


def _options_of_the_callee(traced: jax.stages.Traced) -> dict[str, Any]:
    """A jitted function that another calls donates nothing, and its shardings are mere constraints.

    So the caller takes them over.
    """
    jaxpr = traced.jaxpr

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
    """A 64-bit array is passed as a 32-bit one, unless the user has enabled x64."""
    leaf = as_in_a_module(leaf[...] if isinstance(leaf, jax.Ref) else leaf)
    return np.asarray(leaf, jax.dtypes.result_type(leaf))


@contextlib.contextmanager
def _without_complaints_of_cuda() -> Iterator[None]:
    """Lowering starts JAX's plugins, and the CUDA one logs a traceback where there is no CUDA. Nothing runs here."""

    def is_shown(record: logging.LogRecord) -> bool:
        return record.exc_info is None or "jax_plugins.xla_cuda" not in record.getMessage()

    logger = logging.getLogger(jax.devices.__module__)
    logger.addFilter(is_shown)
    try:
        yield
    finally:
        logger.removeFilter(is_shown)
