"""Identities of arithmetic."""

from benchmarks.rewrites._emitting import emit, filled
from benchmarks.rewrites._rewrite import Found, f32, i8, i32, rewrite, u8, u32
from benchmarks.rewrites._values import Value


@rewrite(
    "(x * y) / y is x for integers",
    "that the product may wrap",
    lambda b, x, y: b.divide(b.multiply(x, y), y),
    right=[i8([5, -7]), i8([3, 3])],
    wrong=[i8([5, 100]), i8([3, 3])],
)
def _(v: Value) -> Found:
    match v:
        case Value("divide", [Value("multiply", [x, y]), divisor]) if v.is_integer and divisor in (x, y):
            yield x if divisor == y else y


@rewrite(
    "x / (y / z) is (x * z) / y",
    "that integers are truncated",
    lambda b, x, y, z: b.divide(x, b.divide(y, z)),
    right=[f32([9]), f32([7]), f32([2])],
    wrong=[i32([9]), i32([7]), i32([2])],
)
def _(v: Value) -> Found:
    match v:
        case Value("divide", [x, Value("divide", [y, z])]):
            yield emit("divide", emit("multiply", x, z), y)


@rewrite(
    "-(x / c) is x / -c",
    "unsigned integers",
    lambda b, x: b.negative(b.divide(x, b.like(x, 3))),
    right=[i32([7, -8])],
    wrong=[u32([7, 8])],
)
def _(v: Value) -> Found:
    match v:
        case Value("negate", [Value("divide", [x, Value("constant") as c])]):
            yield emit("divide", x, emit("negate", c))


@rewrite(
    "(x << n) >> n clears the high bits",
    "that an arithmetic shift copies the sign",
    lambda b, x: b.right_shift(b.left_shift(x, b.like(x, 4)), b.like(x, 4)),
    right=[u8([19, 28])],
    wrong=[i8([19, 28])],
)
def _(v: Value) -> Found:
    match v:
        case Value("shift_right_logical" | "shift_right_arithmetic", [Value("shift_left", [x, m]), n]) if m == n:
            yield emit("and", x, emit("shift_right_logical", filled(v, -1), n))


@rewrite(
    "log(x ** y) is y * log(x)",
    "that the base may be negative",
    lambda b, x: b.log(b.pow(x, b.like(x, 2))),
    right=[f32([3, 0.5])],
    wrong=[f32([3, -0.5])],
)
def _(v: Value) -> Found:
    match v:
        case Value("log", [Value("power", [x, y])]) if v.is_float:
            yield emit("multiply", y, emit("log", x))


@rewrite(
    "sqrt(x) * sqrt(x) is x",
    "the NaN of a negative x",
    lambda b, x: b.multiply(b.sqrt(x), b.sqrt(x)),
    right=[f32([2, 9])],
    wrong=[f32([2, -9])],
)
def _(v: Value) -> Found:
    match v:
        case Value("multiply", [Value("sqrt", [x]), Value("sqrt", [y])]) if x == y:
            yield x
