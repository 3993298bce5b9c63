"""All that is taken from JAX's private names, for what it gives no public access to."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import jax
from jax.extend.core import subjaxprs
from jax.interpreters.mlir import make_ir_context

from cinn_like.profiles import HOST
from cinn_like.worker import Unchecked

_CALLBACKS = ("pure_callback", "io_callback", "debug_callback", "debug_print")


class JitSettings(NamedTuple):
    static_argnums: Sequence[int]
    static_argnames: Sequence[str]
    compiler_options: dict[str, Any]


def settings_of(jitted: Callable[..., Any]) -> JitSettings:
    with _reading("the static arguments and the compiler_options of a jitted function"):
        info = jitted._jit_info  # type: ignore[attr-defined]
        return JitSettings(info.static_argnums, info.static_argnames, dict(info.compiler_options_kvs))


def parameters_of(lowered: jax.stages.Lowered, leaves: Sequence[Any]) -> list[Any]:
    """What JAX would pass: large arrays that are closed over, the leaves that it keeps, and refs closed over."""
    with _reading("the parameters of a lowered function"):
        lowering: Any = lowered._lowering
        candidates = [*lowering.const_args, *leaves]
        kept = [candidates[position] for position in sorted(lowering.compile_args["kept_var_idx"])]
        return kept if (refs := lowering.compile_args["mut"]) is None else [*kept, *refs.in_mut]


def lowered_for(traced: jax.stages.Traced, platform: str) -> jax.stages.Lowered:
    """Callbacks are lowered as for the CPU. JAX has no rule for them on other compilers, or on an absent GPU."""
    settings = dict(_private_parameters=_with_callbacks_for_the_host()) if _has_callbacks(traced.jaxpr.jaxpr) else {}
    lowered: jax.stages.Lowered = traced.lower(lowering_platforms=(platform,), **settings)
    return lowered


def _has_callbacks(jaxpr: Any) -> bool:
    waiting, seen = [jaxpr], {jaxpr}
    while waiting:
        if any(call.primitive.name in _CALLBACKS for call in waiting[-1].eqns):
            return True
        waiting += (new := set(subjaxprs(waiting.pop())) - seen)
        seen |= new
    return False


def _with_callbacks_for_the_host() -> Any:
    with _reading("the lowering of callbacks"):
        from jax._src import callback, debugging
        from jax._src.interpreters import mlir

        rules: dict[Any, Any] = {
            callback.pure_callback_p: callback.pure_callback_lowering,
            callback.io_callback_p: callback.io_callback_lowering,
            debugging.debug_callback_p: debugging.debug_callback_lowering,
            debugging.debug_print_p: debugging.debug_print_lowering_rule,
        }
        overrides: Any = tuple((primitive, functools.partial(_on_the_host, rule)) for primitive, rule in rules.items())
        return mlir.LoweringParameters(override_lowering_rules=overrides)


def _on_the_host(rule: Callable[..., Any], ctx: Any, *args: Any, **params: Any) -> Any:
    own = ctx.replace(module_context=ctx.module_context.replace(platforms=(HOST,), backend=None), platforms=None)
    results = rule(own, *args, **params)
    ctx.tokens_out = own.tokens_out
    return results


def callbacks_of(lowered: jax.stages.Lowered) -> list[Callable[..., Any]]:
    """The module names each by its index here."""
    with _reading("the callbacks of a lowered function"):
        lowering: Any = lowered._lowering
        return list(lowering.compile_args["host_callbacks"])


def reuse_mlir_contexts() -> None:
    """jax 0.10 loads every dialect anew for each module. 0.11.2 keeps a context for about ten, as this does."""
    if make_ir_context() is not make_ir_context():
        from jax._src.interpreters import mlir

        contexts = iter(make_ir_context, None)
        mlir.make_ir_context = (context for context in contexts for _ in range(10)).__next__


@contextlib.contextmanager
def _reading(what: str) -> Iterator[None]:
    try:
        yield
    except (AttributeError, ImportError, KeyError) as cause:
        raise Unchecked(f"cinn_like cannot find {what} in jax {jax.__version__}: {cause!r}") from None
