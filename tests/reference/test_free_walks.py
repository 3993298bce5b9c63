"""The walks that go their own ways through loops in doubt."""

import dataclasses
import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.experimental.ode import odeint

import cinn_like as cl
from cinn_like.checking import judge_outputs
from cinn_like.checking._checker import wrong_elements
from cinn_like.frontend.reading._jobs import read
from cinn_like.frontend.tracing import module_of
from cinn_like.fuzz._planner import plans
from cinn_like.fuzz._programs import grow
from cinn_like.generate.growing import Vocabulary
from cinn_like.profiles import Accuracy
from cinn_like.reference import TooManyTrips, _giving_up, expect, expect_input, giving_up, narrowed
from cinn_like.reference._free_walks import _running
from cinn_like.reference._free_walks._ranges import free_walks
from cinn_like.reference._free_walks._rounding import NOMINAL, Walks
from cinn_like.reference._free_walks._walked import Walked, unknown_in
from tests.checking.tampered_runs import checked, scaled

f32 = np.float32


def job_of(fn, *args):
    text, inputs = module_of(fn, args, "cpu")
    job = read(text)
    return dataclasses.replace(job, feeds=dict(zip(job.parameters, inputs, strict=True)) | job.feeds, narrows=True)


def verdict(job, *outputs):
    return judge_outputs(job, list(map(np.asarray, outputs)), Accuracy()).verdict


def assert_walks_stay_apart(job, all_feeds):
    """Walks that round correctly, each with its own inputs, must each give what the reference allows for those."""
    inputs = [Walked(np.stack([expect_input(each[x.name]).wide for each in all_feeds])) for x in job.program.inputs]
    walks = Walks(np.full(len(all_feeds), NOMINAL))
    with np.errstate(all="ignore"):
        outputs = _running.Runner(len(walks), False).step_of_graph(job.program)(walks, inputs)
        for walk, feeds in enumerate(all_feeds):
            for x, walked in zip(expect(job.program, feeds), outputs, strict=True):
                got, unknown = (a[walk % len(a)] for a in (walked.array, unknown_in(walked)))
                assert got.shape == x.shape
                is_off = wrong_elements(np.asarray(got.astype(x.dtype)), x.low, x.high) | (unknown & ~x.is_ambiguous)
                assert x.own_test or not (is_off & ~x.poison).any(), job.program


def test_random_programs_give_each_walk_its_own_result():
    rng = np.random.default_rng(0)
    for plan in itertools.islice(plans(0, Vocabulary()), 60):
        job = grow(plan)
        shuffled = {name: rng.permutation(x.ravel()).reshape(x.shape) for name, x in job.feeds.items()}
        assert_walks_stay_apart(job, [job.feeds, shuffled])


def collatz(n, table):
    """Walks part in both loops, at the branch, and at each index."""

    def step(carry):
        n, trips, table = carry
        table = lax.while_loop(lambda s: s[0] % 3 > 0, lambda s: (s[0] + 1, s[1].at[s[0] % 8].add(1)), (n, table))[1]
        table = lax.dynamic_update_slice(table, table[n % 7, None] + table[jnp.array([n, trips]) % 8], [trips % 9])
        return lax.cond(n % 2 == 0, lambda: n // 2, lambda: 3 * n + 1), trips + 1, table.at[trips].set(n)

    return lax.while_loop(lambda carry: carry[0] > 1, step, (n, 0, table))


def test_walks_part_and_meet_again():
    job = job_of(collatz, np.int32(1), np.arange(8, dtype="int32"))
    assert_walks_stay_apart(job, [job.feeds | {job.parameters[0]: np.array(n, "int32")} for n in (6, 1, 3, 6, 8)])


def pendulum(y0):
    return odeint(lambda y, t: jnp.stack([y[1], -5 * jnp.sin(y[0])]), y0, jnp.linspace(0, 1, 4), rtol=1e-5, atol=1e-5)


def test_an_adaptive_solver_is_judged():
    job, right = job_of(pendulum, f32([2, 0])), jax.jit(pendulum)(f32([2, 0]))
    assert [verdict(job, right * factor) for factor in (1, 1.001, 0)] == ["pass", "wrong", "wrong"]


def test_a_step_that_a_right_backend_seldom_takes_is_in_the_range():
    """exp(x) is 11 ULP below 1, and may be 12 off. Only a backend that reaches 1 enters the loop."""

    def entered(x):
        return lax.while_loop(lambda s: (s[0] >= 1) & (s[1] < 100), lambda s: (s[0] + 1, s[1] + 1), (jnp.exp(x), 0))[1]

    (x,) = narrowed(job_of(entered, f32(-11.4 * 2.0**-24)))
    assert x.value == 0 and x.low <= 0 and x.high >= 100 and not x.left_out


def test_a_time_that_is_only_multiplied_by_one_still_reaches_its_end():
    """Diffrax saves at each time that is no later than the end, after multiplying both by the direction."""

    def saved(end, times, direction):
        t = lax.while_loop(lambda t: t < end * direction, lambda t: jnp.minimum(t + 0.1, end * direction), f32(0))
        return jnp.where(times * direction <= t, times, jnp.inf)

    (x,) = narrowed(job_of(saved, f32(0.7), f32([0.3, 0.7]), f32(1)))
    assert x.low.tolist() == x.high.tolist() == f32([0.3, 0.7]).tolist() and not x.left_out.any()


def test_an_iteration_can_come_to_rest():
    def rest(x):
        return lax.while_loop(lambda s: s[0] != s[1], lambda s: (s[0] + s[2], s[0], s[2] / 2), (x, 0 * x, x))[0]

    assert [verdict(job_of(rest, f32(0.7)), f32(value)) for value in (2.1, 2.101)] == ["pass", "wrong"]


def after_a_loop_in_doubt(then):
    return lambda x: then(x, lax.while_loop(lambda t: t < 1, lambda t: t + 0.1, 0 * x.astype(f32)) > 0)


@pytest.mark.parametrize(
    ("then", "x", "right"),
    [
        (lambda x, ran: (jnp.where(ran, x, 0) + 1e8) - 1e8, f32(1.5), [0, 1.5]),
        (lambda x, ran: jnp.where(ran, (x - 1000) + 0.1, 0), f32(1000.5), [0.6, f32(1000.5) - f32(999.9)]),
        (lambda x, ran: jnp.where(ran, x, 0) * 1e20, f32(1e-40), [0, 1e-20]),
    ],
)
def test_excess_precision_merged_constants_and_flushes_are_in_the_range(then, x, right):
    (found,) = narrowed(job_of(after_a_loop_in_doubt(then), x))
    assert not found.left_out and found.low <= min(right) and max(right) <= found.high


@pytest.mark.parametrize(
    "then",
    [
        lambda x, ran: lax.div(jnp.int32(ran), jnp.int32(ran) - 1),
        lambda x, ran: lax.cond(lax.div(jnp.int32(ran), jnp.int32(ran) - 1) > 0, lambda: x * ran, lambda: -x),
        lambda x, ran: jnp.log(jnp.exp(jnp.where(ran, x, 0))),
    ],
)
def test_what_is_unspecified_or_overflows_stays_left_out(then):
    (found,) = narrowed(job_of(after_a_loop_in_doubt(then), f32(1000)))
    assert found.left_out


@pytest.mark.parametrize(
    ("goes_on", "dtype", "is_given_up"),
    [
        (lambda s: s[1] < 1.1 * 2.0**100, f32, True),
        (lambda s: s[0] < 100, f32, False),
        (lambda s: s[0] < 300, f32, True),
        (lambda s: s[0] < 300, jnp.bfloat16, False),
    ],
)
def test_a_long_loop_is_given_up_and_an_adaptive_one_sooner(goes_on, dtype, is_given_up, monkeypatch):
    monkeypatch.setattr(_giving_up, "_MOST_NODES", 1000)
    job = job_of(lambda x: lax.while_loop(goes_on, lambda s: (s[0] + 1, s[1] * 2), (0, x)), dtype(1))
    with giving_up() as patience:
        expect(job.program, job.feeds)
    assert patience.has_given_up == is_given_up


def test_nested_loops_may_make_more_trips_than_ranges_follow():
    def total(x):
        return lax.fori_loop(0, 70, lambda _, x: lax.fori_loop(0, 70, lambda i, x: x + i, x), x)

    job = job_of(total, np.int32(1))
    assert [verdict(job, np.int32(70 * sum(range(70)) + extra)) for extra in (1, 2)] == ["pass", "wrong"]


def test_a_tie_that_only_wide_ranges_put_in_doubt_is_settled():
    """The outer edges of the bins are the least and the greatest element, times 1 plus the other times 0."""
    x = np.random.default_rng(0).normal(size=50).astype(f32)
    job, counts = job_of(lambda x: jnp.histogram(x, 5)[0], x), np.histogram(x, 5)[0].astype(f32)
    assert [verdict(job, counts + change) for change in f32([[0] * 5, [1, -1, 0, 0, 0]])] == ["pass", "wrong"]


def test_a_product_that_another_grouping_would_flush_gets_no_second_try():
    (found,) = narrowed(job_of(lambda x: x * 1e-30 * 1e-30, f32(1e30)))
    assert found.left_out


def halving(x, inside):
    return lax.while_loop(lambda x: x > 1e-12, lambda x: inside(x) / 2, x)


def test_a_callback_late_in_a_solver_has_its_operand_judged():
    def spoil_a_late_visit(results):
        results[-1][35] *= 1.01
        return results

    def fn(x):
        return halving(x, lambda x: jax.pure_callback(np.abs, x, x * 1.01))

    assert checked(fn, f32(1)).verdict == "pass"
    assert "in trip 35" in checked(fn, f32(1), copy=spoil_a_late_visit).message


def raising_if(condition, x):
    return lax.cond(condition, lambda: jax.pure_callback(lambda: 1 / 0, x), lambda: x)


def test_an_error_that_only_some_walks_reach_is_one_that_the_backend_has_avoided():
    def fn(x):
        return raising_if(jnp.exp(0 * x - 4e-7) >= 1, halving(x, jnp.abs))

    assert checked(fn, f32(1)).verdict == "pass"


def test_an_error_that_every_walk_reaches_must_be_raised():
    def skip_the_error(results):
        return [results[0], *map(np.zeros_like, results[1:])]

    result = checked(lambda x: raising_if((y := halving(x, jnp.abs)) > 0, y), f32(1), copy=skip_the_error)
    assert result.verdict == "wrong" and "never reached" in result.message


def test_a_few_walks_that_are_stuck_are_stopped_and_the_trips_left_open(monkeypatch):
    """exp(x) is 10 ULP below 1. Only the loudest walks reach 1, and they never end."""

    def stuck(x):
        def goes_on(s):
            return (s[0] >= 1) | ((s[0] > 1 - 10 * 2.0**-24) & (s[1] < 2))

        return lax.while_loop(goes_on, lambda s: (s[0], s[1] + 1), (jnp.exp(x), 0))

    monkeypatch.setattr(_running, "_LEAST_GRACE", 100)
    x, trips = free_walks(job_of(stuck, f32(-10 * 2.0**-24)))
    assert x.unknown is None and x.array.max() < 1 and trips.unknown.any()


def test_a_step_that_hands_nan_to_a_solver_can_be_rejected():
    def attempts(a, b):
        def attempt(s):
            return s[0] + 2, jnp.linalg.solve(a * jnp.sqrt(s[0]), b)

        return lax.while_loop(lambda s: ~jnp.isfinite(s[1]).all(), attempt, (f32(-1), b / 0))[1]

    job = job_of(attempts, f32([[2, 1], [1, 3]]), f32([3, 4]))
    assert [verdict(job, f32([1, value])) for value in (1, 1.001)] == ["pass", "wrong"]


def test_a_solver_that_factorises_a_noisy_matrix_is_judged_by_its_result():
    """The damping ends as rounding noise, so the ranges of those matrices could not tell a wrong QR."""

    def fit(a, b):
        def step(s):
            q, r = jnp.linalg.qr(jnp.vstack([a, jnp.tanh(1e7 * s[1]) * jnp.eye(2) / 2]))
            change = jax.scipy.linalg.solve_triangular(r, q[:3].T @ (b - a @ s[0]))
            return s[0] + change, jnp.linalg.norm(b - a @ s[0]), s[2] + 1

        return lax.while_loop(lambda s: (s[2] < 20) | (s[1] > 1e-4), step, (jnp.zeros(2), f32(1), 0))[0]

    a = f32([[3, 1], [1, 4], [2, -1]])
    results = [checked(fit, a, a @ f32([0.3, 0.7]), module=change, copy=change) for change in (None, scaled(0))]
    assert [result.verdict for result in results] == ["pass", "wrong"], results[0].message


def test_an_endless_loop_is_still_refused(monkeypatch):
    monkeypatch.setattr(_running, "MOST_TRIPS", 50)
    with pytest.raises(TooManyTrips):
        narrowed(job_of(lambda x: lax.while_loop(lambda x: x > -1, jnp.sin, x), f32(1)))


def test_a_pole_within_a_range_stays_left_out():
    def reciprocal(a, c):
        return 1 / (a.sum(1) - c)

    a = np.random.default_rng(0).standard_normal((512, 16)).astype(f32)
    c = f32(a.sum(1, dtype=float) + np.where(np.arange(512) < 128, 3e-7, 3))
    y = np.array(jax.jit(reciprocal)(a, c))
    y[:128] = np.inf  # some order of summing may give just c
    result = cl.check_jax(reciprocal, a, c, outputs=y)
    assert (result.verdict, result.left_out) == ("pass", 128)
