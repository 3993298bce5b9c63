"""A backend that mishandles seeds draws a complaint."""

import contextlib
from types import SimpleNamespace

import numpy as np

import cinn_like as cl
from cinn_like.checking import judge, plan_reseeding
from cinn_like.checking._checker import seeding_complaint
from cinn_like.drivers import Environment, Execution, Reading
from cinn_like.ir import Job


def complaint(used_seed, op="gaussian_random", shape=(64,), **attrs):
    """About a backend that draws from `used_seed(seed)`."""

    def run(job):
        return [
            np.random.default_rng(used_seed(node.attrs["seed"] % 2**64)).random(shape) for node in job.program.nodes
        ]

    b = cl.NetBuilder("seeded")
    job = Job(b.build(getattr(b, op)(shape, **attrs)), {})
    plan = plan_reseeding(job.program)
    return seeding_complaint(run(job), plan.calls, plan.other_seeds, lambda: run(job), lambda: run(plan.job))


def test_a_faithful_backend_passes():
    assert complaint(lambda seed: seed) is None


def test_seed_0_may_not_mean_fresh_entropy():
    assert "ran again with the same seed, 0" in complaint(lambda seed: seed or None)


def test_the_seed_may_not_be_ignored():
    assert "same values for the seeds 0 and" in complaint(lambda _: 7)


def test_some_calls_notice_a_seed_narrowed_to_32_bits():
    assert any(complaint(lambda seed: seed % 2**32, seed=seed) for seed in range(8))


def test_results_that_can_coincide_need_not_differ():
    assert complaint(lambda _: 7, std=0.0) is None
    assert complaint(lambda _: 7, "randint", (8,), max=2) is None


def test_other_outputs_cost_no_further_run():
    b = cl.NetBuilder("consumer")
    plan = plan_reseeding(b.build(b.abs(b.gaussian_random([64]))))

    assert seeding_complaint([np.zeros(64)], plan.calls, plan.other_seeds, None, None) is None


def test_a_complaint_makes_the_verdict_wrong():
    b = cl.NetBuilder("seeded")
    program = b.build(b.gaussian_random([64]))
    execution = Execution(Reading(cl.evaluate(program)), xla_seconds=0)
    deaf_worker = SimpleNamespace(
        ready=lambda: Environment("cpu", "", {}),
        provide=lambda _: None,
        calling=lambda *_, **__: contextlib.nullcontext(lambda: execution),
        call=lambda *_, **__: execution,
    )

    result = judge(Job(program, {}), deaf_worker, timeout=1)

    assert result.verdict == "wrong" and "same values" in result.message
