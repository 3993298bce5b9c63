import numpy as np
import pytest

import cinn_like as cl

X = np.array([[1, -2], [3, 4]], "float32")


@pytest.fixture
def program():
    b = cl.NetBuilder()
    b.create_input("int8", [1], "unused")
    return b.build(b.reduce_sum(b.relu(b.create_input("float32", [2, 2], "x")), [1]))


@pytest.mark.parametrize("compute", [cl.run, cl.evaluate])
def test_outputs_are_numpy_arrays_and_an_unused_input_may_be_fed(program, compute):
    for feeds in ({"x": X}, {"x": np.asfortranarray(X), "unused": np.zeros(1, "int8")}):
        (y,) = compute(program, feeds)
        assert (type(y), y.dtype, y.tolist()) == (np.ndarray, "float32", [1, 7])


@pytest.mark.parametrize("use", [cl.run, cl.evaluate, cl.check])
@pytest.mark.parametrize(
    ("feeds", "cause"),
    [
        ({}, "missing feed 'x'"),
        ({"x": X, "y": X}, "unknown feed 'y'"),
        ({"x": X[0]}, r"has shape \[2\]"),
        ({"x": X.astype("float64")}, "has dtype float64"),
        ({"x": [[1], []]}, "is no array"),
        ([X], "must map input names"),
        (X, "must map input names"),
    ],
)
def test_a_bad_feed_is_refused(program, use, feeds, cause):
    with pytest.raises(cl.Error, match=cause):
        use(program, feeds)


def test_check_makes_up_feeds(program):
    result = cl.check(program)
    assert (result.verdict, result.ok, result.judged, result.left_out) == ("pass", True, 2, 0)


def test_all_64_bits_arrive(program_of):
    x = np.array([2**63 + 1], "uint64")
    assert cl.run(program_of(lambda b, x: b.identity(x), x=x), {"x": x})[0].tolist() == [2**63 + 1]


def test_a_misspelt_backend_or_constant_is_refused(program):
    with pytest.raises(cl.Error, match="did you mean cpu"):
        cl.check(program, backend="cpuu")
    with pytest.raises(cl.Error, match="no input 'xx'; did you mean x"):
        cl.check(program, constants=["xx"])


def test_a_backend_that_is_too_slow_is_a_verdict_of_check_and_an_error_of_run(program):
    assert cl.check(program, timeout=1e-6).verdict == "timeout"
    with pytest.raises(cl.BackendError, match="no answer"):
        cl.run(program, {"x": X}, timeout=1e-6)
    assert cl.check(program).ok
