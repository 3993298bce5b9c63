"""Ops that rearrange, join or part tensors, and keep every element."""

import itertools

from cinn_like.testing import (
    ALL,
    EMPTY,
    EVEN,
    LONG_LENGTHS,
    ODD_SHAPES,
    PLAIN,
    RANK_8,
    SHAPES,
    SHORT_LENGTHS,
    SPECIALS,
    SWEEP,
    UNEVEN,
    OpTest,
    cases,
    donated,
    f32,
    f64,
    i32,
    main,
    one_of,
    refusals,
    repeating,
    sharded,
    sprinkled,
    tensor,
)

REVERSALS = ["reverse", "flip"]

#: For grids that `--full` need not cross with every dtype.
F32 = ["float32"]
#: A copy's code depends only on the width of its elements.
OTHER_WIDTHS = ["int8", "bfloat16", "float64"]

WITH_AXES = [x for x in SHAPES if x.rank]
LENGTHS = [tensor(n) for n in SHORT_LENGTHS + LONG_LENGTHS]
MIXED = PLAIN.of(sprinkled(0.5))
LARGE = tensor(259, 257).of(SWEEP)


def backwards(x):
    return list(range(x.rank))[::-1]


#: Axes that are merged, split, and regrouped across the edges of the shards.
SPLIT_RESHAPES = [
    dict(x=tensor(*old), shape=new)
    for old, new in [((5, 6), (30,)), ((30,), (3, 10)), ((4, 6), (3, 8)), ((2, 1, 7), (7, 2))]
]


class TestLayoutShape(OpTest):
    reshape = cases([dict(x=x, shape=[1, *x.shape[::-1]]) for x in SHAPES], ops="reshape", dtypes=F32)
    squeeze = cases(ops="squeeze", dtypes=F32, a=[*SHAPES, tensor(1, 2048, 1, 3), tensor(1, 0, 1)])
    expand_dims = cases(ops="expand_dims", dtypes=F32, x=SHAPES, axes=(-1,))
    transpose = cases([dict(x=x, axis=backwards(x)) for x in SHAPES], ops="transpose")
    tiles = cases(
        [
            dict(x=tensor(33, 65, 17), axis=[0, 2, 1]),
            dict(x=tensor(65, 33, 3), axis=[1, 0, 2]),
            dict(x=tensor(2, 32, 16, 16), axis=[0, 2, 3, 1]),
            dict(x=tensor(64, 64), axis=[1, 0]),
        ],
        ops="transpose",
        dtypes=["float32", "float16"],
    )
    reverse = cases([dict(x=x, axis=backwards(x)) for x in SHAPES], ops="reverse")
    flip = cases([dict(x=x, axis=backwards(x)[:1]) for x in SHAPES], ops="flip", dtypes=F32)
    lengths = cases(ops=REVERSALS, dtypes=F32, x=[tensor(n) for n in (1, 1024, 1025, 65536, 131072)], axis=(0,))
    concat = cases(ops="concat", xs=[(x, x) for x in WITH_AXES], axis=-1)
    some_empty = cases(
        ops="concat", dtypes=F32, xs=[(tensor(3, 0), tensor(3, 2)), (tensor(3, 2), tensor(3, 0), tensor(3, 5))], axis=1
    )
    split = cases(ops="split", dtypes=F32, x=[x for x in WITH_AXES if x.shape[0]], num_or_sections=(1, -1))
    split_nothing = cases([dict(x=x, axis=x.shape.index(0)) for x in EMPTY], ops="split", num_or_sections=(2,))
    odd = cases([dict(x=x, axis=backwards(x)) for x in ODD_SHAPES], ops=["transpose", *REVERSALS], dtypes=F32)
    odd_concat = cases(ops="concat", dtypes=F32, xs=[(x, x) for x in ODD_SHAPES], axis=-2)


class TestLayoutDtype(OpTest):
    reshape = cases(ops="reshape", dtypes=ALL, x=MIXED, shape=(67, 5))
    squeeze = cases(ops="squeeze", dtypes=ALL, a=tensor(5, 1, 67).of(sprinkled(0.5)))
    expand_dims = cases(ops="expand_dims", dtypes=ALL, x=MIXED, axes=(1,))
    transpose = cases(ops="transpose", dtypes=ALL, x=MIXED, axis=(1, 0))
    reversals = cases(ops=REVERSALS, dtypes=ALL, x=MIXED, axis=(1,))
    concat = cases(ops="concat", dtypes=ALL, xs=(MIXED, tensor(5, 3), MIXED), axis=1)
    split = cases(ops="split", dtypes=ALL, x=MIXED, num_or_sections=(33, 1, 33), axis=1)


class TestLayoutAttr(OpTest):
    reshape = cases(
        ops="reshape", dtypes=F32, x=tensor(4, 5, 6), shape=[[-1], [3, -1, 8], [0, -1], [-1, 0, 2, 3], [0, 0, 0]]
    )
    to_scalar = cases(ops="reshape", dtypes=F32, x=tensor(1, 1), shape=())
    literal_zero = cases(ops="reshape", dtypes=F32, x=tensor(3, 0), shape=(0, 7, 0))
    squeeze = cases(ops="squeeze", dtypes=F32, a=tensor(1, 4, 1, 5, 1), axes=[[], [0], [-1], [4, -3]])
    expand_dims = cases(ops="expand_dims", dtypes=F32, x=tensor(4, 5), axes=[[], [0], [2, 0], [-2, 1, -1]])
    # With equal sizes, a wrong permutation still gives the right shape.
    permutations = cases(ops="transpose", dtypes=F32, x=tensor(4, 4, 4), axis=list(itertools.permutations(range(3))))
    from_the_end = cases(ops="transpose", dtypes=F32, x=tensor(3, 4, 5, 6), axis=[[-1, 0, -2, 1], [-3, -4, -1, -2]])
    reversals = cases(ops=REVERSALS, dtypes=F32, x=tensor(4, 5, 6), axis=[[], [0], [-2], [2, 0], [0, 1, 2], [1, -2]])
    concat = cases(ops="concat", dtypes=F32, xs=(tensor(4, 4, 4),) * 3, axis=[0, 1, 2, -3])
    concat_one = cases(ops="concat", dtypes=F32, xs=(tensor(4, 5),))
    split = cases(
        ops="split",
        dtypes=F32,
        x=tensor(6, 6, 6),
        num_or_sections=[[1], [3], [6], [1, 2, 3], [2, -1, 1], [0, 6, -1]],
        axis=one_of([0, -2, 2]),
    )
    split_axes = cases(ops="split", dtypes=F32, x=tensor(6, 6, 6), num_or_sections=(2,), axis=[0, 1, -1])

    # JAX joins the operands in groups of 16.
    @cases(ops="concat", dtypes=F32, x=tensor(3, 2), count=[17, 70])
    def test_many(self, b, op, x, count):
        return op([x, *(b.create_input(x.dtype, [3, 1 + i % 3], f"x{i}") for i in range(1, count))], axis=1)

    @cases(ops="concat", dtypes=F32, x=tensor(4, 5), axis=one_of([0, 1]))
    def test_with_itself(self, b, op, x, axis):
        return op([x, x, x], axis)

    # XLA merges these pairs into one op, or none, and a reshape alone moves no data.
    @cases(ops="concat", dtypes=F32, x=tensor(6, 6), order=[[0, 1, 2], [1, 2, 0]], axis=[0, 1])
    def test_of_parts(self, b, op, x, order, axis):
        parts = b.split(x, [3], 1)
        return op([parts[i] for i in order], axis)

    @cases(ops=["transpose", "reverse"], dtypes=F32, x=tensor(4, 4, 4), axis=[[1, 2, 0], [2, 0, 1]])
    def test_of_transpose(self, b, op, x, axis):
        return op(b.transpose(b.reverse(x, [1]), [1, 2, 0]), axis)

    @cases(ops="reshape", dtypes=F32, x=tensor(4, 6, 8), shape=[[8, 24], [32, 6], [2, 4, 4, 6]])
    def test_between_transposes(self, b, op, x, shape):
        y = op(b.transpose(x, [2, 0, 1]), shape)
        return b.transpose(y, backwards(y))


class TestLayoutValues(OpTest):
    reshape = cases(ops="reshape", dtypes=ALL, x=LARGE, shape=(7, -1, 37))
    squeeze = cases(ops="squeeze", dtypes=ALL, a=tensor(259, 1, 257).of(SWEEP))
    expand_dims = cases(ops="expand_dims", dtypes=ALL, x=LARGE, axes=(1,))
    transpose = cases(ops="transpose", dtypes=ALL, x=LARGE, axis=(1, 0))
    reversals = cases(ops=REVERSALS, dtypes=ALL, x=LARGE, axis=one_of([[0], [1], [0, 1]]))
    concat = cases(ops="concat", dtypes=ALL, xs=(LARGE, LARGE), axis=one_of([0, 1]))
    split = cases(ops="split", dtypes=ALL, x=LARGE, num_or_sections=(33, -1), axis=one_of([0, 1]))

    reversed_lengths = cases(ops=REVERSALS, dtypes=OTHER_WIDTHS, x=one_of(LENGTHS), axis=(0,))
    joined_lengths = cases(ops="concat", dtypes=OTHER_WIDTHS, xs=one_of((tensor(3), x) for x in LENGTHS))
    split_lengths = cases(ops="split", dtypes=OTHER_WIDTHS, x=one_of(LENGTHS), num_or_sections=(3, -1, 1))
    narrow_matrices = cases(
        ops="transpose", dtypes=OTHER_WIDTHS, x=one_of(tensor(*x.shape, 3) for x in LENGTHS), axis=(1, 0)
    )

    reshape_rank_8 = cases(ops="reshape", dtypes=F32, x=RANK_8, shape=RANK_8.shape[::-1])
    squeeze_rank_8 = cases(ops="squeeze", dtypes=F32, a=RANK_8)
    expand_rank_8 = cases(ops="expand_dims", dtypes=F32, x=RANK_8, axes=(5,))
    transpose_rank_8 = cases(ops="transpose", dtypes=F32, x=RANK_8, axis=(7, 3, 0, 6, 2, 4, 1, 5))
    reverse_rank_8 = cases(ops=REVERSALS, dtypes=F32, x=RANK_8, axis=(1, 5, 7))
    concat_rank_8 = cases(ops="concat", dtypes=F32, xs=(RANK_8, RANK_8), axis=5)
    split_rank_8 = cases(ops="split", dtypes=F32, x=RANK_8, num_or_sections=(2,), axis=6)


class TestLayoutConstant(OpTest):
    DTYPES = ("float32", "int64")

    reshape = cases(ops="reshape", dtypes=DTYPES, x=MIXED.constant(), shape=(67, 5))
    squeeze = cases(ops="squeeze", dtypes=F32, a=tensor(5, 1, 67).constant())
    expand_dims = cases(ops="expand_dims", dtypes=F32, x=MIXED.constant(), axes=(1,))
    transpose = cases(ops="transpose", dtypes=DTYPES, x=tensor(4, 4, 4).constant(), axis=(1, 2, 0))
    reversals = cases(ops=REVERSALS, dtypes=DTYPES, x=MIXED.constant(), axis=(1,))
    concat = cases(
        ops="concat",
        dtypes=DTYPES,
        xs=[(MIXED.constant(), MIXED.constant()), (tensor(1).constant(), tensor(9)), (MIXED, MIXED.constant())],
        axis=-1,
    )
    split = cases(ops="split", dtypes=DTYPES, x=MIXED.constant(), num_or_sections=(30, -1), axis=1)


class TestLayoutGrad(OpTest):
    SMALL = (f32(2, 3, 4), f64(3, 3, 3), f32(2, 0, 3))

    reshape = cases([dict(x=x, shape=x.shape[1:] + x.shape[:1]) for x in SMALL], ops="reshape", dtypes=F32, grad=True)
    squeeze = cases(ops="squeeze", dtypes=F32, grad=True, a=[f32(3, 1, 4), f64(1, 5, 1), f32(1, 0)])
    expand_dims = cases(ops="expand_dims", dtypes=F32, grad=True, x=list(SMALL), axes=(2, 0))
    transpose = cases(ops="transpose", dtypes=F32, grad=True, x=list(SMALL), axis=(1, 2, 0))
    reversals = cases(ops=REVERSALS, dtypes=F32, grad=True, x=list(SMALL), axis=(0, -1))
    concat = cases(
        ops="concat",
        dtypes=F32,
        grad=True,
        xs=[(f32(2, 3), f32(2, 1), f32(2, 4)), (f64(3, 3), f64(3, 3)), (f32(2, 0), f32(2, 3))],
        axis=1,
    )
    split = cases(ops="split", dtypes=F32, grad=True, x=list(SMALL), num_or_sections=(1, -1, 1), axis=2)


class TestLayoutSharded(OpTest):
    reshape = sharded(cases(SPLIT_RESHAPES, ops="reshape"))
    transpose = sharded(cases(ops="transpose", x=tensor(4, 5, 6), axis=(2, 0, 1)))
    reverse = sharded(cases(ops="reverse", x=[EVEN, UNEVEN], axis=(1,)))
    # Some ways of moving shards add them to zeros.
    specials = sharded(cases(ops="reverse", x=[tensor(2, 16).of(SPECIALS), tensor(3).of(repeating(-0.0))], axis=(0,)))
    concat = sharded(cases(ops="concat", xs=[(EVEN, EVEN), (tensor(5), tensor(1), tensor(3))], axis=0))
    split = sharded(cases(ops="split", x=tensor(10), num_or_sections=(3, 1, 6), axis=0))


class TestLayoutDonated(OpTest):
    transpose = donated(cases(ops="transpose", x=tensor(67, 67), axis=(1, 0)))
    reverse = donated(cases(ops="reverse", x=PLAIN, axis=(0, 1)))

    @donated
    @cases(ops="concat", x=tensor(1025))
    def test_rolled(self, b, op, x):
        return op(b.split(x, [1000, 25])[::-1])


class TestLayoutInvalid(OpTest):
    count = refusals("must hold exactly", ops="reshape", x=tensor(2, 3), shape=[[5], [4, -1], []])
    count_of_empty = refusals("must hold exactly", ops="reshape", x=tensor(0, 3), shape=(3,))
    two_inferred = refusals("only one entry", ops="reshape", x=tensor(2, 3), shape=(-1, -1))
    negative_size = refusals("negative entry", ops="reshape", x=tensor(2, 3), shape=(-2, -3))
    nothing_to_copy = refusals("copies a size of x", ops="reshape", x=tensor(6), shape=(6, 0))
    nothing_to_infer = refusals("cannot be inferred", ops="reshape", x=tensor(0, 3), shape=(-1, 3))

    not_one = refusals("must have size 1", ops="squeeze", a=tensor(1, 3), axes=(1,))
    squeeze_range = refusals("out of range", ops="squeeze", a=tensor(1, 3), axes=(2,))
    squeeze_twice = refusals("names an axis twice", ops="squeeze", a=tensor(1, 3), axes=(0, -2))
    expand_range = refusals("out of range", ops="expand_dims", x=tensor(2, 3), axes=[[3], [-4]])
    expand_twice = refusals("names an axis twice", ops="expand_dims", x=tensor(2, 3), axes=(0, -4))

    partial = refusals("must be a permutation", ops="transpose", x=tensor(2, 3), axis=[[], [0]])
    transpose_twice = refusals("names an axis twice", ops="transpose", x=tensor(2, 3), axis=(1, -1))
    axis_range = refusals("out of range", ops=["transpose", *REVERSALS], x=tensor(2, 3), axis=(0, 2))

    no_operand = refusals("must not be empty", ops="concat", xs=())
    scalars = refusals("out of range", ops="concat", xs=(tensor(), tensor()))
    ranks = refusals("equal rank", ops="concat", xs=(tensor(2, 3), tensor(2)), axis=1)
    sizes = refusals("equal sizes", ops="concat", xs=(tensor(2, 3), tensor(0, 4)))
    dtypes = refusals("share one dtype", ops="concat", xs=(f32(2), i32(2)))

    no_sections = refusals("must not be empty", ops="split", x=tensor(6), num_or_sections=())
    parts = refusals("divide the size", ops="split", x=tensor(6), num_or_sections=[[4], [0], [-1]])
    sections = refusals("must add up", ops="split", x=tensor(6), num_or_sections=[[2, 3], [7, -1]])
    two_sections_inferred = refusals("only one entry", ops="split", x=tensor(6), num_or_sections=(-1, -1))
    negative_section = refusals("negative entry", ops="split", x=tensor(6), num_or_sections=(8, -2))
    split_scalar = refusals("out of range", ops="split", x=tensor(), num_or_sections=(1,))


if __name__ == "__main__":
    main()
