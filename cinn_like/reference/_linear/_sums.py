"""Products, convolutions and sums along axes."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from cinn_like.ir import Node
from cinn_like.ir.dtypes import FLOAT32, FLOAT64, Array, accumulator, finfo
from .._cut_operands import operand_error
from .._noise import cutting_noise, share_of_budget
from .._step import Step
from .._sums import FEW_TERMS, LAGS, error_of_parts, rounding_error, share_kept
from .._walks import Packed
from ..contraction import Convolving, dot, parts_of_a_sum
from ._rounding import room, with_rounding

#: In a shorter sum, runs of signs cannot take the error past its range.
_LONG = 256


def through_sum(step: Step, operands: Sequence[Packed]) -> Packed | None:
    """The noise follows the bound of `summed`, from the same sizes. They are taken in float32, which is faster."""
    node = step.node
    dtype, is_product = node.outputs[0].dtype, len(operands) == 2
    if any(dtype not in (x.dtype, FLOAT32) for x in operands):  # they are rounded first
        return None
    if (form := _form_of(node)) is None:
        return None
    add_up, count, axes = form
    values = [x.value.astype(FLOAT32, copy=False) for x in operands]
    unrounded = np.asarray(add_up(*(x.astype(FLOAT64) for x in values)))
    total, norm, partial = _sizes(add_up, values, axes, count)
    partial = np.maximum(partial, abs(unrounded))

    carrier = accumulator(dtype) if is_product and step.adds_wide else dtype
    parts = parts_of_a_sum() if is_product and carrier != dtype else 1
    if not total.max(initial=0) <= room(dtype if parts > 1 else carrier):
        return None
    unit = float(finfo(carrier).eps) / 2
    summing = rounding_error(partial, total, norm, count, unit, float(finfo(carrier).tiny))
    splitting = error_of_parts(partial, total, norm, count, parts, dtype) if parts > 1 else 0
    share = share_of_budget(step.node.op, dtype)

    if is_product:
        errors = [operand_error(x.dtype, node.attrs["precision"]) for x in operands]
        operands = list(map(_cut, operands, errors, (step.salt + 1, step.salt + 2)))
    kept = share_kept(count, float(finfo(dtype if parts > 1 else carrier).eps) / 2, dtype)
    return with_rounding(
        step,
        operands,
        unrounded,
        functools.partial(_change_of_sum, add_up, operands, values),
        lambda half: np.maximum(half, share * (2 * half + summing + splitting)),
        lambda *floors: kept * add_up(*floors),
        bias=(summing / 4).astype(FLOAT32),
    )


def _form_of(node: Node) -> tuple[Callable[..., Array], int, Sequence[Sequence[int]]] | None:
    """The sum as a function of plain arrays, how many terms it has, and each operand's axes that it runs along."""
    shape, attrs, (x, *others) = node.outputs[0].shape, node.attrs, node.inputs
    if node.op == "convolution":
        conv = Convolving(x.shape, others[0].shape, shape, **attrs)
        return None if conv.may_transform else (conv, conv.terms, (conv.layouts.x[1:], conv.layouts.w[1:]))
    if node.op == "dot_general":
        axes = attrs["x_contracting"], attrs["y_contracting"]
        return dot(shape, **attrs), math.prod(x.shape[axis] for axis in axes[0]), axes
    along = tuple(attrs["axes"])
    return functools.partial(np.sum, axis=along), math.prod(x.shape[axis] for axis in along), [along]


def _sizes(
    add_up: Callable[..., Array], values: Sequence[Array], axes: Sequence[Sequence[int]], count: int
) -> tuple[Array, Array, Any]:
    """For each sum: the total of its terms' sizes, their norm, and how far terms of one sign make partial sums grow."""
    sizes = [np.asarray(abs(x)) for x in values]
    total, partial = np.asarray(add_up(*sizes), FLOAT64), np.zeros(())
    shares = []
    for x, own in zip(values, axes, strict=True):
        if count <= FEW_TERMS or not np.any(share := _one_sided_share(x, own)):
            break
        shares.append(share)
    else:
        partial = add_up(*map(np.multiply, sizes, shares))
    norm = np.sqrt(add_up(*(np.square(size, out=size) for size in sizes)))
    # These limits hold for any norm, and stand in where the squares overflow or underflow.
    norm = np.fmin(np.fmax(norm, total / math.sqrt(max(count, 1))), total)
    if len(values) == 2 and count > _LONG:  # the terms may come in runs of one sign although neither factor does
        begun = abs(add_up(_first_third(values[0], axes[0]), values[1]))
        partial = np.maximum(partial, np.where(begun > 4 * norm, np.minimum(2 * begun, total), 0))
    return total, norm, partial


def _first_third(x: Array, axes: Sequence[int]) -> Array:
    """With zeros in the rest of the longest of the axes."""
    longest, part = max(axes, key=x.shape.__getitem__), x.copy()
    np.moveaxis(part, longest, 0)[x.shape[longest] // 3 :] = 0
    return part


def _one_sided_share(x: Array, axes: Sequence[int]) -> Any:
    """As in `summed`, but for each lane of one operand. The signs of a product agree as far as both factors' do."""
    signs, share = (x > 0).view(np.int8) - (x < 0).view(np.int8), np.float32(0)
    for axis, lag in ((axis, lag) for axis in axes for lag in LAGS if lag < x.shape[axis]):
        lanes = np.moveaxis(signs, axis, 0)
        products = lanes[lag:] * lanes[:-lag]
        agreement = abs(products.sum(0, np.int32)).astype(FLOAT32)
        pairs = np.abs(products, out=products).sum(0, np.int32).astype(FLOAT32)
        beyond_chance = np.where(agreement > 4 * np.sqrt(pairs), np.sqrt(agreement / pairs), 0)
        share = np.maximum(share, np.expand_dims(beyond_chance, axis))
    return share


def _cut(x: Packed, error: float, salt: int) -> Packed:
    """An operand as a product sees it, if it may first be cut to a format with the epsilon `error`."""
    if not error:
        return x
    errors = cutting_noise(x.value, error, salt)

    def offsets(walk: int) -> Array:
        return errors(walk) if x.offsets is None else errors(walk) + x.offsets(walk)

    return Packed(x.value, offsets, floor=None if x.floor is None else x.floor * (1 - error), steps=1)


def _change_of_sum(add_up: Callable[..., Array], operands: Sequence[Packed], values: Sequence[Array], walk: int) -> Any:
    changes = [None if x.offsets is None else x.offsets(walk) for x in operands]
    if len(operands) == 1:
        return np.float32(0) if changes[0] is None else add_up(changes[0])
    (x, y), (dx, dy) = values, changes
    if dy is None:
        return np.float32(0) if dx is None else add_up(dx, y)
    return add_up(x, dy) if dx is None else add_up(dx, y) + add_up(x + dx, dy)
