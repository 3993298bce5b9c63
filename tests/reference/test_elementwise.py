"""What the grids cannot show of the elementwise ops' references."""

import numpy as np

import cinn_like as cl
from cinn_like.reference import Bounded, expect, reference
from cinn_like.reference._bounded import exact


def expected(op, x, *args):
    b = cl.NetBuilder()
    return expect(b.build(getattr(b, op)(b.create_input(x.dtype, x.shape, "x"), *args)), {"x": x})[0]


def test_select_in_doubt_allows_either_side():
    condition = Bounded(np.array([True, True, True]), np.array([True, False, False]), np.ones(3, bool), False)
    result = reference.functions["select"](
        condition, exact(np.float32([1, 1, 1])), exact(np.float32([np.nan, 5, np.nan]))
    )

    assert result.left_out.tolist() == [False, False, True]
    assert (result.low[:2].tolist(), result.high[:2].tolist()) == ([1, 1], [1, 5])


def test_select_ignores_what_is_left_out_of_the_side_not_taken():
    result = reference.functions["select"](exact([True, False]), exact([1, 2]), exact([3, 4], left_out=True))

    assert result.left_out.tolist() == [False, True]


def test_clip_narrows_an_integer_range():
    x = Bounded(np.array([5, 50]), np.array([0, 40]), np.array([9, 60]), False)
    result = reference.functions["clip"](x, 2, 20)

    assert (result.low.tolist(), result.high.tolist(), result.left_out.any()) == ([2, 20], [9, 20], False)


def test_relu_grad_is_zero_at_nan():
    result = reference.functions["relu_grad"](exact(np.float32([3, np.nan])), exact(np.float32([np.nan, -1])))

    assert result.value.tolist() == [0, 0]


def test_integer_coefficients_truncate_and_then_wrap():
    assert expected("scale", np.uint8([1, 2]), -1.9, 258.5).value.tolist() == [1, 0]


def test_float64_scale_done_in_float32_is_out_of_bounds():
    result = expected("scale", np.float64([3]), 0.1, 1)

    assert result.low <= 3 * 0.1 + 1 <= result.high
    assert result.high - result.low < 1e-15


def test_float16_sum_is_carried_in_float32():
    b, feeds = cl.NetBuilder(), dict(x=np.float16([2048]), y=np.float16([1]), z=np.float16([-2048]))
    (result,) = expect(b.build(b.sum([b.create_input("float16", [1], name) for name in feeds])), feeds)

    assert 0.99 < result.low <= result.value == 1
