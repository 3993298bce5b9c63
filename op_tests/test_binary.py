"""Ops of two operands that broadcast."""

from cinn_like.testing import (
    ALL,
    BITS,
    BROADCASTS,
    CROSS_SPECIALS,
    CROSS_SWEEP,
    EVEN,
    FLOATS,
    INTEGERS,
    LONG,
    LONG_LENGTHS,
    NUMBERS,
    ODD_SHAPES,
    PLAIN,
    RANK_8,
    SCATTERED,
    SHAPES,
    SHORT_LENGTHS,
    SPECIALS,
    SWEEP,
    UNEVEN,
    OpTest,
    alike,
    cases,
    declared,
    donated,
    f32,
    f64,
    i32,
    i64,
    main,
    one_of,
    refusals,
    repeating,
    sharded,
    tensor,
    undeclared,
)

DIVISIONS = ["divide", "floor_divide", "mod", "remainder"]
OF_NUMBERS = ["subtract", *DIVISIONS, "max", "min", "pow"]
COMPARISONS = ["equal", "not_equal", "greater_than", "greater_equal", "less_than", "less_equal"]
LOGICAL = ["logical_and", "logical_or", "logical_xor"]
OF_ANYTHING = ["add", "multiply", *COMPARISONS, *LOGICAL]
BITWISE = ["bitwise_and", "bitwise_or", "bitwise_xor"]
SHIFTS = ["left_shift", "right_shift", "logical_right_shift"]
BINARY = [*OF_ANYTHING, *OF_NUMBERS, "atan2", *BITWISE, *SHIFTS]
DIFFERENTIABLE = ["add", "multiply", *OF_NUMBERS, "atan2"]


class TestBinaryShape(OpTest):
    ladder = cases(alike("x y", SHAPES), ops=BINARY)
    odd = cases(alike("x y", ODD_SHAPES), ops=[op for op in BINARY if op not in BITWISE + SHIFTS], dtypes=["float32"])
    odd_bits = cases(alike("x y", ODD_SHAPES), ops=BITWISE + SHIFTS, dtypes=["int32"])


class TestBinaryBroadcast(OpTest):
    stretching = cases(BROADCASTS, ops=BINARY)


class TestBinaryDtype(OpTest):
    anything = cases(ops=OF_ANYTHING, dtypes=ALL, x=PLAIN, y=PLAIN)
    numbers = cases(ops=OF_NUMBERS, dtypes=NUMBERS, x=PLAIN, y=PLAIN)
    floats = cases(ops="atan2", dtypes=FLOATS, x=PLAIN, y=PLAIN)
    bits = cases(ops=BITWISE, dtypes=BITS, x=PLAIN, y=PLAIN)
    integers = cases(ops=SHIFTS, dtypes=INTEGERS, x=PLAIN, y=PLAIN)


class TestBinaryAttr(OpTest):
    # Every axis has one size, so that only the values can show a wrong alignment.
    axis = cases(
        [
            dict(x=tensor(4, 4, 4), y=tensor(4), axis=0),
            dict(x=tensor(4, 1), y=tensor(4, 4, 4, 4), axis=1),
            dict(x=tensor(4, 4, 4), y=tensor(4, 4), axis=-1),
        ],
        ops=BINARY,
    )


class TestBinaryValues(OpTest):
    special_pairs = cases(
        ops=BINARY,
        dtypes=declared(FLOATS),
        x=tensor(1027).of(SPECIALS),
        y=tensor(1027).of(CROSS_SPECIALS),
    )
    special_integer_pairs = cases(
        ops=BINARY,
        dtypes=declared(tuple(dtype for dtype in INTEGERS if dtype.itemsize > 1)),
        x=LONG.of(SPECIALS),
        y=LONG.of(CROSS_SPECIALS),
    )
    every_8_bit_pair = cases(
        ops=BINARY,
        dtypes=declared(tuple(dtype for dtype in INTEGERS if dtype.itemsize == 1)),
        x=LONG.of(SWEEP),
        y=LONG.of(CROSS_SWEEP),
    )
    every_magnitude = cases(
        ops=DIFFERENTIABLE,
        dtypes=declared((*FLOATS, "int64", "uint32")),
        x=LONG.of(SCATTERED),
        y=LONG.of(SCATTERED),
    )
    other_kernels = cases(
        one_of(
            alike(
                "x y",
                [x.of(SCATTERED) for x in [RANK_8, *map(tensor, SHORT_LENGTHS[1::2] + LONG_LENGTHS[1::2])]],
            )
        ),
        ops=BINARY,
    )
    long_float_pairs = cases(ops=COMPARISONS + LOGICAL, dtypes=FLOATS, x=LONG.of(SPECIALS), y=LONG.of(CROSS_SPECIALS))
    long_bool_pairs = cases(ops=OF_ANYTHING + BITWISE, dtypes=["bool"], x=LONG, y=LONG)


class TestBinaryConstant(OpTest):
    """XLA has a rewrite for many a constant: x * 1, x / 8, pow(x, 2), x < 0."""

    either_side = cases(
        [dict(x=PLAIN, y=PLAIN.constant()), dict(x=PLAIN.constant(), y=PLAIN)],
        ops=BINARY,
    )
    one_number = cases(
        ops=BINARY,
        dtypes=declared(("float16", "float32", "int8", "int64", "uint8", "uint32")),
        x=tensor(67).of(SPECIALS),
        y=one_of(tensor().of(repeating(value)).constant() for value in (1, 2, -1, 7)),
    )
    divisors = cases(
        ops=DIVISIONS,
        dtypes=["float32", "int32", "uint8"],
        x=tensor(1025).of(SCATTERED),
        y=[tensor().of(repeating(value)).constant() for value in (8, -3, 49)],
    )
    exponents = cases(
        ops="pow",
        dtypes=["float32", "float64"],
        x=tensor(1025).of(SCATTERED),
        y=[tensor().of(repeating(value)).constant() for value in (0, 0.5, 2, 3, -1, -0.5)],
    )
    zero = cases(
        ops=["add", "multiply", "max", "min", *COMPARISONS, *BITWISE, *SHIFTS],
        dtypes=declared(("float32", "uint16")),
        x=tensor(67).of(SPECIALS),
        y=tensor().of(repeating(0)).constant(),
    )
    largest_divisor = cases(
        ops="divide",
        dtypes=NUMBERS,
        x=tensor(67).of(SPECIALS),
        y=[tensor().of(repeating("largest")).constant(), tensor().of(repeating("largest"))],
    )
    special_pairs = cases(
        ops=[op for op in BINARY if op not in DIVISIONS],
        dtypes=declared(("float32", "int32")),
        x=tensor(1024).of(SPECIALS),
        y=tensor(1024).of(CROSS_SPECIALS).constant(),
    )
    folded = cases(
        ops=BINARY,
        dtypes=declared(("float32", "int32")),
        x=tensor(1024).of(SPECIALS).constant(),
        y=tensor(1024).of(CROSS_SPECIALS).constant(),
    )


class TestBinaryGrad(OpTest):
    same_shape = cases(ops=DIFFERENTIABLE, dtypes=FLOATS, x=tensor(11), y=tensor(11), grad=True)
    broadcast = cases(
        [dict(x=f32(3, 1), y=f32(2, 1, 4)), dict(x=f32(0, 1), y=f32(1, 4))], ops=DIFFERENTIABLE, grad=True
    )


class TestBinarySharded(OpTest):
    subtract = sharded(cases(alike("x y", [EVEN, UNEVEN]), ops="subtract"))
    broadcast = sharded(cases(ops="less_than", x=tensor(5, 1), y=tensor(8)))
    # The padding of an uneven shard is divided too, and must not trap.
    divide = sharded(cases(ops="divide", dtypes=["int32"], x=tensor(7), y=tensor(7)))


class TestBinaryDonated(OpTest):
    subtract = donated(cases(alike("x y", [PLAIN, LONG]), ops="subtract"))


class TestBinaryInvalid(OpTest):
    dtype = refusals("dtype must be one of", ops=BINARY, dtypes=undeclared, x=tensor(3), y=tensor(3))
    mixed_floats = refusals("must share one dtype", ops=["add", "divide", "less_than"], x=f32(3), y=f64(3))
    mixed_integers = refusals("must share one dtype", ops=["multiply", "left_shift"], x=i32(3), y=i64(3))
    sizes = refusals("do not broadcast", ops=BINARY, x=tensor(2, 3), y=one_of([tensor(2), tensor(0)]))
    axis = refusals("axis must be -1", ops=["add", "equal"], x=tensor(2, 3, 4), y=tensor(3, 4), axis=[2, -2])


if __name__ == "__main__":
    main()
