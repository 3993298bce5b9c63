"""What the image grids cannot show: literal values, the tightness of the bounds, and uncertain operands."""

import numpy as np

import cinn_like as cl
from cinn_like.reference import Bounded
from cinn_like.reference._interpreter import expect, reference


def expected_of(op, data, *attrs):
    b = cl.NetBuilder()
    program = b.build(getattr(b, op)(b.create_input(data.dtype, data.shape, "x"), *attrs))
    return expect(program, {"x": data})[0]


def row(values, dtype="float32"):
    return np.array(values, dtype).reshape(1, 1, 1, -1)


def test_the_cubic_has_a_of_minus_three_quarters():
    result = expected_of("resize", row([0, 0, 256, 0]), [1, 8], "bicubic")
    assert result.value.ravel().tolist() == [0, -9, -27, 67, 225, 225, 67, -27]


def test_a_flat_integer_image_stays_flat():
    result = expected_of("resize", row([5] * 7, "int32"), [3, 23], "bicubic")
    assert (result.value == 5).all()
    assert (result.low.min(), result.high.max()) == (4, 5)


def test_integer_overshoot_out_of_range_is_left_out():
    result = expected_of("resize", row([0, 0, 2**31 - 1, 2**31 - 1], "int32"), [1, 8], "bicubic")
    assert result.left_out.ravel()[:7].tolist() == [False] * 5 + [True] * 2


def test_infinity_is_judged_unless_its_weight_is_zero():
    result = expected_of("resize", np.repeat(row([1, np.inf, 1]), 2, axis=2), [1, 3], "bilinear")
    assert result.left_out.ravel().tolist() == [True, False, False]
    assert result.value.ravel()[1] == np.inf


def test_resize_in_float32_is_wrong_for_float64():
    result = expected_of("resize", row([0.1, 0.7, 0.3], "float64"), [1, 7], "bicubic")
    narrowed = result.value.astype(np.float32)
    assert ((narrowed < result.low) | (narrowed > result.high)).all()


def test_resize_passes_doubt_on_by_weight():
    value = row([0, 8])
    x = Bounded(value, row([0, 4], float), row([0, 12], float), False)
    result = reference.functions["resize"](x, [1, 4], "bilinear")
    np.testing.assert_allclose(result.low.ravel(), [0, 1, 3, 4], atol=1e-4)
    np.testing.assert_allclose(result.high.ravel(), [0, 3, 9, 12], atol=1e-4)


def test_a_lone_aligned_coordinate_is_minus_one():
    identity = np.eye(2, 3, dtype="float32")[None]
    result = expected_of("affine_grid", identity, [1, 1, 1, 3])
    assert result.value.tolist() == [[[[-1, -1], [0, -1], [1, -1]]]]
    assert (result.high - result.low).max() < 2e-6
