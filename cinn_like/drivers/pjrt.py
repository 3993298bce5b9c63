"""XLA or a PJRT plugin, as jax opens it. This needs only NumPy and a jax from 0.4.38 on."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import jax
import jaxlib
import numpy as np
from jax.extend.mlir import ir
from jax.interpreters.mlir import make_ir_context

try:
    from jax.extend.backend import get_compile_options
except ImportError:  # older versions have it only under a private name
    from jax._src.compiler import get_compile_options

_FURTHER_ABILITIES = {"cpu": ["recovery"], "cuda": ["kernels"]}


class Executable:
    def __init__(self, loaded: Any) -> None:
        self.loaded = loaded

    def __call__(self, arrays: Sequence[Any]) -> list[Any]:
        arguments = jax.device_put(list(arrays), self.loaded.local_devices()[0])
        return [np.asarray(result) for result in self.loaded.execute(arguments)]

    def hlo(self) -> str | None:
        try:
            return "\n\n".join(module.to_string() for module in self.loaded.hlo_modules())
        except RuntimeError:  # a plugin need not give it
            return None

    def hlo_proto(self) -> bytes:
        return bytes(self.loaded.hlo_modules()[0].as_serialized_hlo_module_proto())


class Pjrt:
    #: These mean that this file does not fit that jax, and are no fault of the compiler.
    _errors_of_this_file = (AttributeError, ImportError, TypeError, ir.MLIRError)

    def __init__(self, platform: str | None, slot: int = 0) -> None:
        """With no `platform`, CUDA if it is there and else the CPU. `slot` picks one of its devices."""
        os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # leave the GPU's memory to other processes
        jax.config.update("jax_enable_x64", True)
        if platform is not None:
            jax.config.update("jax_platforms", platform)
        try:
            self.name, self.devices = platform or "cuda", jax.local_devices(backend=platform or "cuda")
        except RuntimeError:
            if platform is not None:
                raise
            self.name, self.devices = "cpu", jax.local_devices(backend="cpu")
        self.own: Any = self.devices[slot % len(self.devices)]
        self.version, self.device, self._devices_seen = jaxlib.__version__, self.own.device_kind, len(self.devices)
        self.abilities = {"run", "options", "passes", "hlo", *_FURTHER_ABILITIES.get(self.name, ())}

    @property
    def _compute_capability(self) -> str | None:
        return getattr(self.own, "compute_capability", None) if self.name == "cuda" else None

    def compile(self, module: str, options: Mapping[str, Any]) -> Executable:
        return Executable(self.load(module, [self.own], self.options_for(module, [self.own], options)))

    def options_for(self, module: str, devices: Sequence[Any], options: Mapping[str, Any]) -> Any:
        assignment, options = np.array([[device.id for device in devices]]), dict(options)
        # An old jaxlib refuses this one option among the others.
        passes = options.pop("xla_disable_hlo_passes", None) if jax.__version_info__ < (0, 6, 2) else None
        made = get_compile_options(1, len(devices), assignment, env_options_overrides=options)
        if passes:
            made.executable_build_options.debug_options.xla_disable_hlo_passes = passes
        return made

    def load(self, module: str, devices: Sequence[Any], options: Any) -> Any:
        if "@lapack_" in module:  # JAX loads LAPACK as it lowers a call, and without that XLA calls a null pointer
            jax.jit(jax.lax.linalg.cholesky).trace(np.eye(2)).lower(lowering_platforms=("cpu",))
        try:
            if hasattr(self.own.client, "compile_and_load"):
                return self.own.client.compile_and_load(module, devices, options)
            return self.own.client.compile(module, options)
        except RuntimeError:
            ir.Module.parse(module, make_ir_context())  # raises another error if this jaxlib lacks one of the ops
            raise
