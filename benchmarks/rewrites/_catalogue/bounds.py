"""Maxima, minima and clamps."""

from benchmarks.rewrites._emitting import convert, emit, spread
from benchmarks.rewrites._rewrite import Found, i8, ramp, rewrite
from benchmarks.rewrites._values import Value


@rewrite(
    "max(min(x, high), low) is a clamp",
    "that low may be above high",
    lambda b, x, low, high: b.max(b.min(x, b.like(x, high)), b.like(x, low)),
    right=[ramp(5), 2, 4],
    wrong=[ramp(5), 4, 2],
)
def _(v: Value) -> Found:
    match v:
        case Value("maximum", [Value("minimum", [x, Value("constant") as high]), Value("constant") as low]):
            yield emit("clamp", low, x, high)


@rewrite(
    "two clamps are one, to the tighter bounds",
    "that their ranges may not overlap",
    lambda b, x, low: b.clip(b.clip(x, 1, 3), low, 5),
    right=[ramp(6), 2],
    wrong=[ramp(6), 4],
)
def _(v: Value) -> Found:
    match v:
        case Value("clamp", [low, Value("clamp", [inner_low, x, inner_high]), high]):
            low = emit("maximum", spread(low, v.shape), spread(inner_low, v.shape))
            yield emit("clamp", low, x, emit("minimum", spread(high, v.shape), spread(inner_high, v.shape)))


@rewrite(
    "max(y, 0) is y where y is |x| or x * x",
    "that a signed integer may wrap",
    lambda b, x: b.max(b.multiply(x, x), b.like(x, 0)),
    right=[i8([-3, 11])],
    wrong=[i8([-3, 12])],
)
def _(v: Value) -> Found:
    match v:
        case Value("maximum", [Value("abs" | "multiply", factors) as y, Value(number=0)]) if len(set(factors)) == 1:
            yield y


@rewrite(
    "the maximum of two casts is the cast of the maximum",
    "that a cast may change the order",
    lambda b, x, y, dtype: b.max(b.cast(x, dtype), b.cast(y, dtype)),
    right=[i8([-1, 5]), i8([2, 3]), "int32"],
    wrong=[i8([-1, 5]), i8([2, 3]), "uint32"],
)
def _(v: Value) -> Found:
    match v:
        case Value("maximum" | "minimum" as op, [Value("convert", [x]), Value("convert", [y])]):
            if x.dtype == y.dtype and x.is_ordered:
                yield convert(emit(op, x, y), v.dtype)
