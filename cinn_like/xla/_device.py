"""Opens the backend and runs programs on it. Only the worker imports this."""

import contextlib
import gc
import importlib.metadata
import os
from collections.abc import Iterator
from typing import Any

import chex
import jax
import numpy as np

from cinn_like.ir import Array, Error, did_you_mean
from cinn_like.xla._backend import Backend, Environment, Job
from cinn_like.xla._lowering import as_function
from cinn_like.xla._worker import BackendError

_USUAL_PLATFORMS = ("cpu", "cuda", "rocm", "tpu")

_device: Any = None


def open_backend(backend: Backend) -> Environment:
    global _device
    # Several workers share a card, and by default each would take three quarters of it.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    # Or newer versions of jax pass a constant of over 1 KiB as an argument, and XLA never sees it.
    jax.config.update("jax_embedded_constants_max_bytes", 2**31 - 1)
    jax.config.update("jax_enable_compilation_cache", backend.cache is not None)
    if backend.cache is not None:
        jax.config.update("jax_compilation_cache_dir", backend.cache)
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    name, _device = _default_device() if backend.name is None else (backend.name, _named_device(backend.name))
    gc.freeze()  # or every full collection walks all of jax
    return Environment(name, _device.device_kind, _versions())


def _default_device() -> tuple[str, Any]:
    try:
        return "cuda", jax.devices("cuda")[0]
    except RuntimeError:
        return "cpu", jax.devices("cpu")[0]


def _named_device(name: str) -> Any:
    jax.config.update("jax_platforms", name)
    try:
        return jax.devices(name)[0]
    except (RuntimeError, AssertionError) as cause:  # jax asserts when CUDA is named and no GPU is there
        if name in _USUAL_PLATFORMS:
            raise Error(f"the backend {name!r} is not available: {str(cause) or 'no device was found'}") from None
        raise Error(f"there is no backend {name!r}{did_you_mean(name, _USUAL_PLATFORMS)}\n{cause}") from None


def _versions() -> dict[str, str]:
    plugins = importlib.metadata.entry_points(group="jax_plugins")
    versions = {plugin.dist.name: plugin.dist.version for plugin in plugins if plugin.dist}
    return {name: importlib.metadata.version(name) for name in ("jax", "jaxlib")} | versions


@contextlib.contextmanager
def _stage(name: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise BackendError(f"while {name}: {type(error).__name__}: {error}") from None


def execute(job: Job) -> list[Array]:
    """Compile the program as one XLA module, and run it."""
    parameters = {name: array for name, array in job.feeds.items() if name not in job.constants}
    with jax.enable_x64(True), jax.default_matmul_precision("highest"), jax.default_device(_device):
        with _stage("transferring"):
            arguments = jax.device_put((parameters, dict(job.cotangents)), _device)
        with _stage("lowering"):
            lowered = jax.jit(as_function(job)).lower(*arguments)
        with _stage("compiling"):
            compiled = lowered.compile()
        with _stage("running"):
            results = compiled(*arguments)
            chex.assert_tree_is_on_device(results, device=_device)
            return [np.asarray(result) for result in results]
