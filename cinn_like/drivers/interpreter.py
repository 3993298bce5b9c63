"""StableHLO's reference interpreter, from jaxlib. An example to copy."""

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from jax.extend.mlir import ir
from jax.extend.mlir.dialects import stablehlo
from jax.interpreters.mlir import make_ir_context

#: The interpreter takes some ten microseconds a step.
_MOST_STEPS = 100_000


class Interpreter:
    name, version = "interpreter", stablehlo.get_current_version()
    device = "StableHLO's reference"
    expand_chlo = True

    def compile(self, module: str) -> Callable[[Sequence[Any]], list[bytes]]:
        parsed = ir.Module.parse(module, make_ir_context())
        if (steps := max(map(_steps_of, _ops_in(parsed.operation)))) > _MOST_STEPS:
            from cinn_like import Unsupported  # late, so that a reproducer with a copy of this file needs no cinn_like

            raise Unsupported(f"an op of about {steps:.0f} steps is too slow for the interpreter")
        with parsed.context, ir.Location.unknown():
            main: Any = ir.SymbolTable(parsed.operation)["main"]
            return functools.partial(_run, parsed, list(main.type.inputs), _return_bits(main))


def _ops_in(op: Any) -> Iterator[Any]:
    for inner in (each.operation for region in op.regions for block in region for each in block):
        yield from (inner, *_ops_in(inner))


def _steps_of(op: Any) -> float:
    """Roughly, and only for the ops that take many steps an element."""
    sizes = [math.prod(x.type.shape) for x in (*op.operands, *op.results) if isinstance(x.type, ir.ShapedType)]
    if op.name in ("stablehlo.dot_general", "stablehlo.convolution"):
        return math.sqrt(math.prod(sizes))
    if op.name == "stablehlo.fft":
        return float(max(sizes) * sum(op.attributes["fft_length"]))
    if op.name in ("stablehlo.reduce_window", "stablehlo.select_and_scatter") and "window_dimensions" in op.attributes:
        return float(sizes[-1] * math.prod(op.attributes["window_dimensions"]))
    return 0


def _return_bits(main: Any) -> list[int]:
    """Makes @main return unsigned integers, since the bindings give out few dtypes. Says how many each result has."""
    returning = list(main.entry_block.operations)[-1]
    with ir.InsertionPoint(returning):
        parts = [[_as_bits(part) for part in _parts_of(result)] for result in returning.operands]
        results = [part for each in parts for part in each]
        ir.Operation.create("func.return", operands=results)
    returning.erase()
    main.attributes["function_type"] = ir.TypeAttr.get(ir.FunctionType.get(main.type.inputs, [x.type for x in results]))
    if "res_attrs" in main.attributes:
        del main.attributes["res_attrs"]
    return list(map(len, parts))


def _parts_of(x: Any) -> list[Any]:
    return [stablehlo.real(x), stablehlo.imag(x)] if isinstance(x.type.element_type, ir.ComplexType) else [x]


def _as_bits(x: Any) -> Any:
    def unsigned(width: int) -> Any:
        return ir.RankedTensorType.get(x.type.shape, ir.IntegerType.get_unsigned(width))

    width = x.type.element_type.width
    bits = x if width == 1 else stablehlo.bitcast_convert(unsigned(width), x)
    return bits if width >= 8 else stablehlo.convert(unsigned(8), bits)


def _run(module: Any, inputs: list[Any], counts: list[int], arrays: Sequence[Any]) -> list[bytes]:
    with module.context:
        parts = map(np.asarray, stablehlo.eval_module(module, list(map(_attribute, arrays, inputs))))
        return [np.stack([next(parts) for _ in range(count)], -1).tobytes() for count in counts]


def _attribute(array: Any, kind: Any) -> Any:
    if array.dtype == bool:  # as text, since versions of MLIR store bools differently
        return ir.Attribute.parse(f"dense<{str(array.tolist()).lower() if array.size else ''}> : {kind}")
    return ir.DenseElementsAttr.get(np.frombuffer(array.tobytes(), np.uint8).data, type=kind)
