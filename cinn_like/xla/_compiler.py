"""What the worker needs of a backend. Only the worker imports this."""

import importlib.metadata
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol

import jax
import jaxlib

from cinn_like.ir import Array
from cinn_like.xla._backend import Environment


class Compiler(Protocol):
    def describe(self) -> Environment: ...

    def trace(self, function: Callable[..., Any], arguments: Sequence[Any]) -> jax.stages.Traced:
        """The function, ready to be lowered for this backend."""

    def compile(self, lowered: jax.stages.Lowered, options: Mapping[str, str]) -> jax.stages.Compiled: ...

    def run(self, compiled: jax.stages.Compiled, arguments: Sequence[Any]) -> list[Array] | None:
        """None from a backend that only compiles."""


def typed(options: Mapping[str, str]) -> dict[str, Any]:
    """XLA parses every kind of value from text, but not the `true` and `false` of XLA_FLAGS."""
    return {name: {"true": True, "false": False}.get(value.lower(), value) for name, value in options.items()}


def versions() -> dict[str, str]:
    """From the modules, since a jaxlib that was built onto PYTHONPATH has no package metadata of its own."""
    return {module.__name__: module.__version__ for module in (jax, jaxlib)} | _plugins()


def has_cuda_plugin() -> bool:
    return any("cuda" in name for name in _plugins())


def _plugins() -> dict[str, str]:
    plugins = importlib.metadata.entry_points(group="jax_plugins")
    return {plugin.dist.name: plugin.dist.version for plugin in plugins if plugin.dist}
