"""Large tensors take their walks through arithmetic and sums without ranges. That must lose nothing but time."""

import tracemalloc

import numpy as np
import pytest

from benchmarks.round_trip import fuzz_jobs
from cinn_like.checking._compare import compare
from cinn_like.ir import Job, variables_in
from cinn_like.profiles import Accuracy, Arithmetic
from cinn_like.reference import (
    _lockstep,
    _narrowing,
    allowing,
    expect,
    expected_outputs,
    memory_for,
    narrowed,
    reporting_to,
    span_of,
)


def normal(seed, shape, dtype="float32", scale=1):
    return (np.random.default_rng(seed).normal(size=shape) * scale).astype(dtype)


def product(b, x, w, precision="highest"):
    return b.dot_general(x, w, [1], [0], precision=precision)


def spread_over(b, rows, like):
    return b.broadcast_in_dim(rows, like.shape, [0])


def row_sums(b, x):
    return b.reduce([x], [0], "add", [1])[0]


def softmax_layers(b, x, w):
    for _ in range(2):
        scores = product(b, x, w)
        powers = b.exp(b.subtract(scores, spread_over(b, b.reduce_max(scores, [1]), x)))
        x = b.add(x, b.divide(powers, spread_over(b, row_sums(b, powers), x)))
    return b.multiply(x, b.transpose(b.transpose(b.negative(x), [1, 0]), [1, 0]))


def holds(x, value):
    return bool(((x.low <= value) & (value <= x.high) & ~x.left_out).all())


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_the_ranges_are_about_those_of_a_small_tensor(program_of, monkeypatch, dtype):
    feeds = dict(x=normal(0, (64, 128), dtype), w=normal(1, (128, 128), dtype, 0.1))
    job = Job(program_of(softmax_layers, **feeds), feeds, wide_sums=True)
    (large,) = narrowed(job)
    monkeypatch.setattr(_lockstep, "LARGE", 2**30)
    (small,) = narrowed(job)
    assert holds(large, small.wide) and holds(small, large.wide)
    assert 0.7 < np.median(large.spread.deviation / small.spread.deviation) < 1.4


def test_random_programs_give_the_same_when_all_their_tensors_count_as_large(monkeypatch):
    jobs = [(name, job) for name, job in fuzz_jobs(150, 0) if max(x.size for x in variables_in(job.program)) < 700]
    plain = [narrowed(job) for _, job in jobs]
    for name, size in dict(LARGE=2, _RANGED_BLOCK=128, _LINEAR_BLOCK=64).items():
        monkeypatch.setattr(_lockstep, name, size)
    monkeypatch.setattr(_narrowing, "LARGE", 2)
    assert len(jobs) > 50
    for (name, job), smalls in zip(jobs, plain, strict=True):
        for small, large in zip(smalls, narrowed(job), strict=True):
            assert np.array_equal(small.poison, large.poison) and bool(small.own_test) == bool(large.own_test), name
            assert small.own_test or not compare([small.value], [large]).failures, name


@pytest.mark.parametrize("blocks", [(2**15, 2**18), (1000, 1500)])
@np.errstate(invalid="ignore")
def test_blocks_keep_what_is_left_out_and_what_is_not_finite(program_of, monkeypatch, blocks):
    monkeypatch.setattr(_lockstep, "_RANGED_BLOCK", blocks[0])
    monkeypatch.setattr(_lockstep, "_LINEAR_BLOCK", blocks[1])
    x = abs(normal(0, (3, 50, 60))) + 1
    x[0, 0, :3], x[2, 49, 59] = [np.nan, np.inf, 3e38], -np.inf
    feeds = dict(x=x, y=np.full(x.shape, 3, "float32"))
    program = program_of(lambda b, x, y: b.log(b.abs(b.add(b.multiply(x, y), y))), **feeds)
    (found,), (worst,) = narrowed(Job(program, feeds)), expect(program, feeds)
    assert np.argwhere(found.left_out).tolist() == np.argwhere(worst.left_out).tolist() == [[0, 0, 2]]
    assert np.isnan(found.low[0, 0, 0]) and found.low[0, 0, 1] == found.low[2, 49, 59] == np.inf
    finite = np.isfinite(worst.wide)
    assert (abs(found.wide - worst.wide)[finite] < span_of(found)[finite]).all() and span_of(found)[finite].max() < 1e-4


def test_a_divisor_that_may_be_zero_is_left_out(program_of):
    x = abs(normal(0, (64, 128))) + 1
    y = x * 0
    y[5, 7] = x[5, 7] * np.float32(1.1) * (1 - 2**-23)
    feeds = dict(x=x, y=y, c=np.full(x.shape, 1.1, "float32"))
    program = program_of(lambda b, x, y, c: b.divide(x, b.subtract(b.multiply(x, c), y)), **feeds)
    (found,) = narrowed(Job(program, feeds))
    assert np.argwhere(found.poison).tolist() == [[5, 7]]


def test_a_subnormal_weight_may_be_flushed_or_kept(program_of):
    feeds = dict(x=np.full((64, 128), 1e-39, "float32"), c=np.full((64, 128), 1e9, "float32"))
    (found,) = narrowed(Job(program_of(lambda b, x, c: b.multiply(x, c), **feeds), feeds))
    assert holds(found, 0) and holds(found, 1e-30) and found.high.max() < 1e-26


@pytest.mark.parametrize("signs", [np.ones(4096, "float32"), np.sign(normal(0, 4096))], ids=["plain", "hidden"])
def test_a_sum_whose_signs_come_in_runs_admits_a_plain_loop(program_of, signs):
    feeds = dict(x=np.full((4, 4096), 0.3, "float32"), w=np.repeat(np.float32([[0.1], [-0.07], [-0.03], [0]]), 1024, 0))
    feeds = dict(x=feeds["x"] * signs, w=feeds["w"] * signs[:, None])
    (found,) = narrowed(Job(program_of(product, **feeds), feeds))
    assert holds(found, np.cumsum(feeds["x"][0] * feeds["w"][:, 0])[-1])


def test_a_scatter_gives_ranges_to_the_rows_that_it_updates(program_of):
    def body(b, table, rows, x):
        return b.scatter_general([table], rows, [b.exp(x)], "add", [1], [0], [0])[0]

    feeds = dict(table=normal(0, (200, 64)), rows=np.int32([[3], [150], [3], [999]]), x=normal(1, (4, 64)))
    program = program_of(body, **feeds)
    (found,), (worst,) = narrowed(Job(program, feeds)), expect(program, feeds)
    assert np.array_equal(found.value, worst.value) and not found.left_out.any()
    assert np.flatnonzero(span_of(found).any(1)).tolist() == [3, 150]


@pytest.mark.parametrize("way", ["as it is", "cast", "cut to TF32"])
def test_a_weight_is_not_held_once_for_each_walk(program_of, way):
    def body(b, x, w):
        if way == "cast":
            x, w = b.cast(x, "bfloat16"), b.cast(w, "bfloat16")
        return product(b, b.tanh(x), b.transpose(w, [1, 0]), "default")

    feeds = dict(x=normal(0, (2, 512)), w=normal(1, (1024, 512)))
    job = Job(program_of(body, **feeds), feeds, wide_sums=True)
    with allowing(Accuracy(arithmetic=Arithmetic(default_precision="tf32" if way == "cut to TF32" else "float32"))):
        tracemalloc.start()
        (found,) = narrowed(job)
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
    assert peak < (5 if way == "as it is" else 14) * feeds["w"].nbytes
    assert holds(found, np.tanh(feeds["x"].astype(float)) @ feeds["w"].T)


def long_filter(b, x, w):
    signal, taps = b.reshape(b.exp(x), [1, 1, -1]), b.reshape(w, [1, 1, -1])
    return b.convolution(signal, taps)


def moving_sums(b, x, w):
    return b.reduce_window_general([b.exp(x)], [0], "add", [7, 7])[0]


@pytest.mark.parametrize(
    ("body", "x", "w", "dtype"),
    [
        (softmax_layers, (512, 128), (128, 128), "float32"),
        (softmax_layers, (256, 32), (32, 32), "float64"),
        (long_filter, 4096, 255, "float32"),
        (moving_sums, (64, 64), (), "float32"),
    ],
)
def test_the_estimate_of_memory_covers_what_is_taken(program_of, body, x, w, dtype):
    feeds = dict(x=normal(0, x, dtype), w=np.asarray(normal(1, w, dtype, scale=0.1)))
    program = program_of(body, **feeds)
    tracemalloc.start()
    narrowed(Job(program, feeds))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak / 2 < memory_for(program) < 4 * peak


def test_a_weight_costs_no_more_behind_a_barrier_or_a_loop(program_of):
    def layers(b, x, w):
        for _ in range(3):
            x = product(b, x, b.transpose(w, [1, 0]))
        return x

    def passing_on(b, x, w):
        x, w = b.scan([x, w], [], lambda b, x, w: [b.tanh(x), w], length=2)
        return layers(b, *b.optimization_barrier([x, w]))

    feeds = dict(x=np.empty((2, 2048), "float32"), w=np.empty((2048, 2048), "float32"))
    assert memory_for(program_of(passing_on, **feeds)) < 1.1 * memory_for(program_of(layers, **feeds))


def test_progress_rises_with_the_work(program_of):
    feeds = dict(x=normal(0, (8, 8)), w=normal(1, (8, 8)))
    with reporting_to((lines := []).append):
        narrowed(Job(program_of(softmax_layers, **feeds), feeds))
    shares = [int(line.removeprefix("following the walks, ").removesuffix("% done")) for line in lines]
    assert shares == sorted(shares) and shares[0] == 0 and 90 < shares[-1] < 100


def test_the_sign_of_a_zero_is_free_after_a_product_and_not_after_a_cast(program_of):
    def body(b, x):
        return [b.cast(b.multiply(x, b.fill_constant(x.shape, -2, dtype=x.dtype)), "float32"), b.cast(x, "float32")]

    feeds = dict(x=np.zeros((64, 64), "bfloat16"))
    scaled, cast = narrowed(Job(program_of(body, **feeds), feeds))
    assert np.signbit(scaled.low).all() and not np.signbit(scaled.high).any() and not np.signbit(cast.low).any()


def test_what_is_unspecified_stays_so_through_a_broadcast(program_of):
    def body(b, x, y):
        return b.exp(b.broadcast_in_dim(b.cast(b.divide(x, y), "float32"), [2, 4096], [0]))

    feeds = dict(x=np.int32([1, 1]), y=np.int32([1, 0]))
    (found,) = narrowed(Job(program_of(body, **feeds), feeds))
    assert found.left_out[1].all() and not found.left_out[0].any()


def test_a_product_may_have_a_scalar_operand(program_of):
    feeds = dict(x=np.array(1.1, "float32"), w=normal(0, (64, 64)))
    (found,) = narrowed(Job(program_of(lambda b, x, w: b.dot_general(x, w, [], []), **feeds), feeds))
    assert holds(found, feeds["x"] * feeds["w"]) and span_of(found).max() < 1e-4


def test_arithmetic_that_does_not_round_leaves_no_step_in_doubt(program_of):
    def body(b, x, mask):
        return [b.floor(b.add(x, x)), b.cast(b.multiply(b.multiply(mask, mask), mask), "int32")]

    feeds = dict(x=np.full((512, 512), 1.5, "float32"), mask=np.ones((512, 512), "float32"))
    floors, products = narrowed(Job(program_of(body, **feeds), feeds))
    assert (floors.low == 3).all() and (products.low == 1).all()


def test_padding_keeps_the_sign_of_its_zeros(program_of):
    def body(b, x, w):
        for _ in range(6):
            x = product(b, x, w)
        return b.pad(x, [1, 0], [0, 0], [0, 0], 0)

    feeds = dict(x=normal(0, (64, 64)), w=normal(1, (64, 64), scale=1 / 8))
    (found,), is_narrowed = expected_outputs(Job(program_of(body, **feeds), feeds, narrows=True), bool)
    assert is_narrowed and not np.signbit(found.low[0]).any()


@pytest.mark.parametrize("filler", [0, np.nan, 1000])
def test_an_element_that_is_left_out_has_no_say_in_the_errors_together(program_of, filler):
    def body(b, x, y, z):
        return b.negative(b.negative(b.abs(b.abs(b.multiply(b.multiply(x, y), z)))))

    x, y, z = np.random.default_rng(0).uniform(1, 2, (3, 64, 64)).astype("float16")
    x[0, 0], y[0, 0], z[0, 0] = 15, 1e-3, 1e-2  # another grouping underflows
    feeds = dict(x=x, y=y, z=z)
    (found,), _ = expected_outputs(Job(program_of(body, **feeds), feeds, narrows=True), bool)
    assert np.argwhere(found.left_out).tolist() == [[0, 0]]
    assert not compare([np.where(found.left_out, np.float16(filler), found.value)], [found]).failures
    assert found.spread is None or not found.spread.deviation[0, 0]


def test_a_walk_that_strays_out_of_a_domain_spoils_no_later_sum(program_of):
    feeds = dict(x=normal(0, (64, 64), scale=4), w=normal(1, (64, 64)))
    (found,) = narrowed(Job(program_of(lambda b, x, w: product(b, b.asin(b.tanh(x)), w), **feeds), feeds))
    assert holds(found, np.arcsin(np.tanh(feeds["x"])) @ feeds["w"]) and span_of(found).max() < 0.2
