"""Ops that make a tensor from attributes alone."""

from math import inf, nan, prod

import numpy as np

from cinn_like.testing import (
    ALL,
    DTYPE,
    EMPTY,
    EVERY,
    FLOATS,
    HALVES,
    INTEGERS,
    LONG_LENGTHS,
    NUMBERS,
    PLAIN,
    RANK_8,
    SHAPES,
    OpTest,
    cases,
    declared,
    main,
    one_of,
    refusals,
    sharded,
    tensor,
    undeclared,
)

LADDER = [x.shape for x in SHAPES]
#: A nested list cannot be empty, and is slow to walk when it is long.
LISTABLE = [x.shape for x in SHAPES if x not in EMPTY and prod(x.shape) < 10000]

SPECIAL_FLOATS = (nan, inf, -inf, -0.0, 0.1, 65520.0, 1e-7, 3e38, 1e300, 2**53 + 1)
SPECIAL_INTEGERS = (-1, 128, 2**15, 2**31, 2**53 + 1, 2**63 + 1, -(2**63), 100.9)


class TestCreationShape(OpTest):
    fill_constant = cases(ops="fill_constant", shape=LADDER, value=100.3, dtype=DTYPE)
    empty = cases(ops="empty", dtypes=["float32"], shape=LADDER)
    arange = cases(ops="arange", start=0, stop=[0, 1, 37, 1024, 1025, 65536, 131072], step=1, dtype=DTYPE)
    integer_arange = cases(
        ops="arange", dtypes=["int32"], start=0, stop=[0, 1, 1024, 1025, 131072], step=1, dtype=DTYPE
    )

    @cases(ops="constant", shape=[*LISTABLE, (4, 5, 6), RANK_8.shape], dtype=DTYPE)
    def test_counting(self, b, op, shape, dtype):
        return op((np.arange(prod(shape)) % 251 - 100).reshape(shape).tolist(), dtype=dtype)

    iota = cases(
        ops="iota", dtypes=["int32"], shape=[x.shape for x in SHAPES if x.rank], axis=one_of([0, -1]), dtype=DTYPE
    )


class TestCreationDtype(OpTest):
    fill_constant = cases(ops="fill_constant", dtypes=ALL, shape=PLAIN.shape, value=100.3, dtype=DTYPE)
    constant = cases(ops="constant", dtypes=ALL, value=((0, 1, -2), (100.3, 0.7, True)), dtype=DTYPE)
    arange = cases(ops="arange", dtypes=NUMBERS, start=3, stop=127, step=2, dtype=DTYPE)
    empty = cases(ops="empty", dtypes=ALL, shape=PLAIN.shape, dtype=DTYPE)
    iota = cases(ops="iota", dtypes=declared(EVERY), shape=(67, 7), axis=1, dtype=DTYPE)


class TestCreationAttr(OpTest):
    empty_by_default = cases(ops="empty", dtypes=["float32"], shape=(2, 3))
    implied_bool = cases(ops="fill_constant", dtypes=["bool"], shape=(3,), value=[False, True])
    implied_int = cases(ops="fill_constant", dtypes=["int64"], shape=(3,), value=-7)
    implied_float = cases(ops="fill_constant", dtypes=["float64"], shape=(3,), value=[0.1, "7", "-inf"])
    text = cases(ops="fill_constant", dtypes=["int64"], shape=(3,), value=["9007199254740993", "-2.7"], dtype=DTYPE)
    no_effect = cases(
        ops="fill_constant", dtypes=["float32"], shape=(3,), value=1, name="label", dtype=DTYPE, force_cpu=[False, True]
    )

    implied_bools = cases(ops="constant", dtypes=["bool"], value=[True, (True, False)])
    implied_ints = cases(ops="constant", dtypes=["int64"], value=[-7, (True, 2)])
    implied_floats = cases(ops="constant", dtypes=["float64"], value=[0.1, (1, 0.1)], name="label")

    whole_steps = cases(
        [
            dict(start=100, stop=-3, step=-1),
            dict(start=5, stop=100, step=7),
            dict(start=-20, stop=20, step=4),
            dict(start=5, stop=6, step=100),
            dict(start=5, stop=1, step=1),
            dict(start=1.0, stop=5.0, step=-1.0),
        ],
        ops="arange",
        dtypes=["float32", "int32"],
        dtype=DTYPE,
    )
    fractions = cases(
        [dict(start=0, stop=100, step=0.1), dict(start=1.5, stop=-7.3, step=-0.03)],
        ops="arange",
        dtypes=FLOATS,
        dtype=DTYPE,
    )
    iota = cases(ops="iota", shape=(5, 5, 5), axis=[0, 1, 2, -2], dtype=DTYPE)


class TestCreationValues(OpTest):
    floats = cases(ops="fill_constant", dtypes=FLOATS, shape=(33,), value=[nan, -inf, -0.0, 1e39], dtype=DTYPE)
    integers = cases(ops="fill_constant", dtypes=INTEGERS, shape=(33,), value=0x8180_8180_8180_8181, dtype=DTYPE)
    truths = cases(ops="fill_constant", dtypes=["bool"], shape=(33,), value=[nan, 256, -0.0], dtype=DTYPE)
    long_fill = cases(
        ops="fill_constant", dtypes=ALL, shape=one_of((n,) for n in LONG_LENGTHS[1::2]), value=-3, dtype=DTYPE
    )
    rank_8 = cases(ops="fill_constant", dtypes=["float32"], shape=RANK_8.shape, value=0, dtype=DTYPE)

    float_list = cases(ops="constant", dtypes=[*FLOATS, "bool"], value=SPECIAL_FLOATS, dtype=DTYPE)
    integer_list = cases(ops="constant", dtypes=INTEGERS, value=SPECIAL_INTEGERS, dtype=DTYPE)
    nearly_a_splat = cases(ops="constant", value=[(0.0, 0.0, -0.0), (7, 7, 7, 7, 6)], dtype=DTYPE)

    long_arange = cases(ops="arange", dtypes=NUMBERS, start=-7, stop=one_of([98306, 196610]), step=3, dtype=DTYPE)
    past_float32 = cases(
        ops="arange", dtypes=["float32", "float64", "int32"], start=2**24 - 9, stop=2**24 + 58, step=1, dtype=DTYPE
    )
    past_float64 = cases(
        [dict(start=2**53 - 9, stop=2**53 + 58, step=1), dict(start=2**63 - 1, stop=0, step=-(2**57) - 1)],
        ops="arange",
        dtypes=["int64", "uint64"],
        dtype=DTYPE,
    )
    top_bit = cases(ops="arange", dtypes=["uint8"], start=255, stop=-1, step=-1, dtype=DTYPE)

    @cases(ops="empty", dtypes=[*HALVES, "float32", "int32"], x=PLAIN, dtype=DTYPE)
    def test_beside_data(self, b, op, x, dtype):
        """What is undefined must not spread to the elements that are not taken from it."""
        mostly = b.cast(b.broadcast_to(b.arange(0, x.shape[-1], 1, "int32"), x.shape), "bool")
        return b.select(mostly, x, op(x.shape, dtype))

    # A float that counts by adding 1 gets stuck where its whole numbers end.
    long_iota = cases(ops="iota", dtypes=[*FLOATS, "uint16", "int64"], shape=(65503,), axis=0, dtype=DTYPE)
    full_iota = cases(ops="iota", dtypes=["uint8"], shape=(256, 3), axis=0, dtype=DTYPE)


class TestCreationConstant(OpTest):
    """A result of these ops is known when its consumer is compiled, which invites rewrites."""

    @cases(
        ops="fill_constant",
        dtypes=["float32", "int32"],
        x=PLAIN,
        value=[0, 1, 3],
        consumer=one_of(["multiply", "subtract", "max"]),
    )
    def test_filled_operand(self, b, op, x, value, consumer):
        return getattr(b, consumer)(x, op(x.shape, value, dtype=x.dtype))

    @cases(ops="arange", dtypes=["float32", "int32", "uint8"], x=tensor(5, 67), consumer=["add", "less_than"])
    def test_counted_operand(self, b, op, x, consumer):
        return getattr(b, consumer)(x, op(0, x.shape[-1], 1, x.dtype))


class TestCreationSharded(OpTest):
    iota = sharded(cases(ops="iota", shape=(5, 8), axis=[0, 1], dtype=DTYPE))
    arange = sharded(cases(ops="arange", start=3, stop=17, step=2, dtype=DTYPE))
    constant = sharded(cases(ops="constant", value=((1.0, 2.0, 3.0), (4.0, 5.0, 6.0))))


class TestCreationInvalid(OpTest):
    negative_size = refusals("negative size", ops="empty", shape=(2, -1))
    negative_fill = refusals("negative size", ops="fill_constant", shape=(2, -1), value=1)
    no_number = refusals("value must be a number", ops="fill_constant", shape=(2,), value=["one", None, (1, 2)])
    no_dtype = refusals("is no dtype", ops="fill_constant", shape=(2,), value=1, dtype="complex32")
    no_numbers = refusals("value must be a number", ops="constant", value=(1, None))
    empty_list = refusals("must not be empty", ops="constant", value=[(), ((), ())])
    ragged = refusals("must be rectangular", ops="constant", value=[((1, 2), (3,)), (1, (2,))])
    dtype = refusals("dtype must be one of", ops="arange", dtypes=undeclared, start=0, stop=2, step=1, dtype=DTYPE)
    no_step = refusals("must not be 0", ops="arange", start=0, stop=2, step=0, dtype=["float32", "int32"])
    fraction = refusals("must be whole", ops="arange", start=0, stop=2, step=[0.5, inf], dtype="int32")
    endless = refusals("must be finite", ops="arange", start=0, stop=[inf, nan], step=1, dtype="float32")
    iota_dtype = refusals("dtype must be one of", ops="iota", dtypes=undeclared, shape=(3,), axis=0, dtype=DTYPE)
    iota_axis = refusals("out of range", ops="iota", shape=(), axis=0, dtype=DTYPE)


if __name__ == "__main__":
    main()
