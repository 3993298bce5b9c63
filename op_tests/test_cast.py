"""Ops that change the dtype."""

from cinn_like.testing import (
    ALL,
    FLOATS,
    HALVES,
    INTEGERS,
    LONG,
    NUMBERS,
    ODD_SHAPES,
    PLAIN,
    RANK_8,
    SCATTERED,
    SHAPES,
    SPECIALS,
    SWEEP,
    UNEVEN,
    WIDE_FLOATS,
    OpTest,
    cases,
    donated,
    f32,
    main,
    one_of,
    refusals,
    sharded,
    tensor,
    undeclared,
    uniform,
)

WIDTHS = {size: [dtype for dtype in NUMBERS if dtype.itemsize == size] for size in (1, 2, 4, 8)}


#: Those of float16, bfloat16, TF32 and two float8 types; then only one part narrowed, and neither.
FORMATS = [
    dict(exponent_bits=e, mantissa_bits=m)
    for e, m in [(5, 10), (8, 7), (8, 10), (4, 3), (5, 2), (11, 1), (2, 52), (11, 52), (8, 0)]
]


class TestCastShape(OpTest):
    cast = cases(ops="cast", x=SHAPES, dtype="float16")
    bitcast = cases(ops="bitcast_convert", dtypes=["float32", "int64"], x=SHAPES, dtype="int32")
    widening = cases(
        ops="bitcast_convert",
        dtypes=["uint8"],
        x=[tensor(4), tensor(0, 4), tensor(1025, 3, 4)],
        dtype="int32",
    )
    odd = cases(ops=["cast", "bitcast_convert"], dtypes=["float32"], x=ODD_SHAPES, dtype="float16")
    reduce_precision = cases(FORMATS[:1], ops="reduce_precision", x=SHAPES)


class TestCastDtype(OpTest):
    cast = cases(ops="cast", dtypes=ALL, x=PLAIN, dtype=list(ALL))
    bitcast = cases(ops="bitcast_convert", dtypes=NUMBERS, x=PLAIN, dtype="int8")
    reduce_precision = cases(FORMATS[3:4], ops="reduce_precision", dtypes=FLOATS, x=PLAIN)


class TestCastAttr(OpTest):
    bitcast = cases(
        [
            dict(
                x=tensor(67, *[width // source.itemsize] * (width > source.itemsize), dtype=source),
                dtype=target,
            )
            for source in (WIDTHS[1][1], WIDTHS[2][1], WIDTHS[4][0], WIDTHS[8][1])
            for width, targets in WIDTHS.items()
            for target in targets
        ],
        ops="bitcast_convert",
    )
    special_operands = cases(ops="cast", x=tensor(32).of(SPECIALS), dtype=["bool", "bfloat16", "float64"])
    reduce_precision = cases(FORMATS, ops="reduce_precision", x=tensor(32).of(SPECIALS))


class TestCastValues(OpTest):
    sweep = cases(ops="cast", dtypes=NUMBERS, x=LONG.of(SWEEP), dtype=[*FLOATS, "bool", "int32", "int64"])
    narrow_sweep = cases(
        ops="cast", dtypes=["float16", "bfloat16", "int8", "uint8"], x=LONG.of(SWEEP), dtype=list(INTEGERS)
    )
    wrapping = cases(ops="cast", dtypes=INTEGERS, x=tensor(1025).of(SWEEP), dtype=one_of(INTEGERS))
    whole_range = cases(
        [
            dict(x=tensor(4099).of(uniform(0, 2.0 ** (8 * dtype.itemsize - (dtype.kind == "i")))), dtype=dtype)
            for dtype in INTEGERS
        ],
        ops="cast",
        dtypes=["float32", "float64"],
    )
    rank_8 = cases(ops=["cast", "bitcast_convert"], x=RANK_8, dtype="int8")
    bitcast = cases(ops="bitcast_convert", dtypes=NUMBERS, x=LONG.of(SWEEP), dtype="uint8")

    # XLA and LLVM move an op across the casts of its operands.
    @cases(
        [dict(x=tensor(67, dtype=wide), dtype=narrow) for wide, narrow in [("uint64", "uint32"), ("int32", "int8")]],
        ops="cast",
        dtypes=["float32"],
        then=["add", "bitwise_and", "bitwise_or", "max", "less_than"],
    )
    def test_there_and_back(self, b, op, x, dtype, then):
        y = b.create_input(x.dtype, x.shape, "y")
        return getattr(b, then)(*(op(op(operand, dtype), x.dtype) for operand in (x, y)))

    reduce_precision = cases(FORMATS, ops="reduce_precision", dtypes=FLOATS, x=LONG.of(SWEEP))


class TestCastConstant(OpTest):
    from_each = cases(ops="cast", dtypes=ALL, x=PLAIN.constant(), dtype="float64")
    to_each = cases(
        ops="cast",
        dtypes=["float32"],
        x=tensor(1025).of(SCATTERED).constant(),
        dtype=[*HALVES, "int32", "int64", "bool"],
    )
    wrapping = cases(ops="cast", dtypes=["int64"], x=PLAIN.constant(), dtype=["int8", "uint32"])
    bitcast = cases(ops="bitcast_convert", dtypes=["float32"], x=PLAIN.constant(), dtype=["int32", "uint8"])
    reduce_precision = cases(
        FORMATS[:4], ops="reduce_precision", dtypes=WIDE_FLOATS, x=tensor(1025).of(SCATTERED).constant()
    )


class TestCastGrad(OpTest):
    between_floats = cases(ops="cast", dtypes=FLOATS, x=tensor(7), dtype=list(FLOATS), grad=True)
    empty = cases(ops="cast", x=f32(0, 3), dtype="float16", grad=True)


class TestCastSharded(OpTest):
    cast = sharded(cases(ops="cast", x=UNEVEN, dtype="bfloat16"))
    narrower = sharded(cases(ops="bitcast_convert", dtypes=["int32"], x=tensor(6), dtype="int8"))
    wider = sharded(cases(ops="bitcast_convert", dtypes=["int8"], x=tensor(5, 4), dtype="int32"))
    packed = sharded(cases(ops="cast", dtypes=["int4"], x=UNEVEN, dtype="int32"))


class TestCastDonated(OpTest):
    cast = donated(cases(ops="cast", x=PLAIN, dtype="float32"))


class TestCastInvalid(OpTest):
    no_dtype = refusals("is no dtype", ops=["cast", "bitcast_convert"], x=tensor(3), dtype="float")
    to_complex = refusals("must not be bool, complex", ops="bitcast_convert", x=tensor(3), dtype="complex64")
    from_bool = refusals("dtype must be one of", ops="bitcast_convert", dtypes=undeclared, x=tensor(3), dtype="int8")
    to_bool = refusals("must not be bool", ops="bitcast_convert", x=tensor(3), dtype="bool")
    widening = refusals("last axis", ops="bitcast_convert", x=[f32(), f32(2, 3)], dtype="float64")
    reduced_dtype = refusals(
        "dtype must be one of", FORMATS[:1], ops="reduce_precision", dtypes=undeclared, x=tensor(3)
    )
    no_exponent = refusals("at least 1", ops="reduce_precision", x=tensor(3), exponent_bits=0, mantissa_bits=2)
    negative_mantissa = refusals(
        "not be negative", ops="reduce_precision", x=tensor(3), exponent_bits=5, mantissa_bits=-1
    )


if __name__ == "__main__":
    main()
