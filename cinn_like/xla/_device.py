"""Opens the backend and runs programs on it. Only the worker imports this."""

import contextlib
import gc
import os
import re
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import chex
import jax
import numpy as np
from jax.sharding import SingleDeviceSharding

from cinn_like.ir import Error, short_name
from cinn_like.xla._backend import OFFLINE, Backend, Environment, Execution, Job
from cinn_like.xla._discovery import find_device, versions
from cinn_like.xla._lowering import as_function
from cinn_like.xla._worker import BackendError, Unsupported

_backend = Backend()
_device: Any = None


def open_backend(backend: Backend) -> Environment:
    global _backend, _device
    # Several workers share a card, and by default each would take three quarters of it.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    # Or newer versions of jax pass a constant of over 1 KiB as an argument, and XLA never sees it.
    jax.config.update("jax_embedded_constants_max_bytes", 2**31 - 1)
    jax.config.update("jax_enable_compilation_cache", backend.cache is not None)
    if backend.cache is not None:
        jax.config.update("jax_compilation_cache_dir", backend.cache)
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    _backend, (name, _device) = backend, find_device(backend)
    _try_the_compiler()
    gc.freeze()  # or every full collection walks all of jax
    return Environment(name, _device.device_kind, versions())


def _try_the_compiler() -> None:
    """What would fail every case in the same way is one error, before the first."""
    trials = {f"the XLA option {name}={value} is refused": {name: value} for name, value in _backend.options}
    if _backend.name == OFFLINE:
        trials = {f"the backend {OFFLINE!r} cannot compile": {}} | trials
    for complaint, options in trials.items():
        try:
            with _settings():
                _lower_function(jax.lax.neg, np.ones(4, np.float32)).compile(_typed(options))
        except (RuntimeError, ValueError) as cause:
            raise Error(f"{complaint}: {cause}") from None


@contextlib.contextmanager
def _stage(name: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise BackendError(f"while {name}: {type(error).__name__}: {error}") from None


@contextlib.contextmanager
def _settings() -> Iterator[None]:
    default_device = None if _backend.name == OFFLINE else _device
    with jax.enable_x64(True), jax.default_matmul_precision("highest"), jax.default_device(default_device):
        yield


def _arguments(job: Job) -> tuple[Any, ...]:
    return {name: array for name, array in job.feeds.items() if name not in job.constants}, dict(job.cotangents)


def _lower(job: Job) -> jax.stages.Lowered:
    with _stage("lowering"):
        return _lower_function(as_function(job), *_arguments(job))


def _lower_function(function: Callable[..., Any], *arguments: Any) -> jax.stages.Lowered:
    if _backend.name != OFFLINE:
        return jax.jit(function).lower(*arguments)
    # A device that is only described cannot be the default one, nor hold an array.
    there = SingleDeviceSharding(_device)
    return jax.jit(function, in_shardings=there, out_shardings=there).lower(*arguments)


def stablehlo(job: Job) -> str:
    with _settings():
        return _lower(job).as_text()


def execute(job: Job) -> Execution:
    """Compile the program as one XLA module, and run it if there is a device."""
    with _settings():
        lowered = _lower(job)
        if _backend.lacks:
            _require_supported_dtypes(lowered.as_text())
        started = time.perf_counter()
        options = {**dict(_backend.options), **job.options}
        compiled = _compile(lowered, options) if job.dump is None else _compile_and_dump(lowered, options, job.dump)
        outputs = None if _backend.name == OFFLINE else _run(compiled, job)
        return Execution(outputs, time.perf_counter() - started, None if job.kernels is None else compiled.as_text())


def _require_supported_dtypes(module: str) -> None:
    """A lowering may work in a dtype that the program does not have, as a half's sum does in float32."""
    for dtype in _backend.lacks:
        element = {"bool": "i1"}.get(dtype.name) or short_name(dtype).replace("u", "ui")
        if re.search(rf"(%\w+ = stablehlo\.(constant|iota)|->).* tensor<(\d+x)*{element}>", module):
            raise Unsupported(f"its lowering needs {dtype}")


def _typed(options: Mapping[str, str]) -> dict[str, Any]:
    """XLA parses every kind of value from text, but not the `true` and `false` of XLA_FLAGS."""
    return {name: {"true": True, "false": False}.get(value.lower(), value) for name, value in options.items()}


def _compile(lowered: jax.stages.Lowered, options: Mapping[str, str]) -> jax.stages.Compiled:
    with _stage("compiling"):
        return lowered.compile(_typed(options))


def _compile_and_dump(lowered: jax.stages.Lowered, options: Mapping[str, str], folder: Path) -> jax.stages.Compiled:
    """Each file is written as soon as it can be, since the next stage may crash."""
    (folder / "stablehlo.mlir").write_text(lowered.as_text(), encoding="utf-8")
    with tempfile.TemporaryDirectory() as scratch:
        ptx_options = {"xla_dump_to": scratch, "xla_dump_emitter_re": "ptx"} if _device.platform == "gpu" else {}
        compiled = _compile(lowered, {**ptx_options, **options})
        for number, file in enumerate(sorted(f for f in Path(scratch).glob("*.ptx") if f.stat().st_size)):
            shutil.copyfile(file, folder / f"kernels{number}.ptx")
    if optimized := compiled.as_text():  # a plugin need not give it
        (folder / "optimized.hlo").write_text(optimized, encoding="utf-8")
    return compiled


def _run(compiled: jax.stages.Compiled, job: Job) -> list[Any]:
    with _stage("running"):
        results = compiled(*_arguments(job))
        chex.assert_tree_is_on_device(results, device=_device)
        return [np.asarray(result) for result in results]
