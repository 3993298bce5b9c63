"""torch-mlir works out dynamic shapes on scalars, in MLIR's own dialects. jaxlib refines only StableHLO's ops."""

from typing import Any

from jax.extend.mlir import ir
from jax.extend.mlir.dialects import stablehlo

from cinn_like.frontend.porting import apply_passes
from cinn_like.worker import Unchecked
from ._values import MlirOp, MlirValue, all_ops

_ARITHMETIC = {
    "arith.addi": stablehlo.add,
    "arith.subi": stablehlo.subtract,
    "arith.muli": stablehlo.multiply,
    "arith.divsi": stablehlo.divide,
    "arith.maxsi": stablehlo.maximum,
    "arith.minsi": stablehlo.minimum,
}
#: A size fits in 32 bits, so these keep its value.
_CASTS = ("arith.index_cast", "arith.extsi", "arith.trunci")


def lower_shape_arithmetic(module: ir.Module) -> None:
    """Changes `module`. A size becomes a tensor of one int64. An op that still has a use then stays, to be named."""
    sizes: dict[MlirValue, MlirValue] = {}
    lowered = []
    for op in all_ops(module):
        if op.name.startswith(("arith.", "tensor.")) and all(x in sizes for x in _scalars_of(op)):
            with ir.InsertionPoint(op), op.location:
                if op.name == "tensor.from_elements":
                    _gather(op, [sizes[x] for x in op.operands])
                elif (size := _size_of(op, sizes)) is not None:
                    sizes[op.results[0]] = size
            lowered.append(op)
    for op in reversed(lowered):
        if not any(list(result.uses) for result in op.results):
            op.erase()
    if any(op.name.startswith("shape.") for op in all_ops(module)):
        apply_passes("func.func(shape-legalize-to-stablehlo)", module, Unchecked("this arithmetic on shapes"))


def _scalars_of(op: MlirOp) -> list[MlirValue]:
    return [x for x in op.operands if not isinstance(x.type, ir.ShapedType)]


def _size_of(op: MlirOp, sizes: dict[MlirValue, MlirValue]) -> MlirValue | None:
    if len(op.results) != 1 or str(op.results[0].type) not in ("index", "i64", "i32"):
        return None
    if op.name == "arith.constant":
        return stablehlo.constant(ir.Attribute.parse(f"dense<{op.attributes['value'].value}> : tensor<1xi64>"))
    if op.name == "tensor.dim" and (axis := op.operands[1].owner.operation).name == "arith.constant":
        size = stablehlo.get_dimension_size(op.operands[0], axis.attributes["value"].value)
        return stablehlo.convert(
            ir.Type.parse("tensor<1xi64>"), stablehlo.reshape(ir.Type.parse("tensor<1xi32>"), size)
        )
    if op.name in _ARITHMETIC:
        return _ARITHMETIC[op.name](*(sizes[x] for x in op.operands))
    return sizes[op.operands[0]] if op.name in _CASTS else None


def _gather(op: MlirOp, sizes: list[MlirValue]) -> None:
    """StableHLO's ops take a shape as integers of any kind, so a tensor of `index` may become one of int64."""
    kind: Any = op.results[0].type
    whole = stablehlo.reshape(
        ir.RankedTensorType.get(kind.shape, sizes[0].type.element_type), stablehlo.concatenate(sizes, 0)
    )
    is_index = isinstance(kind.element_type, ir.IndexType)
    if not is_index or all(use.owner.operation.name.startswith("stablehlo.") for use in op.results[0].uses):
        op.results[0].replace_all_uses_with(whole if is_index else stablehlo.convert(kind, whole))
