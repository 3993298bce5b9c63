import pytest

from cinn_like.drivers import Backend, worker_for
from cinn_like.running import load_faults
from tools.forked import forking_worker, outcome_of

KNOWN = load_faults()


@pytest.fixture(scope="module")
def plain_jax():
    yield (worker := forking_worker())
    worker.stop()


def verdict_of(outcome):
    if outcome.is_crash:
        return "crash"
    verdicts = dict(AssertionError="wrong", JaxRuntimeError="error", RuntimeError="error")
    return verdicts.get(outcome.ending, outcome.ending)


@pytest.mark.parametrize(
    ("code", "verdict"),
    [("", "pass"), ("assert False", "wrong"), ("import os; os.abort()", "crash"), ("jax.jot", "NameError")],
)
def test_each_ending_of_a_reproducer_is_told(plain_jax, code, verdict):
    assert verdict_of(outcome_of(code, plain_jax)) == verdict


@pytest.mark.parametrize("fault", [f for f in KNOWN.faults if "cpu" in f.scope.backends], ids=lambda fault: fault.name)
def test_plain_jax_shows_each_fault_where_it_is_listed_and_nowhere_else(plain_jax, fault):
    versions = worker_for(Backend("cpu")).ready().versions
    outcome = outcome_of(fault.reproducer, plain_jax)
    verdict, depends_on = verdict_of(outcome), fault.depends_on.get("cpu")
    if not fault.scope.holds("cpu", versions):
        assert verdict == "pass" or depends_on, outcome
    elif fault.stray_memory:
        # Chance decides among these, so all that can be told is that the reproducer itself is sound.
        assert verdict in ("pass", "wrong", "error", "crash"), outcome
    elif verdict == "pass":
        assert depends_on or KNOWN.unmeasured(versions["jaxlib"])
        pytest.xfail(f"does not show here: it depends on {depends_on or 'the version'}")
    else:
        assert verdict in fault.verdicts or (depends_on and verdict == "wrong"), outcome
