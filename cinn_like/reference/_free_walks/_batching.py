"""Rewrites a node so that its operands and results have a further first axis, as `jax.vmap` does."""

import dataclasses
from collections.abc import Sequence
from typing import Any

from cinn_like.ir import Node, TensorType, Variable
from cinn_like.ops import OPS
from cinn_like.ops.gather import GATHER_NUMBERS, SCATTER_NUMBERS

_POINTWISE_FAMILIES = ("unary", "binary", "special", "elementwise", "cast", "complex")

#: Any leading axes of their operands are a batch.
_BATCHED_ALREADY = ("fft", "cholesky", "triangular_solve")

#: The attribute that names the axes along which an op works.
_AXES = {
    "reduce": "axes",
    **dict.fromkeys(("reduce_sum", "reduce_max", "reduce_min", "argmax", "argmin"), "axis"),
    **dict.fromkeys(("cumsum", "cumprod", "cummax", "cummin", "sort_general", "top_k"), "axis"),
}


def batched(node: Node, count: int) -> Node | None:
    """None for an op that has no rule here. The walks then go through it one by one."""
    if (changes := _changed_attributes(node)) is None:
        return None

    def stacked(x: Variable) -> Variable:
        return Variable(x.name, TensorType(x.dtype, (count, *x.shape)))

    operands, outputs = node.map_operands(stacked), tuple(map(stacked, node.outputs))
    return dataclasses.replace(node, operands=operands, attrs={**node.attrs, **changes}, outputs=outputs)


def _changed_attributes(node: Node) -> dict[str, Any] | None:
    attrs, has_one_rank = node.attrs, all(x.rank == node.outputs[0].rank for x in node.inputs)
    if has_one_rank and (OPS[node.op].family in _POINTWISE_FAMILIES or node.op in (*_BATCHED_ALREADY, "clamp")):
        return {}
    if node.op in _AXES and node.inputs[0].rank and (axes := attrs[_AXES[node.op]]) not in (None, ()):
        return {_AXES[node.op]: _shifted([axes])[0] if isinstance(axes, int) else _shifted(axes)}
    if node.op == "dot_general":
        changes = {name: _shifted(attrs[name]) for name in ("x_contracting", "y_contracting")}
        return changes | {name: (0, *_shifted(attrs[name])) for name in ("x_batch", "y_batch")}
    if node.op == "pad":
        return {name: (0, *attrs[name]) for name in ("low", "high", "interior") if attrs[name]}
    if node.op == "gather_general":
        return _addressing(node, GATHER_NUMBERS) | dict(slice_sizes=(1, *attrs["slice_sizes"]))
    return _addressing(node, SCATTER_NUMBERS) if node.op == "scatter_general" else None


def _addressing(node: Node, names: Sequence[str]) -> dict[str, Any]:
    *plain, operand_batching, index_batching, vector = names
    indices = node.operands["indices"]
    assert isinstance(indices, Variable)
    vector_axis = max(indices.rank - 1, 0) if node.attrs[vector] is None else node.attrs[vector]
    changes: dict[str, Any] = {name: _shifted(node.attrs[name]) for name in plain}
    changes |= {name: (0, *_shifted(node.attrs[name])) for name in (operand_batching, index_batching)}
    return changes | {vector: vector_axis + 1}


def _shifted(axes: Sequence[int]) -> tuple[int, ...]:
    return tuple(axis + (axis >= 0) for axis in axes)
