"""Narrowed ranges hold what a right backend gives, also where sampling is easily fooled."""

import numpy as np
import pytest

import cinn_like as cl
from cinn_like.ir import Job
from cinn_like.reference import expect, narrowed

RNG = np.random.default_rng(0)


def holds(x, value):
    return bool(((x.low <= value) & (value <= x.high) & ~x.left_out).all())


def test_equal_values_round_alike(program_of):
    feeds = dict(
        x=(RNG.uniform(0.5, 1, (16, 1)) + np.array([0, 0.02])).repeat(2048, 1).astype("bfloat16"),
        w=np.repeat([[1], [-1]], 2048, 0).astype("bfloat16"),
    )
    program = program_of(lambda b, x, w: b.matmul(b.tanh(x), w), **feeds)
    (found,) = narrowed(Job(program, feeds))
    with_excess_precision = np.tanh(feeds["x"].astype(float)) @ feeds["w"].astype(float)
    assert holds(found, with_excess_precision) and holds(found, cl.run(program, feeds)[0].astype(float))


@pytest.mark.parametrize("step", ["comparison", "floor"])
def test_a_step_that_every_walk_misses_may_still_be_taken_everywhere(program_of, step):
    """exp(x) is 11 ULP below 1, so a backend within its budget of 12 may reach 1. Noise rarely does."""

    def body(b, x):
        if step == "floor":
            return b.reduce_sum(b.floor(b.exp(x)))
        return b.reduce_sum(b.cast(b.greater_equal(b.exp(x), b.fill_constant([], 1, dtype="float32")), "float32"))

    feeds = dict(x=np.full(1000, -11.4 * 2.0**-24, "float32"))
    (found,) = narrowed(Job(program_of(body, **feeds), feeds))
    assert holds(found, 0) and holds(found, 1000)


def test_a_sort_by_a_bool_keeps_both_of_its_results(program_of):
    feeds = dict(key=np.array([True, False]), x=np.float32([0, 1]))
    program = program_of(lambda b, key, x: b.sort_general([key, b.exp(x)], 0, "less_than"), **feeds)
    (_, found) = narrowed(Job(program, feeds))
    assert holds(found, np.exp([1, 0]))


def test_a_mask_of_the_lowest_float_is_no_overflow(program_of):
    feeds = dict(x=np.float32([np.finfo("float32").min, -2e38, 1]), y=np.float32([3, 2e38, 3]))
    (found,) = expect(program_of(lambda b, x, y: b.exp(b.subtract(x, y)), **feeds), feeds)
    assert found.left_out.tolist() == [False, True, False]


def test_an_underflow_is_left_out_only_beside_a_large_factor(program_of):
    feeds = dict(x=np.float32([1e-30, 1e-30]), y=np.float32([1e-20, 1e-20]), z=np.float32([2, 1e30]))
    (found,) = expect(program_of(lambda b, x, y, z: b.multiply(b.multiply(x, y), z), **feeds), feeds)
    assert found.left_out.tolist() == [False, True] and found.low[0] <= 0 < found.high[0] < 1e-36


def test_the_high_bits_of_a_float_in_doubt_are_known(program_of):
    def body(b, x):
        bits = b.bitwise_and(b.bitcast_convert(b.exp(x), "int32"), b.fill_constant([], -4096, dtype="int32"))
        return b.bitcast_convert(bits, "float32")

    feeds = dict(x=np.float32([1, np.log(2)]))
    (found,) = expect(program_of(body, **feeds), feeds)
    assert (found.low.tolist(), found.high.tolist()) == ([2783 / 1024, 2 - 2**-11], [2783 / 1024, 2])
    assert not found.left_out.any()


@pytest.mark.parametrize("size", [8, 4096])
def test_a_drift_that_is_rounded_the_same_way_in_every_step_has_room_beyond_the_value(program_of, size):
    def body(b, x, step):
        for _ in range(200):
            x = b.add(x, b.exp(step))
        return x

    feeds = dict(x=np.ones(size, "float16"), step=np.full(size, np.log(2.45 / 1024), "float16"))
    (found,) = narrowed(Job(program_of(body, **feeds), feeds))
    assert holds(found, 1 + 200 * 2.45 / 1024) and holds(found, found.wide - 0.02)


def test_a_difference_of_whole_numbers_stays_whole_as_an_exponent(program_of):
    def body(b, x, n):
        exponents = b.subtract(b.fill_constant(n.shape, 3, dtype="float32"), n)
        return b.exp(b.pow(x, exponents))

    feeds = dict(x=np.float32([-0.5, -2]), n=np.float32([1, 0]))
    (found,) = narrowed(Job(program_of(body, **feeds), feeds))
    assert holds(found, np.exp([0.25, -8])) and found.high[0] - found.low[0] < 1e-4


def test_ranges_that_only_allow_for_underflow_are_not_judged_together(program_of):
    feeds = dict(x=np.zeros(64, "complex64"), y=np.exp(1j * np.arange(64)).astype("complex64"))
    (found,) = narrowed(Job(program_of(lambda b, x, y: b.abs(b.divide(x, b.add(y, y))), **feeds), feeds))
    assert holds(found, 0) and (found.low < found.high).all() and found.spread is None
