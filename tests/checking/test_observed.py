"""Results that are the backend's choice."""

import re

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


def test_bits_that_repeat_under_another_key_are_not_random():
    def fn(keys):
        return lax.map(lambda key: jax.random.bits(key, (8,)) >> 1, keys)

    def stale(results):
        for each in (results[0], results[-1]):
            each[1] = each[0]
        return results

    result = checked(fn, jax.random.split(KEY), module=stale, copy=stale)
    assert result.symptom == "not-random" and "in trip 1: it repeats the bits of" in result.message
    assert checked(fn, jnp.stack([KEY, KEY])).verdict == "pass"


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


A = np.float32(np.diag([1, 2, 4, 8]) + 0.3)


def square_root(a):
    values, vectors = jnp.linalg.eigh(a)
    return (vectors * jnp.sqrt(values)) @ vectors.T


def test_a_value_that_breaks_its_property_is_wrong_and_its_trip_is_named():
    def fn(a):
        def trip(i, a):
            return lax.cond(i % 2 == 0, square_root, lambda a: a * 3, a)

        return lax.fori_loop(0, 2, lambda _, a: lax.fori_loop(0, 3, trip, a), square_root(a))

    def spoiled(results):
        results[-1][2] *= 1.01  # the eigenvalues of the third visit to the site in the loop
        return results

    checked(fn, A).require(notices=1e-3)
    result = checked(fn, A, copy=spoiled)
    assert result.verdict == "wrong" and "in trip 1, 0: its results break" in result.message


def test_another_right_choice_in_the_module_itself_is_no_false_alarm():
    def fn(a):
        return jnp.linalg.eigh(a)[1]

    assert checked(fn, A, module=lambda results: [-results[0]]).verdict == "inconclusive"
    assert checked(fn, A, module=zeros, copy=zeros).verdict == "wrong"


def test_the_claim_for_an_observed_output_is_kept():
    values, vectors = map(np.array, jnp.linalg.eigh(A))

    def judged(*outputs):
        return cl.check_jax(lambda a: tuple(jnp.linalg.eigh(a)), A, outputs=outputs)

    result = judged(values, -vectors)
    errors = [claim.error for claim in result.claims]
    assert result.verdict == "pass" and all(0 < error < 1e-3 for error in errors)
    for index in np.ndindex(A.shape):
        spoiled = vectors.copy()
        spoiled[index] += errors[1]
        assert judged(values, spoiled).verdict == "wrong"
    for index in range(len(A)):
        assert judged(values + np.float32(np.eye(4)[index] * errors[0]), vectors).verdict == "wrong"
    assert cl.check_jax(square_root, A, outputs=square_root(A)).verdict == "unchecked"


def test_a_pass_names_the_visits_at_which_it_could_notice_nothing():
    def fn(matrices):
        return lax.map(lambda a: jnp.linalg.eigh(a)[1], matrices)

    assert "visits" not in checked(fn, np.stack([A, 2 * A, 3 * A])).message
    result = checked(fn, np.stack([A, A * np.float32(1e30), 3 * A]))
    assert result.verdict == "pass" and re.search("At 1 of 3 visits, such as .* in trip 1, the", result.message)


@pytest.mark.parametrize("fn", [jnp.linalg.eig, jnp.linalg.eigvals, jnp.linalg.svd])
def test_stored_factors_are_seen_in_their_parts_and_may_not_be_nan(fn):
    a = A + np.float32(9 * np.eye(4, k=1) - 9 * np.eye(4, k=-1))
    outputs = [jax.tree.map(lambda x, by=by: x * np.float32(by), fn(a)) for by in (1, 1.01, np.nan)]
    assert [cl.check_jax(fn, a, outputs=each).verdict for each in outputs] == ["pass", "wrong", "wrong"]
