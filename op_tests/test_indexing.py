"""Ops that read or write the places that an index tensor names."""

import functools
from dataclasses import replace

from cinn_like.testing import (
    ALL,
    FLOATS,
    INTEGERS,
    NUMBERS,
    PLAIN,
    RANK_8,
    SCATTERED,
    SHAPES,
    SPECIALS,
    UNEVEN,
    OpTest,
    cancelling,
    cases,
    donated,
    f32,
    f64,
    i8,
    i16,
    i32,
    i64,
    main,
    one_of,
    refusals,
    repeating,
    sharded,
    tensor,
    u8,
    u16,
    u32,
    u64,
    undeclared,
    uniform,
)

ALONG_ANY_AXIS = ["gather", "scatter_assign", "scatter_add"]
BY_COORDINATES = ["gather_nd", "scatter_nd"]
SCATTERS = ["scatter_assign", "scatter_add", "scatter"]
BY_VECTOR = ["gather", *SCATTERS]
INDEXED = [*BY_VECTOR, *BY_COORDINATES]
MOVING = ["gather", "gather_nd", "scatter_assign"]
ADDING = ["scatter_add", "scatter", "scatter_nd"]

F32 = ["float32"]
ID_DTYPES = ["int16", "int32", "int64"]


def arguments(op, x, index, axis=0):
    """How `op` spells an access to x. Updates are like x, and a 1-D index is a column of coordinates."""
    if op in BY_COORDINATES and index.rank == 1:
        index = replace(index, shape=(*index.shape, 1))
    batch, depth = (index.shape[:-1], index.shape[-1]) if op in BY_COORDINATES else (index.shape, 1)
    updates = replace(x, shape=x.shape[:axis] + batch + x.shape[axis:][depth:])
    return {
        "gather": dict(x=x, index=index, axis=axis),
        "gather_nd": dict(x=x, index=index),
        "scatter_assign": dict(x=x, updates=updates, index=index, axis=axis),
        "scatter_add": dict(x=x, updates=updates, index=index, axis=axis),
        "scatter": dict(x=x, index=index, updates=updates),
        "scatter_nd": dict(index=index, updates=updates, shape=x.shape),
    }[op]


def accesses(rows, ops=INDEXED, overwrite=(False, True), rule=None, **grid):
    """`cases`, or with `rule` `refusals`, for ops whose signatures differ. A row is (x, index[, axis])."""
    make = functools.partial(refusals, rule) if rule else cases
    flags = {"scatter": dict(overwrite=one_of(overwrite))}
    grids = [make(type(rows)(arguments(op, *row) for row in rows), ops=op, **flags.get(op, {}), **grid) for op in ops]
    return functools.reduce(lambda below, above: above(below), grids)


#: Axes that 8 bits cannot count. Signed indices are widened for them; unsigned ones are not.
EACH_INDEX_DTYPE = [(f32(300, 3), tensor(67, dtype=dtype)) for dtype in INTEGERS]

#: Axes whose last position is the dtype's largest value, and axes that 16 bits cannot count.
AT_THE_LIMIT = [(f32(128, 2), i8(67)), (f32(256, 2), u8(67)), (f32(65541), i16(67)), (f32(65541), u16(67))]

#: Long in the index, in the axis, and in the slices.
LARGE = [
    (tensor(65539).of(SCATTERED), i32(65541)),
    (tensor(4099, 17).of(SCATTERED), i64(4101)),
    (tensor(5, 32771).of(SCATTERED), u32(4)),
]


class TestIndexingShape(OpTest):
    ladder = accesses([(x, i32(7 if x.shape[0] else 0)) for x in SHAPES if x.rank], ops=BY_VECTOR)
    coordinates_ladder = accesses(
        [(x, i64(5 if all(x.shape[:2]) else 0, (x.rank + 1) // 2)) for x in SHAPES], ops=["gather_nd"]
    )
    updates_ladder = cases(
        [dict(index=i64(*x.shape[:1], 2), updates=x, shape=(3, 4, *x.shape[1:])) for x in SHAPES],
        ops="scatter_nd",
        dtypes=F32,
    )
    index_lengths = accesses([(f32(9, 4), i32(n)) for n in (0, 1, 1025)])
    other_axes = accesses(
        [(f32(3, 2049), i64(33), 1), (f32(16, 8, 4, 2), i32(5), 2), (f32(3, 0, 4), i32(0), 1)], ops=ALONG_ANY_AXIS
    )
    coordinates = accesses(
        [(f32(4, 5, 6), i32(*shape)) for shape in [(7, 0), (9, 3), (2, 3, 2), (2, 1, 3, 2, 1), (2, 0, 2)]],
        ops=BY_COORDINATES,
    )
    no_coordinates = accesses([(f32(), i32(3, 0)), (f32(1), i32(3, 0))], ops=BY_COORDINATES)
    one_element = cases(ops="gather_nd", x=f32(4, 5), index=i32(2))
    empty_result = cases(ops="scatter_nd", index=i32(0, 1), updates=f32(0, 3), shape=(0, 3))
    tables = cases(
        ops="lookup_table",
        table=[f32(1, 1), f32(512, 256), f32(3, 2048), f32(2049, 1), f32(4, 0)],
        ids=i64(9, 1),
        padding_idx=0,
    )
    ids = cases(
        ops="lookup_table",
        table=f32(10, 6),
        ids=[i32(*shape, 1) for shape in [(1,), (4, 5), (2, 3, 4), (2, 3, 1, 4), (3, 0)]],
        padding_idx=2,
    )
    empty_table = cases(ops="lookup_table", table=f32(0, 3), ids=i64(0, 1), padding_idx=-1)
    unpadded_tables = cases(
        ops="lookup_table", dtypes=F32, table=[f32(64, 64), f32(512, 256), f32(5, 4099)], ids=i32(33, 1), padding_idx=-1
    )


class TestIndexingDtype(OpTest):
    anything = accesses([(PLAIN, i64(6))], ops=MOVING, dtypes=ALL)
    numbers = accesses([(PLAIN, i64(6))], ops=ADDING, dtypes=NUMBERS)
    floats = cases(ops="lookup_table", dtypes=FLOATS, table=PLAIN, ids=i64(9, 1), padding_idx=1)
    indices = accesses(EACH_INDEX_DTYPE)
    ids = cases(ops="lookup_table", table=f32(300, 3), ids=[tensor(67, 1, dtype=d) for d in ID_DTYPES], padding_idx=257)


class TestIndexingAttr(OpTest):
    repeated_reads = cases(ops="gather_nd", x=f32(4, 5, 3), index=i32(6, 2).of(repeating(-1, 2, 3, -3)))
    repeated_writes = cases(
        ops="scatter_nd", index=i32(6, 2).of(repeating(-1, 2, 3, -3)), updates=f32(6, 3), shape=(4, 5, 3)
    )
    axis = accesses([(f32(5, 5, 5), i32(8), axis) for axis in (1, -1, -3)], ops=ALONG_ANY_AXIS)
    overwrite = cases(
        ops="scatter", x=f32(6, 3), index=i32(5).of(repeating(1, -5, 4)), updates=f32(5, 3), overwrite=[False, True]
    )
    padding = cases(
        ops="lookup_table", table=f32(5, 3), ids=i64(6, 1).of(repeating(4, 0, 2)), padding_idx=[-1, 0, 2, 4]
    )
    # 65539 is 3 in 16 bits.
    far_padding = cases(ops="lookup_table", table=f32(65541, 2), ids=i16(33, 1).of(uniform(2, 4)), padding_idx=65539)


class TestIndexingValues(OpTest):
    large_anything = accesses(one_of(LARGE), ops=MOVING, dtypes=ALL)
    large_numbers = accesses(one_of(LARGE), ops=ADDING, dtypes=NUMBERS)
    specials = accesses([(tensor(3, 32).of(SPECIALS), i32(3).of(repeating(0, -1, 2)))], dtypes=FLOATS)
    large_tables = cases(
        ops="lookup_table", dtypes=FLOATS, table=tensor(4099, 9).of(SCATTERED), ids=i32(8195, 1), padding_idx=4098
    )
    special_tables = cases(
        ops="lookup_table", dtypes=FLOATS, table=tensor(3, 32).of(SPECIALS), ids=i32(33, 1), padding_idx=1
    )
    narrow_indices = accesses(AT_THE_LIMIT)
    one_narrow_index = accesses(
        one_of([(f32(300, 3), u8(1).of(repeating(200))), (f32(65541), u16(1).of(repeating(40000)))])
    )
    # Each coordinate fits the dtype, but the offset that they make does not.
    narrow_coordinates = accesses([(f32(100, 120, 7), i(67, 2)) for i in (i8, u8, i16)], ops=BY_COORDINATES)
    # More updates than the index dtype can count.
    many_duplicates = accesses([(f32(3, 2), u8(4099))], ops=[*SCATTERS, "scatter_nd"])
    exact_sums = accesses(
        [(tensor(2).of(cancelling()), i32(32771).of(repeating(1, -1)))], ops=ADDING, dtypes=FLOATS, overwrite=[False]
    )
    rank_8 = accesses([(RANK_8, i32(3))], dtypes=F32)
    each_large = accesses(LARGE, dtypes=F32)


class TestIndexingConstant(OpTest):
    indices = accesses([(x, index.constant()) for x, index in EACH_INDEX_DTYPE])
    narrow_indices = accesses(one_of((x, index.constant()) for x, index in AT_THE_LIMIT))
    # These can become a slice, a copy, a reversal or a broadcast.
    one_index = accesses([(f32(300, 3), u8(1).of(repeating(200)).constant())])
    patterns = accesses(
        [(f32(4, 3), i32(4).of(repeating(*order)).constant()) for order in [(0, 1, 2, 3), (-1, -2, -3, -4), (2,)]],
        ops=["gather", "scatter_assign", "scatter_add"],
    )
    data = accesses([(f32(9, 4).constant(), i32(11))], ops=["gather", "scatter_add"])
    everything = accesses([(f32(300, 4).constant(), u8(11).constant())])
    ids = cases(
        ops="lookup_table",
        table=f32(300, 3),
        ids=[tensor(67, 1, dtype=d).constant() for d in ID_DTYPES],
        padding_idx=257,
    )


class TestIndexingGrad(OpTest):
    rows = accesses([(f32(4, 3), i32(6)), (f64(5), u8(7)), (f32(3, 0), i64(2))], grad=True)
    columns = accesses([(f32(2, 4, 2), i8(5), 1)], ops=ALONG_ANY_AXIS, grad=True)
    elements = accesses([(f32(3, 4), i32(2, 4, 2))], ops=BY_COORDINATES, grad=True)
    overwrite = cases(ops="scatter", x=f32(5, 2), index=i16(7), updates=f32(7, 2), overwrite=[False, True], grad=True)
    tables = cases(
        ops="lookup_table", table=[f32(4, 3), f64(3, 2), f32(3, 0)], ids=i64(2, 5, 1), padding_idx=1, grad=True
    )


class TestIndexingSharded(OpTest):
    each = sharded(accesses([(UNEVEN, i32(4))], ops=["gather", "scatter_assign", "scatter_add"]))
    lookup = sharded(cases(ops="lookup_table", table=tensor(6, 4), ids=i32(5, 1), padding_idx=1))


class TestIndexingDonated(OpTest):
    scatters = donated(accesses([(PLAIN, i32(5))], ops=SCATTERS))
    gather = donated(accesses([(PLAIN, i32(5))], ops=["gather"]))


class TestIndexingInvalid(OpTest):
    dtype = accesses([(tensor(3), i32(2))], ops=ADDING, dtypes=undeclared, rule="dtype must be one of")
    index_dtype = accesses(one_of((f32(3), tensor(2, dtype=d)) for d in (*FLOATS, "bool")), rule="dtype must be one of")
    table_dtype = refusals(
        "dtype must be one of", ops="lookup_table", dtypes=undeclared, table=tensor(3, 2), ids=i64(2, 1), padding_idx=-1
    )
    ids_dtype = refusals(
        "dtype must be one of", ops="lookup_table", table=f32(3, 2), ids=[i8(2, 1), u64(2, 1)], padding_idx=-1
    )
    mixed_dtypes = refusals("must share one dtype", ops=SCATTERS, x=f32(3), updates=f64(2), index=i32(2))
    axis = accesses(one_of([(f32(3, 2), i32(2), 2), (f32(3, 2), i32(2), -3)]), ops=ALONG_ANY_AXIS, rule="out of range")
    no_axis = accesses([(f32(), i32(1))], ops=["gather", "scatter"], rule="out of range")
    index_rank = accesses(one_of([(f32(3), i32()), (f32(3), i32(2, 1))]), ops=BY_VECTOR, rule="index must have rank 1")
    no_coordinates = refusals("rank 1 or more", ops="gather_nd", x=f32(3), index=i32())
    too_deep = accesses([(f32(3, 2), i32(4, 3))], ops=BY_COORDINATES, rule="at most the rank")
    updates = refusals(
        "updates must have the shape",
        ops=SCATTERS,
        x=f32(3, 2),
        updates=one_of([f32(3, 2), f32(2, 1), f32(2)]),
        index=i32(2),
    )
    nd_updates = refusals(
        "updates must have the shape", ops="scatter_nd", index=i32(4, 1), updates=f32(4), shape=(3, 2)
    )
    nd_shape = refusals("negative size", ops="scatter_nd", index=i32(4, 1), updates=f32(4), shape=(-1,))
    table_rank = refusals("table must have rank 2", ops="lookup_table", table=f32(3), ids=i64(2, 1), padding_idx=-1)
    ids_shape = refusals(
        "last axis of size 1", ops="lookup_table", table=f32(3, 2), ids=[i64(1), i64(2, 2)], padding_idx=-1
    )
    padding = refusals("padding_idx must be", ops="lookup_table", table=f32(3, 2), ids=i64(2, 1), padding_idx=[-2, 3])


if __name__ == "__main__":
    main()
