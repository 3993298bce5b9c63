"""The bound of a convolution tells rounding from a fault, and the contract's corners hold."""

import numpy as np
import pytest

import cinn_like as cl
from cinn_like.checking import generate_feeds
from cinn_like.checking._compare import compare
from cinn_like.ir.dtypes import FLOATS
from cinn_like.reference import expect

CALLS = [
    ([2, 32, 5, 5], [8, 32, 3, 3], dict(conv_type="forward")),
    ([32, 8, 3, 3], [2, 32, 3, 3], dict(conv_type="backward_data", output_shape=[2, 8, 5, 5])),
    ([32, 8, 5, 5], [32, 2, 3, 3], dict(conv_type="backward_filter", output_shape=[2, 8, 3, 3])),
]


def conv(dtype, x, w, **attrs):
    b = cl.NetBuilder()
    return b.build(b.conv(b.create_input(dtype, x, "x"), b.create_input(dtype, w, "w"), **attrs))


def verdict(program, spoil):
    """On the exact answer for operands that went through `spoil`."""
    feeds = generate_feeds(program, np.random.default_rng(0))
    return compare(cl.evaluate(program, spoil(**feeds)), expect(program, feeds)).verdict


@pytest.mark.parametrize(("x", "w", "attrs"), CALLS)
def test_tf32_is_wrong(x, w, attrs):
    def tf32(**feeds):
        return {name: ((a.view(np.uint32) + 0x1000) & 0xFFFFE000).view(np.float32) for name, a in feeds.items()}

    assert verdict(conv("float32", x, w, **attrs), tf32) == "wrong"


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize(("x", "w", "attrs"), CALLS)
def test_one_dropped_term_is_wrong(dtype, x, w, attrs):
    def dropped(x, w):
        x = x.copy()
        x.flat[0] = 0
        return dict(x=x, w=w)

    assert verdict(conv(dtype, x, w, **attrs), dropped) == "wrong"


def test_infinity_is_judged_unless_it_meets_padding():
    feeds = dict(x=np.float32([[[[1, -2]]]]), w=np.float32([[[[np.inf, 1]]], [[[3, 1]]]]))
    [result] = expect(conv("float32", [1, 1, 1, 2], [2, 1, 1, 2], paddings=[0, 1]), feeds)
    assert result.left_out.reshape(2, 3).tolist() == [[True, False, False], [False, False, False]]
    assert result.value[~result.left_out].tolist() == [np.inf, -np.inf, 1, 1, -6]


def test_infinity_in_a_gradient_is_left_out_between_strides():
    program = conv(
        "float32", [1, 1, 1, 1], [1, 1, 1, 2], conv_type="backward_data", strides=[1, 2], output_shape=[1, 1, 1, 3]
    )
    [result] = expect(program, dict(x=np.float32([[[[np.inf]]]]), w=np.float32([[[[1, -2]]]])))
    assert result.left_out.ravel().tolist() == [False, True, False]
