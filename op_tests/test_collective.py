"""Ops by which devices exchange data. The leading axes of each operand are the mesh."""

from math import inf, nan

from cinn_like.testing import (
    EVERY,
    HALVES,
    SCATTERED,
    SPECIALS,
    OpTest,
    cancelling,
    cases,
    declared,
    donated,
    main,
    once_a_lane,
    one_of,
    refusals,
    sharded,
    sprinkled,
    tensor,
    undeclared,
)

F32 = ["float32"]
ALONG_AN_AXIS = ["all_gather", "reduce_scatter"]
REDUCERS = ["sum", "max", "min"]

#: What a device holds. The last axis that is not 0 can be split in two.
HELD = [(4,), (1, 6), (3, 2048), (2, 3, 4), (3, 1, 2, 2)]
EMPTY = [(0, 4), (4, 0)]
WITH_AXES = [tensor(2, *shape) for shape in HELD + EMPTY]
ANY_RANK = [tensor(2), *WITH_AXES]

PLAIN = tensor(2, 2, 67)
ON_FOUR = tensor(4, 4, 8)

#: Groups on a mesh of two axes: its rows, its columns, all of it, and all of it with the columns first.
GROUPS = [dict(x=tensor(2, 2, 4, 8), over=over, mesh_rank=2) for over in [(0,), (1,), (0, 1), (-1, 0)]]
GROUPS += [dict(x=ON_FOUR), dict(x=tensor(3, 6, 3))]

SWAP = dict(sources=(0, 1), targets=(1, 0))
#: A ring, a shift that leaves a device out, one pair, devices that send to themselves, and nothing at all.
ROUTES = [((0, 1, 2, 3), (1, 2, 3, 0)), ((1, 2, 3), (0, 1, 2)), ((3,), (0,)), ((0, 2, 3), (0, 3, 2)), ((), ())]


def exchanges(x, **grid):
    """A grid for every op that has an operand."""
    return cases(ops="all_reduce", x=x, **grid)(
        cases(ops=ALONG_AN_AXIS, x=x, axis=0, **grid)(
            cases(ops="all_to_all", x=x, split_axis=0, concat_axis=-1, **grid)(
                cases([SWAP], ops="collective_permute", x=x, **grid)
            )
        )
    )


class TestCollectiveShape(OpTest):
    reduce = cases(ops="all_reduce", x=ANY_RANK)
    along_an_axis = cases(ops=ALONG_AN_AXIS, x=WITH_AXES[:-1], axis=-1)
    empty_last = cases(ops=ALONG_AN_AXIS, x=WITH_AXES[-1], axis=0)
    all_to_all = cases(ops="all_to_all", x=WITH_AXES, split_axis=-1, concat_axis=0)
    permute = cases([SWAP], ops="collective_permute", x=ANY_RANK)
    index = cases(ops="axis_index", shape=[x.shape for x in ANY_RANK])


class TestCollectiveDtype(OpTest):
    each = exchanges(PLAIN, dtypes=declared(EVERY))
    extremes = cases(ops="all_reduce", dtypes=declared(), x=PLAIN, reducer=one_of(["max", "min"]))
    index = cases(ops="axis_index", shape=(4, 3))


class TestCollectiveAttr(OpTest):
    reduce = cases(GROUPS, ops="all_reduce", reducer=one_of(REDUCERS))
    reducers = cases(ops="all_reduce", x=ON_FOUR, reducer=REDUCERS)
    along_an_axis = cases(GROUPS, ops=ALONG_AN_AXIS, axis=one_of([0, 1]))
    all_to_all = cases(GROUPS, ops="all_to_all", split_axis=one_of([0, 1]), concat_axis=[0, 1])
    permute = cases(GROUPS[:3] + GROUPS[4:], ops="collective_permute", sources=(0, 1), targets=(1, 0))
    routes = cases([dict(sources=a, targets=b) for a, b in ROUTES], ops="collective_permute", x=ON_FOUR)
    index = cases(ops="axis_index", shape=[(2, 2), (2, 3, 5)], over=[(0,), (1,), (0, 1), (1, 0)], mesh_rank=2)

    # Compilers merge or cancel each of the pairs below.
    @cases(ops="all_reduce", x=ON_FOUR, y=ON_FOUR, reducer=REDUCERS)
    def test_twice(self, b, op, x, y, reducer):
        return op(b.add(op(x, reducer), op(y, reducer)), reducer)

    @cases(GROUPS[:3], ops="all_reduce")
    def test_then_across(self, b, op, x, over, mesh_rank):
        return op(op(x, "sum", over, mesh_rank), "sum", [1], mesh_rank)

    @cases(ops="reduce_scatter", x=ON_FOUR, axis=[0, 1])
    def test_after_a_gather(self, b, op, x, axis):
        return op(b.all_gather(x, 0), axis)

    @cases(ops="collective_permute", x=ON_FOUR)
    def test_in_a_loop(self, b, op, x):
        def pass_on(b, total, block):
            return [b.add(b.add(total, total), block), b.collective_permute(block, *ROUTES[0])]

        return b.scan([x, x], [], pass_on, length=3)


class TestCollectiveValues(OpTest):
    specials = exchanges(PLAIN.of(sprinkled(0.3)), dtypes=["float32", "bfloat16"])
    on_each_device = cases(
        ops="all_reduce", x=[tensor(4, 4).of(once_a_lane(value, 0)) for value in (nan, inf, -inf)], reducer=REDUCERS
    )
    limits = cases(
        ops="all_reduce", dtypes=["int8", "uint32", "int64"], x=tensor(2, 33).of(SPECIALS), reducer=one_of(REDUCERS)
    )
    exact = cases(ops="all_reduce", dtypes=HALVES, x=tensor(4, 1025).of(cancelling(0)))
    long = cases(ops="all_reduce", dtypes=["int32"], x=tensor(4, 65539).of(SCATTERED))


class TestCollectiveConstant(OpTest):
    each = exchanges(ON_FOUR.constant())


class TestCollectiveSharded(OpTest):
    """The operand arrives split in another way than the collective needs it."""

    reduce = sharded(cases(ops="all_reduce", x=tensor(4, 6)))
    gather = sharded(cases(ops="all_gather", x=tensor(2, 5), axis=0))


class TestCollectiveDonated(OpTest):
    reduce = donated(cases(ops="all_reduce", x=ON_FOUR))
    all_to_all = donated(cases(ops="all_to_all", x=ON_FOUR, split_axis=0, concat_axis=0))
    permute = donated(cases([SWAP], ops="collective_permute", x=ON_FOUR))


class TestCollectiveInvalid(OpTest):
    reduce_dtype = refusals("dtype must be one of", ops="all_reduce", dtypes=undeclared, x=PLAIN)
    scatter_dtype = refusals("dtype must be one of", ops="reduce_scatter", dtypes=undeclared, x=PLAIN, axis=0)
    devices = refusals("2 to 16 devices", ops="all_reduce", x=[tensor(1, 4), tensor(17)])
    no_mesh = refusals("an axis for each axis of the mesh", ops="axis_index", shape=(4,), mesh_rank=2)
    over = refusals("out of range", ops="all_reduce", x=PLAIN, over=(1,))
    order = refusals("no order", ops="all_reduce", dtypes=["complex64"], x=PLAIN, reducer="max")
    uneven = refusals("cannot be split among 2", ops="reduce_scatter", x=PLAIN, axis=1)
    target = refusals("targets must be distinct", ops="collective_permute", x=PLAIN, sources=(0, 1), targets=(1, 1))


if __name__ == "__main__":
    main()
