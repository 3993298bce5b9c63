"""The ops of other families on the float8 types, float4, int4 and uint4; and moving those and complex numbers."""

import itertools
from math import inf

import ml_dtypes
import numpy as np

from cinn_like.testing import (
    ALL,
    COMPLEX,
    CROSS_SWEEP,
    DTYPE,
    EVERY,
    FLOAT8S,
    FLOATS,
    HALVES,
    INTEGERS,
    LONG,
    PLAIN,
    SCATTERED,
    SHAPES,
    SMALL_FLOATS,
    SMALL_INTEGERS,
    SMALL_NUMBERS,
    SWEEP,
    WIDE_FLOATS,
    Data,
    OpTest,
    boolean,
    c128,
    cases,
    declared,
    f32,
    i8,
    i32,
    main,
    one_of,
    refusals,
    repeating,
    sprinkled,
    tensor,
    u64,
    uniform,
)

FURTHER = [dtype for dtype in EVERY if dtype not in ALL]
SMALL = SMALL_FLOATS + SMALL_INTEGERS
#: For grids about where elements go. Two elements of 4 bits share a byte, so odd sizes and offsets are their own cases.
WIDTHS = ["int4", "float4_e2m1fn", "float8_e4m3fn", "complex64", "complex128"]

COMPARISONS = ["equal", "not_equal", "greater_than", "greater_equal", "less_than", "less_equal"]
OF_TWO = ["add", "subtract", "multiply", "max", "min", *COMPARISONS, "bitwise_and", "bitwise_or", "bitwise_xor"]
OF_ONE = ["abs", "negative", "bitwise_not"]

PATTERNS = PLAIN.of(sprinkled(0.5))
BLOCK = tensor(3, 61)
STARTS = (i32().of(repeating(1)), i32().of(repeating(3)))


def within(dtype):
    """Each number of a small float, each point halfway to the next, and their neighbours in the source's dtype."""
    numbers = np.arange(2 ** ml_dtypes.finfo(dtype).bits, dtype=np.uint8).view(dtype).astype(np.float64)
    numbers = np.unique(numbers[np.isfinite(numbers)])
    points = np.concatenate([numbers, (numbers[1:] + numbers[:-1]) / 2])

    def make(_, usual):
        around = points.astype(usual.dtype)
        return np.resize([around, np.nextafter(around, -inf), np.nextafter(around, inf)], usual.shape)

    return Data("ties_and_neighbours", make)


#: float8_e8m0fnu has no sign, so a negative number is unspecified there.
MAGNITUDES = Data("sweep", lambda rng, usual: abs(SWEEP.make(rng, usual)))


class TestTypesShape(OpTest):
    casts = cases(ops="cast", dtypes=["float32"], x=SHAPES, dtype=["int4", "float8_e5m2"])
    from_4_bits = cases(ops="cast", dtypes=["uint4"], x=SHAPES, dtype="int32")
    transposes = cases(
        [dict(x=tensor(3, 5, 7), axis=(2, 0, 1)), dict(x=tensor(129, 131), axis=(1, 0))], ops="transpose", dtypes=WIDTHS
    )
    strides = cases(ops="slice", dtypes=WIDTHS, x=LONG, axes=(0,), starts=(1,), ends=(65540,), strides=[(1,), (3,)])
    joins = cases(ops="concat", dtypes=WIDTHS, xs=(tensor(1), tensor(4099), tensor(3), tensor(2)))
    updates = cases(
        ops="dynamic_update_slice", dtypes=WIDTHS, x=LONG, update=[tensor(1), tensor(32771)], starts=STARTS[1:]
    )


class TestTypesDtype(OpTest):
    identity = cases(ops="identity", dtypes=FURTHER, x=PATTERNS)
    reshape = cases(ops="reshape", dtypes=FURTHER, x=PATTERNS, shape=(67, 5))
    squeeze = cases(ops="squeeze", dtypes=FURTHER, a=tensor(5, 1, 67))
    expand_dims = cases(ops="expand_dims", dtypes=FURTHER, x=PATTERNS, axes=(1,))
    reorder = cases(ops=["transpose", "reverse", "flip"], dtypes=FURTHER, x=PATTERNS, axis=(1, 0))
    concat = cases(ops="concat", dtypes=FURTHER, xs=(PATTERNS, tensor(5, 3)), axis=1)
    split = cases(ops="split", dtypes=FURTHER, x=PATTERNS, num_or_sections=(33, 1, 33), axis=1)
    static_slice = cases(ops="slice", dtypes=FURTHER, x=PATTERNS, axes=(0, 1), starts=(1, 3), ends=(4, 66))
    slice_assign = cases(
        ops="slice_assign", dtypes=FURTHER, x=PATTERNS, assign=BLOCK, axes=(), starts=(1, 3), ends=(4, 64)
    )
    pad = cases(ops="pad", dtypes=FURTHER, x=PATTERNS, low=(1, 2), high=(0, -3), interior=(1, 0), value=2)
    dynamic_slice = cases(ops="dynamic_slice", dtypes=FURTHER, x=PATTERNS, starts=STARTS, sizes=BLOCK.shape)
    dynamic_update_slice = cases(ops="dynamic_update_slice", dtypes=FURTHER, x=PATTERNS, update=BLOCK, starts=STARTS)
    gather = cases(ops="gather", dtypes=FURTHER, x=PATTERNS, index=i32(9), axis=1)
    broadcast_to = cases(ops="broadcast_to", dtypes=FURTHER, x=PATTERNS, out_shape=(3, 5, 67))
    broadcast_tensors = cases(ops="broadcast_tensors", dtypes=FURTHER, inputs=(tensor(5, 1), tensor(67)))
    repeat = cases(ops="repeat", dtypes=FURTHER, x=PATTERNS, repeats=3, axis=1)
    select = cases(ops="select", dtypes=FURTHER, condition=boolean(5, 67), true_value=PATTERNS, false_value=PATTERNS)
    fill_constant = cases(ops="fill_constant", dtypes=FURTHER, shape=PLAIN.shape, value=4, dtype=DTYPE)
    empty = cases(ops="empty", dtypes=FURTHER, shape=PLAIN.shape, dtype=DTYPE)

    cast_from = cases(ops="cast", dtypes=FURTHER, x=PLAIN, dtype="int32")
    cast_from_again = cases(ops="cast", dtypes=FURTHER, x=PLAIN, dtype=one_of(["uint8", "bool", "complex64"]))
    cast_to = cases(ops="cast", dtypes=["float32"], x=PLAIN, dtype=FURTHER)
    cast_to_again = cases(ops="cast", dtypes=["float32"], x=one_of([i8(5, 67), u64(5, 67), c128(5, 67)]), dtype=FURTHER)
    bitcast_from = cases(ops="bitcast_convert", dtypes=FLOAT8S, x=PLAIN.of(SWEEP), dtype="uint8")
    bitcast_to = cases(ops="bitcast_convert", dtypes=["uint16"], x=PLAIN, dtype=list(FLOAT8S))

    every_number = cases(ops=OF_ONE, dtypes=declared(SMALL), x=tensor(259).of(SWEEP))
    every_pair = cases(ops=OF_TWO, dtypes=declared(SMALL), x=LONG.of(SWEEP), y=LONG.of(CROSS_SWEEP))


class TestTypesValues(OpTest):
    from_every_pattern = cases(ops="cast", dtypes=SMALL, x=tensor(259).of(SWEEP), dtype=list(FLOATS))
    to_every_pattern = cases(
        [dict(x=LONG.of(SWEEP if dtype in SMALL_NUMBERS else MAGNITUDES), dtype=dtype) for dtype in SMALL_FLOATS],
        ops="cast",
        dtypes=HALVES,
    )
    rounding = cases(
        [dict(x=tensor(1539).of(within(dtype)), dtype=dtype) for dtype in SMALL_FLOATS], ops="cast", dtypes=WIDE_FLOATS
    )
    between_small_floats = cases(
        [
            dict(x=tensor(259, dtype=source).of(SWEEP), dtype=target)
            for source, target in itertools.permutations([t for t in SMALL_FLOATS if t in SMALL_NUMBERS], 2)
        ],
        ops="cast",
        dtypes=["float32"],
    )
    wrapping = cases(
        ops="cast", dtypes=["int8", "uint16", *SMALL_INTEGERS], x=tensor(259).of(SWEEP), dtype=list(SMALL_INTEGERS)
    )
    widening = cases(ops="cast", dtypes=SMALL_INTEGERS, x=LONG.of(SWEEP), dtype=list(INTEGERS))
    complex_widths = cases(ops="cast", dtypes=COMPLEX, x=tensor(1025).of(SCATTERED), dtype=[*COMPLEX, "float32"])

    # What a quantised model does. A compiler may keep the excess precision, but must not do worse.
    @cases(ops="cast", dtypes=["float32"], x=PLAIN.of(uniform(1, 6)), dtype=list(SMALL))
    def test_there_and_back(self, b, op, x, dtype):
        return b.add(op(op(x, dtype), x.dtype), x)


class TestTypesConstant(OpTest):
    from_every_pattern = cases(ops="cast", dtypes=SMALL, x=tensor(259).of(SWEEP).constant(), dtype="float32")
    rounding = cases(
        [dict(x=f32(1539).of(within(dtype)).constant(), dtype=dtype) for dtype in SMALL_FLOATS],
        ops="cast",
        dtypes=["float32"],
    )
    widening = cases(ops="cast", dtypes=SMALL_INTEGERS, x=tensor(19).of(SWEEP).constant(), dtype=["int32", "uint8"])
    moved = cases(ops="transpose", dtypes=FURTHER, x=PATTERNS.constant(), axis=(1, 0))
    arithmetic = cases(
        ops=["add", "multiply", "max", "less_than"],
        dtypes=["int4", "uint4", "float8_e4m3fn"],
        x=[PLAIN, PLAIN.constant()],
        y=PLAIN.constant(),
    )


class TestTypesInvalid(OpTest):
    functions = refusals("dtype must be one of", ops=["exp", "reduce_max"], dtypes=["float8_e5m2", "int4"], x=tensor(3))
    scales = refusals("dtype must be one of", ops="add", dtypes=["float8_e8m0fnu"], x=tensor(3), y=tensor(3))
    one_hot = refusals(
        "dtype must not be", ops="one_hot", indices=i32(3), on_value=f32(), off_value=f32(), depth=3, dtype="int4"
    )


if __name__ == "__main__":
    main()
