"""Casts and arithmetic. A broadcast operand is taken without its repeats."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from cinn_like.ir.dtypes import FLOAT32, FLOAT64, Array, DType, finfo, underflow
from .._accuracy import accuracy
from .._noise import WALKS, share_of_budget
from .._step import Step
from .._tails import far_from_linear
from .._walks import Packed, compact
from ._rounding import with_rounding

#: A positive divisor whose walks stay within this factor of its value is no residue of rounding.
_STEADY = 8


def _single(x: Packed) -> Array:
    return compact(x.value).astype(FLOAT32, copy=False)


def _double(x: Packed) -> Array:
    return compact(x.value).astype(FLOAT64)


def _offset(x: Packed, walk: int) -> Array:
    return compact(x.offset(walk))


def _factor_room(dtype: DType) -> float:
    """Below this, no grouping of a few factors overflows."""
    return math.exp2(finfo(dtype).maxexp / 4)


def _cast(step: Step, x: Packed) -> Packed:
    dtype = step.node.outputs[0].dtype
    if dtype in (x.dtype, FLOAT32) and (x.offsets is not None or x.stored is None):
        value = np.broadcast_to(compact(x.value).astype(dtype), x.shape)
        return Packed(value, x.offsets, floor=x.floor if x.offsets else None, steps=x.steps)
    single = _single(x)
    rounds = True if x.offsets is not None else single.astype(dtype).astype(FLOAT32) != single
    return with_rounding(step, [x], single, functools.partial(_offset, x), lambda half: half * rounds, lambda a: a)


def _negative(step: Step, x: Packed) -> Packed:
    return with_rounding(step, [x], -_single(x), lambda walk: -_offset(x, walk), lambda half: 0)


def _additive(function: np.ufunc, step: Step, x: Packed, y: Packed) -> Packed | None:
    if any(each.stored is not None and each.stored.open_sum for each in (x, y)):
        return None
    regrouping = float(finfo(x.dtype).eps) * (abs(_single(x)) + abs(_single(y)))

    def moved_by(walk: int) -> Any:
        return _offset(x, walk) if y.offsets is None else function(_offset(x, walk), _offset(y, walk))

    def reach(half: Array) -> Any:
        return np.maximum(half, share_of_budget(step.node.op, x.dtype) * (half + regrouping))

    floor = np.add if function is np.add else None
    return with_rounding(step, [x, y], function(_double(x), _double(y)), moved_by, reach, floor)


def _multiply(step: Step, x: Packed, y: Packed) -> Packed | None:
    if (largest := max(x.largest, y.largest)) > _factor_room(x.dtype) or _has_tail(step, x, y):
        return None
    x, y = (y, x) if x.offsets is None else (x, y)
    a, b, product = _single(x), _single(y), _double(x) * _double(y)

    def moved_by(walk: int) -> Any:
        if y.offsets is None:
            return _offset(x, walk) * b
        change = _offset(y, walk)
        return _offset(x, walk) * (b + change) + a * change

    def reach(half: Array) -> Any:
        # Another grouping of the factors may underflow where this one does not.
        lost = (product != 0) * np.float32(max(largest, 1) * underflow(x.dtype))
        return lost if _is_power_of_two(y) else np.maximum(half * 4 * share_of_budget(step.node.op, x.dtype), lost)

    result = with_rounding(step, [x, y], product, moved_by, reach, np.multiply)
    if x is y and result.offsets is not None and result.floor is None:
        return Packed(result.value, result.offsets, floor=np.broadcast_to(np.float32(0), x.shape), steps=result.steps)
    return result


def _has_tail(step: Step, x: Packed, y: Packed) -> bool:
    if not step.is_exposed or y.offsets is None or (step.node.op == "multiply" and x.offsets is None):
        return False
    walks = [[_single(each) + _offset(each, walk) for walk in range(WALKS)] for each in (x, y)]
    return bool(np.any(far_from_linear(step.node.op, walks)))


def _is_power_of_two(x: Packed) -> bool:
    """Scaling by one is exact in any grouping."""
    return x.offsets is None and compact(x.value).size == 1 and abs(math.frexp(_single(x).item())[0]) == 0.5


def _divide(step: Step, x: Packed, y: Packed) -> Packed | None:
    least = 1 / _factor_room(x.dtype)
    if max(x.largest, y.largest) > 1 / least or not _is_beyond(y, least) or _has_tail(step, x, y):
        return None
    b, quotient = _single(y), _double(x) / _double(y)
    single = quotient.astype(FLOAT32)

    def moved_by(walk: int) -> Any:
        if y.offsets is None:
            return _offset(x, walk) / b
        change = _offset(y, walk)
        return (_offset(x, walk) - single * change) / (b + change)

    ulps = 1 + (accuracy.get().arithmetic.divide_ulps if x.dtype == FLOAT32 else 2)
    halves = 2 * ulps * share_of_budget(step.node.op, x.dtype)
    return with_rounding(step, [x, y], quotient, moved_by, lambda half: half * halves, lambda *_: 0)


def _is_beyond(x: Packed, distance: float) -> bool:
    """Whether no element comes so near to zero, and none may be zero."""
    if x.floor is not None and x.offsets is not None and (value := _single(x)).min(initial=distance) >= distance:
        # A softmax's denominator may have a floor that underflows, and yet it is 1 or more in every walk.
        walks = [value + _offset(x, walk) for walk in range(WALKS)]
        is_steady = (np.min(walks, 0) > value / _STEADY) & (np.max(walks, 0) < value * _STEADY)
        if (is_steady | (compact(x.floor) > 0)).all():
            return True
    ranges = x.viewed(compact).ranges if x.offsets is None else x.ranges
    return bool(((compact(ranges.low) >= distance) | (compact(ranges.high) <= -distance)).all())


ARITHMETIC: dict[str, Callable[..., Packed | None]] = dict(
    cast=_cast,
    negative=_negative,
    add=functools.partial(_additive, np.add),
    subtract=functools.partial(_additive, np.subtract),
    multiply=_multiply,
    divide=_divide,
)
