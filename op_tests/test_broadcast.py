"""Ops in which one element of an operand feeds many results."""

from math import inf, nan

from cinn_like.testing import (
    ALL,
    BROADCASTS,
    CROSS_SPECIALS,
    DTYPE,
    EVERY,
    FLOATS,
    INDICES,
    LONG,
    LONG_LENGTHS,
    NUMBERS,
    PLAIN,
    RANK_8,
    SHAPES,
    SHORT_LENGTHS,
    SPECIALS,
    UNEVEN,
    WIDE_FLOATS,
    OpTest,
    alike,
    boolean,
    cases,
    f16,
    f32,
    f64,
    i8,
    i32,
    i64,
    main,
    one_of,
    refusals,
    repeating,
    sharded,
    sprinkled,
    tensor,
    u8,
    undeclared,
    uniform,
)

ON_AND_OFF = dict(ops="one_hot", on_value=tensor(1), off_value=tensor(1), dtype=DTYPE)
TROUBLE = sprinkled(0.5)
#: Indices out of range. Each would select a class if it were wrapped, or cut to 8, 16 or 32 bits.
STRAYS = repeating(-1, -5, 5, 256, 2**16 + 1, 2**32 + 2, "lowest", "largest", 3)


class TestBroadcastShape(OpTest):
    isclose = cases(alike("x y", SHAPES), ops="isclose")
    broadcast_to = cases([dict(x=x, out_shape=(2, *x.shape)) for x in SHAPES], ops="broadcast_to")
    broadcast_tensors = cases(
        ops="broadcast_tensors", dtypes=["float32"], inputs=[(x, tensor(*x.shape[-1:])) for x in SHAPES]
    )
    repeat = cases(ops="repeat", x=[x for x in SHAPES if x.rank], repeats=2, axis=-1)
    repeat_lengths = cases(ops="repeat", x=[tensor(n) for n in (1, 1024, 1025, 65536, 131072)], repeats=3, axis=0)
    repeat_rows = cases(ops="repeat", x=[tensor(4, 0, 3), tensor(128, 64, 32)], repeats=2, axis=1)
    one_hot = cases(**ON_AND_OFF, indices=[i32(*x.shape) for x in SHAPES], depth=3)
    in_dim = cases(
        [dict(x=x, shape=(2, *x.shape[::-1]), dimensions=tuple(range(x.rank, 0, -1))) for x in SHAPES],
        ops="broadcast_in_dim",
    )
    clamp = cases(alike("min x max", SHAPES), ops="clamp")


class TestBroadcastBroadcast(OpTest):
    isclose = cases(BROADCASTS, ops="isclose", rtol=0.5, atol=0.25)
    broadcast_tensors = cases(ops="broadcast_tensors", inputs=[(row["x"], row["y"]) for row in BROADCASTS])
    several = cases(
        ops="broadcast_tensors",
        dtypes=["float32"],
        inputs=[
            (tensor(3, 4),),
            (tensor(4, 1, 1), tensor(5, 1), tensor(6), tensor()),
            (tensor(2, 0, 1), tensor(1), tensor(2, 1, 4)),
        ],
    )
    broadcast_to = cases(
        [
            dict(x=tensor(*shape), out_shape=out_shape)
            for shape, out_shape in [
                ((4, 1, 6), (4, 5, 6)),
                ((1, 5, 1), (4, 5, 6)),
                ((5, 1), (2, 3, 5, 7)),
                ((33, 1), (33, 1025)),
                ((), (4, 9)),
                ((), ()),
                ((1, 1), (1, 1)),
                ((3, 1), (3, 0)),
                ((0, 1), (0, 4)),
            ]
        ],
        ops="broadcast_to",
        dtypes=["float32"],
    )
    in_dim = cases(ops="broadcast_in_dim", x=[tensor(4, 1), tensor(1, 1)], shape=(4, 4, 4), dimensions=[(0, 2), (2, 1)])
    clamp = cases(ops="clamp", min=[tensor(), PLAIN], x=PLAIN, max=[tensor(), PLAIN])


class TestBroadcastDtype(OpTest):
    isclose = cases(ops="isclose", dtypes=FLOATS, x=PLAIN, y=PLAIN, rtol=0.1, atol=0.01)
    broadcast_to = cases(ops="broadcast_to", dtypes=ALL, x=tensor(33, 1).of(SPECIALS), out_shape=(2, 33, 67))
    broadcast_tensors = cases(ops="broadcast_tensors", dtypes=ALL, inputs=(tensor(5, 1), tensor(67).of(SPECIALS)))
    repeat = cases(ops="repeat", dtypes=ALL, x=PLAIN.of(TROUBLE), repeats=3, axis=1)
    one_hot = cases(**ON_AND_OFF, dtypes=ALL, indices=one_of([i32(67), i64(67)]), depth=5)
    converted = cases(
        [
            dict(on_value=f64(), off_value=i8(1)),
            dict(on_value=boolean(1), off_value=f16()),
            dict(on_value=i64(), off_value=u8()),
        ],
        ops="one_hot",
        dtypes=["bfloat16", "int32", "bool"],
        indices=i64(67),
        depth=5,
        dtype=DTYPE,
    )
    in_dim = cases(ops="broadcast_in_dim", dtypes=EVERY, x=PLAIN, shape=(67, 3, 5), dimensions=(2, 0))
    clamp = cases(ops="clamp", dtypes=NUMBERS, min=PLAIN, x=PLAIN, max=PLAIN)


class TestBroadcastAttr(OpTest):
    special_operands = cases(ops="broadcast_tensors", inputs=(tensor(32).of(SPECIALS), tensor(32, 1).of(SPECIALS)))
    tolerances = cases(ops="isclose", x=PLAIN, y=PLAIN, rtol=[0, 0.5], atol=[0, 0.25])
    fine_tolerances = cases(ops="isclose", x=f64(5, 67), y=f64(5, 67), rtol=1e-12, atol=1e-60)
    on_the_edge = cases(
        ops="isclose", x=PLAIN.of(repeating(1, 2, 3, 4, 5, 6, 7)), y=PLAIN.of(repeating(2, 4)), rtol=0.5, atol=1
    )
    implied_axis = cases(ops="broadcast_to", dtypes=["float32"], x=tensor(5), out_shape=[(5, 5), (4, 5, 3), (5, 5, 3)])
    vector_axis = cases(
        ops="broadcast_to", dtypes=["float32"], x=tensor(4), out_shape=(4, 4, 4), broadcast_axes=[[0], [1], [-1]]
    )
    matrix_axes = cases(
        ops="broadcast_to",
        dtypes=["float32"],
        x=[tensor(4, 4), tensor(1, 4)],
        out_shape=(4, 4, 4),
        broadcast_axes=[[0, 1], [-3, 2]],
    )
    repeat_axis = cases(ops="repeat", dtypes=["float32"], x=tensor(4, 5, 6), repeats=[2, 5], axis=[0, 1, -1, -3])
    repeats = cases(ops="repeat", dtypes=["float32"], x=tensor(3, 2), repeats=[1, 1025], axis=[0, 1])
    one_hot_axis = cases(**ON_AND_OFF, dtypes=["float32"], indices=i32(4, 4), depth=4, axis=[-1, 0, 1, 2])
    depth = cases(**ON_AND_OFF, dtypes=["float32"], indices=i64(67), depth=[1, 300, 1025], axis=one_of([-1, 0]))
    default_dtype = cases(ops="one_hot", dtypes=["float32"], indices=i32(67), on_value=i32(), off_value=i32(), depth=5)
    in_dim = cases(
        ops="broadcast_in_dim",
        x=tensor(4, 4, 4),
        shape=(4, 4, 4, 4),
        dimensions=[(0, 1, 3), (1, 0, 2), (3, 0, 1), (-1, 2, 0)],
    )
    only_transposed = cases(
        ops="broadcast_in_dim", x=tensor(4, 4, 4), shape=(4, 4, 4), dimensions=[(1, 2, 0), (0, 1, 2)]
    )
    crossed_bounds = cases(ops="clamp", min=PLAIN.of(uniform(3, 9)), x=PLAIN, max=PLAIN.of(uniform(0, 2)))


class TestBroadcastValues(OpTest):
    every_pair = cases(
        ops="isclose",
        dtypes=FLOATS,
        x=tensor(1024).of(SPECIALS),
        y=tensor(1024).of(CROSS_SPECIALS),
        equal_nan=[False, True],
    )
    isclose_lengths = cases(
        one_of(alike("x y", [tensor(n).of(TROUBLE) for n in (*SHORT_LENGTHS[1::2], *LONG_LENGTHS[1::2])])),
        ops="isclose",
        dtypes=FLOATS,
        rtol=0.1,
        equal_nan=[False, True],
    )
    long_broadcast = cases(
        one_of([dict(x=x.of(TROUBLE), out_shape=(257, 259)) for x in (tensor(259), tensor(257, 1))]),
        ops="broadcast_to",
        dtypes=ALL,
    )
    long_pair = cases(
        ops="broadcast_tensors",
        dtypes=[*FLOATS, "int8", "int64", "uint32", "bool"],
        inputs=(tensor(257, 1).of(TROUBLE), tensor(259).of(TROUBLE)),
    )
    long_repeat = cases(ops="repeat", dtypes=ALL, x=tensor(257, 131).of(TROUBLE), repeats=2, axis=one_of([0, 1]))

    strays = cases(
        **ON_AND_OFF,
        dtypes=["float32"],
        indices=[tensor(67, dtype=dtype).of(STRAYS) for dtype in INDICES],
        depth=5,
        axis=[-1, 0],
    )
    deep = cases(**ON_AND_OFF, dtypes=["float32"], indices=i32(4).of(repeating(65538, 65536, 2049, 257)), depth=65539)
    special_floats = cases(
        [
            dict(on_value=tensor().of(repeating(on)), off_value=tensor().of(repeating(off)))
            for on, off in [(nan, -0.0), (inf, "lowest")]
        ],
        ops="one_hot",
        dtypes=FLOATS,
        indices=one_of([i32(67), i64(16411)]),
        depth=5,
        dtype=DTYPE,
    )
    extreme_integers = cases(
        ops="one_hot",
        dtypes=["int8", "int64", "uint16", "uint64"],
        indices=i64(16411),
        on_value=tensor().of(repeating("largest")),
        off_value=tensor().of(repeating("lowest")),
        depth=5,
        dtype=DTYPE,
    )

    isclose_rank_8 = cases(ops="isclose", x=RANK_8, y=RANK_8)
    broadcast_rank_8 = cases(
        ops="broadcast_to", dtypes=["float32"], x=tensor(3, 1, 1, 3, 1, 2, 1), out_shape=RANK_8.shape
    )
    pair_rank_8 = cases(ops="broadcast_tensors", dtypes=["float32"], inputs=(RANK_8, tensor(4, 1, 3, 1, 2, 1)))
    repeat_rank_8 = cases(ops="repeat", dtypes=["float32"], x=RANK_8, repeats=2, axis=4)
    one_hot_rank_8 = cases(**ON_AND_OFF, dtypes=["float32"], indices=i32(*RANK_8.shape), depth=3, axis=4)
    large_in_dim = cases(ops="broadcast_in_dim", x=tensor(129, 131), shape=(131, 5, 129), dimensions=(2, 0))
    special_clamps = cases(
        ops="clamp", dtypes=NUMBERS, min=LONG.of(SPECIALS), x=LONG.of(CROSS_SPECIALS), max=LONG.of(sprinkled(0.5))
    )


class TestBroadcastConstant(OpTest):
    isclose = cases([dict(x=PLAIN.constant(), y=PLAIN), dict(x=PLAIN, y=PLAIN.constant())], ops="isclose")
    broadcast_to = cases(ops="broadcast_to", x=tensor(33, 1).of(SPECIALS).constant(), out_shape=(2, 33, 5))
    broadcast_tensors = cases(ops="broadcast_tensors", dtypes=["float32"], inputs=(tensor(5, 1).constant(), tensor(67)))
    repeat = cases(ops="repeat", dtypes=["float32"], x=PLAIN.of(SPECIALS).constant(), repeats=3, axis=one_of([0, 1]))
    indices = cases(
        **ON_AND_OFF,
        dtypes=["float32"],
        indices=[x.constant() for x in (i32(67), i64(67).of(STRAYS), i32().of(repeating(4)))],
        depth=5,
    )
    on_and_off = cases(
        ops="one_hot",
        dtypes=["float32", "uint8", "bool"],
        indices=i32(67),
        on_value=tensor(1).of(repeating(1)).constant(),
        off_value=tensor(1).of(repeating(0)).constant(),
        depth=5,
        dtype=DTYPE,
    )
    rows = cases(ops="broadcast_to", dtypes=["float32", "int32"], x=tensor(33).constant(), out_shape=(5, 33))
    in_dim = cases(ops="broadcast_in_dim", x=tensor(4, 4).constant(), shape=(4, 4, 4), dimensions=(2, 0))
    clamp = cases(
        ops="clamp",
        dtypes=["float32", "int32"],
        min=[tensor().of(repeating(n)).constant() for n in (0, 5)],
        x=[PLAIN.of(sprinkled(0.3)), PLAIN.of(sprinkled(0.3)).constant()],
        max=tensor().of(repeating(3)).constant(),
    )


class TestBroadcastGrad(OpTest):
    broadcast_to = cases(
        [
            dict(x=f32(3, 1), out_shape=(2, 3, 4)),
            dict(x=f64(3), out_shape=(3, 3), broadcast_axes=[0]),
            dict(x=f32(), out_shape=(5,)),
            dict(x=f32(3, 1), out_shape=(3, 0)),
        ],
        ops="broadcast_to",
        grad=True,
    )
    broadcast_tensors = cases(
        ops="broadcast_tensors", inputs=[(f32(3, 1), f32(4)), (f64(), f64(2, 3)), (f32(0, 1), f32(1, 4))], grad=True
    )
    repeat = cases(ops="repeat", x=[f32(3, 4), f64(3, 4), f32(0, 3)], repeats=3, axis=one_of([0, 1]), grad=True)
    one_hot = cases(**ON_AND_OFF, dtypes=["float32", "float64"], indices=[i32(7), i64(0)], depth=3, grad=True)
    in_dim = cases(
        ops="broadcast_in_dim",
        dtypes=WIDE_FLOATS,
        x=tensor(3, 3, 1),
        shape=(3, 2, 3, 4),
        dimensions=(2, 0, 1),
        grad=True,
    )
    clamp = cases(
        ops="clamp",
        dtypes=WIDE_FLOATS,
        min=[tensor(), tensor(9)],
        x=tensor(9),
        max=tensor(9).of(uniform(4, 7)),
        grad=True,
    )


class TestBroadcastSharded(OpTest):
    in_dim = sharded(cases(ops="broadcast_in_dim", x=tensor(5, 4), shape=(4, 3, 5), dimensions=(2, 0)))
    stretched = sharded(cases(ops="broadcast_to", x=tensor(6, 1), out_shape=(6, 7)))
    repeat = sharded(cases(ops="repeat", x=UNEVEN, repeats=3, axis=1))
    one_hot = sharded(cases(ops="one_hot", indices=i32(6), on_value=tensor(), off_value=tensor(), depth=5))


class TestBroadcastInvalid(OpTest):
    dtype = refusals("dtype must be one of", ops="isclose", dtypes=undeclared, x=tensor(3), y=tensor(3))
    mixed = refusals("one dtype", ops="isclose", x=f32(3), y=f64(3))
    unequal = refusals("do not broadcast", ops="isclose", x=f32(2), y=[f32(3), f32(0)])

    lower_rank = refusals("at least the rank", ops="broadcast_to", x=f32(1, 3), out_shape=(3,))
    negative_size = refusals("negative size", ops="broadcast_to", x=f32(3), out_shape=(-1, 3))
    sizes = refusals("cannot stretch", ops="broadcast_to", x=[f32(5), f32(2, 3)], out_shape=(2, 3, 4))
    shrinking = refusals("cannot stretch", ops="broadcast_to", x=f32(3), out_shape=(3, 1), broadcast_axes=(1,))
    axis_count = refusals(
        "one entry for each", ops="broadcast_to", x=f32(3), out_shape=(3, 3), broadcast_axes=[[], [0, 1]]
    )
    axis_order = refusals("increasing", ops="broadcast_to", x=f32(3, 3), out_shape=(3, 3), broadcast_axes=(1, 0))
    axis_range = refusals("out of range", ops="broadcast_to", x=f32(3), out_shape=(3, 3), broadcast_axes=(2,))

    no_tensors = refusals("must not be empty", ops="broadcast_tensors", inputs=())
    mixed_tensors = refusals("one dtype", ops="broadcast_tensors", inputs=(f32(3), i32(3)))
    unequal_tensors = refusals("do not broadcast", ops="broadcast_tensors", inputs=(f32(1), f32(0), f32(2)))

    repeats = refusals("at least 1", ops="repeat", x=f32(3), repeats=[0, -1], axis=0)
    repeat_axis = refusals("out of range", ops="repeat", x=[f32(), f32(3)], repeats=2, axis=[1, -2])

    index_dtype = refusals("indices is", **ON_AND_OFF, indices=[f32(3), u8(3), boolean(3)], depth=3)
    depth = refusals("at least 1", **ON_AND_OFF, indices=i32(3), depth=0)
    one_hot_axis = refusals("axis must be -1", **ON_AND_OFF, indices=i32(3), depth=3, axis=[-2, 2])
    value_shape = refusals(
        "must have shape", ops="one_hot", indices=i32(3), on_value=f32(1), off_value=[f32(3), f32(1, 1)], depth=3
    )
    dimensions = refusals(
        "one entry for each axis", ops="broadcast_in_dim", x=tensor(3), shape=(3, 3), dimensions=(0, 1)
    )
    in_dim_sizes = refusals("the size of its place", ops="broadcast_in_dim", x=tensor(3), shape=(3, 4), dimensions=(1,))
    clamp_dtype = refusals("dtype must be one of", alike("min x max", [tensor(3)]), ops="clamp", dtypes=undeclared)
    bounds = refusals("or rank 0", ops="clamp", min=tensor(1), x=tensor(3), max=tensor())


if __name__ == "__main__":
    main()
