"""What a script needs to compile a job without this package. Only the worker imports this."""

import importlib.resources
from pathlib import Path

import jax

from cinn_like.xla import _device
from cinn_like.xla._backend import OFFLINE, Job
from cinn_like.xla._lowering import as_function


def compiler_input(job: Job) -> tuple[str, dict[str, str], str | None]:
    """The StableHLO, the XLA options, and the description of the card if there is no device.

    The module takes every parameter, used or not, in order of name; then the cotangents, in order of position.
    """
    backend, target = _device._backend, None
    if backend.name == OFFLINE:
        file = Path(backend.target) if backend.target else importlib.resources.files("cinn_like.xla") / "h100.txtpb"
        target = file.read_text(encoding="utf-8-sig")
    with _device._settings(), _device._stage("lowering"):
        traced = jax.jit(as_function(job), keep_unused=True).trace(*_device._arguments(job))
        module = traced.lower(lowering_platforms=None if target is None else ("cuda",)).as_text()
    return module, {**dict(backend.options), **job.options}, target
