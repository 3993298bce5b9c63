"""Results that are the backend's choice."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import cinn_like as cl
from tests.checking.tampered_runs import checked, scaled, zeros

KEY, X = jax.random.key(0, impl="rbg"), np.linspace(1, 2, 64, dtype=np.float32)


def dropout(key, x):
    return jnp.where(jax.random.bernoulli(key, 0.5, x.shape), x / 0.7, 0)


def with_bits(value):
    return lambda results: [*results[:-1], np.full_like(results[-1], value)]


def test_what_is_computed_from_random_bits_is_judged_in_each_trip():
    def fn(key, x):
        return lax.scan(lambda x, key: (x + dropout(key, x), None), x, jax.random.split(key, 3))[0]

    result = cl.check_jax(fn, KEY, X, backend="cpu")
    result.require(notices=1e-4)
    assert "tested as a sample" in result.message
    assert checked(fn, KEY, X, module=scaled(0), copy=scaled(0)).verdict == "wrong"


@pytest.mark.parametrize("size", [2, 64])
@pytest.mark.parametrize("value", [0, 0x9E3779B9])
def test_constant_bits_are_not_random(size, value):
    assert checked(dropout, KEY, X[:size]).verdict == "pass"
    result = checked(dropout, KEY, X[:size], copy=with_bits(value))
    assert result.verdict == "wrong" and result.symptom == "not-random"


def test_a_byte_is_too_little_to_tell_from_zeros():
    result = checked(lambda key, x: x * lax.rng_bit_generator(key, (1,), np.uint8)[1], np.ones(4, np.uint32), X)
    assert result.verdict == "inconclusive" and "too few to tell from zeros" in result.message


def test_runs_that_disagree_are_inconclusive_only_in_what_follows_from_a_choice():
    def fn(key, x):
        return dropout(key, x), x / 3

    result = checked(fn, KEY, X, module=scaled(0))
    assert result.verdict == "inconclusive" and "The two runs disagree" in result.message
    result = checked(fn, KEY, X, module=scaled(0, 1))
    assert result.verdict == "wrong" and [failure.output for failure in result.failures] == [1]
    assert checked(fn, KEY, X, module=zeros, copy=zeros).verdict == "wrong"


def test_stored_bits_are_seen_only_if_they_are_an_output():
    def fn(key):
        bits = jax.random.bits(key, (64,))
        return bits, bits >> 3

    bits, shifted = map(np.asarray, fn(KEY))
    assert cl.check_jax(fn, KEY, outputs=(bits, shifted)).verdict == "pass"
    assert cl.check_jax(fn, KEY, outputs=(bits, shifted + 1)).verdict == "wrong"
    assert cl.check_jax(fn, KEY, outputs=(bits * 0, bits * 0)).verdict == "wrong"
    assert cl.check_jax(dropout, KEY, X, outputs=dropout(KEY, X)).verdict == "unchecked"
