"""Reducers, scatters and comparators: what is demanded, and what depends on an order that a backend may choose."""

import itertools

import numpy as np
import pytest

import cinn_like as cl
from cinn_like.reference import expect
from cinn_like.reference.sort import _sorting_network


@pytest.fixture
def outcome(program_of):
    """The first result as a list, with None where it is left out."""

    def compute(body, **feeds):
        result = expect(program_of(body, **feeds), feeds)[0]
        return np.where(result.left_out, None, result.value).tolist()

    return compute


@pytest.mark.parametrize(
    ("body", "init", "dtype", "expected"),
    [
        ("add", 0, "float32", [6, 15]),
        ("max", 4, "float32", [None, 6]),
        ("bitwise_xor", 1, "int8", [None, None]),
        ("bitwise_xor", 0, "int8", [0, 7]),
        ("subtract", 0, "int32", [None, None]),
    ],
)
def test_a_reduction_is_demanded_where_no_order_changes_it(outcome, body, init, dtype, expected):
    x = np.array([[1, 2, 3], [4, 5, 6]], dtype)
    assert outcome(lambda b, x: b.reduce([x], [init], body, [1]), x=x) == expected


@pytest.mark.parametrize(
    ("body", "init", "complaint"),
    [("add", 5, "sum must be 0"), ("multiply", 0, "product must be 1"), ("max", "-inf", "cannot hold")],
)
def test_an_init_that_would_leave_nothing_to_judge_is_refused(program_of, body, init, complaint):
    with pytest.raises(cl.Error, match=complaint):
        program_of(lambda b, x: b.reduce([x], [init], body, [0]), x=np.ones(3, "int8"))


def test_a_nan_is_demanded_of_max_but_not_of_a_comparison(outcome):
    def pick(b, x, y):
        return b.select(b.greater_than(x, y), x, y)

    x = np.float32([[1, 9, 1, 1, np.nan, 2, 1, 1], [1, 9, 1, 1, 0, 2, 1, 1]])
    assert outcome(lambda b, x: b.reduce([x], ["lowest"], pick, [1]), x=x) == [None, 9]
    assert np.isnan(outcome(lambda b, x: b.reduce([x], ["lowest"], "max", [1]), x=x)[0])


def test_a_result_that_reads_a_rounded_one_is_refused(program_of):
    def body(b, total, largest, other_total, other_largest):
        return [b.add(total, other_total), b.max(b.max(largest, other_largest), total)]

    with pytest.raises(cl.Error, match="may round only"):
        program_of(lambda b, x: b.reduce([x, x], [0, 0], body, [0]), x=np.ones(3))


@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_a_running_sum_admits_any_order_in_its_own_dtype_but_no_lost_term(program_of, dtype):
    x = np.random.default_rng(0).uniform(0.5, 1, 24).astype(dtype)
    (result,) = expect(program_of(lambda b, x: b.cumsum(x, 0), x=x), {"x": x})
    totals = [np.cumsum(np.random.default_rng(seed).permutation(x))[-1] for seed in range(200)]
    assert len(set(totals)) > 1
    assert result.value[-2] < result.low[-1] <= min(totals) and max(totals) <= result.high[-1]


@pytest.mark.parametrize(("select", "expected"), [("greater_equal", [0, 11, 0, 0]), ("greater_than", [0, 0, 11, 0])])
def test_select_and_scatter_breaks_ties_as_its_comparison_does(outcome, select, expected):
    feeds = dict(x=np.int32([1, 7, 7, 2]), source=np.int32([1, 10]))
    assert outcome(lambda b, x, source: b.select_and_scatter(x, source, 0, select, "add", [3]), **feeds) == expected


def scatter(body, window=False, **flags):
    axes = dict(update_window_dims=[1]) if window else dict(inserted_window_dims=[0])
    return lambda b, x, at, new: b.scatter_general(
        [x], at, [new], body, scatter_dims_to_operand_dims=[0], **axes, **flags
    )


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        (scatter("add"), [5, 1, 8]),
        (scatter("subtract"), [-3, 1, -6]),
        (scatter(lambda b, old, new: b.identity(new)), [4, 1, None]),
        (scatter("add", unique_indices=True), [None] * 3),
        (scatter("add", indices_are_sorted=True), [None] * 3),
    ],
)
def test_a_scatter_is_demanded_where_no_order_changes_it(outcome, call, expected):
    at, new = np.int32([[2], [2], [0], [2], [3], [-1]]), np.int32([2, 3, 4, 2, 9, 9])
    assert outcome(call, x=np.ones(3, "int32"), at=at, new=new) == expected


def test_only_the_cells_of_a_slice_that_is_partly_outside_are_left_out(outcome):
    feeds = dict(x=np.zeros(5, "int32"), at=np.int32([[0], [4], [5]]), new=np.ones((3, 2), "int32"))
    assert outcome(scatter("add", window=True), **feeds) == [1, 1, 0, 0, None]


def test_a_gather_clamps_even_the_largest_start(outcome):
    def gather(b, x, at):
        return b.gather_general(x, at, [2], offset_dims=[1], start_index_map=[0])

    assert outcome(gather, x=np.arange(4), at=np.uint64([[1], [2**64 - 1]])) == [[1, 2], [2, 3]]


@pytest.mark.parametrize("count", range(12))
def test_the_network_sorts_every_row_of_zeros_and_ones(count):
    rows = np.array(list(itertools.product([0, 1], repeat=count))).reshape(2**count, count)
    for left, right in _sorting_network(count):
        rows[:, left], rows[:, right] = (
            np.minimum(rows[:, left], rows[:, right]),
            np.maximum(rows[:, left], rows[:, right]),
        )
    assert (np.diff(rows) >= 0).all()


@pytest.mark.parametrize(
    ("is_stable", "low", "high"), [(True, [20, 10, 30], [20, 10, 30]), (False, [20, 10, 10], [20, 30, 30])]
)
def test_only_an_unstable_sort_may_swap_ties(program_of, is_stable, low, high):
    feeds = dict(keys=np.int32([2, 1, 2]), values=np.int32([10, 20, 30]))
    _, result = expect(program_of(lambda b, *xs: b.sort_general(xs, 0, "less_than", is_stable), **feeds), feeds)
    assert (result.low.tolist(), result.high.tolist()) == (low, high)


@pytest.mark.parametrize(
    ("comparator", "expected"), [("less_than", [[None] * 2, [1, 2]]), ("less_equal", [[None] * 2] * 2)]
)
def test_a_comparator_that_is_no_strict_order_demands_nothing(outcome, comparator, expected):
    assert outcome(lambda b, x: b.sort_general([x], 1, comparator), x=np.float32([[np.nan, 1], [2, 1]])) == expected
