"""Matrix products."""

from typing import Any

from jax.extend.mlir.dialects import stablehlo

from benchmarks.rewrites._catalogue._pads import crops, has_interior, padded_axes
from benchmarks.rewrites._emitting import again, emit, sliced
from benchmarks.rewrites._rewrite import Found, i8, i32, ramp, rewrite
from benchmarks.rewrites._values import Value


def _numbers(dot: Value) -> Any:
    return stablehlo.DotDimensionNumbers(dot.attribute("dot_dimension_numbers"))


@rewrite(
    "a transpose is folded into the axes of a product",
    "the order of the free axes",
    lambda b, x, y, order: b.dot_general(b.transpose(x, order), y, [2], [0]),
    right=[ramp(3, 2, 2), ramp(3, 2), [1, 2, 0]],
    wrong=[ramp(3, 2, 2), ramp(3, 2), [2, 1, 0]],
)
def _(v: Value) -> Found:
    match v:
        case Value("dot_general", [Value("transpose", [x]) as transpose, _]):
            old, order = _numbers(v), transpose["permutation"]
            batch = [order[axis] for axis in old.lhs_batching_dimensions]
            summed = [order[axis] for axis in old.lhs_contracting_dimensions]
            free = [axis for axis in order if axis not in batch + summed]
            if [x.shape[axis] for axis in free] == [x.shape[axis] for axis in sorted(free)]:
                new = stablehlo.DotDimensionNumbers.get(
                    batch, old.rhs_batching_dimensions, summed, old.rhs_contracting_dimensions
                )
                yield again(v, x, dot_dimension_numbers=new)


@rewrite(
    "zeros that pad a summed axis of x become a slice of y",
    "that they may be on the low side",
    lambda b, x, y, low: b.dot_general(b.pad(x, [0, low], [0, 2 - low]), y, [1], [0]),
    right=[ramp(2, 3), ramp(5, 2), 0],
    wrong=[ramp(2, 3), ramp(5, 2), 1],
)
def _(v: Value) -> Found:
    match v:
        case Value("dot_general", [Value("pad", [x, Value(number=0)]) as pad, y]) if not (
            crops(pad) or has_interior(pad)
        ):
            numbers = _numbers(v)
            if padded_axes(pad) <= set(numbers.lhs_contracting_dimensions):
                shape = list(y.shape)
                for of_x, of_y in zip(
                    numbers.lhs_contracting_dimensions, numbers.rhs_contracting_dimensions, strict=True
                ):
                    shape[of_y] = x.shape[of_x]
                yield again(v, x, sliced(y, [0] * len(shape), [1] * len(shape), shape))


@rewrite(
    "x @ y + x @ z is x @ (y + z)",
    "that the result may be wider than the operands",
    lambda b, x, y, z: b.add(*(b.dot_general(x, each, [0], [0], result_dtype="int32") for each in (y, z))),
    right=[i32([1, 2]), i32([100, 3]), i32([90, 4])],
    wrong=[i8([1, 2]), i8([100, 3]), i8([90, 4])],
)
def _(v: Value) -> Found:
    match v:
        case Value("add", [Value("dot_general", [x, y]) as first, Value("dot_general", [w, z]) as second]):
            if _numbers(first) == _numbers(second) and (x.type, y.type) == (w.type, z.type):
                if x == w:
                    yield again(first, x, emit("add", y, z))
                elif y == z:
                    yield again(first, emit("add", x, w), y)
