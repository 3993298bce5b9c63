"""What the sorting ops demand where the order is not known exactly."""

from math import inf, nan

import numpy as np
import pytest

from cinn_like.reference import Bounded, reference
from cinn_like.reference._bounded import exact

sort, argsort, top_k = (reference.functions[op] for op in ("sort", "argsort", "top_k"))


def ranges(*ends):
    low, high = np.array(ends, np.float64).T
    return Bounded(np.float32((low + high) / 2), low, high, False)


def ends_of(x):
    return list(zip(x.low.tolist(), x.high.tolist(), strict=True))


@pytest.mark.parametrize(("ascending", "expected"), [(True, [0, 2, 3, 1, 4]), (False, [1, 4, 3, 0, 2])])
def test_zeros_tie_and_so_do_nans(ascending, expected):
    order = argsort(exact(np.float32([0.0, -nan, -0.0, inf, nan])), 0, ascending)

    assert order.value.tolist() == expected
    assert not order.is_ambiguous.any()


def test_only_overlapping_ranges_may_change_places():
    x = ranges((9, 9), (2, 4), (3, 5), (1, 1), (1, 1))

    assert ends_of(argsort(x, 0, True)) == [(3, 3), (4, 4), (1, 2), (1, 2), (0, 0)]
    assert ends_of(argsort(x, 0, False)) == [(0, 0), (1, 2), (1, 2), (3, 3), (4, 4)]
    assert ends_of(sort(x, 0, True)) == [(1, 1), (1, 1), (2, 4), (3, 5), (9, 9)]


def test_ranges_that_only_touch_are_settled_by_stability():
    x = ranges((1, 2), (2, 3))

    assert ends_of(argsort(x, 0, True)) == [(0, 0), (1, 1)]
    assert ends_of(argsort(x, 0, False)) == [(0, 1), (0, 1)]


def test_top_k_admits_a_rival_from_beyond_the_first_k():
    values, positions = top_k(ranges((2, 4), (3, 5), (1, 1)), 1, 0, True)

    assert (ends_of(values), ends_of(positions)) == ([(3, 5)], [(0, 1)])


def test_subnormals_may_stay_where_they_were():
    x = np.float32([1e-40, 0, -1e-40, 1])

    result = sort(exact(x), 0, True)

    assert ((result.low <= x) & (x <= result.high)).all()
    assert result.is_ambiguous.tolist() == [True, True, True, False]


def test_an_element_left_out_spoils_its_lane_alone():
    x = exact(np.float32([[1, 2], [3, 4]]), np.array([[True, False], [False, False]]))

    assert sort(x, 0, True).left_out.tolist() == argsort(x, 0, True).left_out.tolist() == [[True, False]] * 2
