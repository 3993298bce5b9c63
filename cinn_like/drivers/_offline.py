"""XLA's CUDA compiler, for a GPU that is only described."""

import importlib.resources
import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import jax
import jaxlib
from jax.experimental import topologies
from jax.extend.mlir import ir
from jax.interpreters.mlir import make_ir_context
from jax.sharding import SingleDeviceSharding
from jaxlib.xla_client import DeviceList
from packaging.version import Version

from cinn_like.ir import Error, Job, read_text, require
from ._backend import CUDA_HLO, MOST_VIRTUAL_DEVICES, NO_KERNEL_RAN, Backend, Environment
from ._versions import has_cuda_plugin, versions
from .devices import compile_options

_GPUS = ("t4", "a100", "h100", "b200")

#: An earlier plugin that finds CUB's scratch sizes goes on to ask the driver, and fails.
_CUB_WITHOUT_A_GPU = Version("0.12.1")

#: With no GPU to time them on, XLA gives products to Triton. A real GPU's autotuner may pick cuBLASLt.
_TRITON = "xla_gpu_enable_triton_gemm"


class OfflineCompiler:
    def __init__(self, backend: Backend) -> None:
        lack = f"the backend {backend.name!r} needs JAX's CUDA plugin, which the extra `offline` installs"
        require(has_cuda_plugin(), lack)
        jax.config.update("jax_platforms", "cpu")
        self._backend, gpu = backend, backend.target or "h100"
        is_shipped = gpu in _GPUS and not (backend.target and Path(gpu).is_file())
        file = importlib.resources.files(__package__) / "cuda/gpus" / f"{gpu}.txtpb" if is_shipped else Path(gpu)
        try:
            self._target = read_text(file)
            require("cuda_compute_capability" in self._target, "it gives no cuda_compute_capability")
            if is_shipped and Version(jaxlib.__version__) < _CUB_WITHOUT_A_GPU:
                self._target = re.sub(r" *cub_version:.*\n", "", self._target)
            host = f"1x1x{backend.devices}"
            topology = topologies.get_topology_desc(platform="cuda", target_config=self._target, topology=host)
        except FileNotFoundError:
            raise Error(f"the GPU target {gpu} is no file, and none of {', '.join(_GPUS)}") from None
        except (OSError, ValueError, RuntimeError) as cause:
            raise Error(f"cannot use the GPU target in {file}: {cause}") from None
        self._devices: Sequence[Any] = topology.devices
        self._device: Any = self._devices[0]

    def describe(self) -> Environment:
        name, kind = str(self._backend.name), self._device.device_kind
        found = Environment(name, kind, versions(), compiles_for="cuda", target=self._target)
        if not found.judges_hlo:
            return replace(found, most_devices=MOST_VIRTUAL_DEVICES)
        has_chosen = _TRITON in dict(self._backend.options) or _TRITON in os.environ.get("XLA_FLAGS", "")
        return replace(found, warnings=(NO_KERNEL_RAN,), library_options={} if has_chosen else {_TRITON: "false"})

    def trace(self, function: Callable[..., Any], arguments: Sequence[Any]) -> jax.stages.Traced:
        # A device that is only described cannot be the default one, nor hold an array.
        there = SingleDeviceSharding(self._device)
        keeps = self._backend.name == CUDA_HLO  # the HLO is fed by position
        return jax.jit(function, in_shardings=there, out_shardings=there, keep_unused=keeps).trace(*arguments)

    def compile(self, lowered: jax.stages.Lowered, options: Mapping[str, Any]) -> jax.stages.Compiled:
        return lowered.compile(dict(options))

    def run(self, compiled: jax.stages.Compiled, arguments: Sequence[Any]) -> None:
        return None

    def compile_module(self, module: str, devices: int, options: Mapping[str, Any]) -> Any:
        parsed, used = ir.Module.parse(module, make_ir_context()), tuple(self._devices[:devices])
        return self._device.client.compile(parsed, DeviceList(used), compile_options(module, used, options))

    def run_module(self, executable: Any, job: Job) -> None:
        return None
