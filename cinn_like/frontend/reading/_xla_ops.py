"""Rewrites the ops that only XLA has into StableHLO and CHLO, so that any compiler can be given the module."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from jax.extend.mlir import ir
from jax.extend.mlir.dialects import stablehlo

from ._editing import replace
from ._values import MlirOp, MlirValue, all_ops, returns_tuple

#: Those that CHLO has under the same name.
_FUNCTIONS = {f"mhlo.{name}" for name in ("acos", "acosh", "asin", "asinh", "atanh", "cosh", "erf", "sinh")}


def lower_xla_ops(module: ir.Module) -> None:
    """Changes `module`. An op that has no equivalent stays."""
    for op in all_ops(module)[:-1]:  # the last is the module
        with ir.InsertionPoint(op), op.location:
            values = _lowered(op)
        if values is not None:
            replace(op, values)
    for op in reversed(all_ops(module)):
        if op.name == "stablehlo.tuple" and not list(op.results[0].uses):
            op.erase()


def _lowered(op: MlirOp) -> Sequence[MlirValue] | None:
    if op.name in ("mhlo.copy", "mhlo.add_dependency"):
        return [op.operands[0]]
    if op.name == "stablehlo.get_tuple_element" and (parts := _parts_of(op.operands[0])):
        return [parts[op.attributes["index"].value]]
    if op.name == "mhlo.fusion":
        return _inlined(op)
    if op.name == "mhlo.bitcast" and {"source_layout", "result_layout"} <= set(op.attributes):
        return [_bitcast(op)]
    if op.name in _FUNCTIONS:
        name, attributes = op.name.replace("mhlo", "chlo"), {name: op.attributes[name] for name in op.attributes}
        return list(ir.Operation.create(name, [op.results[0].type], list(op.operands), attributes).results)
    if op.name == "mhlo.topk":
        return _top_k(op, [result.type for result in op.results], {name: op.attributes[name] for name in op.attributes})
    if _is_top_k_call(op):
        config = op.attributes["backend_config"].value if "backend_config" in op.attributes else ""
        settings: Any = ir.Attribute.parse(config or "{}")
        results = _top_k(op, [op.results[0].type.get_type(i) for i in (0, 1)], {x.name: x.attr for x in settings})
        return results and [stablehlo.tuple(results)]
    return None


def _parts_of(whole: MlirValue) -> list[MlirValue]:
    """Empty unless the tuple is made on the spot."""
    is_made = isinstance(whole, ir.OpResult) and whole.owner.operation.name == "stablehlo.tuple"
    return list(whole.owner.operands) if is_made else []


def _inlined(fusion: MlirOp) -> list[MlirValue]:
    body = fusion.regions[0].blocks[0]
    for argument, operand in zip(body.arguments, fusion.operands, strict=True):
        argument.replace_all_uses_with(operand)
    *ops, last = body.operations
    for op in ops:
        op.move_before(fusion)
    return list(last.operands)


def _bitcast(op: MlirOp) -> MlirValue:
    """The same bytes under another shape and layout. A layout lists the axes from the fastest to the slowest."""
    x, out = op.operands[0], op.results[0].type
    source, result = (list(map(int, op.attributes[name]))[::-1] for name in ("source_layout", "result_layout"))
    if source != sorted(source):
        x = stablehlo.transpose(x, source)
    if x.type.element_type != out.element_type:
        before, after = math.prod(x.type.shape), math.prod(out.shape)
        shape = x.type.shape
        if before > after:  # the parts of a wider element lie along a last axis
            x, shape = _reshaped(x, [after, before // after]), [after]
        elif before < after:
            shape = [*shape, after // before]
        x = stablehlo.bitcast_convert(ir.RankedTensorType.get(shape, out.element_type), x)
    x = _reshaped(x, [out.shape[axis] for axis in result])
    return x if result == sorted(result) else stablehlo.transpose(x, np.argsort(result).tolist())


def _reshaped(x: MlirValue, shape: list[int]) -> MlirValue:
    return x if x.type.shape == shape else stablehlo.reshape(ir.RankedTensorType.get(shape, x.type.element_type), x)


def _is_top_k_call(op: MlirOp) -> bool:
    """The CPU compiler makes such a call of a `topk`."""
    is_call = op.name == "stablehlo.custom_call" and op.attributes["call_target_name"].value == "TopK"
    return is_call and returns_tuple(op) and len(op.operands) == 1


def _top_k(op: MlirOp, types: list[Any], settings: dict[str, Any]) -> list[MlirValue] | None:
    """CHLO's takes the largest, in the total order."""
    for name, usual in (("largest", True), ("order", "TOTAL")):
        if name in settings and settings.pop(name).value != usual:
            return None
    settings["k"] = ir.IntegerAttr.get(ir.IntegerType.get_signless(64), types[0].shape[-1])
    return list(ir.Operation.create("chlo.top_k", types, list(op.operands), settings).results)
