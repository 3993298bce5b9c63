"""Comparisons, and logic on them."""

import math

import numpy as np

from benchmarks.rewrites._emitting import compare, convert, emit
from benchmarks.rewrites._rewrite import Found, f32, i8, i32, rewrite
from benchmarks.rewrites._values import Value
from cinn_like.ir.dtypes import bit_width, holds

_OPPOSITES = dict(EQ="NE", NE="EQ", LT="GE", LE="GT", GT="LE", GE="LT")


@rewrite(
    "not (x < y) is x >= y",
    "NaN",
    lambda b, x: b.logical_not(b.less_than(x, b.like(x, 2))),
    right=[f32([1, 2, 3])],
    wrong=[f32([1, np.nan, 3])],
)
def _(v: Value) -> Found:
    match v:
        case Value("not", [Value("compare", [x, y]) as test]):
            yield compare(_OPPOSITES[test.direction], x, y)


@rewrite(
    "x + c < d is x < d - c for integers",
    "that either side may wrap",
    lambda b, x: b.less_than(b.add(x, b.like(x, 10)), b.like(x, 20)),
    right=[i8([9, 10])],
    wrong=[i8([9, 120])],
)
def _(v: Value) -> Found:
    match v:
        case Value("compare", [Value("add", [x, Value("constant") as c]), Value("constant") as d]) if x.is_integer:
            yield compare(v.direction, x, emit("subtract", d, c))


@rewrite(
    "x * c < 0 is x < 0 for floats",
    "the sign of c",
    lambda b, x, c: b.less_than(b.multiply(x, b.like(x, c)), b.like(x, 0)),
    right=[f32([1, -2]), 3],
    wrong=[f32([1, -2]), -3],
)
def _(v: Value) -> Found:
    match v:
        case Value("compare", [Value("multiply" | "divide", [x, c]), Value(number=0) as zero]) if x.is_float:
            if c.number and math.isfinite(c.number):
                yield compare(v.direction, x, zero)


@rewrite(
    "a widened x is compared with a constant in its own dtype",
    "that the constant may not fit",
    lambda b, x, c: b.less_than(wide := b.cast(x, "int32"), b.like(wide, c)),
    right=[i8([5, 90]), 50],
    wrong=[i8([5, 90]), 200],
)
def _(v: Value) -> Found:
    match v:
        case Value("compare", [Value("convert", [x]), Value("constant") as c]) if holds(c.dtype, x.dtype):
            yield compare(v.direction, x, convert(c, x.dtype))


@rewrite(
    "low <= x < high is one unsigned comparison",
    "that the range may be empty",
    lambda b, x, low, high: b.logical_and(b.greater_equal(x, b.like(x, low)), b.less_than(x, b.like(x, high))),
    right=[i32([-1, 3, 7]), 2, 5],
    wrong=[i32([-1, 3, 7]), 5, 2],
)
def _(v: Value) -> Found:
    match v:
        case Value(
            "and",
            [Value("compare", [x, low], direction="GE"), Value("compare", [y, high], direction="LT" | "LE" as below)],
        ):
            if x == y and x.is_integer and low.is_constant and high.is_constant:
                unsigned = np.dtype(f"uint{bit_width(x.dtype)}")
                offset, length = (convert(emit("subtract", each, low), unsigned) for each in (x, high))
                yield compare(below, offset, length)
