"""A backend that JAX can run programs on: the CPU, a GPU or a PJRT plugin."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import chex
import jax
import numpy as np

from cinn_like.ir import Error, Job, did_you_mean
from ._backend import BUILT_IN, CUDA_HLO, JAX_PLATFORMS, MOST_VIRTUAL_DEVICES, Backend, Environment
from ._compiler import Reading
from ._versions import has_cuda_plugin, versions
from .cuda._gpus import Gpu, visible_gpus
from .devices import compile_options, run_on_devices

#: JAX ignores its compilation cache on any other platform.
_CACHING_PLATFORMS = ("cpu", "gpu", "tpu", "neuron")


class PjrtCompiler:
    def __init__(self, backend: Backend) -> None:
        name = "cuda" if backend.name == "gpu" else backend.name  # to JAX, "gpu" demands ROCm too
        gpus = _take_gpus(backend.slot, backend.devices) if name in (None, "cuda") else []
        if backend.devices > 1:
            jax.config.update("jax_num_cpu_devices", backend.devices)
        self._name, devices = _default_devices() if name is None else (name, _named_devices(name))
        self._devices, self.device = devices, devices[backend.slot % len(devices)]
        self._most_devices = MOST_VIRTUAL_DEVICES if self._name == "cpu" else max(len(gpus), len(devices))
        jax.config.update("jax_default_device", self.device)
        self._most_workers: int | None = None
        if self._name == "cuda" and gpus:
            self._most_workers = len(gpus) * min(gpu.most_workers for gpu in gpus)
        elif self._name != "cpu":  # many devices admit one process
            self._most_workers = 1
        self._ignores_cache = backend.cache is not None and self.device.platform not in _CACHING_PLATFORMS

    def describe(self) -> Environment:
        warnings = (f"--cache has no effect: JAX caches no programs for {self._name}",) if self._ignores_cache else ()
        found = Environment(self._name, self.device.device_kind, versions(), warnings=warnings)
        return replace(found, most_workers=self._most_workers, most_devices=self._most_devices)

    def trace(self, function: Callable[..., Any], arguments: Sequence[Any]) -> jax.stages.Traced:
        return jax.jit(function).trace(*arguments)

    def compile(self, lowered: jax.stages.Lowered, options: Mapping[str, Any]) -> jax.stages.Compiled:
        return lowered.compile(dict(options))

    def run(self, compiled: jax.stages.Compiled, arguments: Sequence[Any]) -> Reading:
        results = compiled(*arguments)
        chex.assert_tree_is_on_device(results, device=self.device)
        return Reading([np.asarray(result) for result in results])

    def compile_module(self, module: str, devices: int, options: Mapping[str, Any]) -> Any:
        if "@lapack_" in module:  # JAX loads LAPACK as it lowers a call, and without that XLA calls a null pointer
            jax.jit(jax.lax.linalg.cholesky).trace(np.eye(2)).lower(lowering_platforms=("cpu",))
        used = self._devices[:devices] if devices > 1 else [self.device]
        return self.device.client.compile_and_load(module, used, compile_options(module, used, options))

    def run_module(self, executable: Any, job: Job) -> Reading:
        shapes = [x.shape for x in job.result_types]
        results, damage = run_on_devices(executable, job.arguments, shapes, job.donated_positions)
        differing = {
            (position, number): replica
            for position, replicas in enumerate(results)
            for number, replica in enumerate(replicas)
            if number and replica.tobytes() != replicas[0].tobytes()
        }
        return Reading([replicas[0] for replicas in results], differing, damage)


def _take_gpus(slot: int, count: int) -> list[Gpu]:
    """Hides all GPUs from JAX but this worker's, and returns those that the workers share."""
    gpus = {str(number): gpu for number, gpu in enumerate(visible_gpus())}
    if (chosen := jax.config.values["jax_cuda_visible_devices"]) != "all":
        gpus = {number: gpu for number, gpu in gpus.items() if number in re.findall(r"\d+", chosen)}
    if gpus:
        jax.config.update(
            "jax_cuda_visible_devices", ",".join(list(gpus)[(slot + i) % len(gpus)] for i in range(count))
        )
    return list(gpus.values())


def _default_devices() -> tuple[str, list[Any]]:
    try:
        return "cuda", jax.local_devices(backend="cuda")
    except RuntimeError:
        return "cpu", jax.local_devices(backend="cpu")
    except AssertionError as cause:  # JAX_PLATFORMS names CUDA alone, and no GPU is there
        raise _no_cuda(cause) from None


def _named_devices(name: str) -> list[Any]:
    jax.config.update("jax_platforms", name)
    try:
        return list(jax.local_devices(backend=name))
    except (RuntimeError, AssertionError) as cause:  # jax asserts when CUDA is named and no GPU is there
        if name == "cuda":
            raise _no_cuda(cause) from None
        if name in JAX_PLATFORMS:
            raise Error(f"the backend {name!r} is not available: {cause}") from None
        raise Error(f"there is no backend {name!r}{did_you_mean(name, [*JAX_PLATFORMS, *BUILT_IN])}\n{cause}") from None


def _no_cuda(cause: Exception) -> Error:
    lacks = [str(cause) if isinstance(cause, RuntimeError) else "no NVIDIA GPU was found"]
    if not has_cuda_plugin():
        lacks.append("JAX's CUDA plugin is not installed (the extra cuda12 or cuda13 brings it)")
    advice = f"--backend={CUDA_HLO} checks the compiler for a GPU without one"
    return Error(f"the backend 'cuda' is not available: {', and '.join(lacks)}. {advice}")
