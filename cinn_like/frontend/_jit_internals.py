"""All that is taken from JAX's private names, for what it gives no public access to."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import jax
from jax.interpreters.mlir import make_ir_context

from cinn_like.worker import Unchecked


class JitSettings(NamedTuple):
    static_argnums: Sequence[int]
    static_argnames: Sequence[str]
    compiler_options: dict[str, Any]


def settings_of(jitted: Callable[..., Any]) -> JitSettings:
    with _reading("the static arguments and the compiler_options of a jitted function"):
        info = jitted._jit_info  # type: ignore[attr-defined]
        return JitSettings(info.static_argnums, info.static_argnames, dict(info.compiler_options_kvs))


def parameters_of(lowered: jax.stages.Lowered, leaves: Sequence[Any]) -> list[Any]:
    """What JAX would pass to the module: any large arrays that are closed over, and then the leaves that it keeps."""
    with _reading("the parameters of a lowered function"):
        lowering: Any = lowered._lowering
        candidates = [*lowering.const_args, *leaves]
        return [candidates[position] for position in sorted(lowering.compile_args["kept_var_idx"])]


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
    except (AttributeError, KeyError) as cause:
        raise Unchecked(f"cinn_like cannot find {what} in jax {jax.__version__}: {cause!r}") from None
