"""Has JAX make the StableHLO of a job, and says whose fault it is if that fails."""

import re
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
from jax.extend.mlir import ir
from jax.interpreters.mlir import make_ir_context

from cinn_like.ir import Job, ModuleJob, require
from cinn_like.ops import devices_for
from cinn_like.worker import BackendError, OwnFault, Stage, Unsupported, stage
from ._jit_internals import reuse_mlir_contexts
from .functions import traced_flat

_NO_RULE = re.compile(r"MLIR translation rule for primitive '(.*)' not found")


def configure_jax(is_32_bit: bool) -> None:
    for name in ("jax_disable_jit", "jax_debug_nans", "jax_debug_infs"):
        require(not jax.config.values[name], f"{name.upper()} must be off, since it fails cases that are right")
    jax.config.update("jax_enable_x64", not is_32_bit)
    if is_32_bit:
        # A lowering that asks for 64 bits then gets them and is `unsupported`, where JAX would quietly round.
        jax.config.update("jax_explicit_x64_dtypes", "allow")
        jax.config.update("jax_threefry_partitionable", False)  # the partitionable generator counts in uint64
    jax.config.update("jax_default_matmul_precision", "highest")
    # Newer versions of jax would pass a constant of over 1 KiB as an argument, and XLA would never see it.
    if "jax_embedded_constants_max_bytes" in jax.config.values:
        jax.config.update("jax_embedded_constants_max_bytes", 2**31 - 1)
    reuse_mlir_contexts()


def module_of(job: Job, platform: str, name: str) -> Any:
    """An MLIR module that takes `job.arguments`. Messages call the platform `name`."""
    if isinstance(job, ModuleJob):
        return ir.Module.parse(job.text, make_ir_context())
    module: Any = lowered(lambda: traced_flat(job), name, platform).compiler_ir("stablehlo")
    # JAX counts one partition where the meshes are abstract and no argument is sharded.
    module.operation.attributes["mhlo.num_partitions"] = ir.Attribute.parse(f"{devices_for(job)} : i32", module.context)
    return module


def lowered(trace: Callable[[], jax.stages.Traced], name: str, platform: str | None = None) -> jax.stages.Lowered:
    """With no `platform`, for the device that the function was traced for."""
    try:
        with stage(Stage.LOWERING):
            platforms = None if platform is None else (platform,)
            made: jax.stages.Lowered = _traced(trace).lower(lowering_platforms=platforms)
            return made
    except BackendError as error:
        if missing := _NO_RULE.search(error.words):
            raise Unsupported(f"JAX cannot lower {missing[1]} for {name}") from None
        raise


def _traced(trace: Callable[[], jax.stages.Traced]) -> jax.stages.Traced:
    """Tracing runs our lowerings and nothing of the backend's, so what it raises is our fault."""
    try:
        return trace()
    except Exception as cause:
        place = traceback.extract_tb(cause.__traceback__)[-1]
        where = f"{Path(place.filename).name}:{place.lineno}"
        raise OwnFault(f"while lowering: {type(cause).__name__}: {cause} ({where})") from None
