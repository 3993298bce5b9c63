"""What a backend is given for a job: our own lowering of its program, or the module that the job came with."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
from jax.extend.mlir import ir
from jax.interpreters.mlir import make_ir_context

from cinn_like.frontend import PortableModule
from cinn_like.frontend.contents import contents_of
from cinn_like.ir import Job, TensorType
from cinn_like.ir.dtypes import Array
from cinn_like.ops import devices_for
from cinn_like.worker import Contents
from ._answers import as_result
from ._compiler import Reading, TextCompiler, XlaCompiler


@dataclass(frozen=True)
class LoweredProgram:
    compiler: XlaCompiler
    lowered: jax.stages.Lowered
    arguments: Sequence[Any]

    def contents(self) -> Contents:
        module: Any = self.lowered.compiler_ir("stablehlo")
        return contents_of(module)

    def text(self) -> str:
        return self.lowered.as_text()

    def compile(self, options: Mapping[str, Any]) -> Any:
        return self.compiler.compile(self.lowered, options)

    def executable(self, compiled: Any) -> Any:
        return compiled.runtime_executable()

    def optimized_hlo(self, compiled: Any) -> Any:
        return compiled.as_text()

    def run(self, compiled: Any) -> Reading | None:
        return self.compiler.run(compiled, self.arguments)


@dataclass(frozen=True)
class GivenModule:
    """It goes to PJRT as text, which gives control of each device's buffers."""

    compiler: XlaCompiler
    source: str
    job: Job

    def contents(self) -> Contents:
        return contents_of(ir.Module.parse(self.source, make_ir_context()))

    def text(self) -> str:
        return self.source

    def compile(self, options: Mapping[str, Any]) -> Any:
        return self.compiler.compile_module(self.source, devices_for(self.job), options)

    def executable(self, compiled: Any) -> Any:
        return compiled

    def optimized_hlo(self, compiled: Any) -> Any:
        try:
            return "\n\n".join(module.to_string() for module in compiled.hlo_modules())
        except jax.errors.JaxRuntimeError:  # a plugin need not give it
            return None

    def run(self, compiled: Any) -> Reading | None:
        return self.compiler.run_module(compiled, self.job)


@dataclass(frozen=True)
class PortedModule:
    compiler: TextCompiler
    module: PortableModule
    arguments: Sequence[Array]
    results: Sequence[TensorType]

    def contents(self) -> Contents:
        return self.module.contents

    def text(self) -> str:
        return self.module.text

    def compile(self, options: Mapping[str, Any]) -> Any:
        return self.compiler.compile(self.module.text)

    def optimized_hlo(self, compiled: Any) -> None:
        return None

    def run(self, compiled: Any) -> Reading:
        answers = compiled([np.array(argument, order="C") for argument in self.arguments])
        if not isinstance(answers, list | tuple):
            raise TypeError(f"the results must come as a list, not as a {type(answers).__name__}")
        results = [as_result(answer, x.dtype, x.shape) for answer, x in zip(answers, self.results, strict=False)]
        return Reading([*results, *map(np.asarray, answers[len(results) :])])


Unit = LoweredProgram | GivenModule | PortedModule
