"""The versions of jax and of its plugins."""

import importlib.metadata

import jax
import jaxlib


def versions() -> dict[str, str]:
    """From the modules, since a jaxlib that was built onto PYTHONPATH has no package metadata of its own."""
    return {module.__name__: module.__version__ for module in (jax, jaxlib)} | _plugins()


def has_cuda_plugin() -> bool:
    return any("cuda" in name for name in _plugins())


def _plugins() -> dict[str, str]:
    plugins = importlib.metadata.entry_points(group="jax_plugins")
    return {plugin.dist.name: plugin.dist.version for plugin in plugins if plugin.dist}
