"""Ops that put the elements along an axis in order."""

import math
from math import inf, nan

import numpy as np

from cinn_like.testing import (
    ALL,
    EVEN,
    FLOATS,
    LANES,
    NEIGHBOURS,
    NUMBERS,
    ODD_SHAPES,
    PLAIN,
    RANK_8,
    SCATTERED,
    SHAPES,
    SPECIALS,
    TIES,
    UNEVEN,
    Data,
    OpTest,
    cases,
    donated,
    f32,
    f64,
    i8,
    i32,
    main,
    once_a_lane,
    one_of,
    refusals,
    repeating,
    sharded,
    tensor,
    undeclared,
    uniform,
)

SORTS = ["sort", "argsort"]
F32 = ["float32"]
WIDE = ["float32", "float64", "int32", "int64"]
BOTH = [False, True]

LADDER = [x for x in SHAPES if x.rank]
OTHER_AXES = [(f32(1025, 3), 0), (f32(5, 33, 7), 1), (f32(4, 0, 3), 1)]

#: The long axis is the first. Every magnitude and the special values, with an odd tail.
LONG_LANES = [tensor(*shape).of(SCATTERED) for shape in [(4099, 3), (32771,), (65539,)]]

ZEROS_AND_NANS = repeating(0.0, -nan, -0.0, 1, nan, -inf, -0.0, inf, 0.0)
ASCENDING = Data("ascending", lambda _, usual: np.sort(usual))
DESCENDING = Data("descending", lambda _, usual: np.sort(usual)[..., ::-1].copy())
#: Far from any tie, and 0 among them.
APART = Data("apart", lambda rng, usual: (2 - rng.permutation(usual.size)).reshape(usual.shape).astype(usual.dtype))

UNTIED = [f32(4, 5).of(APART), f64(3, 2, 4).of(APART), f32(4, 0, 3)]
BAKED_IN = [x.constant() for x in (f32(2, 33).of(SPECIALS), i32(2, 33).of(TIES))]


def two_keys(b, key, next_key, _, other, next_other, __):
    """Ascending by the first, and then descending by the second. The third is only carried along."""
    return b.logical_or(
        b.less_than(key, other), b.logical_and(b.equal(key, other), b.greater_than(next_key, next_other))
    )


def by_second(b, _, key, __, other):
    return b.less_than(key, other)


def by_magnitude(b, x, _, y, __):
    return b.less_than(b.abs(x), b.abs(y))


def keyed(x):
    return (x.of(TIES), i8(*x.shape).of(TIES), f32(*x.shape))


class TestSortShape(OpTest):
    sorts = cases(ops=SORTS, dtypes=F32, operand=LADDER, axis=-1, is_ascend=one_of(BOTH))
    top = cases(ops="top_k", x=LADDER, k=3, axis=-1, largest=True)
    sorts_across = cases([dict(operand=x, axis=a) for x, a in OTHER_AXES], ops=SORTS, is_ascend=one_of(BOTH))
    top_across = cases([dict(x=x, axis=a) for x, a in OTHER_AXES], ops="top_k", k=4, largest=BOTH)
    more_dtypes = cases(
        ops=SORTS,
        dtypes=["bfloat16", "float64", "int8", "uint32"],
        operand=LADDER,
        axis=0,
        is_ascend=True,
        full_only=True,
    )
    odd = cases(ops=SORTS, dtypes=F32, operand=ODD_SHAPES, axis=-2, is_ascend=True)
    general = cases(
        ops="sort_general",
        dtypes=F32,
        operands=[keyed(x) for x in LADDER + ODD_SHAPES if math.prod(x.shape) < 10_000],
        axis=one_of([0, -1]),
        comparator=two_keys,
    )


class TestSortDtype(OpTest):
    sorts = cases(ops=SORTS, dtypes=NUMBERS, operand=PLAIN, axis=1, is_ascend=one_of(BOTH))
    top = cases(ops="top_k", dtypes=NUMBERS, x=PLAIN.of(TIES), k=40, axis=1, largest=True)
    general = cases(ops="sort_general", dtypes=ALL, operands=keyed(PLAIN), axis=1, comparator=two_keys)


class TestSortAttr(OpTest):
    sorts = cases(ops=SORTS, operand=f32(18, 5, 20).of(TIES), axis=[0, -2], is_ascend=BOTH)
    top = cases(ops="top_k", x=f32(18, 5, 20).of(TIES), k=one_of([2, 4]), axis=[0, -2], largest=BOTH)
    k = cases(ops="top_k", x=f32(3, 40).of(TIES), k=[1, 8, 16, 17, 40, 41], axis=-1, largest=True)
    k_of_smallest = cases(ops="top_k", x=f32(3, 40).of(TIES), k=[1, 41], axis=-1, largest=False)
    comparators = cases(
        ops="sort_general",
        dtypes=["float32", "int32"],
        operands=(tensor(18, 5, 20), i32(18, 5, 20)),
        axis=one_of([0, 1, 2]),
        comparator=["less_than", "greater_than", by_second, by_magnitude],
        is_stable=BOTH,
    )
    one_operand = cases(
        ops="sort_general",
        dtypes=WIDE,
        operands=(PLAIN,),
        axis=1,
        comparator=["less_than", "greater_than"],
        is_stable=one_of(BOTH),
    )


class TestSortValues(OpTest):
    long_sorts = cases(ops=SORTS, dtypes=NUMBERS, operand=one_of(LONG_LANES), axis=0, is_ascend=one_of(BOTH))
    long_top = cases(ops="top_k", dtypes=NUMBERS, x=one_of(LONG_LANES), k=one_of([16, 4000]), axis=0, largest=True)
    special_sorts = cases(ops=SORTS, dtypes=FLOATS, operand=tensor(2, 33).of(SPECIALS), axis=1, is_ascend=True)
    special_top = cases(ops="top_k", dtypes=FLOATS, x=tensor(2, 33).of(SPECIALS), k=33, axis=1, largest=True)
    smallest = cases(
        ops="top_k", dtypes=["bfloat16", "int8", "uint64"], x=tensor(1025).of(SPECIALS), k=999, axis=0, largest=False
    )
    equal_by_value = cases(
        ops="argsort", dtypes=FLOATS, operand=tensor(67).of(ZEROS_AND_NANS), axis=0, is_ascend=one_of(BOTH)
    )
    top_equal_by_value = cases(ops="top_k", dtypes=FLOATS, x=tensor(67).of(ZEROS_AND_NANS), k=60, axis=0, largest=True)
    long_ties = cases(
        ops="argsort", dtypes=["float32", "int32"], operand=tensor(65539).of(TIES), axis=0, is_ascend=one_of(BOTH)
    )
    # A GPU has a kernel of its own for a small k of a long float32 or bfloat16 axis.
    few_of_many = cases(
        ops="top_k",
        dtypes=["float32", "bfloat16"],
        x=[tensor(2, 65539).of(repeating(0, 1, -1)), tensor(3, 1025).of(repeating(-inf))],
        k=one_of([5, 16]),
        axis=1,
        largest=True,
    )
    in_order = cases(ops=SORTS, operand=[f32(4099).of(d) for d in (ASCENDING, DESCENDING)], axis=0, is_ascend=True)
    rank_8 = cases(ops=SORTS, dtypes=F32, operand=RANK_8, axis=one_of([1, 4, 7]), is_ascend=False)
    top_of_rank_8 = cases(ops="top_k", dtypes=F32, x=RANK_8, k=2, axis=one_of([1, 4, 7]), largest=True)
    near_ties = cases(ops=SORTS, dtypes=WIDE, operand=tensor(4099).of(NEIGHBOURS), axis=0, is_ascend=True)
    top_of_near_ties = cases(ops="top_k", dtypes=WIDE, x=tensor(4099).of(NEIGHBOURS), k=33, axis=0, largest=BOTH)
    each_place = cases(
        [
            dict(x=x.of(once_a_lane(value, axis)), axis=axis, largest=value == "largest")
            for x, axis in LANES
            for value in ("largest", "lowest")
        ],
        ops="top_k",
        dtypes=F32,
        k=2,
    )
    long_keys = cases(
        ops="sort_general",
        dtypes=["float32", "uint8"],
        operands=[keyed(tensor(4099)), keyed(tensor(1025, 3))],
        axis=0,
        comparator=two_keys,
    )
    near_keys = cases(
        ops="sort_general", dtypes=WIDE, operands=(tensor(259).of(NEIGHBOURS),), axis=0, comparator="less_than"
    )
    long_and_stable = cases(
        ops="sort_general", dtypes=F32, operands=(tensor(16387), i32(16387)), axis=0, comparator="greater_than"
    )
    # -0 and +0 are a tie, and what is only carried along may be anything.
    zeros = cases(
        ops="sort_general",
        dtypes=FLOATS,
        operands=(tensor(67).of(repeating(0.0, inf, -0.0, -inf, 1)), tensor(67).of(SPECIALS)),
        axis=0,
        comparator="less_than",
    )


class TestSortConstant(OpTest):
    sorts = cases(ops=SORTS, operand=BAKED_IN, axis=1, is_ascend=one_of(BOTH))
    top = cases(ops="top_k", x=BAKED_IN, k=20, axis=1, largest=True)
    general = cases(
        ops="sort_general", operands=tuple(x.constant() for x in keyed(PLAIN)), axis=[0, 1], comparator=two_keys
    )


class TestSortGrad(OpTest):
    sort = cases(ops="sort", operand=UNTIED, axis=0, is_ascend=False, grad=True)
    ascending = cases(ops="sort", operand=UNTIED[0], axis=-1, is_ascend=True, grad=True)
    top = cases(ops="top_k", x=UNTIED, k=3, axis=-1, largest=True, grad=True)
    smallest = cases(ops="top_k", x=UNTIED[0], k=2, axis=0, largest=False, grad=True)


class TestSortSharded(OpTest):
    sort = sharded(cases(ops="sort", operand=[EVEN, UNEVEN], axis=1, is_ascend=True))
    stable = sharded(cases(ops="argsort", operand=[tensor(8), tensor(11)], axis=0, is_ascend=False))
    top = sharded(cases(ops="top_k", x=[tensor(2, 16).of(TIES), UNEVEN.of(uniform(-8, -1))], k=3, axis=1, largest=True))
    wide_top = sharded(cases(ops="top_k", x=tensor(4, 4099), k=2, axis=1, largest=True))


class TestSortDonated(OpTest):
    sort = donated(cases(ops="sort", operand=PLAIN, axis=[0, 1], is_ascend=True))
    pair = donated(cases(ops="sort_general", operands=(PLAIN, PLAIN), axis=1, comparator="less_than"))


class TestSortInvalid(OpTest):
    dtype = refusals("dtype must be one of", ops=SORTS, dtypes=undeclared, operand=tensor(3), axis=0, is_ascend=True)
    top_dtype = refusals("dtype must be one of", ops="top_k", dtypes=undeclared, x=tensor(3), k=1, axis=0, largest=True)
    axis = refusals("out of range", ops=SORTS, operand=[tensor(), tensor(3)], axis=-2, is_ascend=True)
    top_axis = refusals("out of range", ops="top_k", x=tensor(), k=1, axis=0, largest=True)
    k = refusals("k must be at least 1", ops="top_k", x=tensor(3), k=[0, -1], axis=0, largest=True)
    direction = refusals("is_ascend must be True or False", ops="sort", operand=tensor(3), axis=0, is_ascend="up")
    shapes = refusals("one shape", ops="sort_general", operands=(tensor(3), tensor(4)), axis=0, comparator="less_than")
    comparator = refusals(
        "must return bool[]", ops="sort_general", dtypes=F32, operands=(tensor(3),), axis=0, comparator="max"
    )


if __name__ == "__main__":
    main()
