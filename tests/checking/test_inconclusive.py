"""A pass means that a wrong answer would have been noticed."""

import time
from types import SimpleNamespace

import numpy as np
import pytest

import cinn_like as cl

RNG = np.random.default_rng(0)
X, W = RNG.normal(size=(8, 256)), RNG.normal(size=(256, 256)) / 16
CHAOS = 12 * W


def layers(b, x, w, count):
    for _ in range(count):
        x = b.tanh(b.matmul(x, w))
    return x


@pytest.fixture
def check(program_of):
    def run(body, dtype="float32", x=X, w=W, **options):
        feeds = dict(x=np.asarray(x).astype(dtype), w=np.asarray(w).astype(dtype))
        return cl.check(program_of(body, **feeds), feeds, **options)

    return run


@pytest.mark.parametrize(("dtype", "sharp", "deep"), [("float32", 8, 40), ("bfloat16", 1, 12)])
def test_a_chaotic_program_widens_the_ranges_until_they_tell_nothing(check, dtype, sharp, deep):
    few, many = (check(lambda b, x, w, n=n: layers(b, x, w, n), dtype, w=w) for n, w in ((sharp, W), (deep, CHAOS)))
    assert (few.verdict, many.verdict, many.ok) == ("pass", "inconclusive", False)
    assert 0 < few.width < 0.05 < 0.5 < many.width


def test_an_output_that_wide_ranges_leave_out_is_no_pass(check):
    result = check(lambda b, x, w: b.reciprocal(layers(b, x, w, 40)), w=CHAOS)
    assert (result.verdict, result.judged) == ("inconclusive", 0)


def test_a_large_sharp_output_does_not_cover_for_a_wide_one(check):
    result = check(lambda b, x, w: [b.abs(w), layers(b, x, w, 40)], w=CHAOS)
    assert result.verdict == "inconclusive" and result.message.startswith("output 1: ")


def test_a_comparison_that_may_go_either_way_is_no_pass(check):
    assert check(lambda b, x, w: b.less_than(b.log(b.exp(x)), x)).verdict == "inconclusive"


@pytest.mark.parametrize(
    "body",
    [
        pytest.param(lambda b, x, w: b.subtract(b.exp(x), b.exp(x)), id="cancels"),
        pytest.param(lambda b, x, w: b.log(b.exp(b.scale(b.abs(x), 300))), id="mostly overflows"),
        pytest.param(lambda b, x, w: b.cast(b.scale(x, 1e3), "int8"), id="mostly unspecified"),
        pytest.param(lambda b, x, w: b.scale(b.scale(x, 1e-20), 1e-20), id="underflows"),
    ],
)
def test_what_is_not_for_width_passes(check, body):
    assert check(body).verdict == "pass"


@pytest.mark.parametrize(
    "body",
    [
        pytest.param(lambda b, x, w: b.log(b.exp(b.scale(b.abs(x), 1e6))), id="overflows"),
        pytest.param(lambda b, x, w: b.cast(b.scale(x, 1e20), "int8"), id="unspecified"),
        pytest.param(lambda b, x, w: b.abs(b.empty([4])), id="empty"),
    ],
)
def test_a_result_with_no_defined_element_is_skipped(check, body):
    result = check(body)
    assert (result.verdict, result.judged, result.ok) == ("skipped", 0, False)


def test_gradients_that_cannot_be_judged_are_no_pass(check):
    result = check(lambda b, x, w: b.exp(x), x=[1, np.nan, 2], grad=True)
    assert result.verdict == "inconclusive" and result.message.startswith("gradient of %x: no element")


def test_a_gradient_that_would_pass_as_zero_is_no_pass(check):
    small = dict(x=X[:, :64], w=W[:64, :64] * 2, constants=["w"], grad=True)
    result = check(lambda b, x, w: b.reduce_sum(b.exp(b.matmul(x, w)), [1]), "bfloat16", **small)
    assert result.verdict == "inconclusive" and result.message.startswith("gradient of %x: the ranges")


@pytest.mark.parametrize("op", ["floor", "reduce_sum"])
def test_a_gradient_that_is_zero_or_sampled_passes(check, op):
    assert check(lambda b, x, w: getattr(b, op)(x), grad=True).verdict == "pass"


def test_the_timeout_covers_the_gradients(check, monkeypatch):
    monkeypatch.setattr("cinn_like.reference._gradient.time", SimpleNamespace(monotonic=lambda: time.monotonic() + 61))
    result = check(lambda b, x, w: b.exp(x), grad=True, timeout=60)
    assert result.verdict == "inconclusive" and "within the timeout of 60 s" in result.message
