import numpy as np
import pytest

import cinn_like as cl
from cinn_like.drivers import Backend, worker_for
from cinn_like.reference import reference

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


@pytest.mark.parametrize("use", [cl.run, cl.evaluate, cl.check])
def test_a_tensor_above_the_limit_is_refused_unless_the_limit_is_raised(program, use):
    b = cl.NetBuilder()
    with pytest.raises(cl.Error, match="10000000000 elements, above the limit of 67108864; max_elements="):
        use(b.build(b.reduce_sum(b.fill_constant([100000, 100000], 1.0))))
    with pytest.raises(cl.Error, match="above the limit of 3"):
        use(program, {"x": X}, max_elements=3)
    assert use(program, {"x": X}, max_elements=4)


def test_a_fault_of_the_reference_is_not_the_backends(program, monkeypatch):
    monkeypatch.setitem(reference.functions, "relu", lambda x: 1 / 0)
    result = cl.check(program)
    assert (result.verdict, result.ok, result.failures) == ("broken", False, ())
    assert "ZeroDivisionError" in result.message


def test_a_worker_is_replaced_after_a_wrong_write_by_index(program_of, monkeypatch):
    feeds = dict(x=X, update=-X[:1, :1], start=np.int32(1))
    program = program_of(lambda b, x, update, start: b.dynamic_update_slice(x, update, [start, start]), **feeds)
    worker = worker_for(Backend(None))
    before = worker.call("os:getpid", timeout=60)
    monkeypatch.setitem(reference.functions, "dynamic_update_slice", lambda x, update, starts: x)
    assert cl.check(program, feeds).verdict == "wrong"
    assert worker.call("os:getpid", timeout=60) != before
