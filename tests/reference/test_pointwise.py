"""Ranges through pointwise ops: they hold every right value, and no more where little more is known."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import cinn_like as cl
from cinn_like.reference import Bounded, expect, expect_input
from cinn_like.reference._interpreter import propagate

f32 = np.float32

LIMITS = dict(
    exp=(0, np.inf),
    expm1=(-1, np.inf),
    sin=(-1, 1),
    cos=(-1, 1),
    tanh=(-1, 1),
    logistic=(0, 1),
    sigmoid=(0, 1),
    erfc=(0, 2),
    sqrt=(0, np.inf),
    acos=(0, np.inf),
    acosh=(0, np.inf),
)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
@pytest.mark.parametrize("op", LIMITS)
def test_no_range_passes_the_limits_of_its_function(program_of, op, dtype):
    x = np.array([-200, -20, -np.pi, -np.pi / 2, 0, 1e-39, 1, np.pi / 2, 20, 200]).astype(dtype)
    (y,) = expect(program_of(lambda b, x: getattr(b, op)(x), x=x), dict(x=x))
    assert not ((y.low < LIMITS[op][0]) | (y.high > LIMITS[op][1])).any()


@pytest.mark.parametrize("dtype", ["int8", "uint8"])
@pytest.mark.parametrize(
    "op", ["bitwise_and", "bitwise_or", "bitwise_xor", "right_shift", "logical_right_shift", "left_shift", "less_than"]
)
def test_a_range_of_integers_holds_the_result_for_each_of_them(program_of, op, dtype):
    info, rng = np.iinfo(dtype), np.random.default_rng(0)
    low = rng.integers(info.min, info.max, 2000)
    high = np.minimum(low + rng.choice([2, 5, 40, 200], low.size), info.max)
    y = rng.choice([*range(8)] if "shift" in op else [0, 1, 3, 5, 64, 127, -128, -16, -4, -1], low.size).astype(dtype)
    program = program_of(lambda b, x, y: getattr(b, op)(x, y), x=y, y=y)
    x = Bounded(low.astype(dtype), low.astype(dtype), high.astype(dtype), np.zeros((), bool))
    (result,) = propagate(program, dict(x=x, y=expect_input(y)))
    assert (result.left_out.mean() > 0.9) == (op == "left_shift")
    for step in range(201):
        (each,) = cl.evaluate(program, dict(x=np.minimum(low + step, high).astype(dtype), y=y))
        assert (result.left_out | ((result.low <= each) & (each <= result.high))).all()


def judged(function, *inputs, spoil=lambda y: y):
    text, y = jax.jit(function).lower(*inputs).as_text(), np.asarray(jax.jit(function)(*inputs))
    return cl.check_module(text, inputs, outputs=[spoil(y)])


def cut_to_12_bits(x):
    return lax.bitcast_convert_type(lax.bitcast_convert_type(x, np.int32) & -4096, f32)


X = np.random.default_rng(0).standard_normal(64).astype(f32)
#: The first element of x * 3 - y is 0, give or take its rounding.
CANCELLING = f32([0.7, 1.3, -2.1]), f32([f32(0.7) * 3, 1, 1])

PROGRAMS = {
    "last bits cleared": (lambda x, y: 1 + cut_to_12_bits(x * 3 - y), *CANCELLING),
    "last bits of a size cleared": (lambda x, y: 1 + cut_to_12_bits(abs(x * 3 - y)), *CANCELLING),
    "copysign": (lambda x, y: 1 + jnp.copysign(x * 3 - y, x * 3 - y), *CANCELLING),
    "parity by rounding": (lambda n: jnp.where(2 * jnp.round(0.5 * n) != n, -n, n), f32([1, 2, 3, 4, -7])),
    "parity by dividing": (lambda n: jnp.where(jnp.floor(n / 2) * 2 == n, -n, n), f32([1, 2, 3, 4, -7])),
    "sinc": (jnp.sinc, f32([1.3, 2.7, -4.2])),
    "lanczos": (lambda x: jax.image.resize(x, (7,), "lanczos3"), X[:16]),
    "stft": (lambda x: jax.scipy.signal.stft(x, nperseg=16)[2], X),
    "sigmoid": (lambda x: 1 + 1 / (1 + jnp.exp(-x)), f32([-200, -1e5, 1])),
    "tanh of an overflow": (lambda x: jnp.tanh(-jnp.exp(x)), f32([200, 1])),
    "clipped overflow": (lambda x: jnp.minimum(jnp.exp(x), 5), f32([200, 1])),
    "gradient of logaddexp": (jax.grad(lambda x: jnp.logaddexp(x, x - 200).sum()), f32([1, 2])),
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_well_conditioned_program_is_judged_in_full(name):
    result = judged(*PROGRAMS[name])
    assert (result.verdict, result.left_out) == ("pass", 0), result.message
    assert judged(*PROGRAMS[name], spoil=lambda y: y * f32(1.002)).verdict == "wrong"


def test_a_quotient_by_an_overflow_may_be_zero_or_its_true_value(program_of):
    x = np.float16([12])
    program = program_of(lambda b, x: b.divide(x, b.exp(x)), x=x)
    (y,) = expect(program, dict(x=x))
    assert not y.left_out.any() and y.low <= 0 and 12 / np.exp(12) <= y.high < 13 / np.exp(12)


@pytest.mark.parametrize(("op", "other"), [("subtract", 200), ("divide", 200), ("multiply", -200)])
def test_what_an_overflow_may_turn_into_nan_is_left_out(program_of, op, other):
    feeds = dict(x=f32([200]), y=f32([other]))
    program = program_of(lambda b, x, y: b.tanh(getattr(b, op)(b.exp(x), b.exp(y))), **feeds)
    assert expect(program, feeds)[0].left_out.all()
