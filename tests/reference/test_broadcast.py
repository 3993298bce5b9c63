"""What the grids cannot show of the broadcasting ops' references."""

import numpy as np

import cinn_like as cl
from cinn_like.ir import TensorType
from cinn_like.ir.dtypes import INT64
from cinn_like.ops import Context
from cinn_like.reference import Bounded, reference
from cinn_like.reference._bounded import exact
from cinn_like.reference.broadcast import _one_hot


def isclose(x, y, rtol, atol):
    with np.errstate(all="ignore"):
        return reference.functions["isclose"](x, y, rtol, atol, equal_nan=False)


def test_an_infinity_is_close_only_to_itself():
    result = isclose(exact(np.float32([1, -np.inf, np.inf])), exact(np.float32([np.inf] * 3)), 0.5, 0)

    assert result.value.tolist() == [False, False, True]
    assert not result.is_ambiguous.any()


def test_isclose_is_in_doubt_only_across_the_tolerance():
    value = np.float32([0.5, 1, 1.5])
    x = Bounded(value, value.astype(float) - 0.1, value.astype(float) + 0.1, False)
    result = isclose(x, exact(np.float32(0)), 0, 1)

    assert (result.low.tolist(), result.high.tolist()) == ([True, False, False], [True, True, False])


def test_one_hot_of_an_index_in_doubt_allows_each_candidate():
    index = Bounded(np.array(1), np.array(1), np.array(2), False)
    result = _one_hot(Context((TensorType(INT64, (4,)),), False, None), index, exact(7), exact(0), 4, -1)

    assert (result.value.tolist(), result.low.tolist(), result.high.tolist()) == ([0, 7, 0, 0], [0] * 4, [0, 7, 7, 0])


def test_a_vector_that_misses_the_last_axis_goes_to_the_first_of_its_size():
    b = cl.NetBuilder()
    program = b.build(b.broadcast_to(b.create_input("int64", [2], "x"), [2, 2, 1]))

    assert cl.evaluate(program, {"x": np.array([3, 4])})[0].tolist() == [[[3], [3]], [[4], [4]]]
