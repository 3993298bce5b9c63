"""The steps for solvers. The walks are one more batch axis, and each has its own backward errors and pivots."""

import functools
from collections.abc import Sequence

import numpy as np

from cinn_like.ir import Node, TensorType
from cinn_like.ir.dtypes import Array, finfo, join_parts, part_dtype, split_parts
from .._backward import SOLVERS, Problem
from .._bounded import Bounded, point, wide_dtype
from .._matrices import MATRIX, in_double
from ._rounding import Rounding, Walks
from ._walked import Step, Walked, marked, shared_if_equal, stretched, unknown_in


def solver_step(node: Node, salt: int) -> Step | None:
    if node.op not in SOLVERS:
        return None
    rounding, rank = Rounding(node.op, part_dtype(node.outputs[0].dtype), salt), node.outputs[0].rank

    def step(walks: Walks, inputs: Sequence[Walked]) -> Sequence[Walked]:
        def batched(a: Array) -> Array:
            missing = range(1, rank + 2 - a.ndim) if node.op == "triangular_solve" else ()  # its batches broadcast
            return np.expand_dims(stretched(a, len(walks)), tuple(missing))

        operands = [point(node.outputs[0].dtype, batched(x.array), batched(unknown_in(x))) for x in inputs]
        types = [TensorType(x.dtype, (len(walks), *x.shape)) for x in node.outputs]
        results = Problem(node.op, operands, node.attrs, types).drawn(functools.partial(_disturbed, rounding, walks))
        # An implicit step that diverges hands NaN to the solver, and is rejected when it gets NaN back.
        has_diverged = functools.reduce(np.logical_or, (~np.isfinite(x.wide).all(MATRIX) for x in operands))
        has_diverged &= not any(x.unknown is not None for x in inputs)
        return [_unless_diverged(x, np.asarray(has_diverged)) for x in results]

    return step


def _unless_diverged(x: Bounded, has_diverged: Array) -> Walked:
    has_diverged = np.expand_dims(has_diverged, tuple(range(has_diverged.ndim, x.rank)))
    array = x.wide if x.is_integral else np.where(has_diverged, np.nan, x.wide)
    return shared_if_equal(marked(array, x.left_out & ~has_diverged))


def _disturbed(rounding: Rounding, walks: Walks, values: Array, reach: Array) -> Array:
    values, reach = map(np.ascontiguousarray, np.broadcast_arrays(values, reach))
    if not np.iscomplexobj(values):
        return rounding(walks, values, reach)
    parts = rounding(walks, split_parts(values), np.stack([reach, reach], -1))
    return join_parts(parts[..., 0], parts[..., 1])


def has_lapack_signs(taus: Bounded) -> bool:
    """Whether each reflector of a QR takes its column to the far side of the axis, which makes the QR unique."""
    return not taus.left_out.any() and bool(((taus.wide == 0) | (taus.wide.real >= 1)).all())


def qr_step(node: Node, salt: int) -> Step:
    """With LAPACK's signs. Householder's method is exact for columns that are off by about eps of their lengths."""
    dtype = node.inputs[0].dtype
    rounding, eps, wide = Rounding("qr", part_dtype(dtype), salt), float(finfo(dtype).eps), wide_dtype(dtype)

    def step(walks: Walks, inputs: Sequence[Walked]) -> Sequence[Walked]:
        a, unknown = in_double(stretched(inputs[0].array, len(walks))), np.asarray(unknown_in(inputs[0]).any(MATRIX))
        a = _disturbed(rounding, walks, a, eps * np.linalg.norm(a, axis=-2, keepdims=True))
        transposed, taus = np.linalg.qr(a, "raw")
        packed, taus = (_disturbed(rounding, walks, x, eps * abs(x)).astype(wide) for x in (transposed.mT, taus))
        return [marked(packed, unknown[..., None, None]), marked(taus, unknown[..., None])]

    return step
