"""Finds the device that a backend's name stands for, or says what is missing. Only the worker imports this."""

import importlib.metadata
import importlib.resources
from pathlib import Path
from typing import Any

import jax
from jax.experimental import topologies

from cinn_like.ir import Error, did_you_mean, require
from cinn_like.xla._backend import OFFLINE, Backend

_USUAL_NAMES = ("cpu", "cuda", OFFLINE, "rocm", "tpu")


def find_device(backend: Backend) -> tuple[str, Any]:
    """The backend's name, and this worker's device."""
    if backend.name == OFFLINE:
        return OFFLINE, _described_device(backend.target)
    name, devices = _default_devices() if backend.name is None else (backend.name, _named_devices(backend.name))
    return name, devices[backend.slot % len(devices)]


def versions() -> dict[str, str]:
    return {name: importlib.metadata.version(name) for name in ("jax", "jaxlib")} | _plugins()


def _plugins() -> dict[str, str]:
    plugins = importlib.metadata.entry_points(group="jax_plugins")
    return {plugin.dist.name: plugin.dist.version for plugin in plugins if plugin.dist}


def _has_cuda_plugin() -> bool:
    return any("cuda" in name for name in _plugins())


def _default_devices() -> tuple[str, list[Any]]:
    try:
        return "cuda", jax.local_devices(backend="cuda")
    except RuntimeError:
        return "cpu", jax.local_devices(backend="cpu")


def _named_devices(name: str) -> list[Any]:
    jax.config.update("jax_platforms", name)
    try:
        return list(jax.local_devices(backend=name))
    except (RuntimeError, AssertionError) as cause:  # jax asserts when CUDA is named and no GPU is there
        if name == "cuda":
            raise Error(f"the backend 'cuda' is not available: {_what_cuda_lacks(cause)}") from None
        if name in _USUAL_NAMES:
            raise Error(f"the backend {name!r} is not available: {cause}") from None
        raise Error(f"there is no backend {name!r}{did_you_mean(name, _USUAL_NAMES)}\n{cause}") from None


def _what_cuda_lacks(cause: Exception) -> str:
    lacks = [str(cause) if isinstance(cause, RuntimeError) else "no NVIDIA GPU was found"]
    if not _has_cuda_plugin():
        lacks.append("JAX's CUDA plugin is not installed (the extra cuda12 or cuda13 brings it)")
    return f"{', and '.join(lacks)}. --backend={OFFLINE} compiles for a GPU without one"


def _described_device(target: str | None) -> Any:
    require(_has_cuda_plugin(), f"the backend {OFFLINE!r} needs JAX's CUDA plugin, which the extra `offline` installs")
    jax.config.update("jax_platforms", "cpu")
    file = importlib.resources.files("cinn_like.xla") / "h100.txtpb" if target is None else Path(target)
    try:
        text = file.read_text(encoding="utf-8-sig")
        require("cuda_compute_capability" in text, "it gives no cuda_compute_capability")
        return topologies.get_topology_desc(platform="cuda", target_config=text, topology="1x1x1").devices[0]
    except (OSError, ValueError, RuntimeError) as cause:
        raise Error(f"cannot use the GPU target in {file}: {cause}") from None
