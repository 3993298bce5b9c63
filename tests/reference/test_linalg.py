"""The bounds of linear algebra are tight on good matrices, and give way on bad ones."""

import numpy as np
import pytest

import cinn_like as cl
from cinn_like.checking import generate_feeds
from cinn_like.checking._compare import compare
from cinn_like.ops import Interpreter
from cinn_like.reference import Bounded, expect, reference
from cinn_like.reference._bounded import exact

SHAPES = {"cholesky": [(8, 8)], "triangular_solve": [(8, 8), (8, 3)], "cond": [(9, 4, 4)], "lstsq": [(8, 4), (8, 3)]}


def program_of(op, types, **attrs):
    b = cl.NetBuilder(op)
    results = getattr(b, op)(*(b.create_input(*t, f"x{i}") for i, t in enumerate(types)), **attrs)
    return b.build(*results) if isinstance(results, list) else b.build(results)


def expected(op, *operands, **attrs):
    feeds = {f"x{i}": np.asarray(x, np.float32) for i, x in enumerate(operands)}
    return expect(program_of(op, [(x.dtype, x.shape) for x in feeds.values()], **attrs), feeds)


@pytest.mark.parametrize(("dtype", "narrower"), [("float32", "float16"), ("float64", "float32")])
@pytest.mark.parametrize("op", SHAPES)
def test_operands_rounded_to_fewer_digits_are_wrong(op, dtype, narrower):
    program = program_of(op, [(dtype, shape) for shape in SHAPES[op]])
    feeds = generate_feeds(program, np.random.default_rng(0))

    sloppy = cl.evaluate(program, {name: x.astype(narrower).astype(dtype) for name, x in feeds.items()})

    assert compare(sloppy, expect(program, feeds)).verdict == "wrong"


@pytest.mark.parametrize("op", SHAPES)
def test_range_holds_the_results_of_uncertain_operands(op):
    rng, program = np.random.default_rng(0), program_of(op, [("float64", shape) for shape in SHAPES[op]])
    feeds = generate_feeds(program, rng)
    ranges = {name: Bounded(x, exact(x).low - 1e-4, exact(x).low + 1e-4, False) for name, x in feeds.items()}
    with np.errstate(all="ignore"):
        bounds = Interpreter(reference).run(program, ranges)

    for _ in range(20):
        corner = {name: x + rng.choice([-1e-4, 1e-4], x.shape) for name, x in feeds.items()}
        result = compare(cl.evaluate(program, corner), bounds)
        assert (result.verdict, result.left_out) == ("pass", 0)


@pytest.mark.parametrize("op", ["cholesky", "cond"])
def test_only_the_hopeless_matrix_of_a_batch_is_left_out(op):
    hilbert = 1 / (1 + np.add.outer(range(8), range(8)))

    (result,) = expected(op, [hilbert, np.eye(8)])

    assert result.left_out[0].all() and not result.left_out[1].any()


def test_indefinite_matrix_must_end_in_nan():
    (factor,) = expected("cholesky", [[1, 0], [2, 1]])

    assert np.isnan(factor.value[1, 1])
    assert factor.left_out.tolist() == [[True, True], [True, False]]


def test_scaling_rows_costs_a_triangular_solve_nothing():
    (solution,) = expected("triangular_solve", [[2.0**-40, 9], [2.0**40, 2.0**40]], [[2.0**-40], [2.0**42]])

    assert solution.value.tolist() == [[1], [3]]
    assert not solution.left_out.any() and solution.radius.max() < 1e-5


def test_singular_triangle_is_left_out():
    (solution,) = expected("triangular_solve", [[0, 0], [1, 1]], [[1], [1]])

    assert solution.left_out.all() and not np.isfinite(solution.value).any()


def test_inverse_is_left_out_where_pivots_grow():
    wilkinson = np.eye(30) - np.tri(30, k=-1)
    wilkinson[:, -1] = 1

    assert expected("cond", wilkinson, p=1)[0].left_out
    assert not expected("cond", wilkinson, p=2)[0].left_out


def test_singular_value_at_the_cutoff_counts_as_zero_but_may_go_either_way():
    solution, _, rank, singular_values = expected("lstsq", [[4, 0], [0, 1]], [[4], [1]], rcond=0.25)

    assert (rank.value, rank.low, rank.high) == (1, 1, 2)
    assert solution.value.tolist() == [[1], [0]]
    assert solution.left_out.all() and not singular_values.left_out.any()


def test_residuals_of_no_unknowns_are_the_squared_lengths():
    _, residuals, rank, _ = expected("lstsq", np.zeros((2, 0)), [[3], [4]])

    assert (residuals.value.tolist(), rank.value, residuals.left_out.any()) == ([25], 0, False)


@pytest.mark.parametrize("p", ["nuc", "fro", 1, -1, np.inf])
def test_a_singular_matrix_has_an_infinite_condition_number_in_a_batch_of_others(program_of, p):
    x = np.float32([[[1, 1], [1, 1]], [[0, 0], [0, 0]], [[2, 0], [0, 2]]])
    (found,) = cl.evaluate(program_of(lambda b, x: b.cond(x, p), x=x), {"x": x})
    assert np.isinf(found).tolist() == [True, True, False]
