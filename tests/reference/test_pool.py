"""What the pool grids cannot show: literal values for the geometry, which XLA's side shares, and uncertain operands."""

import numpy as np
import pytest

import cinn_like as cl
from cinn_like.reference._interpreter import expect


def row(*values):
    return np.array(values, "float32").reshape(1, 1, 1, -1)


def reference(build, **feeds):
    b = cl.NetBuilder()
    program = b.build(build(b, *(b.create_input(a.dtype, a.shape, name) for name, a in feeds.items())))
    return expect(program, feeds)[0]


@pytest.mark.parametrize(
    ("attrs", "expected"),
    [
        (dict(padding=[0, 1], ceil_mode=True), [9, 18, 24]),
        (dict(padding=[0, 1], ceil_mode=True, exclusive=False), [6, 18, 12]),
        (dict(padding=[0, 0, 2, 0], exclusive=False), [2, 12]),
        (dict(padding_algorithm="SAME", exclusive=False), [12, 14]),
        (dict(adaptive=True, exclusive=False), [9, 15, 21]),
    ],
)
def test_what_an_average_divides_by(attrs, expected):
    result = reference(lambda b, x: b.pool2d(x, "avg", [1, 3], [1, 2], **attrs), x=row(6, 12, 18, 24))
    assert result.value.ravel().tolist() == expected


def test_ceil_mode_lets_the_only_window_overhang():
    result = reference(lambda b, x: b.pool2d(x, "Max", [1, 3], [1, 2], ceil_mode=True), x=row(-2, -1))
    assert result.value.ravel().tolist() == [-1]


def test_cropping_counts_the_cells_that_dilation_inserts():
    x = np.array([1, 2, 3], "int8")
    result = reference(lambda b, x: b.reduce_window(x, "max", [1], [], [[-1, 1]], [2]), x=x)
    assert result.value.tolist() == [-128, 2, -128, 3, -128]


def max_gradient(b, x, dy, kernel=(1, 2), **attrs):
    return b.pool2d_grad(x, dy, dy, "max", kernel, **attrs)


def test_the_first_maximum_is_first_in_row_major_order():
    x = np.array([[[[0, 1], [1, 0]]]], "float32")
    result = reference(lambda b, x, dy: max_gradient(b, x, dy, [2]), x=x, dy=row(5))
    assert result.value.ravel().tolist() == [0, 5, 0, 0]


def test_padding_takes_no_gradient_from_minus_infinity():
    result = reference(lambda *args: max_gradient(*args, padding=[0, 1]), x=row(-np.inf, -np.inf), dy=row(1, 2, 4))
    assert result.value.ravel().tolist() == [3, 4]


def test_only_windows_with_a_nan_are_left_out():
    result = reference(max_gradient, x=row(np.nan, 1, 2, 3), dy=row(1, 2, 4))
    assert result.left_out.ravel().tolist() == [True, True, False, False]


def test_either_of_two_close_maxima_may_take_the_gradient():
    result = reference(
        lambda b, x, dy: max_gradient(b, b.exp(x), dy, stride=[1, 2]), x=row(1, 1, 1, 2), dy=row(0.5, 0.5)
    )
    low, high = result.low.ravel(), result.high.ravel()
    assert (low[:2] <= 0).all()
    assert (high[:2] >= 0.5).all()
    np.testing.assert_allclose([low[2:], high[2:]], [[0, 0.5]] * 2, atol=1e-6)
