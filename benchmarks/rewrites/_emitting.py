"""Makes the ops of a replacement, at MLIR's current insertion point."""

from collections.abc import Iterable, Sequence
from typing import Any

from jax.extend.mlir import ir
from jax.interpreters import mlir

from benchmarks.rewrites._values import Value
from cinn_like.frontend.lowering._stablehlo import _spelled
from cinn_like.ir.dtypes import BOOL, DType, array_of


def _type(like: Value, dtype: DType | None, shape: Sequence[int] | None) -> Any:
    element = mlir.dtype_to_ir_type(like.dtype if dtype is None else dtype)
    return ir.RankedTensorType.get(list(like.shape if shape is None else shape), element)


def _attribute(value: Any) -> Any:
    if isinstance(value, ir.Attribute):
        return value
    return ir.Attribute.parse(_spelled(tuple(value) if isinstance(value, list) else value))


def emit(
    op: str, *operands: Value, dtype: DType | None = None, shape: Sequence[int] | None = None, **attributes: Any
) -> Value:
    """By default the result has the type of the last operand."""
    parsed = {name: _attribute(value) for name, value in attributes.items()}
    result = _type(operands[-1], dtype, shape)
    return Value(ir.Operation.create(f"stablehlo.{op}", [result], [x.handle for x in operands], parsed).result)


def again(old: Value, *operands: Value, shape: Sequence[int] | None = None, **attributes: Any) -> Value:
    """A copy of the op that gives `old`, regions included, with these leading operands and these attributes."""
    op = old.owner.clone(ip=ir.InsertionPoint.current).operation
    for position, x in enumerate(operands):
        op.operands[position] = x.handle
    for name, value in attributes.items():
        op.attributes[name] = _attribute(value)
    op.results[old.position].set_type(_type(old, None, shape))
    return Value(op.results[old.position])


def convert(x: Value, dtype: DType) -> Value:
    return emit("convert", x, dtype=dtype)


def compare(direction: str, x: Value, y: Value) -> Value:
    return emit("compare", x, y, dtype=BOOL, comparison_direction=f"#stablehlo<comparison_direction {direction}>")


def spread(x: Value, shape: Sequence[int]) -> Value:
    """Broadcasts a scalar, and leaves any other tensor as it is."""
    return x if x.shape else emit("broadcast_in_dim", x, shape=shape, broadcast_dimensions=[])


def scalar(number: float, dtype: DType) -> Value:
    return Value(mlir.ir_constant(array_of([number], dtype).reshape(())))


def filled(like: Value, number: float) -> Value:
    return spread(scalar(number, like.dtype), like.shape)


def sliced(x: Value, starts: Iterable[int], strides: Iterable[int], shape: Sequence[int]) -> Value:
    starts, strides = list(starts), list(strides)
    limits = [start + max((n - 1) * stride + 1, 0) for start, stride, n in zip(starts, strides, shape, strict=True)]
    return emit("slice", x, shape=shape, start_indices=starts, limit_indices=limits, strides=strides)


def padded(x: Value, value: Value, low: Sequence[int], shape: Sequence[int]) -> Value:
    high = [total - before - size for total, before, size in zip(shape, low, x.shape, strict=True)]
    edges: dict[str, Any] = dict(edge_padding_low=list(low), edge_padding_high=high, interior_padding=[0] * len(high))
    return emit("pad", x, value, shape=shape, **edges)
