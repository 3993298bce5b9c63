"""Ops that combine the elements along some axes."""

from math import inf, nan

from cinn_like.testing import (
    ALL,
    BROADCASTS,
    EMPTY,
    EVEN,
    FLOATS,
    HALVES,
    LANES,
    LONG,
    LONG_LENGTHS,
    NEIGHBOURS,
    NUMBERS,
    ODD_SHAPES,
    PLAIN,
    RANK_8,
    SHAPES,
    SHORT_LENGTHS,
    SPECIALS,
    TIES,
    UNEVEN,
    WIDE_FLOATS,
    Data,
    OpTest,
    alike,
    boolean,
    cancelling,
    cases,
    declared,
    donated,
    everywhere,
    f16,
    f32,
    i32,
    main,
    once_a_lane,
    one_of,
    planted,
    refusals,
    repeating,
    sharded,
    sprinkled,
    tensor,
    undeclared,
    uniform,
)

WITH_IDENTITY = ["reduce_sum", "reduce_prod", "reduce_all", "reduce_any"]
EXTREMES = ["reduce_max", "reduce_min"]
REDUCTIONS = [*WITH_IDENTITY, *EXTREMES]
ARITHMETIC = ["reduce_sum", "reduce_prod", *EXTREMES]
POSITIONS = ["argmax", "argmin"]
NORMALISERS = ["softmax", "norm"]

FILLED = [x for x in SHAPES if x not in EMPTY]
WITH_AXES = [x for x in SHAPES if x.rank]
LONG_AXES = [(tensor(512, 256), 0), (tensor(128, 64, 32), 1), (tensor(2049, 3), 0), (tensor(3, 2049), -1)]
EMPTY_ELSEWHERE = [(x, (x.shape.index(0) + 1) % 3) for x in EMPTY]


def among(lengths, *data):
    return one_of(tensor(length).of(d) for length in lengths for d in data)


def decided_by(value, rest=None, as_list=True):
    """Rows in which one element, at a place that moves from lane to lane, decides each result."""
    return [dict(x=x.of(once_a_lane(value, axis, rest)), axis=[axis] if as_list else axis) for x, axis in LANES]


class TestReduceShape(OpTest):
    every_axis = cases(ops=REDUCTIONS, x=FILLED)
    over_nothing = cases([dict(x=x, axis=[x.shape.index(0)]) for x in EMPTY], ops=WITH_IDENTITY)
    one_axis = cases([dict(x=x, axis=[a]) for x, a in LONG_AXES + EMPTY_ELSEWHERE], ops=REDUCTIONS)
    some_axes = cases(ops=REDUCTIONS, x=tensor(16, 8, 4, 2, 1), axis=[[0, 1], [1, 3], [-1], [4, 0, 2]])
    last_position = cases(ops=POSITIONS, x=[x for x in FILLED if x.rank], axis=-1)
    other_positions = cases([dict(x=x, axis=a) for x, a in LONG_AXES + EMPTY_ELSEWHERE], ops=POSITIONS)
    normalised_rows = cases(ops=NORMALISERS, x=WITH_AXES)
    softmax_axes = cases([dict(x=x, axes=[a]) for x, a in LONG_AXES], ops="softmax")
    norm_axis = cases([dict(x=x, axis=a) for x, a in LONG_AXES], ops="norm")
    unstretched = cases(alike("dout x y", SHAPES), ops="elementwise_add_grad")
    odd = cases(ops=ARITHMETIC, dtypes=["float32"], x=ODD_SHAPES, axis=[[-2], [-1]])
    odd_positions = cases(ops=POSITIONS, dtypes=["float32"], x=ODD_SHAPES[1], axis=2)
    odd_normalised = cases(ops=NORMALISERS, dtypes=["float32"], x=ODD_SHAPES)

    @cases(
        ops=ARITHMETIC,
        x=[tensor(4, 5, 6), tensor(32, 32, 32)],
        axis=[[], [1]],
        dtype=["float16", "float64"],
        dtypes=["float32", "int8"],
    )
    @cases(ops=ARITHMETIC, x=f16(16, 8, 4, 2), axis=[[0, 1], [-1]], dtype="float32")
    @cases(ops=["reduce_sum", *EXTREMES], x=f32(64, 33), axis=[[0], [1]], dtype="int32")
    def test_then_cast(self, b, op, x, axis, dtype):
        return b.cast(op(x, axis), dtype)


class TestReduceBroadcast(OpTest):
    @cases(BROADCASTS, ops="elementwise_add_grad")
    @cases(
        [dict(x=tensor(1025, 64), y=tensor(64)), dict(x=tensor(64, 1), y=tensor(64, 1025))],
        ops="elementwise_add_grad",
    )
    @cases(
        [dict(x=tensor(4, 4, 4), y=tensor(4)), dict(x=tensor(4, 1), y=tensor(4, 4, 4))],
        ops="elementwise_add_grad",
        axis=[0, 1],
    )
    def test(self, b, op, x, y, **attrs):
        added = b.add(x, y, **attrs)
        return op(b.create_input(added.dtype, added.shape, "dout"), x, y, **attrs)


class TestReduceDtype(OpTest):
    anything = cases(ops=["reduce_sum", "reduce_all", "reduce_any"], dtypes=ALL, x=tensor(33, 67), axis=(1,))
    numbers = cases(ops=["reduce_prod", *EXTREMES], dtypes=NUMBERS, x=tensor(33, 67), axis=(1,))
    positions = cases(ops=POSITIONS, dtypes=NUMBERS, x=tensor(33, 67), axis=1)
    floats = cases(ops=NORMALISERS, dtypes=FLOATS, x=PLAIN)
    add_grad = cases(ops="elementwise_add_grad", dtypes=NUMBERS, dout=PLAIN, x=tensor(5, 1), y=tensor(67))


class TestReduceAttr(OpTest):
    axes = cases(ops=REDUCTIONS, x=tensor(4, 5, 6), axis=[[], [0], [-1], [2, 0]], keepdim=[False, True])
    synonyms = cases(ops="reduce_sum", x=f32(4, 5, 6), dim=(1,), keep_dim=True)
    positions = cases(ops=POSITIONS, x=tensor(4, 5, 6).of(TIES), axis=[0, -2, 2], keep_dim=[False, True])
    softmax_axes = cases(ops="softmax", x=tensor(4, 5, 6), axes=[[0], [-2], [2, 0], [0, 1, 2]])
    softmax_modes = cases(
        ops="softmax",
        x=f32(2, 3, 4, 5).of(uniform(990, 1000)),
        mode=["fast", "accurate"],
        data_format=["AnyLayout", "NCHW", "NHWC"],
    )
    norm = cases(ops="norm", x=tensor(4, 5, 6), axis=[0, -2], epsilon=[0.0, 1e-10, 2.5])
    add_grad = cases(ops="elementwise_add_grad", dout=tensor(4, 4), x=tensor(4, 4), y=tensor(4), axis=[-1, 0, 1])


class TestReduceValues(OpTest):
    nan_in_short = cases(ops=[*ARITHMETIC, *NORMALISERS], dtypes=FLOATS, x=among(SHORT_LENGTHS, *everywhere(nan)))
    nan_in_long = cases(ops=[*ARITHMETIC, *NORMALISERS], dtypes=FLOATS, x=among(LONG_LENGTHS, *everywhere(nan)))
    infinity = cases(
        ops=ARITHMETIC, dtypes=FLOATS, x=among([33, 1025, 4099, 65539], *everywhere(inf), *everywhere(-inf))
    )
    lone_largest = cases(ops="reduce_max", dtypes=NUMBERS, x=among([33, 4099, 65539], *everywhere("largest")))
    lone_lowest = cases(ops="reduce_min", dtypes=NUMBERS, x=among([33, 4099, 65539], *everywhere("lowest")))
    identity_of_max = cases(ops="reduce_max", dtypes=NUMBERS, x=among([33, 4099], repeating("lowest")))
    identity_of_min = cases(ops="reduce_min", dtypes=NUMBERS, x=among([33, 4099], repeating("largest")))
    all_infinite = cases(ops=EXTREMES, dtypes=FLOATS, x=[tensor(33).of(repeating(v)) for v in (inf, -inf)])
    rows = cases(ops=REDUCTIONS, dtypes=declared(), x=tensor(257, 3).of(sprinkled(0.3)), axis=(1,))
    lone_zero = cases(ops="reduce_all", x=[tensor(n).of(d) for n in (33, 65539) for d in everywhere(-0.0)])
    rank_8 = cases(ops=REDUCTIONS, x=RANK_8, axis=one_of([[0, 7], [1, 3, 4], [6]]))
    exact_sums = cases(
        [
            dict(x=tensor(131072).of(cancelling()), axis=[0]),
            dict(x=tensor(3, 4099).of(cancelling()), axis=[1]),
            dict(x=tensor(32771, 3).of(cancelling(0)), axis=[0]),
        ],
        ops="reduce_sum",
        dtypes=FLOATS,
    )
    long_sums = cases(ops="reduce_sum", dtypes=ALL, x=one_of(map(tensor, LONG_LENGTHS)))
    exact_add_grad = cases(
        ops="elementwise_add_grad",
        dtypes=FLOATS,
        dout=tensor(3, 32771).of(cancelling()),
        x=tensor(3, 1),
        y=tensor(32771),
    )
    special_add_grad = cases(
        ops="elementwise_add_grad",
        dtypes=(*FLOATS, "int64", "uint8"),
        dout=tensor(67, 3).of(sprinkled(0.05)),
        x=tensor(67, 1),
        y=tensor(67, 3),
    )

    first_nan = cases(ops=POSITIONS, dtypes=FLOATS, x=among([33, 4099, 65539], *everywhere(nan)), axis=0)
    first_of_equals = cases(ops=POSITIONS, dtypes=NUMBERS, x=among([1025, 4099, 65539], SPECIALS, repeating(1)), axis=0)
    last_largest = cases(ops="argmax", x=[tensor(n).of(planted("largest", "last")) for n in (257, 65539)], axis=0)
    last_lowest = cases(ops="argmin", x=[tensor(n).of(planted("lowest", "last")) for n in (257, 65539)], axis=0)
    position_in_rows = cases(ops=POSITIONS, dtypes=NUMBERS, x=tensor(257, 3).of(sprinkled(0.6)), axis=1)
    normalised_rows = cases(ops=NORMALISERS, dtypes=FLOATS, x=[tensor(257, 3).of(sprinkled(0.2)), RANK_8])
    wide_softmax = cases(ops="softmax", dtypes=FLOATS, x=tensor(9, 1025).of(uniform(-1000, -900)))
    each_largest = cases(decided_by("largest"), ops="reduce_max", dtypes=["float32", "int32"])
    each_lowest = cases(decided_by("lowest"), ops="reduce_min", dtypes=["float32", "int32"])
    each_false = cases(decided_by(0, rest=1), ops="reduce_all", dtypes=["bool"])
    each_true = cases(decided_by(1, rest=0), ops="reduce_any", dtypes=["bool"])
    each_argmax = cases(decided_by("largest", as_list=False), ops="argmax", dtypes=["float32"])
    each_argmin = cases(decided_by("lowest", as_list=False), ops="argmin", dtypes=["float32"])
    long_products = cases(ops="reduce_prod", dtypes=["int32", "uint64"], x=LONG)
    near_ties = cases(
        ops=POSITIONS,
        dtypes=[dtype for dtype in NUMBERS if dtype.itemsize > 2],
        x=tensor(9, 1025).of(NEIGHBOURS),
        axis=1,
    )


class TestReduceConstant(OpTest):
    arithmetic = cases(ops=ARITHMETIC, dtypes=["float32", "int32"], x=tensor(67, 3).constant(), axis=(1,))
    largest = cases(
        ops="reduce_max", dtypes=["float32"], x=tensor(33, 33).of(once_a_lane(nan, 0)).constant(), axis=(0,)
    )
    logical = cases(ops=["reduce_all", "reduce_any"], dtypes=["bool"], x=tensor(67, 3).constant(), axis=(1,))
    positions = cases(ops=POSITIONS, dtypes=["float32"], x=tensor(67, 5).of(sprinkled(0.6)).constant(), axis=1)
    normalisers = cases(ops=NORMALISERS, dtypes=["float32"], x=PLAIN.constant())
    add_grad = cases(
        ops="elementwise_add_grad", dtypes=["float32"], dout=PLAIN.constant(), x=tensor(5, 1), y=tensor(67)
    )


class TestReduceGrad(OpTest):
    one_axis = cases(ops=ARITHMETIC, dtypes=FLOATS, x=tensor(3, 5), axis=(1,), grad=True)
    axes = cases(ops=ARITHMETIC, x=f32(2, 3, 4), axis=[[], [2, 0]], keepdim=True, grad=True)
    empty = cases(ops=ARITHMETIC, x=f32(0, 3), axis=(1,), grad=True)
    normalisers = cases(ops=NORMALISERS, dtypes=WIDE_FLOATS, x=tensor(3, 5), grad=True)
    # In 16 bits, the gradient at a very small or large element has too wide a range to tell a wrong one.
    normalisers_of_halves = cases(
        ops=NORMALISERS, dtypes=HALVES, x=tensor(3, 5).of(Data("", uniform(0.5, 2).make)), grad=True
    )
    empty_normalisers = cases(ops=NORMALISERS, x=f32(0, 3), grad=True)
    add_grad = cases(
        [dict(dout=tensor(3, 4), x=tensor(3, 1)), dict(dout=tensor(0, 4), x=tensor(0, 1))],
        ops="elementwise_add_grad",
        dtypes=["float32", "float64"],
        y=tensor(4),
        grad=True,
    )


class TestReduceSharded(OpTest):
    sum = sharded(cases(ops="reduce_sum", x=[EVEN, UNEVEN], axis=[(1,), ()]))
    # The padding of an uneven shard must not win, whatever the sign of the data.
    largest = sharded(cases(ops="reduce_max", x=UNEVEN.of(uniform(-8, -1)), axis=(1,)))
    position = sharded(cases(ops="argmax", x=UNEVEN.of(uniform(-8, -1)), axis=1))
    smallest = sharded(cases(ops=["reduce_min", "reduce_prod"], dtypes=["int32"], x=tensor(7).of(uniform(1, 8))))
    with_nan = sharded(cases(ops="reduce_max", x=tensor(8, 8).of(once_a_lane(nan, 1)), axis=(1,)))
    nan_position = sharded(cases(ops="argmin", x=tensor(8, 8).of(once_a_lane(nan, 1)), axis=1))
    ties = sharded(cases(ops="argmax", x=tensor(11).of(TIES), axis=0))
    every = sharded(cases(ops="reduce_all", x=boolean(7).of(repeating(1))))
    softmax = sharded(cases(ops="softmax", x=UNEVEN))


class TestReduceDonated(OpTest):
    softmax = donated(cases(ops="softmax", x=[PLAIN, tensor(3, 4099)]))


class TestReduceInvalid(OpTest):
    dtype = refusals("dtype must be one of", ops=REDUCTIONS + NORMALISERS, dtypes=undeclared, x=tensor(3))
    position_dtype = refusals("dtype must be one of", ops=POSITIONS, dtypes=undeclared, x=tensor(3), axis=0)
    add_grad_dtype = refusals(
        "dtype must be one of", alike("dout x y", [tensor(3)]), ops="elementwise_add_grad", dtypes=undeclared
    )
    axis_range = refusals("out of range", ops=REDUCTIONS, x=tensor(2, 3), axis=one_of([[2], [-3]]))
    axis_twice = refusals("names an axis twice", ops=REDUCTIONS, x=tensor(2, 3), axis=(1, -1))
    bare_axis = refusals("axis must be a list", ops="reduce_sum", x=tensor(2, 3), axis=1)
    empty_axis = refusals("axis of size 0", ops=EXTREMES, x=tensor(3, 0), axis=[[1], []])
    empty_position = refusals("axis of size 0", ops=POSITIONS, x=tensor(3, 0), axis=1)
    no_axis = refusals("out of range", ops=[*POSITIONS, "norm"], x=tensor(), axis=0)
    no_axes = refusals("must not be empty", ops="softmax", x=tensor(3), axes=())
    mode = refusals("mode must be one of", ops="softmax", x=tensor(3), mode="slow")
    dout = refusals("dout must have the shape", ops="elementwise_add_grad", dout=i32(3), x=i32(2, 3), y=i32(3))


if __name__ == "__main__":
    main()
