"""Factorisations and solvers."""

from math import inf, nan

import numpy as np

from cinn_like.ops.linalg import conditioned, positive_definite
from cinn_like.testing import (
    WIDE_FLOATS,
    Data,
    OpTest,
    cases,
    donated,
    drawn,
    everywhere,
    f32,
    f64,
    main,
    one_of,
    planted,
    refusals,
    repeating,
    sharded,
    tensor,
    undeclared,
)

BOTH = [False, True]
NORMS = [None, 2, -2, "fro", "nuc", 1, -1, inf, -inf]

SQUARE = [(1, 1), (37, 37), (130, 130), (1025, 3, 3), (1, 1, 1, 1), (3, 1, 8, 8), (4, 3, 2, 5, 5)]
EMPTY_SQUARE = [(0, 0), (0, 3, 3), (2, 0, 0)]
OBLONG = [(1, 7), (37, 11), (2048, 3), (3, 2048), (4, 9, 1)]
EMPTY_OBLONG = [(0, 3), (3, 0), (0, 4, 3), (2, 0, 3), (2, 3, 0)]
RANK_8 = (2, 1, 3, 1, 2, 2, 3, 3)

NAN_ABOVE = Data("nan_above", lambda _, usual: np.where(np.tri(usual.shape[-1]), usual, nan))
NAN_BELOW = Data("nan_below", lambda _, usual: np.where(np.tri(usual.shape[-1]).T, usual, nan))
ILL_CONDITIONED = drawn("condition_300", conditioned(300))
RANK_2 = drawn("rank_2", conditioned(4, rank=2))
SCALED = [
    Data(f"times_2_to_{name}", lambda _, usual, e=e: np.ldexp(usual, e)) for name, e in [("30", 30), ("m30", -30)]
]


def with_ones(batch, count):
    """StableHLO defines `unit_diagonal` only for a diagonal of ones, which the first `count` matrices get.

    The others are for a backend that promises not to read the diagonal.
    """
    is_chosen = np.arange(len(batch))[:, None, None] < count
    return np.where(is_chosen & np.eye(batch.shape[-1], dtype=bool), 1, batch)


FIRST_HAS_ONES = Data("", lambda _, usual: with_ones(usual, 1))
ALL_HAVE_ONES = Data("", lambda _, usual: with_ones(usual, len(usual)))
NAN_UNLESS_BELOW = Data(
    "nan_unless_below", lambda _, usual: with_ones(np.where(np.tri(usual.shape[-1], k=-1), usual, nan), 1)
)


def triangular(shapes, columns=3, data=None):
    return [dict(input1=tensor(*shape).of(data), input2=tensor(*shape[:-1], columns)) for shape in shapes]


def systems(shapes, columns=2, data=None):
    return [dict(x=tensor(*shape).of(data), y=tensor(*shape[:-1], columns)) for shape in shapes]


class TestLinalgShape(OpTest):
    cholesky = cases(ops="cholesky", x=[tensor(*shape) for shape in SQUARE + EMPTY_SQUARE])
    triangular_solve = cases(triangular(SQUARE + EMPTY_SQUARE), ops="triangular_solve")
    right_hand_sides = cases([row for k in (0, 1, 2048) for row in triangular([(5, 5)], k)], ops="triangular_solve")
    cond = cases(ops="cond", x=[tensor(*shape) for shape in SQUARE + OBLONG + EMPTY_SQUARE + EMPTY_OBLONG])
    cond_by_inverse = cases(
        ops="cond", x=[tensor(*shape) for shape in SQUARE[::2] + EMPTY_SQUARE], p=one_of(["fro", 1])
    )
    lstsq = cases(systems(SQUARE + OBLONG + EMPTY_SQUARE + EMPTY_OBLONG), ops="lstsq")
    lstsq_columns = cases(
        systems([(5, 3), (3, 5), (2, 5, 3), (0, 0)], 0) + systems([(5, 3)], 1) + systems([(5, 3)], 1025),
        ops="lstsq",
    )
    large_factor = cases(ops="cholesky", x=f32(1025, 1025))
    large_triangle = cases(ops="triangular_solve", input1=f32(1025, 1025), input2=f32(1025, 2))


class TestLinalgBroadcast(OpTest):
    batches = cases(
        [
            dict(input1=tensor(*a, 4, 4), input2=tensor(*b, 4, 4))
            for a, b in [((), (3,)), ((3,), ()), ((2, 1), (3,)), ((1, 3), (2, 1)), ((0,), (1,)), ((1,), (2, 0))]
        ],
        ops="triangular_solve",
        left_side=one_of(BOTH),
    )


class TestLinalgDtype(OpTest):
    square = cases(ops="cholesky cond", dtypes=WIDE_FLOATS, x=tensor(5, 9, 9))
    triangular_solve = cases(triangular([(5, 9, 9)], 67), ops="triangular_solve", dtypes=WIDE_FLOATS)
    lstsq = cases(systems([(5, 9, 4)]), ops="lstsq", dtypes=WIDE_FLOATS)


class TestLinalgAttr(OpTest):
    upper = cases(ops="cholesky", x=tensor(3, 33, 33), upper=BOTH)
    flags = cases(
        ops="triangular_solve",
        input1=tensor(2, 5, 5).of(FIRST_HAS_ONES),
        input2=tensor(2, 5, 5),
        left_side=BOTH,
        upper=BOTH,
        transpose_a=BOTH,
        unit_diagonal=BOTH,
    )
    right_side = cases(
        ops="triangular_solve",
        input1=f64(33, 33),
        input2=f64(7, 33),
        left_side=False,
        upper=BOTH,
        transpose_a=one_of(BOTH),
    )
    norms = cases(ops="cond", x=tensor(3, 4, 4), p=NORMS)
    oblong_norms = cases(ops="cond", x=[f64(3, 5, 2), f64(3, 2, 5)], p=-2)
    cutoffs = cases(systems([(6, 4)]), ops="lstsq", rcond=[0.0, -1.0, 0.55, 0.9, 1.0])


class TestLinalgValues(OpTest):
    unread = cases(
        [dict(x=tensor(2, 9, 9).of(NAN_ABOVE), upper=False), dict(x=tensor(2, 9, 9).of(NAN_BELOW), upper=True)],
        ops="cholesky",
    )
    one_fails = cases(ops="cholesky", dtypes=WIDE_FLOATS, x=tensor(5, 4, 4).of(planted(-1, "first")))
    one_nan = cases(ops="cholesky", x=tensor(5, 4, 4).of(planted(nan, "last")))
    ill_definite = cases(
        ops="cholesky", dtypes=WIDE_FLOATS, x=tensor(9, 6, 6).of(drawn("condition_300", positive_definite(300)))
    )
    scaled = cases(ops="cholesky cond", dtypes=WIDE_FLOATS, x=one_of(tensor(3, 4, 4).of(data) for data in SCALED))
    large = cases(ops="cholesky cond", x=[f64(129, 129), f64(4099, 2, 2), f32(*RANK_8)])

    unread_triangle = cases(
        [
            dict(input1=tensor(2, 9, 9).of(NAN_ABOVE)),
            dict(input1=tensor(2, 9, 9).of(NAN_BELOW), upper=True),
            dict(input1=tensor(2, 9, 9).of(NAN_UNLESS_BELOW), unit_diagonal=True),
        ],
        ops="triangular_solve",
        input2=tensor(9, 3),
    )
    one_singular = cases(triangular([(5, 4, 4)], data=planted(0, "last")), ops="triangular_solve")
    one_column = cases(
        ops="triangular_solve",
        input1=tensor(6, 6),
        input2=[tensor(6, 5).of(data) for data in (planted(nan, "inside"), *SCALED)],
    )
    large_solve = cases(
        triangular([(257, 257), (4099, 2, 2), RANK_8]) + triangular([(2, 2)], 32771),
        ops="triangular_solve",
        dtypes=["float64"],
    )

    ill_cond = cases(ops="cond", dtypes=WIDE_FLOATS, x=tensor(9, 4, 4).of(ILL_CONDITIONED), p=one_of([None, inf]))
    one_bad_cond = cases(ops="cond", x=one_of(f32(5, 3, 3).of(data) for data in everywhere(nan)), p=[None, 1])
    ill_lstsq = cases(systems([(3, 7, 4)], data=ILL_CONDITIONED), ops="lstsq", dtypes=WIDE_FLOATS)
    deficient = cases(systems([(3, 7, 4), (3, 4, 7)], data=RANK_2), ops="lstsq", rcond=1e-3)
    zero_matrix = cases(systems([(5, 3)], data=repeating(0)), ops="lstsq")
    scaled_lstsq = cases(one_of(row for data in SCALED for row in systems([(5, 3)], data=data)), ops="lstsq")
    one_bad_system = cases(systems([(5, 4, 3)], data=planted(nan, "inside")), ops="lstsq")
    large_lstsq = cases(systems([(129, 65), (4099, 3, 2), RANK_8]), ops="lstsq", dtypes=["float64"])


class TestLinalgConstant(OpTest):
    matrix = cases(ops="cholesky cond", x=tensor(2, 4, 4).constant())
    triangle = cases(ops="triangular_solve", input1=tensor(4, 4).constant(), input2=tensor(4, 3), upper=BOTH)
    right_hand_side = cases(ops="triangular_solve", input1=tensor(4, 4), input2=tensor(4, 3).constant())
    design = cases(ops="lstsq", x=tensor(5, 3).constant(), y=tensor(5, 2))


class TestLinalgGrad(OpTest):
    cholesky = cases(
        [dict(x=f32(4, 4)), dict(x=f32(2, 3, 3), upper=True), dict(x=f64(3, 3)), dict(x=f32(0, 3, 3))],
        ops="cholesky",
        grad=True,
    )
    triangular_solve = cases(
        [
            dict(input1=f32(4, 4), input2=f32(4, 2)),
            dict(input1=f32(3, 3), input2=f32(2, 2, 3), left_side=False, upper=True),
            dict(input1=f64(2, 3, 3).of(ALL_HAVE_ONES), input2=f64(3, 2), transpose_a=True, unit_diagonal=True),
            dict(input1=f32(3, 3), input2=f32(3, 0)),
        ],
        ops="triangular_solve",
        grad=True,
    )
    cond = cases(
        [dict(x=f32(4, 3)), dict(x=f32(2, 3, 3), p="fro"), dict(x=f64(3, 3), p="nuc"), dict(x=f32(2, 0, 3))],
        ops="cond",
        grad=True,
    )
    lstsq = cases(
        [dict(x=x(m, n), y=x(m, 2)) for x, m, n in [(f32, 4, 2), (f32, 2, 3), (f64, 3, 3), (f32, 3, 0)]],
        ops="lstsq",
        grad=True,
    )


class TestLinalgSharded(OpTest):
    cholesky = sharded(cases(ops="cholesky", x=tensor(3, 4, 4)))
    solve = sharded(cases(triangular([(5, 5)], columns=4), ops="triangular_solve"))


class TestLinalgDonated(OpTest):
    cholesky = donated(cases(ops="cholesky", x=tensor(37, 37)))
    solve = donated(cases(triangular([(9, 9)], columns=9), ops="triangular_solve"))


class TestLinalgInvalid(OpTest):
    dtype = refusals("dtype must be one of", ops="cholesky cond", dtypes=undeclared, x=tensor(2, 2))
    solve_dtype = refusals("dtype must be one of", triangular([(2, 2)]), ops="triangular_solve", dtypes=undeclared)
    lstsq_dtype = refusals("dtype must be one of", systems([(3, 2)]), ops="lstsq", dtypes=undeclared)
    vector = refusals("rank 2 or more", ops="cholesky cond", x=tensor(3))
    oblong = refusals("must be square", ops="cholesky", x=tensor(2, 3))
    oblong_inverse = refusals("must be square", ops="cond", x=[tensor(2, 3), tensor(0, 3)], p="fro")
    norm = refusals("p must be one of", ops="cond", x=tensor(3, 3), p=3)
    oblong_triangle = refusals("must be square", triangular([(2, 3)]), ops="triangular_solve")
    solve_vector = refusals("rank 2 or more", ops="triangular_solve", input1=tensor(3, 3), input2=tensor(3))
    sides = refusals("as many", ops="triangular_solve", input1=tensor(3, 3), input2=tensor(2, 4), left_side=BOTH)
    batches = refusals("do not broadcast", ops="triangular_solve", input1=tensor(2, 3, 3), input2=tensor(3, 3, 1))
    mixed = refusals("share one dtype", ops="lstsq", x=f32(3, 2), y=f64(3, 1))
    lstsq_vector = refusals("rank 2 or more", ops="lstsq", x=tensor(3, 2), y=tensor(3))
    rows = refusals("same batch axes", ops="lstsq", x=tensor(2, 3, 2), y=[tensor(2, 4, 1), tensor(1, 3, 1)])
    cutoff = refusals("must not be NaN", systems([(3, 2)]), ops="lstsq", rcond=nan)


if __name__ == "__main__":
    main()
