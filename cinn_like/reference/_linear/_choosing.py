"""Decides whether an op can do without ranges."""

from collections.abc import Sequence

import numpy as np

from cinn_like.ir import Node
from cinn_like.ir.dtypes import FLOAT32
from cinn_like.ops import closed_form
from .._accuracy import accuracy
from .._step import Step
from .._walks import Packed, compact
from ._arithmetic import ARITHMETIC
from ._rounding import SUMS, is_of_weights, room
from ._sums import through_sum


def through_linear(step: Step, operands: Sequence[Packed]) -> Packed | None:
    node, dtype = step.node, step.node.outputs[0].dtype
    if (node.op, dtype) in accuracy.get().budgets or not all(x.largest <= room(x.dtype) for x in operands):
        return None
    if all(x.offsets is None for x in operands) and _may_be_exact(step, operands):
        return None
    result = through_sum(step, operands) if node.op in SUMS else ARITHMETIC[node.op](step, *operands)
    return result if result is not None and result.largest <= room(dtype) else None


def is_linear(node: Node) -> bool:
    if node.op == "reduce":
        return len(node.outputs) == 1 and closed_form(node.attrs["body"], 0) == "sum"
    return node.op in SUMS or (node.op in ARITHMETIC and all(x.shape == node.outputs[0].shape for x in node.inputs))


def _may_be_exact(step: Step, operands: Sequence[Packed]) -> bool:
    """Only ranges can show that an op on exact operands does not round. Noise would put a later `floor` in doubt."""
    if step.node.op in ("cast", "negative"):
        return False
    if step.node.op in (*SUMS, "multiply") and all(map(_is_whole, operands)):
        return True
    return not (step.chained or step.node.op in SUMS or is_of_weights(step.node, operands))


def _is_whole(x: Packed) -> bool:
    """The first few elements mostly settle it."""
    parts = (part.astype(FLOAT32) for part in (x.value.flat[:64], compact(x.value)))
    return all(np.array_equal(a, np.rint(a)) for a in parts)
