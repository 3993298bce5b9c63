"""What the grids cannot show about batch normalisation."""

import numpy as np
import pytest

import cinn_like as cl
from cinn_like.checking import generate_feeds
from cinn_like.checking._compare import compare
from cinn_like.reference import expect

PARAMETERS = ["scale", "bias", "mean", "variance"]


def batchnorm(shape, dtype="float32", **attrs):
    b = cl.NetBuilder()
    parameters = [b.create_input("float32", [shape[1]], name) for name in PARAMETERS]
    program = b.build(*b.batchnorm(b.create_input(dtype, shape, "x"), *parameters, **attrs))
    return program, generate_feeds(program, np.random.default_rng(0))


@pytest.mark.parametrize(("is_test", "fusion_class"), [(True, "Broadcast"), (False, "Reduction")])
def test_fusion_class_follows_the_mode(is_test, fusion_class):
    program, _ = batchnorm([2, 3], is_test=is_test)
    assert str(program.nodes[0].fusion_class) == fusion_class


def test_statistics_keep_the_dtype_of_the_parameters():
    program, _ = batchnorm([2, 1], "float16", is_test=False, epsilon=0.0, momentum=0.75)
    feeds = dict(zip(PARAMETERS, np.float32([[3], [1], [8], [16]]), strict=True), x=np.float16([[2], [6]]))
    y, *statistics = cl.evaluate(program, feeds)
    assert (y.dtype, y.tolist()) == ("float16", [[-2], [4]])
    assert [(a.dtype, a.item()) for a in statistics] == [("float32", value) for value in (4, 4, 7, 13)]


def test_an_empty_batch_has_no_statistics():
    _, *statistics = cl.evaluate(*batchnorm([0, 3], is_test=False))
    assert np.isnan(statistics).all()


def test_an_unbiased_variance_is_wrong():
    program, feeds = batchnorm([1024, 3], is_test=False)
    variance = expect(program, feeds)[2]
    x = feeds["x"].astype(float)
    assert compare([x.var(0).astype("f4")], [variance]).verdict == "pass"
    assert compare([x.var(0, ddof=1).astype("f4")], [variance]).verdict == "wrong"


def test_a_forgotten_epsilon_is_wrong():
    program, feeds = batchnorm([4, 16])
    without, _ = batchnorm([4, 16], epsilon=0.0)
    assert compare(cl.evaluate(without, feeds), expect(program, feeds)).verdict == "wrong"
