"""Reductions."""

import math

from benchmarks.rewrites._emitting import again, emit, filled
from benchmarks.rewrites._rewrite import Found, ramp, rewrite, u32
from benchmarks.rewrites._values import Value


def _kept_axes(reduction: Value) -> list[int]:
    return [axis for axis in range(len(reduction.operands[0].shape)) if axis not in reduction["dimensions"]]


@rewrite(
    "a transpose is folded into the axes of a reduction",
    "the order of the axes that are kept",
    lambda b, x, axis: b.reduce_sum(b.transpose(x, [1, 0, 2]), [axis]),
    right=[ramp(2, 2, 3), 0],
    wrong=[ramp(2, 2, 3), 2],
)
def _(v: Value) -> Found:
    match v:
        case Value("reduce", [Value("transpose", [x]) as transpose, _]):
            axes = sorted(transpose["permutation"][axis] for axis in v["dimensions"])
            if tuple(size for axis, size in enumerate(x.shape) if axis not in axes) == v.shape:
                yield again(v, x, dimensions=axes)


@rewrite(
    "two reductions with one init are one",
    "that their reducers may differ",
    lambda b, x, op: b.reduce_sum(getattr(b, op)(x, [0]), [0]),
    right=[u32(ramp(2, 3, 2)), "reduce_sum"],
    wrong=[u32(ramp(2, 3, 2)), "reduce_max"],
)
def _(v: Value) -> Found:
    match v:
        case Value("reduce", [Value("reduce", [x, inner_init]) as inner, init]) if init == inner_init:
            kept = _kept_axes(inner)
            yield again(v, x, dimensions=sorted(inner["dimensions"] + [kept[axis] for axis in v["dimensions"]]))


@rewrite(
    "a constant factor moves out of a maximum of floats",
    "its sign",
    lambda b, x, c: b.reduce_max(b.multiply(x, b.like(x, c)), [1]),
    right=[ramp(2, 3), 2],
    wrong=[ramp(2, 3), -2],
)
def _(v: Value) -> Found:
    match v:
        case Value("reduce", [Value("multiply" | "divide" as op, [x, c]), init], reducer="maximum" | "minimum"):
            if init.number in (math.inf, -math.inf) and c.number and math.isfinite(c.number):
                yield emit(op, again(v, x), filled(v, c.number))


@rewrite(
    "a sum over broadcast axes is a product with their size",
    "to count an axis that was stretched from 1",
    lambda b, x, axes: b.reduce_sum(b.broadcast_in_dim(x, [3, 4], axes), [1]),
    right=[ramp(3), [0]],
    wrong=[ramp(3, 1), [0, 1]],
)
def _(v: Value) -> Found:
    match v:
        case Value("reduce", [Value("broadcast_in_dim", [x]) as wide, Value(number=0)], reducer="add"):
            sizes, kept = dict(zip(wide["broadcast_dimensions"], x.shape, strict=True)), _kept_axes(v)
            if all(sizes.get(axis, 1) == 1 for axis in v["dimensions"]):
                own = [axis for axis in sizes if axis in kept]
                x = emit("reshape", x, shape=[sizes[axis] for axis in own])
                x = again(wide, x, shape=v.shape, broadcast_dimensions=[kept.index(axis) for axis in own])
                count = math.prod(wide.shape[axis] for axis in v["dimensions"] if axis not in sizes)
                yield emit("multiply", x, filled(v, count))
