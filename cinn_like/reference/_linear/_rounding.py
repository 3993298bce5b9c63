"""Gives the result of a linear op its value, and each walk its rounding error."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from cinn_like.ir import Node
from cinn_like.ir.dtypes import FLOAT32, Array, DType, finfo, underflow
from .._bounded import Bounded
from .._noise import WALKS, Noise, half_ulp
from .._step import Step
from .._threads import in_parallel
from .._walks import Offsets, Packed, compact

SUMS = ("dot_general", "convolution", "reduce")

#: A weight of so many elements is not held once for each walk: for so many ops, a walk is worked out when it is read.
_WEIGHT, _MOST_STEPS = 2**17, 3


def is_of_weights(node: Node, operands: Iterable[Bounded]) -> bool:
    """Whether it casts or scales large tensors that are only a few such ops from the inputs."""
    if node.op not in ("cast", "multiply") or node.outputs[0].size < _WEIGHT:
        return False
    return all(isinstance(x, Packed) and (0 < x.steps < _MOST_STEPS or not x.offsets) for x in operands)


def room(dtype: DType) -> float:
    """Below this, no sum of two overflows."""
    return float(finfo(dtype).max) / 4


def with_rounding(
    step: Step,
    operands: Sequence[Packed],
    unrounded: Array,
    moved_by: Offsets,
    reach: Callable[[Array], Any],
    floor: Callable[..., Any] | None = None,
    bias: Any = None,
) -> Packed:
    """`unrounded` is the op's result for the operands' values, and `moved_by` how far their offsets move that.

    `reach` gives the noise from half a ULP, and `floor` the least result from the operands' floors.
    """
    node, dtype = step.node, step.node.outputs[0].dtype
    shape = node.outputs[0].shape if node.op in SUMS else operands[0].shape  # they may be blocks
    unrounded, eps = np.asarray(unrounded), float(finfo(dtype).eps)
    nearest = unrounded.astype(FLOAT32)
    value = nearest.astype(dtype, copy=False)
    single = value.astype(FLOAT32, copy=False)
    rest = np.asarray(unrounded - single).astype(FLOAT32)
    half = np.maximum(half_ulp(single, eps, dtype), (unrounded != 0) * np.float32(underflow(dtype)))
    if not (noise_reach := np.asarray(reach(half), FLOAT32)).any() and not rest.any():
        noise = None
    else:
        bias = (noise_reach / 2 if dtype == FLOAT32 else 0) if bias is None else bias
        noise = Noise(node.op, value, noise_reach, bias, step.salt, [nearest], _repeated(node, operands), step.start)

    def offsets(walk: int) -> Array:
        if noise is None:
            return np.broadcast_to(moved_by(walk), shape)
        errors = noise.draw(walk)
        errors += rest
        change = moved_by(walk)
        return np.broadcast_to(np.add(errors, change, out=errors if np.shape(change) == value.shape else None), shape)

    whole = np.broadcast_to(value, shape)
    if noise is None and all(_is_exact(x) for x in operands) and (node.op in ("cast", "negative") or value.all()):
        return Packed(whole)  # only a sum or a product leaves the sign of a zero free
    least = None
    if floor is not None and all(x.floor is not None for x in operands):
        least = np.asarray(floor(*(x.floor for x in operands)), FLOAT32) * (1 - 4 * eps) - underflow(dtype)
        least = np.broadcast_to(np.maximum(least, 0), shape)
    if node.op in SUMS:  # the BLAS has threads of its own
        return Packed(whole, list(map(offsets, range(WALKS))).__getitem__, floor=least)
    if is_of_weights(node, operands):
        return Packed(whole, offsets, floor=least, steps=1 + max(x.steps for x in operands))
    return Packed(whole, in_parallel(offsets, range(WALKS), value.size).__getitem__, floor=least)


def _is_exact(x: Packed) -> bool:
    return x.offsets is None and x.stored is None


def _repeated(node: Node, operands: Sequence[Packed]) -> Array | None:
    """The operand of arithmetic that is broadcast, or else one that is exact, as a loop's constants are."""
    if node.op in SUMS or len(operands) < 2:
        return None
    smallest = min(operands, key=lambda x: (compact(x.value).size, x.offsets is not None))
    is_shared = compact(smallest.value).size < smallest.value.size or smallest.offsets is None
    return compact(smallest.value) if is_shared else None
