"""The functions that the parent calls in the worker: open a backend, then lower, compile and run jobs on it."""

import contextlib
import dataclasses
import functools
import gc
import os
import re
import tempfile
import time
import traceback
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax.extend.mlir import ir
from jax.interpreters.mlir import make_ir_context

from cinn_like.frontend import PortableModule
from cinn_like.frontend.functions import as_function, traced_flat
from cinn_like.frontend.porting import ported, text_of
from cinn_like.ir import Error, FatalError, Job, ModuleJob, TensorType, require
from cinn_like.ir.dtypes import DTYPES
from cinn_like.ir.stablehlo import DONORS, element_type
from cinn_like.ops import devices_for
from cinn_like.worker import (
    BackendError,
    Contents,
    OwnFault,
    Stage,
    Unchecked,
    Unsupported,
    announce,
    printed_by,
    stage,
)
from ._backend import Backend, Environment, is_jax_variable
from ._calls import Controls, Execution, combined, typed
from ._compiler import TextCompiler, XlaCompiler, open_compiler
from ._units import GivenModule, LoweredProgram, PortedModule, Unit

_NO_RULE = re.compile(r"MLIR translation rule for primitive '(.*)' not found")

#: A worker serves one backend. `open_backend` sets these.
_backend: Backend
_compiler: XlaCompiler | TextCompiler
_environment: Environment


def open_backend(backend: Backend) -> Environment:
    global _backend, _compiler, _environment
    variables = {name: value for name, value in sorted(os.environ.items()) if is_jax_variable(name)}
    try:
        _configure_jax(backend)
        _backend, _compiler = backend, open_compiler(backend)
        found = _compiler.describe()
        accuracy = backend.profile.accuracy(found.platform, found.versions)
        _environment = dataclasses.replace(found, variables=variables, profile=backend.profile, accuracy=accuracy)
        if not backend.only_lowers:
            _try_the_compiler()
    except Exception as cause:
        assignments = ", ".join(f"{name}={value}" for name, value in variables.items())
        problem = str(cause) if isinstance(cause, Error) else f"the backend cannot start: {cause!r}"
        raise Error(f"{problem} (the environment has {assignments})" if variables else problem) from None
    gc.freeze()  # or every full collection walks all of jax
    return _environment


def _configure_jax(backend: Backend) -> None:
    for name in ("jax_disable_jit", "jax_debug_nans", "jax_debug_infs"):
        require(not jax.config.values[name], f"{name.upper()} must be off, since it fails cases that are right")
    # Several workers share a GPU, and by default each would take three quarters of its memory.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    jax.config.update("jax_enable_x64", not backend.profile.is_32_bit)
    if backend.profile.is_32_bit:
        # A lowering that asks for 64 bits then gets them and is `unsupported`, where JAX would quietly round.
        jax.config.update("jax_explicit_x64_dtypes", "allow")
        jax.config.update("jax_threefry_partitionable", False)  # that one counts in uint64
    jax.config.update("jax_default_matmul_precision", "highest")
    # Or newer versions of jax pass a constant of over 1 KiB as an argument, and XLA never sees it.
    if "jax_embedded_constants_max_bytes" in jax.config.values:
        jax.config.update("jax_embedded_constants_max_bytes", 2**31 - 1)
    jax.config.update("jax_enable_compilation_cache", backend.cache is not None)
    if backend.cache is not None:
        jax.config.update("jax_compilation_cache_dir", backend.cache)
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)


def _try_the_compiler() -> None:
    """What would fail every case in the same way is one error, before the first."""
    trials: dict[str, dict[str, str]] = {f"the backend {_environment.backend!r} fails on a trivial program": {}}
    trials |= {f"the XLA option {name}={value} is refused": {name: value} for name, value in _backend.options}
    for complaint, options in trials.items():
        try:
            unit = _trivial_unit()
            unit.run(unit.compile(typed(options)))
        except Exception as cause:
            raise Error(f"{complaint}: {cause}\n{printed_by(cause)}".strip()) from None


def _trivial_unit() -> Unit:
    # A sine needs all of a CUDA install, libdevice included. A young plugin may not have one yet.
    op, its_name = (jax.lax.sin, "sine") if _environment.platform == "cuda" else (jax.lax.neg, "negate")
    arguments = [np.ones(4, np.int32 if np.dtype("float32") in _backend.profile.lacking_dtypes else np.float32)]
    is_lacking = its_name in _backend.profile.unsupported_stablehlo_ops

    def trivial(x: jax.Array) -> list[jax.Array]:
        return [x if is_lacking else op(x)]

    if isinstance(_compiler, TextCompiler):
        module = _ported(_flat_module(lambda: jax.jit(trivial).trace(*arguments)))
        return PortedModule(_compiler, module, arguments, [TensorType(arguments[0].dtype, (4,))])
    return LoweredProgram(_compiler, _compiler.trace(trivial, arguments).lower(), arguments)


@functools.lru_cache(typed=True)
def _require_option(name: str, value: Any) -> None:
    """A job that fails for an option which no program can have shows no fault of the compiler."""
    try:
        _trivial_unit().compile({name: value})
    except Exception as cause:
        raise Unsupported(f"the backend refuses the compiler option {name}={value!r}: {cause}") from None


def _options_of(job: Job, further: Mapping[str, str]) -> dict[str, Any]:
    return combined(typed(dict(_backend.options)), job.compiler_options, typed(further))


def execute(job: Job, controls: Controls) -> Execution:
    """Compile the program as one XLA module, and run it if there is a device."""
    unit = _unit_of(job)
    announce(found := unit.contents())
    _require_support(found)
    for name, value in job.compiler_options.items():
        _require_option(name, value)
    started = time.perf_counter()
    options = _options_of(job, controls.options)
    with stage(Stage.COMPILING):
        compiled = unit.compile(options) if controls.dump is None else _compile_and_dump(unit, options, controls.dump)
        optimized_hlo = None if job.kernels is None else unit.optimized_hlo(compiled)
    with stage(Stage.RUNNING):
        reading = unit.run(compiled)
    seconds = time.perf_counter() - started
    return Execution(reading, seconds, optimized_hlo, _read(unit, compiled) if _environment.judges_hlo else None)


def _read(unit: Any, compiled: Any) -> Job | str:
    from cinn_like.frontend.reading import read_optimized  # late, since no other backend needs it

    announce(Stage.COMPARING)
    try:
        return read_optimized(unit.executable(compiled).hlo_modules()[0])
    except (Unchecked, Error) as lack:
        return str(lack)


def stablehlo(job: Job) -> str:
    return _unit_of(job).text()


def contents(job: Job) -> Contents:
    return _unit_of(job).contents()


def portable(job: Job) -> PortableModule:
    """What a backend's class would be given."""
    module = _ported(_module_of(job))
    _require_support(module.contents)
    return module


def _unit_of(job: Job) -> Unit:
    if isinstance(_compiler, TextCompiler):
        return PortedModule(_compiler, _ported(_module_of(job)), job.arguments, job.result_types)
    if job.is_lowered and devices_for(job) == 1 and not job.donated:
        return LoweredProgram(_compiler, _lower(_compiler, job), _arguments(job))
    return GivenModule(_compiler, _source_of(job), job)


def _ported(module: Any) -> PortableModule:
    assert isinstance(_compiler, TextCompiler)
    return ported(module, _compiler.expand_chlo, _compiler.stablehlo_version)


def standalone(job: Job) -> tuple[str, dict[str, Any]]:
    """The StableHLO and the XLA options, for a script that compiles the job without this package."""
    if _backend.is_class:
        return _ported(_module_of(job)).text, {}
    return _source_of(job), _options_of(job, {})


def _source_of(job: Job) -> str:
    if isinstance(job, ModuleJob):
        return job.text
    text = text_of(_module_of(job))
    if job.donated and not any(donor in text for donor in DONORS):
        raise Unsupported(f"on {_environment.platform}, JAX can reuse none of the donated buffers for a result")
    return text


def _module_of(job: Job) -> Any:
    """It takes `job.arguments`."""
    if isinstance(job, ModuleJob):
        return ir.Module.parse(job.text, make_ir_context())
    module = _flat_module(lambda: traced_flat(job))
    # JAX counts one partition where the meshes are abstract and no argument is sharded.
    module.operation.attributes["mhlo.num_partitions"] = ir.Attribute.parse(f"{devices_for(job)} : i32", module.context)
    return module


def _flat_module(trace: Callable[[], jax.stages.Traced]) -> Any:
    # A plugin's platform may have another name than the one by which it is asked for.
    device = jax.config.values["jax_default_device"]
    platform = _environment.lowers_for if device is None else device.platform
    with _lowering():
        return _traced(trace).lower(lowering_platforms=(platform,)).compiler_ir("stablehlo")


def _arguments(job: Job) -> tuple[Any, ...]:
    return {name: array for name, array in job.feeds.items() if name not in job.constants}, dict(job.cotangents)


def _lower(compiler: XlaCompiler, job: Job) -> jax.stages.Lowered:
    with _lowering():
        lowered: jax.stages.Lowered = _traced(lambda: compiler.trace(as_function(job), _arguments(job))).lower()
        return lowered


def _traced(trace: Callable[[], jax.stages.Traced]) -> jax.stages.Traced:
    """Tracing runs our lowerings and nothing of the backend's, so what it raises is our fault."""
    try:
        return trace()
    except Exception as cause:
        place = traceback.extract_tb(cause.__traceback__)[-1]
        where = f"{Path(place.filename).name}:{place.lineno}"
        raise OwnFault(f"while lowering: {type(cause).__name__}: {cause} ({where})") from None


@contextlib.contextmanager
def _lowering() -> Iterator[None]:
    """JAX's rules are part of a PJRT backend. For a class they are only our way to make a module."""
    lack = Unchecked if _backend.is_class else Unsupported
    try:
        with stage(Stage.LOWERING):
            yield
    except Unsupported as error:
        raise lack(str(error)) from None
    except BackendError as error:
        if missing := _NO_RULE.search(error.words):
            raise lack(f"JAX cannot lower {missing[1]} for {_environment.platform}") from None
        raise


def _require_support(found: Contents) -> None:
    """A lowering may work in a dtype that the program does not have, as a half's sum does in float32."""
    profile = _backend.profile
    dtypes = [each.name for each in profile.lacking_dtypes if element_type(DTYPES[each].mlir_name) in found.all_types]
    ops = [f"stablehlo.{op}" for op in found.types_by_op if op in profile.unsupported_stablehlo_ops]
    if dtypes or ops:
        raise Unsupported(f"its lowering needs {', '.join(dtypes[:1] + ops)}")


def _compile_and_dump(unit: Unit, options: Mapping[str, Any], folder: Path) -> Any:
    """Each file is written as soon as it can be, since the next stage may crash."""
    _write(folder / "stablehlo.mlir", unit.text())
    with tempfile.TemporaryDirectory() as scratch:
        has_ptx = _environment.platform == "cuda"
        ptx_options = {"xla_dump_to": scratch, "xla_dump_emitter_re": "ptx"} if has_ptx else {}
        compiled = unit.compile({**ptx_options, **options})
        for number, file in enumerate(sorted(f for f in Path(scratch).glob("*.ptx") if f.stat().st_size)):
            _write(folder / f"kernels{number}.ptx", file.read_text(encoding="utf-8"))
    if optimized := unit.optimized_hlo(compiled):  # a plugin need not give it
        _write(folder / "optimized.hlo", optimized)
    return compiled


def _write(file: Path, text: str) -> None:
    try:
        file.parent.mkdir(exist_ok=True)
        file.write_text(text, encoding="utf-8")
    except OSError as cause:
        raise FatalError(f"cannot write {file}: {cause.strerror}") from None
