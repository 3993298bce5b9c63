"""StableHLO's gather and scatter, with all their dimension numbers."""

from cinn_like.testing import (
    ALL,
    EVERY,
    FLOATS,
    INTEGERS,
    ODD_SHAPES,
    PLAIN,
    SHAPES,
    SPECIALS,
    UNEVEN,
    WIDE_FLOATS,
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

F32 = ["float32"]
GATHER_LISTS = [
    "offset_dims",
    "collapsed_slice_dims",
    "start_index_map",
    "operand_batching_dims",
    "start_indices_batching_dims",
]
SCATTER_LISTS = [
    "update_window_dims",
    "inserted_window_dims",
    "scatter_dims_to_operand_dims",
    "input_batching_dims",
    "scatter_indices_batching_dims",
]


def addressed(x, indices, sizes, window=(), collapsed=(), indexed=(), batching=((), ()), vector=None):
    """The arguments of a gather, and those of the scatter that writes the same slices."""
    lists = (window, collapsed, indexed, *batching)
    gather, scatter = (
        {name: axes for name, axes in zip(names, lists, strict=True) if axes}
        | dict(indices=indices)
        | ({} if vector is None else dict(index_vector_dim=vector))
        for names in (GATHER_LISTS, SCATTER_LISTS)
    )
    shape = [
        size for axis, size in enumerate(indices.shape) if axis != (indices.rank - 1 if vector is None else vector)
    ]
    kept = [size for axis, size in enumerate(sizes) if axis not in collapsed + batching[0]]
    for place, size in zip(window, kept, strict=True):
        shape.insert(place, size)
    return gather | dict(x=x, slice_sizes=sizes), scatter | dict(inputs=(x,), updates=(tensor(*shape, dtype=x.dtype),))


def gathers(calls):
    return [gather for gather, _ in calls]


def scatters(calls):
    return [scatter for _, scatter in calls]


def rows(x, indices):
    """Whole rows along the first axis."""
    return addressed(x, indices, (1, *x.shape[1:]), tuple(range(1, x.rank)), (0,), (0,))


def blocks(x):
    """Two slices of any tensor, each half as long as its first axis."""
    sizes = tuple(size // 2 if axis == 0 and size > 1 else size for axis, size in enumerate(x.shape))
    return addressed(x, i32(2, min(x.rank, 1)), sizes, tuple(range(1, x.rank + 1)), (), (0,)[: x.rank])


# Every axis has one size, so that only the values can show two that are mixed up.
CUBE = tensor(6, 6, 6)
NUMBERINGS = [
    addressed(CUBE, i32(9, 3), (1, 1, 1), (), (0, 1, 2), (0, 1, 2)),
    addressed(CUBE, i32(9, 3), (1, 1, 1), (), (0, 1, 2), (2, 0, 1)),
    addressed(CUBE, i32(3, 3), (1, 1, 1), (), (0, 1, 2), (0, 1, 2), vector=0),
    addressed(CUBE, i32(2, 2, 2), (1, 6, 1), (1,), (0, 2), (2, 0), vector=1),
    addressed(CUBE, i32(6), (6, 1, 6), (0, 2), (1,), (1,), vector=1),
    addressed(CUBE, i32(6, 1), (6, 6, 1), (0, 1), (2,), (2,)),
    addressed(CUBE, i32(), (6, 2, 6), (0, 1, 2), (), (1,), vector=0),
    addressed(CUBE, i32(3), (2, 3, 4), (0, 1, 2), (), (0, 1, 2)),
    addressed(CUBE, i32(3, 3, 2), (3, 3, 3), (0, 2, 4), (), (2, 0)),
    addressed(CUBE, i32(4, 1), (2, 1, 3), (1, 2), (1,), (2,)),
    addressed(CUBE, i32(6, 4, 1), (1, 1, 6), (2,), (1,), (1,), ((0,), (0,))),
    addressed(CUBE, i32(4, 1, 6), (2, 6, 1), (0, 3), (), (0,), ((2,), (2,)), vector=1),
    addressed(CUBE, i32(6, 6, 1), (1, 1, 1), (), (1,), (1,), ((0, 2), (1, 0))),
    addressed(CUBE, i32(4, 0), (2, 2, 6), (1, 2, 3), (), ()),
    addressed(CUBE, i32(0, 1), (1, 6, 6), (1, 2), (0,), (0,)),
    addressed(CUBE, i32(4, 1), (0, 6, 6), (1, 2, 3), (), (0,)),
]
INDEX_DTYPES = [rows(tensor(300, 3), tensor(33, 1, dtype=dtype)) for dtype in INTEGERS]
#: Out of range by a little, by a lot, and by just as much as a narrower type drops.
FAR_OUT = [rows(tensor(7, 3), tensor(32, 1, dtype=dtype).of(SPECIALS)) for dtype in INTEGERS]
IN_ORDER = rows(tensor(67, 3), i32(9, 1).of(repeating(0, 2, 3, 5, 8, 13, 21, 34, 66)))
LARGE = [rows(tensor(65539), i32(4099, 1)), rows(tensor(67, 1025), i32(129, 1)), rows(tensor(259, 3), i32(4099, 1))]


def replace(b, old, new):
    return new


def keep_larger_with_tag(b, value, tag, new, new_tag):
    wins = b.greater_than(new, value)
    return [b.select(wins, new, value), b.select(wins, new_tag, tag)]


def subtract_twice(b, old, new):
    return b.subtract(old, b.add(new, new))


def baked(row, *names):
    return row | {
        name: tuple(x.constant() for x in row[name]) if isinstance(row[name], tuple) else row[name].constant()
        for name in names
    }


#: Rows; rows that are out of range; blocks that straddle shards; and a batch.
SPLIT = [
    rows(tensor(8), i32(6, 1)),
    rows(UNEVEN, i32(12, 1).of(repeating(-1, 4, 5, 0, 7, -9, 2, 100))),
    addressed(tensor(8), i32(4, 1).of(repeating(0, 3, 7, 2)), (3,), (1,), (), (0,)),
    addressed(tensor(4, 6), i32(4, 5, 1), (1, 1), (), (1,), (1,), ((0,), (0,))),
]


class TestGatherShape(OpTest):
    gather = cases(gathers(map(blocks, SHAPES + ODD_SHAPES)), ops="gather_general")
    scatter = cases(scatters(map(blocks, SHAPES + ODD_SHAPES)), ops="scatter_general", dtypes=F32, body="add")


class TestGatherDtype(OpTest):
    gather = cases(gathers([rows(PLAIN, i32(9, 1))]), ops="gather_general", dtypes=EVERY)
    scatter = cases(scatters([rows(PLAIN, i32(7, 1))]), ops="scatter_general", dtypes=ALL, body="add")
    gather_indices = cases(gathers(INDEX_DTYPES), ops="gather_general", dtypes=F32)
    scatter_indices = cases(scatters(INDEX_DTYPES), ops="scatter_general", dtypes=F32, body="add")


class TestGatherAttr(OpTest):
    gather = cases(gathers(NUMBERINGS), ops="gather_general")
    scatter = cases(
        scatters(NUMBERINGS), ops="scatter_general", dtypes=["float32", "int32"], body=one_of(["add", "max"])
    )
    bodies = cases(
        scatters([rows(PLAIN, i32(9, 1))]), ops="scatter_general", dtypes=["float32", "int32"], body=["multiply", "min"]
    )
    integer_bodies = cases(
        scatters([rows(PLAIN, i32(9, 1))]),
        ops="scatter_general",
        dtypes=["int32"],
        body=["bitwise_xor", "subtract", subtract_twice],
    )
    sorted_gather = cases(gathers([IN_ORDER]), ops="gather_general", indices_are_sorted=True)
    promises = cases(
        scatters([IN_ORDER]),
        ops="scatter_general",
        dtypes=F32,
        body=["add", replace, subtract_twice],
        indices_are_sorted=one_of([False, True]),
        unique_indices=[False, True],
    )
    sorted_repeats = cases(
        scatters([rows(tensor(7, 3), i32(6, 1).of(repeating(0, 0, 0, 2, 6, 6)))]),
        ops="scatter_general",
        dtypes=F32,
        body="add",
        indices_are_sorted=True,
    )
    several = cases(
        [
            row | dict(inputs=(CUBE, i32(6, 6, 6)), updates=(*row["updates"], i32(*row["updates"][0].shape)))
            for row in scatters(NUMBERINGS[::4])
        ],
        ops="scatter_general",
        dtypes=F32,
        body=["add min", keep_larger_with_tag],
    )


class TestGatherValues(OpTest):
    clamped = cases(gathers(FAR_OUT), ops="gather_general", dtypes=F32)
    dropped = cases(scatters(FAR_OUT), ops="scatter_general", dtypes=F32, body="add")
    large_gathers = cases(gathers(LARGE), ops="gather_general", dtypes=["float32", "int8"])
    large_scatters = cases(scatters(LARGE), ops="scatter_general", dtypes=["float32", "int8"], body=["add", "max"])
    special_gathers = cases(gathers([rows(PLAIN.of(sprinkled(0.5)), i32(9, 1))]), ops="gather_general", dtypes=FLOATS)
    special_scatters = cases(
        [
            row | dict(updates=(row["updates"][0].of(sprinkled(0.2)),))
            for row in scatters([rows(PLAIN.of(sprinkled(0.2)), i32(7, 1))])
        ],
        ops="scatter_general",
        dtypes=WIDE_FLOATS,
        body=["add", "max", "min"],
    )


class TestGatherConstant(OpTest):
    gather = cases(
        [baked(row, "indices") for row in gathers(NUMBERINGS[:13] + FAR_OUT)], ops="gather_general", dtypes=F32
    )
    folded_gather = cases(
        [baked(row, "x", "indices") for row in gathers(NUMBERINGS[:13] + FAR_OUT)], ops="gather_general", dtypes=F32
    )
    scatter = cases(
        [baked(row, "indices") for row in scatters(NUMBERINGS[:13:2])], ops="scatter_general", dtypes=F32, body="add"
    )
    folded_scatter = cases(
        [baked(row, "inputs", "indices", "updates") for row in scatters(NUMBERINGS[:13] + FAR_OUT)],
        ops="scatter_general",
        dtypes=F32,
        body="add",
    )


class TestGatherGrad(OpTest):
    gather = cases(
        gathers(
            [
                rows(tensor(4, 3), i32(6, 1)),
                blocks(tensor(5, 2)),
                addressed(tensor(3, 4), i32(1, 3, 2), (1, 1), (), (1,), (1,), ((0,), (1,)), 0),
            ]
        ),
        ops="gather_general",
        dtypes=WIDE_FLOATS,
        grad=True,
    )


GATHER, SCATTER = rows(tensor(5, 3), i32(4, 1))


class TestGatherSharded(OpTest):
    gather = sharded(cases(gathers(SPLIT), ops="gather_general"))
    scatter = sharded(cases(scatters(SPLIT), ops="scatter_general", body="add"))
    extreme = sharded(cases(scatters(SPLIT[:1]), ops="scatter_general", body=["max", "multiply", subtract_twice]))


class TestGatherDonated(OpTest):
    scatter = donated(cases(scatters([rows(PLAIN, i32(5, 1))]), ops="scatter_general", body="add"))


class TestGatherInvalid(OpTest):
    gather_index = refusals("dtype must be one of", [GATHER | dict(indices=f32(4, 1))], ops="gather_general")
    scatter_index = refusals(
        "dtype must be one of", [SCATTER | dict(indices=f32(4, 1))], ops="scatter_general", body="add"
    )
    coordinates = refusals("each of 2 coordinates", [GATHER | dict(indices=i32(4, 2))], ops="gather_general")
    too_long = refusals("must fit into x", [GATHER | dict(slice_sizes=(1, 4))], ops="gather_general")
    collapsed = refusals("slices of 1", [GATHER | dict(slice_sizes=(2, 3))], ops="gather_general")
    offsets = refusals("distinct axes", [GATHER | dict(offset_dims=(2,))], ops="gather_general")
    vector = refusals("index_vector_dim must be", [GATHER | dict(index_vector_dim=3)], ops="gather_general")
    batching = refusals(
        "axes of the same sizes",
        [GATHER | dict(offset_dims=(), operand_batching_dims=(1,), start_indices_batching_dims=(0,))],
        ops="gather_general",
    )
    updates = refusals(
        "a slice for each start", [SCATTER | dict(updates=(tensor(3, 3),))], ops="scatter_general", body="add"
    )
    window = refusals(
        "must fit into inputs", [SCATTER | dict(updates=(tensor(4, 4),))], ops="scatter_general", body="add"
    )
    dtypes = refusals(
        "the dtypes of inputs", [SCATTER | dict(updates=(f64(4, 3),))], ops="scatter_general", dtypes=F32, body="add"
    )


if __name__ == "__main__":
    main()
