"""Ops that cut a block out of a tensor, write one into it, or put cells around it."""

from math import inf, nan

from cinn_like.testing import (
    ALL,
    EVEN,
    FLOATS,
    INTEGERS,
    LONG_LENGTHS,
    ODD_SHAPES,
    PLAIN,
    RANK_8,
    SHAPES,
    SHORT_LENGTHS,
    SWEEP,
    UNEVEN,
    UNSIGNED,
    OpTest,
    cases,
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
    sprinkled,
    tensor,
)

#: For grids that `--full` need not cross with every dtype.
F32 = ["float32"]
#: A copy's code depends only on the width of its elements.
OTHER_WIDTHS = ["int8", "bfloat16", "float64"]

LENGTHS = SHORT_LENGTHS + LONG_LENGTHS
MIXED = PLAIN.of(sprinkled(0.5))
BLOCK = tensor(3, 61).of(sprinkled(0.7))
LARGE = tensor(259, 263).of(SWEEP)
LARGE_BLOCK = tensor(257, 257).of(SWEEP)


def at(*values, dtype="int32"):
    """Starts that hold these values."""
    return tuple(tensor(dtype=dtype).of(repeating(value)) for value in values)


def baked_at(*values, dtype="int32"):
    return tuple(start.constant() for start in at(*values, dtype=dtype))


def picking(x, *slices):
    """The arguments with which `slice` gives `x[slices]`."""
    starts, ends, strides = [s.start for s in slices], [s.stop for s in slices], [s.step or 1 for s in slices]
    return dict(x=x, axes=[], starts=starts, ends=ends, strides=strides)


def replacing(x, *slices):
    """The arguments with which `slice_assign` writes to `x[slices]`."""
    picked = [len(range(size)[part]) for size, part in zip(x.shape, slices, strict=False)]
    return dict(picking(x, *slices), assign=tensor(*picked, *x.shape[len(slices) :], dtype=x.dtype))


def most_of(x):
    return [size - size // 3 for size in x.shape]


def inner(x):
    return [slice(size // 3, size) for size in x.shape]


#: Ways to cut an axis of 11.
CUTS = [
    slice(0, 11),
    slice(3, 4),
    slice(-4, -1),
    slice(-100, 2**63 - 1, 2),
    slice(1, 10, 3),
    slice(2, 11, 2**40),
    slice(10, -12, -1),
    slice(100, 1, -2),
    slice(-2, -100, -4),
    slice(5, -1, -1),
    slice(7, 2),
]

#: A start inside, and the two that are furthest outside.
EXTREME_STARTS = (2, "largest", "lowest")

#: The last legal start, and so the limit of the clamp, is more than the dtype holds.
NARROW_STARTS = [("int8", 200, 100), ("uint8", 300, 200), ("int16", 40000, 30000), ("uint16", 66000, 40000)]

#: Cut down to 32 bits, these would lie inside.
WIDE_STARTS = [("int64", 2**32 + 1), ("int64", 1 - 2**32), ("uint64", 2**63 + 1), ("uint32", 2**31 + 1)]


def dynamic_starts(make, operand, block):
    """Rows for every kind of start. `block(*shape)` gives the value of `operand` for a block of that shape."""
    rows = [(tensor(7, 8, 9), (3, 4, 5), make(*EXTREME_STARTS, dtype=dtype)) for dtype in INTEGERS]
    rows += [(tensor(size), (5,), make(value, dtype=dtype)) for dtype, size, value in NARROW_STARTS]
    rows += [(tensor(9), (5,), make(value, dtype=dtype)) for dtype, value in WIDE_STARTS]
    return [{"x": x, operand: block(*shape), "starts": starts} for x, shape, starts in rows]


def reads(make):
    return dynamic_starts(make, "sizes", lambda *shape: shape)


def writes(make):
    return dynamic_starts(make, "update", tensor)


SPLIT_CUTS = [picking(tensor(size), cut) for size in (4, 8, 11) for cut in (CUTS[1], CUTS[2], CUTS[4], CUTS[7])]
SPLIT_CUTS += [picking(UNEVEN, slice(1, 5), slice(0, 6, 2))]
SPLIT_PADS = [
    dict(low=(low,), high=(high,), interior=(interior,))
    for low, high, interior in [(1, 2, 0), (-1, 6, 0), (5, -2, 0), (0, 2, 1), (2, -1, 2), (-1, 1, 1)]
]

#: Starts inside, and clamped at each end.
AROUND = [at(0, 3), at(0, 9), baked_at(7, -2)]


class TestSlicingShape(OpTest):
    static_slice = cases([picking(x, *inner(x)) for x in SHAPES], ops="slice")
    slice_assign = cases([replacing(x, *inner(x)) for x in SHAPES], ops="slice_assign", dtypes=F32)
    pad = cases([dict(x=x, low=[1] * x.rank, high=[2] * x.rank) for x in SHAPES], ops="pad", value=3)
    dynamic_slice = cases([dict(x=x, starts=at(1) * x.rank, sizes=most_of(x)) for x in SHAPES], ops="dynamic_slice")
    dynamic_update_slice = cases(
        [dict(x=x, update=tensor(*most_of(x)), starts=at(1) * x.rank) for x in SHAPES], ops="dynamic_update_slice"
    )
    odd_slice = cases([picking(x, *inner(x)) for x in ODD_SHAPES], ops="slice", dtypes=F32)
    odd_pad = cases(
        [dict(x=x, low=[1] * x.rank, high=[2] * x.rank) for x in ODD_SHAPES], ops="pad", dtypes=F32, value=3
    )


class TestSlicingDtype(OpTest):
    static_slice = cases(ops="slice", dtypes=ALL, x=MIXED, axes=(0, 1), starts=(1, 3), ends=(4, 66))
    slice_assign = cases(ops="slice_assign", dtypes=ALL, x=MIXED, assign=BLOCK, axes=(), starts=(1, 3), ends=(4, 64))
    pad = cases(ops="pad", dtypes=ALL, x=MIXED, low=(1, 2), high=(0, -3), interior=(1, 0), value=7)
    dynamic_slice = cases(ops="dynamic_slice", dtypes=ALL, x=MIXED, starts=at(1, 3), sizes=(3, 61))
    dynamic_update_slice = cases(ops="dynamic_update_slice", dtypes=ALL, x=MIXED, update=BLOCK, starts=at(1, 3))
    read_starts = cases(reads(at), ops="dynamic_slice", dtypes=F32)
    write_starts = cases(writes(at), ops="dynamic_update_slice", dtypes=F32)


class TestSlicingAttr(OpTest):
    cuts = cases([picking(tensor(11, 3), cut) for cut in CUTS], ops="slice", dtypes=F32)
    written_cuts = cases([replacing(tensor(11, 3), cut) for cut in CUTS], ops="slice_assign", dtypes=F32)
    axes = cases(
        ops="slice",
        dtypes=F32,
        x=tensor(7, 7, 7),
        axes=[[2, 0], [-2, -1]],
        starts=(1, 6),
        ends=(7, 0),
        strides=(2, -3),
    )
    written_axes = cases(
        ops="slice_assign",
        dtypes=F32,
        x=tensor(7, 7, 7),
        assign=tensor(2, 7, 3),
        axes=[[2, 0], [-1, -3]],
        starts=(1, 6),
        ends=(7, 0),
        strides=(2, -3),
    )
    decrease_axis = cases(
        ops="slice",
        dtypes=F32,
        x=tensor(4, 5),
        axes=(0, 1),
        starts=(2, 3),
        ends=(3, 4),
        infer_flags=(1, -1),
        decrease_axis=[[0], [-1], [1, 0]],
    )

    edges = cases(
        [
            dict(low=[0, 0], high=[0, 0]),
            dict(low=[2, 0], high=[0, 3]),
            dict(low=[-1, -2], high=[-2, 0]),
            dict(low=[-1, 2], high=[3, -1]),
            dict(low=[-4, 0], high=[0, 1]),
            dict(low=[-6, 1], high=[5, 0]),
            dict(low=[0, 8], high=[1, -7]),
        ],
        ops="pad",
        dtypes=F32,
        x=tensor(4, 5),
        interior=[[], [1, 2]],
        value=-2.5,
    )
    nothing_to_space_out = cases(
        ops="pad", dtypes=F32, x=[tensor(1, 3), tensor(0, 3)], low=(1, 0), high=(1, 0), interior=(3, 1)
    )

    clamping = cases(ops="dynamic_slice", dtypes=F32, x=tensor(6, 7), starts=[at(-1, 4), at(5, -3)], sizes=(2, 3))
    sizes = cases(
        ops="dynamic_slice", dtypes=F32, x=tensor(6, 7), starts=at(2, 3), sizes=[[6, 7], [1, 1], [1, 7], [0, 2]]
    )
    written_clamping = cases(
        ops="dynamic_update_slice", dtypes=F32, x=tensor(6, 7), update=tensor(2, 3), starts=[at(-1, 4), at(5, -3)]
    )
    written_sizes = cases(
        ops="dynamic_update_slice",
        dtypes=F32,
        x=tensor(6, 7),
        update=[tensor(6, 7), tensor(1, 1), tensor(1, 7), tensor(0, 2)],
        starts=at(2, 3),
    )

    # XLA merges these pairs into one op.
    @cases([picking(tensor(9), cut) for cut in (slice(0, 2), slice(3, 8), slice(1, 14, 2))], ops="slice", dtypes=F32)
    def test_of_pad(self, b, op, x, **attrs):
        return op(b.pad(x, [2], [3], value=5), **attrs)

    @cases([picking(tensor(6), cut) for cut in (slice(7, 11), slice(4, 17, 3))], ops="slice", dtypes=F32)
    def test_of_concat(self, b, op, x, **attrs):
        return op(b.concat([x, b.reverse(x, [0]), x]), **attrs)

    @cases([picking(tensor(40), cut) for cut in (slice(1, 12, 2), slice(9, 0, -3))], ops="slice", dtypes=F32)
    def test_of_slice(self, b, op, x, **attrs):
        return op(b.slice(x, [0], [38], [0], strides=[-3]), **attrs)

    @cases(ops="pad", dtypes=F32, x=tensor(9), low=[[3], [-3]], high=(1,), value=5)
    def test_after_crop(self, b, op, x, **attrs):
        return op(b.pad(x, [-2], [2], value=5), **attrs)

    @cases(ops="dynamic_slice", dtypes=F32, x=tensor(12), starts=[at(1), at(5)], sizes=(3,))
    def test_twice(self, b, op, x, starts, sizes):
        return op(op(x, starts, [6]), starts, sizes)

    @cases(ops="dynamic_update_slice", dtypes=F32, x=tensor(12), starts=[at(2), at(11)])
    def test_overlapping_itself(self, b, op, x, starts):
        return op(x, b.slice(x, [0], [0], [8]), starts)

    @cases(ops="dynamic_update_slice", dtypes=F32, x=tensor(12), update=tensor(4), starts=[at(2), at(11)])
    def test_read_back(self, b, op, x, update, starts):
        return b.dynamic_slice(op(x, update, starts), starts, [6])

    @cases(ops="dynamic_update_slice", dtypes=F32, update=tensor(4), starts=[at(3), baked_at(3), baked_at(11)])
    def test_into_filling(self, b, op, update, starts):
        return op(b.fill_constant([12], 5, dtype=update.dtype), update, starts)


class TestSlicingValues(OpTest):
    strided_reads = one_of(picking(LARGE, slice(1, 259), cut) for cut in (slice(2, 263), slice(262, 0, -1)))
    slices = cases(strided_reads, ops="slice", dtypes=ALL)
    slice_assign = cases(
        ops="slice_assign",
        dtypes=ALL,
        x=tensor(259, 516).of(SWEEP),
        assign=LARGE_BLOCK,
        axes=(),
        starts=(1, 514),
        ends=(258, 0),
        strides=(1, -2),
    )
    pad = cases(ops="pad", dtypes=ALL, x=LARGE, low=(2, -1), high=(-1, 3), interior=one_of([[0, 0], [0, 1]]), value=1)
    dynamic_slice = cases(ops="dynamic_slice", dtypes=ALL, x=LARGE, starts=at(1, 5), sizes=(257, 257))
    dynamic_update_slice = cases(ops="dynamic_update_slice", dtypes=ALL, x=LARGE, update=LARGE_BLOCK, starts=at(1, 5))

    strided_lengths = cases(
        one_of(picking(tensor(3 * n), slice(1, 3 * n, 3)) for n in LENGTHS), ops="slice", dtypes=[*F32, *OTHER_WIDTHS]
    )
    assigned_lengths = cases(
        one_of(replacing(tensor(n + 3), slice(1, n + 1)) for n in LENGTHS), ops="slice_assign", dtypes=OTHER_WIDTHS
    )
    padded_lengths = cases(
        ops="pad", dtypes=OTHER_WIDTHS, x=one_of(map(tensor, LENGTHS)), low=(33,), high=(1025,), value=1
    )
    read_lengths = cases(
        one_of(dict(x=tensor(2 * n), starts=at(n - 2), sizes=[n]) for n in LENGTHS),
        ops="dynamic_slice",
        dtypes=OTHER_WIDTHS,
    )
    written_lengths = cases(
        one_of(dict(x=tensor(2 * n), update=tensor(n), starts=at(n - 2)) for n in LENGTHS),
        ops="dynamic_update_slice",
        dtypes=OTHER_WIDTHS,
    )

    fillings = cases(ops="pad", dtypes=FLOATS, x=tensor(5), low=(2,), high=(33,), value=[nan, -inf, -0.0, 0.1])
    wide_fillings = cases(
        [
            dict(x=i64(5), value=-(2**53) - 1),
            dict(x=tensor(5, dtype="uint64"), value=2**64 - 1),
            dict(x=tensor(5, dtype="int8"), value=-128),
            dict(x=i32(5), value=-2.7),
            dict(x=tensor(5, dtype="bool"), value=0),
        ],
        ops="pad",
        dtypes=F32,
        low=(2,),
        high=(33,),
    )

    slice_rank_8 = cases([picking(RANK_8, *inner(RANK_8))], ops="slice", dtypes=F32)
    assign_rank_8 = cases([replacing(RANK_8, *inner(RANK_8))], ops="slice_assign", dtypes=F32)
    pad_rank_8 = cases(ops="pad", dtypes=F32, x=RANK_8, low=(1, 0, 0, -1) * 2, high=(0, -1, 1, 1) * 2, value=3)
    read_rank_8 = cases(ops="dynamic_slice", dtypes=F32, x=RANK_8, starts=(i32(),) * 8, sizes=(*most_of(RANK_8),))
    write_rank_8 = cases(
        ops="dynamic_update_slice", dtypes=F32, x=RANK_8, update=tensor(*most_of(RANK_8)), starts=(i32(),) * 8
    )


class TestSlicingConstant(OpTest):
    DTYPES = ("float32", "int64")

    static_slice = cases(
        ops="slice", dtypes=DTYPES, x=MIXED.constant(), axes=(1,), starts=(60,), ends=(2,), strides=(-3,)
    )
    slice_assign = cases(
        [dict(x=MIXED.constant(), assign=BLOCK), dict(x=MIXED, assign=BLOCK.constant())],
        ops="slice_assign",
        dtypes=DTYPES,
        axes=(),
        starts=(0, 3),
        ends=(3, 64),
    )
    pad = cases(ops="pad", dtypes=DTYPES, x=MIXED.constant(), low=(1, -2), high=(-1, 3), interior=(0, 1), value=7)
    read_starts = cases(reads(baked_at), ops="dynamic_slice", dtypes=F32)
    write_starts = cases(writes(baked_at), ops="dynamic_update_slice", dtypes=F32)
    small_unsigned = cases(
        ops="dynamic_slice",
        dtypes=F32,
        x=MIXED,
        starts=one_of(baked_at(1, 100, dtype=dtype) for dtype in UNSIGNED),
        sizes=(3, 61),
    )
    table = cases(
        ops="dynamic_slice",
        dtypes=F32,
        x=MIXED.constant(),
        starts=[at(1, 3), baked_at(-1, 200, dtype="int16"), (*baked_at(1), *at(9))],
        sizes=(3, 61),
    )
    written_table = cases(
        [dict(x=MIXED.constant(), update=BLOCK), dict(x=MIXED.constant(), update=BLOCK.constant())],
        ops="dynamic_update_slice",
        dtypes=F32,
        starts=[at(1, 3), baked_at(-1, 200, dtype="int16")],
    )


class TestSlicingGrad(OpTest):
    PARTS = (
        (f32(5, 6), slice(1, 4), slice(2, 5)),
        (f32(5, 6), slice(0, 5, 2), slice(5, 0, -2)),
        (f64(9), slice(7, -100, -3)),
        (f32(4, 3), slice(2, 2)),
        (f32(0, 3), slice(0, 1), slice(1, 3)),
    )
    BLOCKS = (
        (f32(5, 6), (2, 3), at(1, 2)),
        (f32(5, 6), (2, 3), at(-1, 9)),
        (f64(9), (4,), at(3, dtype="uint8")),
        (f32(0, 3), (0, 2), at(0, 1)),
    )

    read = cases([picking(*part) for part in PARTS], ops="slice", dtypes=F32, grad=True)
    written = cases([replacing(*part) for part in PARTS], ops="slice_assign", dtypes=F32, grad=True)
    pad = cases(
        [
            dict(x=f32(3, 4), low=[1, 0], high=[2, 1]),
            dict(x=f32(3, 4), low=[-1, 2], high=[1, -3], interior=[1, 2]),
            dict(x=f64(5), low=[-2], high=[1], interior=[1]),
            dict(x=f32(0, 3), low=[1, 0], high=[1, 1]),
        ],
        ops="pad",
        dtypes=F32,
        grad=True,
        value=3,
    )
    dynamic_slice = cases(
        [dict(x=x, starts=starts, sizes=sizes) for x, sizes, starts in BLOCKS],
        ops="dynamic_slice",
        dtypes=F32,
        grad=True,
    )
    dynamic_update_slice = cases(
        [dict(x=x, update=tensor(*sizes, dtype=x.dtype), starts=starts) for x, sizes, starts in BLOCKS],
        ops="dynamic_update_slice",
        dtypes=F32,
        grad=True,
    )


class TestSlicingSharded(OpTest):
    slices = sharded(cases(SPLIT_CUTS, ops="slice"))
    assign = sharded(cases([replacing(tensor(11), CUTS[2]), replacing(EVEN, CUTS[0], CUTS[4])], ops="slice_assign"))
    pad = sharded(cases(SPLIT_PADS, ops="pad", x=[tensor(8), tensor(7), tensor(2)], value=9))
    read = sharded(cases(ops="dynamic_slice", x=EVEN, starts=AROUND, sizes=[(4, 1), (2, 5)]))
    write = sharded(cases(ops="dynamic_update_slice", x=EVEN, update=[tensor(4, 1), tensor(2, 5)], starts=AROUND))
    uneven = sharded(cases(ops="dynamic_update_slice", x=tensor(7), update=tensor(3), starts=[at(3), baked_at(6)]))


class TestSlicingDonated(OpTest):
    write = donated(cases(ops="dynamic_update_slice", x=PLAIN, update=BLOCK, starts=at(1, 9)))
    whole = donated(cases(ops="dynamic_update_slice", x=PLAIN, update=PLAIN, starts=at(1, 9)))
    shifted = donated(cases(ops="pad", x=tensor(1025), low=(3,), high=(-3,)))


class TestSlicingInvalid(OpTest):
    WHOLE = (dict(x=tensor(4, 5), axes=[0], starts=[0], ends=[4]),)

    lengths = refusals("differ in length", ops="slice", x=tensor(4, 5), axes=(0,), starts=[[], [0, 0]], ends=(4,))
    strides = refusals("differ in length", WHOLE, ops="slice", strides=(1, 1))
    zero_stride = refusals("must not be 0", WHOLE, ops="slice", strides=(0,))
    axis_range = refusals("out of range", ops="slice", x=tensor(4), axes=[[], [0, 1]], starts=(0, 0), ends=(1, 1))
    axis_twice = refusals("names an axis twice", ops="slice", x=tensor(4, 5), axes=(1, -1), starts=(0, 0), ends=(1, 1))
    decrease = refusals("must have size 1", WHOLE, ops="slice", decrease_axis=(0,))
    decrease_range = refusals("out of range", WHOLE, ops="slice", decrease_axis=(2,))
    assign_shape = refusals("shape of the slice", WHOLE, ops="slice_assign", assign=[tensor(1, 5), tensor(20)])
    assign_dtype = refusals("share one dtype", WHOLE, ops="slice_assign", assign=f64(4, 5))
    assign_stride = refusals("must not be 0", WHOLE, ops="slice_assign", assign=tensor(4, 5), strides=(0,))

    entries = refusals(
        "one entry for each",
        [dict(low=[], high=[1]), dict(low=[1], high=[1, 1]), dict(low=[1], high=[1], interior=[1, 1])],
        ops="pad",
        x=tensor(4),
    )
    interior = refusals("must not be negative", ops="pad", x=tensor(4), low=(0,), high=(0,), interior=(-1,))
    cropped_away = refusals("crop more than there is", ops="pad", x=tensor(4), low=(-3,), high=(-2,))
    value = refusals("value", ops="pad", x=tensor(4), low=(1,), high=(1,), value="zero")

    start_count = refusals("one entry for each", ops="dynamic_slice", x=tensor(4, 5), starts=(i32(),), sizes=(1, 1))
    start_rank = refusals("must have rank 0", ops="dynamic_slice", x=tensor(4), starts=(i32(1),), sizes=(1,))
    start_dtype = refusals(
        "dtype must be one of", ops="dynamic_slice", x=tensor(4), starts=[(f32(),), at(1, dtype="bool")], sizes=(1,)
    )
    mixed_starts = refusals("share one dtype", ops="dynamic_slice", x=tensor(4, 5), starts=(i32(), i64()), sizes=(1, 1))
    size_count = refusals("one entry for each", ops="dynamic_slice", x=tensor(4), starts=(i32(),), sizes=())
    size_range = refusals("must lie between", ops="dynamic_slice", x=tensor(4), starts=(i32(),), sizes=[[5], [-1]])

    update_rank = refusals("one entry for each", ops="dynamic_update_slice", x=f32(4), update=f32(), starts=(i32(),))
    update_size = refusals("must lie between", ops="dynamic_update_slice", x=f32(4), update=f32(5), starts=(i32(),))
    update_dtype = refusals("share one dtype", ops="dynamic_update_slice", x=f32(4), update=f64(2), starts=(i32(),))
    update_start = refusals(
        "dtype must be one of", ops="dynamic_update_slice", x=f32(4), update=f32(2), starts=(f32(),)
    )


if __name__ == "__main__":
    main()
