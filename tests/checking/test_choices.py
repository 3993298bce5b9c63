"""An argmax or a top-k that rounding may decide is followed as the backend made it."""

from unittest import mock

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import cinn_like as cl
from cinn_like.reference import _outputs
from tests.checking.tampered_runs import checked, job_of, zeros

RNG = np.random.default_rng(0)
STEPS, TIED, LOSER = 3, (5, 9), 2

#: Two rows of the head are the same and win every time, so either of those tokens is right, whatever the rounding.
EMBEDDING = np.asarray(RNG.normal(size=(32, 16)), jnp.bfloat16)
HEAD = np.asarray(RNG.uniform(0, 0.5, size=(32, 16)), jnp.bfloat16)
HEAD[list(TIED)] = 0.9
ARGS = EMBEDDING, HEAD, np.int32(1)


def step(embedding, head, token):
    return head @ jnp.exp(embedding[token] / 3)


def decode(embedding, head, token, choose=jnp.argmax):
    def trip(token, _):
        token = choose(scores := step(embedding, head, token))
        return token, (token, scores)

    return lax.scan(trip, token, length=STEPS)[1]


def scores_of(*args):
    return decode(*args)[1]


def choosing(index):
    """The outputs of a backend that always takes this index."""
    return [np.array(x) for x in decode(*map(jnp.asarray, ARGS), choose=lambda _: jnp.int32(index))]


def stored(fn, *outputs, args=ARGS):
    return cl.check_jax(fn, *args, outputs=outputs if len(outputs) > 1 else outputs[0])


def never(results):
    raise AssertionError("a copy of the module was run")


@pytest.mark.parametrize("index", TIED)
def test_either_side_of_a_tie_passes_and_the_message_counts_them(index):
    result = stored(decode, *choosing(index))
    assert result.verdict == "pass" and not result.left_out
    assert "may decide 3 of the choices of argmax" in result.message and "number 2 in the median" in result.message
    assert result.claims[0].error is None  # another token would have passed


def test_scores_must_follow_from_the_tokens_that_were_returned():
    assert stored(decode, choosing(TIED[0])[0], choosing(TIED[1])[1]).verdict == "wrong"
    assert stored(decode, *zeros(choosing(TIED[0]))).verdict == "wrong"


@pytest.mark.parametrize("index", [LOSER, -1, 32])
def test_an_index_that_cannot_win_is_wrong(index):
    result = stored(lambda *args: decode(*args)[0], choosing(index)[0])
    assert result.verdict == "wrong" and f"in trip 0: it chose index {index}, whose score cannot win" in result.message


def test_a_choice_is_held_to_the_scores_that_were_returned():
    tokens, scores = choosing(TIED[0])
    scores.view(np.uint16)[1, TIED[1]] += 1
    assert stored(decode, tokens, scores).verdict == "pass"
    scores.view(np.uint16)[1, TIED[1]] += 1
    (failure,) = stored(decode, tokens, scores).failures
    assert "in trip 1: it chose index 5, which loses by the backend's own scores" in str(failure)


def test_tokens_among_the_outputs_need_no_copy_and_one_run_of_the_walks():
    with mock.patch.object(_outputs, "narrowed", wraps=_outputs.narrowed) as narrowed:
        result = checked(decode, *ARGS, copy=never)
    assert result.verdict == "pass" and "taken from the outputs" in result.message and narrowed.call_count == 1


def test_tokens_are_found_where_a_loop_writes_them_by_index():
    def backwards(embedding, head, token):
        def trip(i, carry):
            token = jnp.argmin(-step(embedding, head, carry[0]))
            return token, carry[1].at[STEPS - i].set(token)

        token, tokens = lax.fori_loop(0, STEPS, trip, (token, jnp.zeros(STEPS + 1, int)))
        return tokens, embedding[token]

    assert stored(backwards, np.int32([0, 9, 5, 5]), EMBEDDING[9]).verdict == "pass"
    assert stored(backwards, np.int32([0, 5, 5, 9]), EMBEDDING[9]).verdict == "wrong"


def test_other_choices_are_taken_from_a_copy():
    result = checked(scores_of, *ARGS)
    assert result.verdict == "pass" and "taken from a copy" in result.message and not result.left_out
    assert checked(scores_of, *ARGS, module=zeros, copy=zeros).verdict == "wrong"
    assert checked(scores_of, *ARGS, module=zeros).verdict == "wrong"

    def loses(results):
        results[-2][0] = LOSER
        return results

    assert "whose score cannot win" in checked(scores_of, *ARGS, copy=loses).message


def test_a_module_may_choose_otherwise_than_its_copy():
    (tokens, scores), other = choosing(TIED[0]), choosing(TIED[1])[1]

    def copy(results):
        results[0], results[-2][:STEPS], results[-1][:STEPS] = scores, tokens, scores
        return results

    result, unseen = checked(scores_of, *ARGS, module=lambda _: [other], copy=copy), stored(scores_of, other)
    assert result.verdict == unseen.verdict and unseen.verdict in ("pass", "inconclusive")
    assert "none was followed" in result.message


def test_no_copy_is_run_for_a_choice_that_is_certain_or_feeds_nothing():
    head = HEAD.copy()
    head[TIED[1]] = 0
    result = checked(scores_of, EMBEDDING, head, np.int32(1), copy=never)
    assert result.verdict == "pass" and "choices" not in result.message

    def classify(embedding, head, token):
        return lax.map(lambda i: jnp.argmax(step(embedding, head, token + i)), jnp.arange(STEPS))

    assert job_of(classify, *ARGS)[0].choice_graph is None


def test_a_choice_that_any_index_would_pass_is_not_followed():
    args = EMBEDDING, np.ones_like(HEAD), np.int32(1)
    assert stored(lambda *args: decode(*args)[0], np.zeros(STEPS, np.int32), args=args).verdict == "inconclusive"


def test_top_k_takes_distinct_indices_that_can_win_in_their_turn():
    def route(embedding, head, token):
        _, experts = lax.top_k(step(embedding, head, token), 2)
        return experts, embedding[experts] * 3

    def verdict(*experts):
        return stored(route, np.int32(experts), EMBEDDING[list(experts)] * 3).verdict

    assert [verdict(5, 9), verdict(9, 5), verdict(5, 5), verdict(5, LOSER)] == ["pass", "pass", "wrong", "wrong"]
    assert "choices of top_k" in checked(lambda *args: route(*args)[1], *ARGS).message


def test_sampling_is_followed():
    def sample(embedding, head, token):
        return decode(embedding, head, token, lambda scores: jax.random.categorical(jax.random.key(0), scores * 64))

    result = checked(sample, *ARGS)
    assert result.verdict == "pass" and not result.left_out and "choices of argmax" in result.message
