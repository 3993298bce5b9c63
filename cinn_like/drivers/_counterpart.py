"""The simulator that stands for a real GPU, so that the two can be held against each other."""

import functools
import hashlib
import os
from dataclasses import replace
from pathlib import Path

from cinn_like.ir import FatalError
from cinn_like.worker import BackendError
from ._backend import CUDA_SIM
from ._calls import GPU_DESCRIPTION, BackendWorker, worker_for
from ._environment import Ability

#: The backend that the simulator stands for.
HARDWARE = "cuda"

#: The autotuner then times no kernels on a real GPU, as it cannot on one that is only described.
WITHOUT_AUTOTUNING = {"xla_gpu_autotune_level": "0"}

_ADVICE = "--gpu-target names a GPU for the simulator: t4, a100, h100, b200 or a file"


@functools.cache
def simulator_of(device: BackendWorker, target: str | None, seed: int, folder: Path, timeout: float) -> BackendWorker:
    """A worker that is ready, with the options of `device`. Raises `FatalError` if there can be none.

    Without a `target`, it compiles for the very GPU of `device`, whose description is kept in `folder`.
    """
    described = None if target else _description(device, folder, timeout)
    simulator = worker_for(replace(device.backend, name=CUDA_SIM, target=target or described, seed=seed))
    try:
        simulator.ready()
    except FatalError as cause:
        raise FatalError(f"{cause}. {_ADVICE}" if described and described in str(cause) else str(cause)) from None
    return simulator


def _description(device: BackendWorker, folder: Path, timeout: float) -> str | None:
    """The path of its file. None for a backend that is no GPU."""
    if not device.ready().can(Ability.PTX):
        return None
    try:
        if (text := device.call(GPU_DESCRIPTION, timeout=timeout)) is None:
            raise FatalError(f"XLA has dumped no description of the GPU. {_ADVICE}")
        file = folder / f"gpu-{hashlib.sha256(text.encode()).hexdigest()[:8]}.txtpb"
        (draft := file.with_suffix(f".{os.getpid()}")).write_text(text, encoding="utf-8")
        return str(draft.replace(file).absolute())  # another worker may be reading it
    except (BackendError, OSError) as cause:
        raise FatalError(f"cannot describe the GPU: {cause}. {_ADVICE}") from None
