"""Selects."""

import numpy as np

from benchmarks.rewrites._emitting import emit, filled
from benchmarks.rewrites._rewrite import Found, f32, i32, pred, rewrite
from benchmarks.rewrites._values import Value


@rewrite(
    "x > y ? x : y is max(x, y)",
    "that floats have NaNs and two zeros",
    lambda b, x, y: b.select(b.greater_than(x, y), x, y),
    right=[f32([1, 4]), f32([2, 3])],
    wrong=[f32([np.nan, 4]), f32([2, 3])],
)
def _(v: Value) -> Found:
    match v:
        case Value("select", [Value("compare", [x, y], direction="LT" | "LE" | "GT" | "GE" as direction), a, b]):
            if {a, b} == {x, y}:
                yield emit("maximum" if direction.startswith("G") == (a == x) else "minimum", x, y)


@rewrite(
    "x == y ? x : y is y",
    "the sign of zero",
    lambda b, x, y: b.select(b.equal(x, y), x, y),
    right=[f32([1, 2]), f32([1, 3])],
    wrong=[f32([0.0, 2]), f32([-0.0, 3])],
)
def _(v: Value) -> Found:
    match v:
        case Value("select", [Value("compare", [x, y], direction="EQ" | "NE" as direction), a, b]) if {a, b} == {x, y}:
            yield b if direction == "EQ" else a


@rewrite(
    "p ? x + y : x is x + (p ? y : 0) for integers",
    "that in a difference x must be on the left",
    lambda b, p, x, y, side: b.select(p, b.subtract(x, y), (x, y)[side]),
    right=[pred([1, 0]), i32([5, 6]), i32([1, 2]), 0],
    wrong=[pred([1, 0]), i32([5, 6]), i32([1, 2]), 1],
)
def _(v: Value) -> Found:
    match v:
        case Value("select", [p, Value("add" | "subtract" | "or" | "xor" as op, [x, y]), kept]) if kept in (x, y):
            if v.is_integer:
                yield emit(op, kept, emit("select", p, y if kept == x else x, filled(v, 0)))


@rewrite(
    "two selects that share a value are one, on p and q",
    "on which side the inner one has it",
    lambda b, p, q, x, y, side: b.select(p, b.select(q, x, y), (x, y)[side]),
    right=[pred([1, 1, 0]), pred([1, 0, 1]), f32([1, 2, 3]), f32([4, 5, 6]), 1],
    wrong=[pred([1, 1, 0]), pred([1, 0, 1]), f32([1, 2, 3]), f32([4, 5, 6]), 0],
)
def _(v: Value) -> Found:
    match v:
        case Value("select", [p, Value("select", [q, x, y]), shared]) if shared in (x, y) and p.shape == q.shape:
            yield emit("select", emit("and", p, q), x if shared == y else y, shared)
