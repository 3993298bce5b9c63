import numpy as np
import pytest

import cinn_like as cl
from cinn_like.ir import Job
from cinn_like.reference import control, expect, narrowed


def number(b, value, like):
    return b.fill_constant([], value, dtype=like.dtype)


def adding(step, bound):
    return lambda b, x: b.while_loop(
        [x], lambda b, x: b.less_than(x, number(b, bound, x)), lambda b, x: b.add(x, number(b, step, x))
    )


@pytest.mark.parametrize(("step", "bound", "left_out"), [(1, 10, False), (0.1, 1.05, False), (0.1, 1, True)])
def test_a_loop_is_left_out_only_if_rounding_could_change_its_trips(program_of, step, bound, left_out):
    feeds = dict(x=np.float32(0))
    program = program_of(adding(step, bound), **feeds)
    assert expect(program, feeds)[0].left_out == left_out
    assert cl.check(program, feeds).verdict == "pass"


def test_sampling_admits_each_number_of_trips_that_rounding_allows(program_of):
    feeds = dict(x=np.float32(0))
    (found,) = narrowed(Job(program_of(adding(0.1, 1), **feeds), feeds))
    assert not found.left_out and 0.5 < found.low < 1 and 1.1 < found.high < 1.6


def test_an_endless_loop_is_not_the_backends_hang(program_of, monkeypatch):
    monkeypatch.setattr(control, "MOST_TRIPS", 50)
    feeds = dict(x=np.int32(0))
    assert cl.evaluate(program_of(adding(1, 50), **feeds), feeds) == [50]
    with pytest.raises(cl.Error, match="more than 50 trips"):
        cl.evaluate(program_of(adding(1, 51), **feeds), feeds)
    result = cl.check(program_of(adding(0, 1), **feeds), feeds)
    assert (result.verdict, "more than 50 trips" in result.message) == ("inconclusive", True)


def branching(b, index):
    return b.case(index, [lambda b, n=n: b.fill_constant([], n, dtype="int32") for n in (10, 20, 30)])


@pytest.mark.parametrize(("index", "taken"), [(0, 10), (1, 20), (2, 30), (3, 30), (-1, 30)])
def test_an_index_out_of_range_takes_the_last_branch(program_of, index, taken):
    feeds = dict(index=np.int32(index))
    assert cl.evaluate(program := program_of(branching, **feeds), feeds) == cl.run(program, feeds) == [taken]


def test_an_index_in_doubt_admits_both_its_branches(program_of):
    feeds = dict(x=np.float32(0))
    (result,) = expect(program_of(lambda b, x: branching(b, b.cast(b.exp(x), "int32")), **feeds), feeds)
    assert (result.low, result.high) == (10, 20)


def test_a_reversed_scan_stacks_each_result_where_its_row_was(program_of):
    feeds = dict(x=np.int32(0), rows=np.int32([1, 10, 100]))
    program = program_of(
        lambda b, x, rows: b.scan([x], [rows], lambda b, x, y: [b.add(x, y), x], reverse=True), **feeds
    )
    assert [x.tolist() for x in cl.evaluate(program, feeds)] == [111, [110, 100, 0]]


def test_a_gradient_that_jax_lacks_is_refused(program_of):
    with pytest.raises(cl.Error, match="no gradient of while_loop"):
        cl.check(program_of(adding(1, 3), x=np.float32(0)), grad=True)


def test_a_nan_inside_a_region_leaves_the_gradient_unjudged(program_of):
    def masked(b, x):
        return b.select(b.greater_than(x, number(b, 0, x)), b.log(x), x)

    feeds = dict(index=np.int32(0), x=np.float32([-1, 2]))
    program = program_of(lambda b, index, x: b.case(index, [masked, masked], [x]), **feeds)
    assert cl.check(program, feeds, grad=True).verdict == "inconclusive"


def test_nested_loops_share_one_limit(program_of, monkeypatch):
    monkeypatch.setattr(control, "MOST_TRIPS", 50)

    def nested(length):
        return lambda b, x: b.scan([x], [], lambda b, x: b.scan([x], [], lambda b, x: x, length=length), length=5)

    assert cl.evaluate(program_of(nested(9), x=np.int32(1)), {"x": np.int32(1)}) == [1]
    with pytest.raises(cl.Error, match="more than 50 trips"):
        cl.evaluate(program_of(nested(10), x=np.int32(1)), {"x": np.int32(1)})


def test_generated_data_suits_the_ops_inside_a_region(program_of):
    feeds = dict(x=np.ones(5, "float32"), index=np.ones(20, "int32"))
    result = cl.check(program_of(lambda b, *xs: b.composite(xs, lambda b, x, i: b.gather(x, i), "my.gather"), **feeds))
    assert (result.verdict, result.judged) == ("pass", 20)


@pytest.mark.parametrize(("first", "verdict"), [(1, "pass"), (0, "inconclusive")])
def test_a_root_in_a_region_has_a_gradient_away_from_0(program_of, first, verdict):
    feeds = dict(x=np.float32([[first, 2, 3]]))
    program = program_of(lambda b, x: b.scan([], [x], lambda b, row: b.sqrt(row)), **feeds)
    assert cl.check(program, feeds, grad=True).verdict == verdict
