"""Casts."""

from benchmarks.rewrites._emitting import convert, emit
from benchmarks.rewrites._rewrite import Found, f32, i8, rewrite, u32
from benchmarks.rewrites._values import Value
from cinn_like.ir.dtypes import bit_width

_ON_LOW_BITS = ("add", "subtract", "multiply", "and", "or", "xor")


@rewrite(
    "a cast of an integer to one at least as wide is dropped before another cast",
    "that the signs may differ",
    lambda b, x, between: b.cast(b.cast(x, between), "int32"),
    right=[i8([-1, 5]), "int16"],
    wrong=[i8([-1, 5]), "uint16"],
)
def _(v: Value) -> Found:
    match v:
        case Value("convert", [Value("convert", [x]) as between]) if x.is_integer and between.is_integer:
            if bit_width(between.dtype) >= bit_width(x.dtype):
                yield convert(x, v.dtype)


@rewrite(
    "an integer plus a constant is widened before the sum, not after",
    "that the narrow sum may wrap",
    lambda b, x: b.cast(b.add(x, b.like(x, 10)), "int32"),
    right=[i8([3, -100])],
    wrong=[i8([3, 120])],
)
def _(v: Value) -> Found:
    match v:
        case Value("convert", [Value("add" | "subtract" as op, [x, Value("constant") as c])]) if x.is_integer:
            if v.is_integer and bit_width(v.dtype) > bit_width(x.dtype):
                yield emit(op, convert(x, v.dtype), convert(c, v.dtype))


@rewrite(
    "floor is dropped before a cast to an integer",
    "that the cast rounds a negative number up",
    lambda b, x: b.cast(b.floor(x), "int32"),
    right=[f32([1.5, 2.5])],
    wrong=[f32([1.5, -2.5])],
)
def _(v: Value) -> Found:
    match v:
        case Value("convert", [Value("floor", [x])]) if v.is_integer:
            yield convert(x, v.dtype)


@rewrite(
    "integer arithmetic that is then narrowed is done in the narrow dtype",
    "that a right shift reads the high bits",
    lambda b, x, op: b.cast(getattr(b, op)(x, b.like(x, 2)), "uint8"),
    right=[u32([5, 300]), "left_shift"],
    wrong=[u32([5, 300]), "right_shift"],
)
def _(v: Value) -> Found:
    match v:
        case Value("convert", [Value(op, [x, y]) as wide]) if v.is_integer and wide.is_integer:
            is_short_shift = op.startswith("shift") and y.number in range(bit_width(v.dtype))
            if bit_width(v.dtype) < bit_width(wide.dtype) and (op in _ON_LOW_BITS or is_short_shift):
                yield emit(op, convert(x, v.dtype), convert(y, v.dtype))
