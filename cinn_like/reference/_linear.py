"""Takes the walks of large tensors through arithmetic and sums, with no ranges. docs/numerics.md explains the method.

Such an op is smooth, so its range would be cut to the spread of the walks anyway. Each function here gives None where
that does not hold, as beside an infinity or a pole, and the op then gets its ranges as a small one does.
"""

import functools
import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from cinn_like.ir import Node
from cinn_like.ir.dtypes import FLOAT32, FLOAT64, Array, DType, accumulator, finfo, underflow
from cinn_like.ops import closed_form
from ._accuracy import accuracy
from ._bounded import Bounded
from ._cut_operands import operand_error
from ._noise import WALKS, Noise, cutting_noise, half_ulp, share_of_budget
from ._step import Step
from ._sums import FEW_TERMS, LAGS, error_of_parts, rounding_error, share_kept
from ._threads import in_parallel
from ._walks import Offsets, Packed, compact
from .contraction import Convolving, dot, parts_of_a_sum

#: A weight of so many elements is not held once for each walk: for so many ops, a walk is worked out when it is read.
_WEIGHT, _MOST_STEPS = 2**17, 3

#: A positive divisor whose walks stay within this factor of its value is no residue of rounding.
_STEADY = 8


def through_linear(step: Step, operands: Sequence[Packed]) -> Packed | None:
    node, dtype = step.node, step.node.outputs[0].dtype
    if (node.op, dtype) in accuracy.get().budgets or not all(x.largest <= _room(x.dtype) for x in operands):
        return None
    if all(x.offsets is None for x in operands) and _may_be_exact(step, operands):
        return None
    result = _sum(step, operands) if node.op in _SUMS else _ARITHMETIC[node.op](step, *operands)
    return result if result is not None and result.largest <= _room(dtype) else None


def _may_be_exact(step: Step, operands: Sequence[Packed]) -> bool:
    """Only ranges can show that an op on exact operands does not round. Noise would put a later `floor` in doubt."""
    if step.node.op in ("cast", "negative"):
        return False
    if step.node.op in (*_SUMS, "multiply") and all(map(_is_whole, operands)):
        return True
    return not (step.chained or step.node.op in _SUMS or is_of_weights(step.node, operands))


def _is_whole(x: Packed) -> bool:
    """The first few elements mostly settle it."""
    parts = (part.astype(FLOAT32) for part in (x.value.flat[:64], compact(x.value)))
    return all(np.array_equal(a, np.rint(a)) for a in parts)


def is_linear(node: Node) -> bool:
    if node.op == "reduce":
        return len(node.outputs) == 1 and closed_form(node.attrs["body"], 0) == "sum"
    return node.op in _SUMS or (node.op in _ARITHMETIC and all(x.shape == node.outputs[0].shape for x in node.inputs))


def is_of_weights(node: Node, operands: Iterable[Bounded]) -> bool:
    """Whether it casts or scales large tensors that are only a few such ops from the inputs."""
    if node.op not in ("cast", "multiply") or node.outputs[0].size < _WEIGHT:
        return False
    return all(isinstance(x, Packed) and (0 < x.steps < _MOST_STEPS or not x.offsets) for x in operands)


def _room(dtype: DType) -> float:
    """Below this, no sum of two overflows."""
    return float(finfo(dtype).max) / 4


def _factor_room(dtype: DType) -> float:
    """Below this, no grouping of a few factors overflows."""
    return math.exp2(finfo(dtype).maxexp / 4)


def _is_exact(x: Packed) -> bool:
    return x.offsets is None and x.stored is None


def _single(x: Packed) -> Array:
    return compact(x.value).astype(FLOAT32, copy=False)


def _double(x: Packed) -> Array:
    return compact(x.value).astype(FLOAT64)


def _offset(x: Packed, walk: int) -> Array:
    return compact(x.offset(walk))


def _rounded(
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
    shape = node.outputs[0].shape if node.op in _SUMS else operands[0].shape  # they may be blocks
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
    if node.op in _SUMS:  # the BLAS has threads of its own
        return Packed(whole, list(map(offsets, range(WALKS))).__getitem__, floor=least)
    if is_of_weights(node, operands):
        return Packed(whole, offsets, floor=least, steps=1 + max(x.steps for x in operands))
    return Packed(whole, in_parallel(offsets, range(WALKS), value.size).__getitem__, floor=least)


def _repeated(node: Node, operands: Sequence[Packed]) -> Array | None:
    """The operand of arithmetic that is broadcast, or else one that is exact, as a loop's constants are."""
    if node.op in _SUMS or len(operands) < 2:
        return None
    smallest = min(operands, key=lambda x: (compact(x.value).size, x.offsets is not None))
    is_shared = compact(smallest.value).size < smallest.value.size or smallest.offsets is None
    return compact(smallest.value) if is_shared else None


def _cast(step: Step, x: Packed) -> Packed:
    dtype = step.node.outputs[0].dtype
    if dtype in (x.dtype, FLOAT32) and (x.offsets is not None or x.stored is None):
        value = np.broadcast_to(compact(x.value).astype(dtype), x.shape)
        return Packed(value, x.offsets, floor=x.floor if x.offsets else None, steps=x.steps)
    single = _single(x)
    rounds = True if x.offsets is not None else single.astype(dtype).astype(FLOAT32) != single
    return _rounded(step, [x], single, functools.partial(_offset, x), lambda half: half * rounds, lambda a: a)


def _negative(step: Step, x: Packed) -> Packed:
    return _rounded(step, [x], -_single(x), lambda walk: -_offset(x, walk), lambda half: 0)


def _additive(function: np.ufunc, step: Step, x: Packed, y: Packed) -> Packed | None:
    if any(each.stored is not None and each.stored.open_sum for each in (x, y)):
        return None
    regrouping = float(finfo(x.dtype).eps) * (abs(_single(x)) + abs(_single(y)))

    def moved_by(walk: int) -> Any:
        return _offset(x, walk) if y.offsets is None else function(_offset(x, walk), _offset(y, walk))

    def reach(half: Array) -> Any:
        return np.maximum(half, share_of_budget(step.node.op, x.dtype) * (half + regrouping))

    floor = np.add if function is np.add else None
    return _rounded(step, [x, y], function(_double(x), _double(y)), moved_by, reach, floor)


def _multiply(step: Step, x: Packed, y: Packed) -> Packed | None:
    if (largest := max(x.largest, y.largest)) > _factor_room(x.dtype):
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

    result = _rounded(step, [x, y], product, moved_by, reach, np.multiply)
    if x is y and result.offsets is not None and result.floor is None:
        return Packed(result.value, result.offsets, floor=np.broadcast_to(np.float32(0), x.shape), steps=result.steps)
    return result


def _is_power_of_two(x: Packed) -> bool:
    """Scaling by one is exact in any grouping."""
    return x.offsets is None and compact(x.value).size == 1 and abs(math.frexp(_single(x).item())[0]) == 0.5


def _divide(step: Step, x: Packed, y: Packed) -> Packed | None:
    least = 1 / _factor_room(x.dtype)
    if max(x.largest, y.largest) > 1 / least or not _is_beyond(y, least):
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
    return _rounded(step, [x, y], quotient, moved_by, lambda half: half * halves, lambda *_: 0)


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


_ARITHMETIC: dict[str, Callable[..., Packed | None]] = dict(
    cast=_cast,
    negative=_negative,
    add=functools.partial(_additive, np.add),
    subtract=functools.partial(_additive, np.subtract),
    multiply=_multiply,
    divide=_divide,
)
_SUMS = ("dot_general", "convolution", "reduce")


def _sum(step: Step, operands: Sequence[Packed]) -> Packed | None:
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
    if not total.max(initial=0) <= _room(dtype if parts > 1 else carrier):
        return None
    unit = float(finfo(carrier).eps) / 2
    summing = rounding_error(partial, total, norm, count, unit, float(finfo(carrier).tiny))
    splitting = error_of_parts(partial, total, norm, count, parts, dtype) if parts > 1 else 0
    share = share_of_budget(step.node.op, dtype)

    if is_product:
        errors = [operand_error(x.dtype, node.attrs["precision"]) for x in operands]
        operands = list(map(_cut, operands, errors, (step.salt + 1, step.salt + 2)))
    kept = share_kept(count, float(finfo(dtype if parts > 1 else carrier).eps) / 2, dtype)
    return _rounded(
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
    return total, np.fmin(np.fmax(norm, total / math.sqrt(max(count, 1))), total), partial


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
