"""What a backend is given for a job: our own lowering of its program, or the module that the job came with."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import jax
from jax.extend.mlir import ir
from jax.interpreters.mlir import make_ir_context

from cinn_like.backends import Compiler
from cinn_like.ir.dtypes import Array


@dataclass(frozen=True)
class LoweredProgram:
    compiler: Compiler
    lowered: jax.stages.Lowered
    arguments: Sequence[Any]

    def module(self) -> Any:
        return self.lowered.compiler_ir("stablehlo")

    def text(self) -> str:
        return self.lowered.as_text()

    def compile(self, options: Mapping[str, Any]) -> Any:
        return self.compiler.compile(self.lowered, options)

    def executable(self, compiled: Any) -> Any:
        return compiled.runtime_executable()

    def optimized_hlo(self, compiled: Any) -> Any:
        return compiled.as_text()

    def run(self, compiled: Any) -> list[Array] | None:
        return self.compiler.run(compiled, self.arguments)


@dataclass(frozen=True)
class GivenModule:
    compiler: Compiler
    source: str
    arguments: Sequence[Array]

    def module(self) -> Any:
        return ir.Module.parse(self.source, make_ir_context())

    def text(self) -> str:
        return self.source

    def compile(self, options: Mapping[str, Any]) -> Any:
        return self.compiler.compile_module(self.source, options)

    def executable(self, compiled: Any) -> Any:
        return compiled

    def optimized_hlo(self, compiled: Any) -> Any:
        try:
            return "\n\n".join(module.to_string() for module in compiled.hlo_modules())
        except jax.errors.JaxRuntimeError:  # a plugin need not give it
            return None

    def run(self, compiled: Any) -> list[Array] | None:
        return self.compiler.run_module(compiled, self.arguments)


Unit = LoweredProgram | GivenModule
