"""XLA's CUDA compiler, for a GPU that is only described."""

import importlib.resources
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import jax
from jax.experimental import topologies
from jax.extend.backend import get_compile_options
from jax.extend.mlir import ir
from jax.interpreters.mlir import make_ir_context
from jax.sharding import SingleDeviceSharding
from jaxlib.xla_client import DeviceList

from cinn_like.ir import Error, read_text, require
from ._backend import OFFLINE, Backend, Environment
from ._versions import has_cuda_plugin, versions


class OfflineCompiler:
    def __init__(self, backend: Backend) -> None:
        lack = f"the backend {OFFLINE!r} needs JAX's CUDA plugin, which the extra `offline` installs"
        require(has_cuda_plugin(), lack)
        jax.config.update("jax_platforms", "cpu")
        h100 = importlib.resources.files(__package__) / "h100.txtpb"
        file = h100 if backend.target is None else Path(backend.target)
        try:
            self._target = read_text(file)
            require("cuda_compute_capability" in self._target, "it gives no cuda_compute_capability")
            topology = topologies.get_topology_desc(platform="cuda", target_config=self._target, topology="1x1x1")
        except (OSError, ValueError, RuntimeError) as cause:
            raise Error(f"cannot use the GPU target in {file}: {cause}") from None
        self._device: Any = topology.devices[0]

    def describe(self) -> Environment:
        return Environment(OFFLINE, self._device.device_kind, versions(), compiles_for="cuda", target=self._target)

    def trace(self, function: Callable[..., Any], arguments: Sequence[Any]) -> jax.stages.Traced:
        # A device that is only described cannot be the default one, nor hold an array.
        there = SingleDeviceSharding(self._device)
        return jax.jit(function, in_shardings=there, out_shardings=there).trace(*arguments)

    def compile(self, lowered: jax.stages.Lowered, options: Mapping[str, Any]) -> jax.stages.Compiled:
        return lowered.compile(dict(options))

    def run(self, compiled: jax.stages.Compiled, arguments: Sequence[Any]) -> None:
        return None

    def compile_module(self, module: str, options: Mapping[str, Any]) -> Any:
        settings = get_compile_options(1, 1, env_options_overrides=dict(options))
        parsed = ir.Module.parse(module, make_ir_context())
        return self._device.client.compile(parsed, DeviceList((self._device,)), settings)

    def run_module(self, executable: Any, arguments: Sequence[Any]) -> None:
        return None
