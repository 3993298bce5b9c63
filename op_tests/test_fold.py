"""StableHLO's reductions with a body of the caller's, and running totals."""

import itertools
from math import inf, nan

import numpy as np

from cinn_like.testing import (
    ALL,
    EVERY,
    LANES,
    NEIGHBOURS,
    NUMBERS,
    ODD_SHAPES,
    PLAIN,
    SHAPES,
    TIES,
    UNEVEN,
    WIDE_FLOATS,
    Data,
    OpTest,
    cases,
    declared,
    donated,
    f64,
    i8,
    i32,
    main,
    once_a_lane,
    one_of,
    refusals,
    repeating,
    sharded,
    sprinkled,
    tensor,
    undeclared,
)

F32 = ["float32"]
CUMULATIVE = ["cumsum", "cumprod", "cummax", "cummin"]
WITH_AXES = [x for x in SHAPES if x.rank]

SUM, MAX = dict(body="add", inits=(0,)), dict(body="max", inits=("lowest",))
ARITHMETIC = [SUM, MAX, dict(body="min", inits=("highest",)), dict(body="multiply", inits=(1,))]
BITWISE = [
    dict(body="bitwise_or", inits=(0,)),
    dict(body="bitwise_xor", inits=(0,)),
    dict(body="bitwise_and", inits=(-1,)),
]

#: Positions, as the second operand of an argmax.
COUNTING = Data("counting", lambda _, usual: np.arange(usual.size).reshape(usual.shape).astype(usual.dtype))
CHECKERED = Data("checkered", lambda _, usual: (np.indices(usual.shape).sum(0) % 2).astype(usual.dtype))


def argmax(b, value, index, other, other_index):
    wins = b.logical_or(
        b.greater_than(value, other), b.logical_and(b.equal(value, other), b.less_than(index, other_index))
    )
    return [b.select(wins, value, other), b.select(wins, index, other_index)]


def largest_magnitude(b, x, y):
    return b.max(b.abs(x), b.abs(y))


def swapped_sum(b, x, y):
    return b.add(y, x)


def select_max(b, x, y):
    return b.select(b.greater_than(x, y), x, y)


def with_positions(x):
    return dict(operands=(x.of(TIES), i32(*x.shape).of(COUNTING)), body=argmax, inits=("lowest", "highest"))


#: Bodies that a compiler cannot match with a reduction of its own, or might match wrongly.
UNUSUAL = [
    dict(body=largest_magnitude, inits=(0,)),
    dict(body=swapped_sum, inits=(0,)),
    dict(body=select_max, inits=("lowest",)),
    dict(body="max", inits=(1,)),
]

WINDOWS = [
    dict(window=(1, 1)),
    dict(window=(9, 11)),
    dict(window=(2, 3), strides=(2, 3)),
    dict(window=(3, 2), strides=(1, 4)),
    dict(window=(3, 3), paddings=((1, 1), (2, 0))),
    dict(window=(2, 4), strides=(3, 2), paddings=((0, 1), (3, 3))),
]
DILATED = [
    dict(window=(2, 3), paddings=((-1, 0), (2, -2))),
    dict(window=(2, 3), base_dilations=(2, 1)),
    dict(window=(2, 3), window_dilations=(3, 2)),
    dict(window=(3, 2), strides=(2, 1), paddings=((1, 2), (0, 1)), base_dilations=(2, 3), window_dilations=(1, 2)),
    dict(window=(12, 1)),
]


def pooling(x, window, strides=(), paddings=()):
    """The arguments of select_and_scatter, with a source that fits."""
    steps, pads = strides or [1] * x.rank, paddings or [(0, 0)] * x.rank
    counts = [max((n + sum(pad) - k) // s + 1, 0) for n, k, s, pad in zip(x.shape, window, steps, pads, strict=True)]
    return dict(x=x, source=tensor(*counts, dtype=x.dtype), window=window, strides=strides, paddings=paddings)


def small_window(x):
    return tuple(2 if size > 1 and axis >= x.rank - 2 else 1 for axis, size in enumerate(x.shape))


MAX_POOL_GRADIENT = dict(init=0, select="greater_equal", scatter="add")

SPLIT_POOLINGS = [pooling(tensor(8), (2,), (2,)), pooling(tensor(11), (4,), (2,), ((1, 2),))]


class TestFoldShape(OpTest):
    reduce = cases(
        [dict(operands=(x, i32(*x.shape)), axes=tuple(range(x.rank))[-1:]) for x in SHAPES + ODD_SHAPES],
        ops="reduce",
        dtypes=F32,
        body="add max",
        inits=(0, "lowest"),
    )
    windows = cases(
        [with_positions(x) | dict(window=small_window(x)) for x in SHAPES], ops="reduce_window_general", dtypes=F32
    )
    select = cases(
        [pooling(x, small_window(x)) for x in SHAPES], ops="select_and_scatter", dtypes=F32, **MAX_POOL_GRADIENT
    )
    cumulative = cases(ops=CUMULATIVE, x=WITH_AXES + ODD_SHAPES, axis=one_of([0, -1]))


class TestFoldDtype(OpTest):
    reduce = cases([SUM, MAX], ops="reduce", dtypes=NUMBERS, operands=(PLAIN,), axes=(1,))
    argmax = cases([with_positions(PLAIN)], ops="reduce", dtypes=ALL, axes=(1,))
    windows = cases([SUM], ops="reduce_window_general", dtypes=ALL, operands=(PLAIN,), window=(2, 3))
    select = cases([pooling(PLAIN, (2, 3))], ops="select_and_scatter", dtypes=ALL, **MAX_POOL_GRADIENT)
    cumulative = cases(ops=CUMULATIVE, dtypes=declared(EVERY), x=PLAIN, axis=0)
    long_cumulative = cases(ops="cumsum", dtypes=NUMBERS, x=PLAIN, axis=1, reverse=True)


class TestFoldAttr(OpTest):
    axes = cases(
        [with_positions(tensor(6, 6, 6))], ops="reduce", dtypes=F32, axes=[(), (0,), (1,), (2, 0), (-1, 1), (0, 1, 2)]
    )
    bodies = cases(
        ARITHMETIC + UNUSUAL, ops="reduce", dtypes=["float32", "int32"], operands=(tensor(33, 35),), axes=[(0,), (1,)]
    )
    bitwise = cases(BITWISE, ops="reduce", dtypes=["int8", "uint32", "bool"], operands=(tensor(67, 3),), axes=(1,))
    two = cases(
        ops="reduce",
        dtypes=F32,
        operands=(tensor(5, 6, 7), i32(5, 6, 7)),
        body="add add",
        inits=(0, 0),
        axes=[(0, 2), (0, 1, 2)],
    )
    three = cases(
        ops="reduce",
        operands=(PLAIN, i8(5, 67), f64(5, 67)),
        body="min add add",
        inits=("highest", 0, 0),
        axes=[(0,), (0, 1)],
    )
    windows = cases(
        WINDOWS + DILATED,
        [with_positions(tensor(9, 11)), SUM | dict(operands=(tensor(9, 11),))],
        ops="reduce_window_general",
        dtypes=F32,
    )
    window_bodies = cases(
        ARITHMETIC + UNUSUAL,
        ops="reduce_window_general",
        dtypes=["float32", "int32"],
        operands=(tensor(9, 11),),
        window=(3, 2),
        paddings=((1, 1), (0, 1)),
    )
    select = cases(
        [pooling(tensor(9, 11), **window) for window in WINDOWS],
        ops="select_and_scatter",
        dtypes=F32,
        init=0,
        select=["greater_equal", "greater_than", "less_equal"],
        scatter="add",
    )
    scatter = cases(
        [dict(init="lowest", scatter="max"), dict(init=1, scatter="multiply")],
        [pooling(tensor(9, 11), (3, 3))],
        ops="select_and_scatter",
        dtypes=["float32", "int32"],
        select="greater_equal",
    )
    cumulative = cases(ops=CUMULATIVE, x=tensor(18, 18, 18), axis=[0, 1, -1], reverse=[False, True])


class TestFoldValues(OpTest):
    long_argmax = cases(
        [with_positions(x) | dict(axes=(axis,)) for x, axis in LANES], ops="reduce", dtypes=["float32", "int8"]
    )
    long_lanes = cases(
        [dict(operands=(x,), axes=(axis,)) for x, axis in LANES],
        one_of(UNUSUAL),
        ops="reduce",
        dtypes=["float32", "int32"],
    )
    long_sums = cases(
        [dict(operands=(x,), axes=(axis,)) for x, axis in LANES], [SUM], ops="reduce", dtypes=["bfloat16", "float32"]
    )
    specials = cases(
        ARITHMETIC[:3],
        ops="reduce",
        dtypes=WIDE_FLOATS,
        operands=(tensor(3, 99, 3).of(sprinkled(0.3)),),
        axes=one_of([(2,), (0, 2)]),
    )
    one_nan = cases(
        [dict(operands=(x.of(once_a_lane(nan, axis)),), axes=(axis,)) for x, axis in LANES[:2]],
        ARITHMETIC[:3],
        ops="reduce",
        dtypes=F32,
    )
    large_windows = cases(
        [dict(window=(1, 33)), dict(window=(32, 32), strides=(32, 32))],
        [with_positions(tensor(67, 259))],
        ops="reduce_window_general",
        dtypes=F32,
    )
    special_windows = cases(
        ARITHMETIC[:3], ops="reduce_window_general", dtypes=F32, operands=(PLAIN.of(sprinkled(0.2)),), window=(1, 3)
    )
    large_select = cases(
        [pooling(tensor(2, 129, 131, 3), (1, 3, 3, 1), (1, 2, 2, 1))],
        ops="select_and_scatter",
        dtypes=F32,
        **MAX_POOL_GRADIENT,
    )
    # Ties across a diagonal tell row-major order from any other.
    diagonal_ties = cases(
        [
            pooling(tensor(8, 7).of(CHECKERED), window, strides, (padding, padding[::-1]))
            for window, strides, padding in itertools.product(
                [(3, 2), (2, 3)], [(1, 1), (3, 1), (2, 2)], [(0, 0), (1, 0), (1, 1)]
            )
        ],
        ops="select_and_scatter",
        dtypes=F32,
        **MAX_POOL_GRADIENT,
    )
    # The padding must lose even to these.
    lowest_cells = cases(
        [pooling(tensor(9, 11).of(repeating(value)), (3, 3), (2, 2), ((1, 1), (2, 2))) for value in (-1, 0, "lowest")],
        ops="select_and_scatter",
        dtypes=["float32", "int32"],
        **MAX_POOL_GRADIENT,
    )
    # XLA splits a long running total into blocks of 16, level by level.
    lengths = cases(
        ops=CUMULATIVE,
        dtypes=["float32", "int32"],
        x=[tensor(n) for n in (16, 17, 257, 4099, 65539)],
        axis=0,
        reverse=one_of([False, True]),
    )
    special_totals = cases(
        ops=CUMULATIVE,
        dtypes=F32,
        x=[tensor(3, 67).of(once_a_lane(value, 1)) for value in (nan, inf, 0)],
        axis=1,
        reverse=[False, True],
    )
    rising = cases(ops=["cummax", "cummin"], dtypes=["float32", "uint64"], x=tensor(4099).of(NEIGHBOURS), axis=0)


class TestFoldConstant(OpTest):
    reduce = cases(
        ARITHMETIC + UNUSUAL, ops="reduce", dtypes=["float32", "int32"], operands=(PLAIN.constant(),), axes=(1,)
    )
    argmax = cases(
        ops="reduce",
        dtypes=F32,
        operands=tuple(x.constant() for x in with_positions(PLAIN)["operands"]),
        body=argmax,
        inits=("lowest", "highest"),
        axes=(1,),
    )
    windows = cases(
        one_of(WINDOWS + DILATED),
        ARITHMETIC,
        ops="reduce_window_general",
        dtypes=F32,
        operands=(tensor(9, 11).constant(),),
    )
    select = cases(
        [
            row | dict(x=row["x"].constant(), source=row["source"].constant())
            for row in (pooling(tensor(9, 11), **window) for window in WINDOWS[2:])
        ],
        ops="select_and_scatter",
        dtypes=F32,
        **MAX_POOL_GRADIENT,
    )
    cumulative = cases(
        ops=CUMULATIVE,
        dtypes=["float64", "int8", "uint32"],
        x=tensor(5, 9).constant(),
        axis=1,
        reverse=one_of([False, True]),
    )


class TestFoldGrad(OpTest):
    cumulative = cases(ops=CUMULATIVE, dtypes=WIDE_FLOATS, x=tensor(2, 7), axis=1, reverse=[False, True], grad=True)


class TestFoldSharded(OpTest):
    reduce = sharded(cases([*ARITHMETIC[2:], *UNUSUAL[:2]], ops="reduce", operands=(tensor(7),), axes=(0,)))
    bits = sharded(cases(BITWISE, ops="reduce", dtypes=["uint8"], operands=(tensor(7),), axes=(0,)))
    positions = sharded(cases([with_positions(UNEVEN)], ops="reduce", axes=(1,)))
    window = sharded(cases([WINDOWS[5], DILATED[3]], [SUM], ops="reduce_window_general", operands=(tensor(8, 11),)))
    scatter = sharded(cases(SPLIT_POOLINGS, [MAX_POOL_GRADIENT], ops="select_and_scatter"))
    running = sharded(cases(ops=["cumsum", "cummax"], x=[tensor(8), tensor(7)], axis=0, reverse=one_of([False, True])))


class TestFoldDonated(OpTest):
    running = donated(cases(ops="cumsum", x=[PLAIN, tensor(1025)], axis=0, reverse=one_of([False, True])))
    scatter = donated(cases([pooling(PLAIN, (2, 3))], [MAX_POOL_GRADIENT], ops="select_and_scatter"))


class TestFoldInvalid(OpTest):
    dtype = refusals("dtype must be one of", ops=CUMULATIVE, dtypes=undeclared, x=tensor(3), axis=0)
    axis = refusals("out of range", ops=CUMULATIVE, x=tensor(), axis=0)
    inits = refusals("one entry for each operand", ops="reduce", operands=(PLAIN,), inits=(0, 0), body="add", axes=(0,))
    init = refusals("'lowest' or 'highest'", ops="reduce", operands=(PLAIN,), inits=("least",), body="max", axes=(0,))
    shapes = refusals("one shape", ops="reduce", operands=(PLAIN, tensor(3)), inits=(0, 0), body="add add", axes=(0,))
    results = refusals("body must return", ops="reduce", operands=(PLAIN,), inits=(0,), body="equal", axes=(0,))
    no_op = refusals("no list of ops", ops="reduce", operands=(PLAIN,), inits=(0,), body="plus", axes=(0,))
    rounding = refusals(
        "may round only", ops="reduce", dtypes=F32, operands=(PLAIN,), inits=(0,), body="subtract", axes=(0,)
    )
    window = refusals("one entry for each axis", [SUM], ops="reduce_window_general", operands=(PLAIN,), window=(2,))
    source = refusals(
        "one element for each window",
        ops="select_and_scatter",
        x=PLAIN,
        source=PLAIN,
        window=(2, 2),
        **MAX_POOL_GRADIENT,
    )
    padding = refusals(
        "smaller than the window",
        [pooling(tensor(5), (2,), (), ((2, 0),))],
        ops="select_and_scatter",
        **MAX_POOL_GRADIENT,
    )


if __name__ == "__main__":
    main()
