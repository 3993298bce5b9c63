"""Asks NVIDIA's driver about the GPUs. JAX cannot be asked: it takes memory on every GPU that it sees."""

import ctypes
import re
from dataclasses import dataclass

from ..host import plugin_versions

#: An estimate, for a worker's context and libraries, its tensors and the autotuner's buffers.
_BYTES_A_WORKER = 3 * 2**30

#: The driver's CU_DEVICE_ATTRIBUTE_COMPUTE_MODE. Any mode but 0 keeps a second process out.
_COMPUTE_MODE = 20


@dataclass(frozen=True)
class Gpu:
    memory: int
    is_exclusive: bool

    @property
    def most_workers(self) -> int:
        return 1 if self.is_exclusive else max(1, self.memory // _BYTES_A_WORKER)


def has_cuda_plugin() -> bool:
    return any("cuda" in name for name in plugin_versions())


def gpus_for(slot: int, count: int) -> tuple[str | None, list[Gpu]]:
    """The numbers of this worker's own GPUs, as JAX takes them; and all those that the workers share."""
    import jax  # late, since a reproducer's source is looked up in this package by a process that has no jax

    gpus = {str(number): gpu for number, gpu in enumerate(visible_gpus())}
    if (chosen := jax.config.values["jax_cuda_visible_devices"]) != "all":
        gpus = {number: gpu for number, gpu in gpus.items() if number in re.findall(r"\d+", chosen)}
    own = ",".join(list(gpus)[(slot + i) % len(gpus)] for i in range(count)) if gpus else None
    return own, list(gpus.values())


def visible_gpus() -> list[Gpu]:
    """By their numbers under CUDA_VISIBLE_DEVICES. Empty without a driver."""
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return []
    count = ctypes.c_int()
    if driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count)):
        return []
    gpus = []
    for number in range(count.value):
        device, memory, mode = ctypes.c_int(), ctypes.c_size_t(), ctypes.c_int()
        driver.cuDeviceGet(ctypes.byref(device), number)
        driver.cuDeviceTotalMem_v2(ctypes.byref(memory), device)
        driver.cuDeviceGetAttribute(ctypes.byref(mode), _COMPUTE_MODE, device)
        gpus.append(Gpu(memory.value, bool(mode.value)))
    return gpus
