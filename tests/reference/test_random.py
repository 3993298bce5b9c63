"""Each statistical test convicts a faulty generator, and none convicts NumPy's."""

import numpy as np
import pytest

import cinn_like as cl
from cinn_like.ir.dtypes import FLOATS
from cinn_like.reference import expect

N = 20000


def expected(op, shape=(N,), **attrs):
    b = cl.NetBuilder(op)
    return expect(b.build(getattr(b, op)(shape, **attrs)), {})[0]


@pytest.mark.parametrize("size", [0, 1, 3, 50, N])
@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize(
    ("op", "attrs"),
    [
        ("gaussian_random", dict(mean=0.0, std=1.0)),
        ("gaussian_random", dict(mean=100.1, std=0.05)),
        ("gaussian_random", dict(mean=0.0, std=3e4)),
        ("uniform_random", dict(min=0.1, max=0.7)),
        ("uniform_random", dict(min=100.1, max=101.0)),
    ],
)
def test_a_right_sample_passes_however_coarse_or_small(op, attrs, dtype, size):
    other_stream = expected(op, (size,), seed=1, dtype=dtype, **attrs).value

    assert expected(op, (size,), dtype=dtype, **attrs).own_test(other_stream) is None


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda z: np.append(z[1:], np.nan), "out of range"),
        (lambda z: z + 0.1, "the mean"),
        (lambda z: z * 1.08, "the variance"),
        (lambda z: np.sign(z) * np.sqrt(abs(z) * 1.25), "not normal"),
        (lambda z: z.astype(np.float16), "repeat"),
        (np.sort, "not independent"),
        (lambda z: np.append(z[: N // 2], -z[: N // 2]), "10000 apart"),
    ],
)
def test_a_faulty_normal_sample_is_convicted(spoil, words):
    reference = expected("gaussian_random")

    assert words in reference.own_test(spoil(reference.value).astype(np.float32))


def test_float64_drawn_in_float32_is_convicted():
    sample = np.random.default_rng(0).random(65536, np.float32).astype(float)

    assert "repeat" in expected("uniform_random", sample.shape, min=0, max=1, dtype="float64").own_test(sample)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_max_is_excluded(dtype):
    assert "out of range" in expected("uniform_random", (1,), dtype=dtype).own_test(np.ones(1, dtype))


def test_diagonal_is_demanded():
    reference = expected("uniform_random", (3, 3), diag_num=2, diag_step=3, diag_val=5.0)

    assert np.flatnonzero(reference.value == 5).tolist() == [0, 4]
    assert "first at (1, 1)" in reference.own_test(np.diag([5, 0, 0]).astype(np.float32))


def test_integers_must_fill_their_range_and_no_more():
    rng, test = np.random.default_rng(1), expected("randint", max=10).own_test

    assert test(rng.integers(0, 10, N)) is None
    assert "out of range" in test(rng.integers(0, 11, N))
    assert "not uniform" in test(rng.integers(0, 9, N))
    assert "not uniform" in test(rng.integers(0, 16, N) % 10)


def test_a_consumer_is_judged_by_the_range():
    b = cl.NetBuilder("consumer")

    (result,) = expect(b.build(b.floor(b.uniform_random([3], 2.0, 4.0))), {})

    assert (result.low.tolist(), result.high.tolist(), result.own_test) == ([2, 2, 2], [3, 3, 3], None)


@pytest.mark.parametrize("compute", [cl.evaluate, cl.run])
def test_an_integer_diag_val_beyond_every_float_is_infinite(compute):
    b = cl.NetBuilder()
    (result,) = compute(b.build(b.uniform_random([3], 2, 2, diag_num=2, diag_step=1, diag_val=10**400)))
    assert result.tolist() == [np.inf, 2, np.inf]


@pytest.mark.parametrize(("op", "attrs"), [("gaussian_random", dict(std=0.0)), ("uniform_random", dict(min=0, max=0))])
def test_a_zero_that_is_drawn_may_have_either_sign(op, attrs):
    b = cl.NetBuilder(op)
    (negated,) = expect(b.build(b.negative(getattr(b, op)([4], **attrs))), {})
    assert np.signbit(negated.low).all()
    assert not np.signbit(negated.high).any()
