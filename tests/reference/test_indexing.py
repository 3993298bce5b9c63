"""What the indexing ops demand where an index or an operand is not known exactly."""

import numpy as np
import pytest

from cinn_like.reference import Bounded, reference
from cinn_like.reference._bounded import exact

gather, lookup_table, scatter, scatter_add, scatter_assign = (
    reference.functions[op] for op in ("gather", "lookup_table", "scatter", "scatter_add", "scatter_assign")
)

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def floats(values, left_out=False):
    return exact(np.float32(values), np.array(left_out))


def test_a_narrow_negative_index_counts_from_the_end_of_a_long_axis():
    assert gather(floats(range(300)), exact(np.int8([-1, -128, 127])), 0).value.tolist() == [299, 172, 127]


@pytest.mark.parametrize("index", [np.int64([3, 1]), np.int64([-4, 1]), np.uint64([2**64 - 1, 1])])
def test_an_index_out_of_range_spoils_its_slice_of_a_gather_and_all_of_a_scatter(index):
    x, updates = floats([1, 2, 3]), floats([4, 5])

    assert gather(x, exact(index), 0).left_out.tolist() == [True, False]
    assert scatter_assign(x, updates, exact(index), 0).left_out.all()
    assert scatter_add(x, updates, exact(index), 0).left_out.all()


def test_no_index_into_an_empty_axis_is_judged():
    assert gather(floats([]), exact(np.int32([0, 0])), 0).left_out.tolist() == [True, True]


def test_an_index_in_doubt_is_left_out():
    index = Bounded(np.int64([0, 2]), np.int64([0, 2]), np.int64([1, 2]), False)

    assert gather(floats([1, 2, 3]), index, 0).left_out.tolist() == [True, False]


def test_a_negative_id_is_unspecified_and_a_padding_row_is_not_read():
    table = floats([[1], [np.nan]], left_out=[[False], [True]])

    rows = lookup_table(table, exact(np.int32([[0], [1], [-1]])), 1)

    assert rows.value[:2].tolist() == [[1], [0]]
    assert rows.left_out.tolist() == [[False], [False], [True]]


@pytest.mark.parametrize(("overwrite", "expected"), [(True, [5, 2]), (False, [9, 2])])
def test_what_scatter_replaces_cannot_spoil_the_result(overwrite, expected):
    x = floats([np.nan, 2], left_out=[True, False])

    result = scatter(x, exact(np.int32([0, -2])), floats([4, 5]), overwrite)

    assert result.value.tolist() == expected
    assert not result.is_ambiguous.any()


@pytest.mark.parametrize(
    ("signs", "width"),
    # Alternating signs fill each lane of a vectorised sum with one sign, so its partial sums are far larger.
    [(np.random.default_rng(1).choice([1, -1], 4096), 0.01), (np.resize([1, -1], 4096), 1)],
    ids=["random", "alternating"],
)
def test_scatter_add_keeps_other_rows_exact_and_notices_one_term_of_thousands(signs, width):
    terms = np.random.default_rng(0).uniform(0.5, 1, 4096) * signs

    result = scatter_add(floats([0.1, 0.3]), floats(terms), exact(np.zeros(4096, np.int32)), 0)

    assert 0 < result.high[0] - result.low[0] < width
    assert result.low[1] == result.high[1] == np.float32(0.3)
