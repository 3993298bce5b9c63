"""StableHLO's reference interpreter, from jaxlib. An example to copy, which needs no cinn_like."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from jax.extend.mlir import ir
from jax.extend.mlir.dialects import stablehlo
from jax.interpreters.mlir import make_ir_context


class Interpreter:
    name, version = "interpreter", stablehlo.get_current_version()
    device = "StableHLO's reference"
    expand_chlo = True

    def compile(self, module: str) -> Callable[[Sequence[Any]], list[bytes]]:
        parsed = ir.Module.parse(module, make_ir_context())
        with parsed.context, ir.Location.unknown():
            main: Any = ir.SymbolTable(parsed.operation)["main"]
            return functools.partial(_run, parsed, list(main.type.inputs), _return_bits(main))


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
    return ir.DenseElementsAttr.get(np.frombuffer(array.tobytes(), np.uint8), type=kind)
