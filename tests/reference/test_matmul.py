"""The bound of a matrix product tells rounding from a fault."""

import numpy as np
import pytest

import cinn_like as cl
from cinn_like.checking import generate_feeds
from cinn_like.checking._compare import compare
from cinn_like.ir.dtypes import FLOATS
from cinn_like.reference import Bounded, expect, reference
from cinn_like.reference._bounded import exact
from cinn_like.testing import cancelling


def product(dtype, inner, **attrs):
    b = cl.NetBuilder()
    program = b.build(b.matmul(b.create_input(dtype, [4, inner], "x"), b.create_input(dtype, [inner, 5], "y"), **attrs))
    return program, generate_feeds(program, np.random.default_rng(0))


def verdict(program, feeds, answer):
    return compare([answer.astype(program.outputs[0].dtype)], expect(program, feeds)).verdict


def tf32(x):
    return ((x.view(np.uint32) + 0x1000) & 0xFFFFE000).view(np.float32)


@pytest.mark.parametrize("inner", [3, 1024])
@pytest.mark.parametrize("alpha", [1.0, 0.3])
def test_float32_passes_and_tf32_is_wrong(inner, alpha):
    program, feeds = product("float32", inner, alpha=alpha)
    x, y = feeds.values()
    assert verdict(program, feeds, alpha * (x @ y)) == "pass"
    assert verdict(program, feeds, alpha * (tf32(x) @ tf32(y))) == "wrong"


def test_float64_done_in_float32_is_wrong():
    program, feeds = product("float64", 1024)
    assert verdict(program, feeds, feeds["x"].astype("f4") @ feeds["y"].astype("f4")) == "wrong"


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("inner", [1024, 131072])
def test_one_dropped_term_is_wrong(dtype, inner):
    program, feeds = product(dtype, inner)
    if inner > 1024:  # random terms would drown in the rounding of so long a sum
        feeds = dict(x=cancelling().make(np.random.default_rng(0), feeds["x"]), y=np.ones_like(feeds["y"]))
    x, y = (feed.astype(float) for feed in feeds.values())
    assert verdict(program, feeds, x @ y) == "pass"
    assert verdict(program, feeds, x[:, 1:] @ y[1:]) == "wrong"


def test_alpha_wraps_with_integers():
    b = cl.NetBuilder()
    x = b.create_input("uint8", [2], "x")
    assert cl.evaluate(b.build(b.matmul(x, x, alpha=-3.0)), {"x": np.uint8([10, 1])}) == [209]


@pytest.mark.parametrize("compute", [cl.evaluate, cl.run])
def test_an_integer_alpha_beyond_every_float_is_infinite(compute):
    b = cl.NetBuilder()
    x = b.create_input("float32", [2], "x")
    assert compute(b.build(b.matmul(x, x, alpha=-(10**400))), {"x": np.float32([1, 2])}) == [-np.inf]


def test_doubt_stays_in_its_own_row_and_column():
    value = np.ones((2, 1))
    x = Bounded(value.astype("f4"), value - 0.25, value + 0.25, np.array([[True], [False]]))
    result = reference.functions["linear"](x, exact(np.float32([[4, 0]])), exact(np.float32([1, 7])))
    assert result.left_out.tolist() == [[True, True], [False, False]]
    np.testing.assert_allclose([result.low[1], result.high[1]], [[4, 7], [6, 7]], rtol=1e-5)
