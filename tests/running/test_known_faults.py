from pathlib import Path

import pytest

import cinn_like as cl
from cinn_like.running._known_faults import load_faults, reconcile
from cinn_like.testing._op_test import cases_of
from cinn_like.testing._suite import suite_groups
from cinn_like.xla import Backend, BackendError, Environment, worker_for

SAMPLE = Path(__file__).parents[1] / "data/known_faults_v1.toml"


def edited(tmp_path, old, new):
    (tmp_path / "faults.toml").write_text(SAMPLE.read_text().replace(old, new, 1))
    return load_faults(tmp_path / "faults.toml")


def test_the_version_1_sample_opens_as_windows_saves_it(tmp_path):
    (tmp_path / "faults.toml").write_text(SAMPLE.read_text(), encoding="utf-8-sig", newline="\r\n")
    lost_nan, _ = load_faults(tmp_path / "faults.toml")
    assert lost_nan.lists("TestReduceValues.test_reduce_max__f32_4096__nan_last")
    assert not lost_nan.lists("TestReduceValues.test_reduce_max__f32_4095__nan_last")
    assert lost_nan.is_in(Environment("cpu", "", {"jaxlib": "0.10.3.dev1"}))
    assert not lost_nan.is_in(Environment("cpu", "", {"jaxlib": "0.12.1"}))
    assert not lost_nan.is_in(Environment("cuda", "", {"jaxlib": "0.10.2"}))


@pytest.mark.parametrize(
    ("entry", "verdict", "message", "outcome"),
    [
        (0, "wrong", "got 1.0, expected nan", "known"),
        (0, "wrong", "got 1.0, expected 2.0", "wrong"),
        (0, "crash", "expected nan", "crash"),
        (0, "pass", "", "fixed"),
        (1, "crash", "", "known"),
        (1, "pass", "", "pass"),
    ],
)
def test_a_listed_case_must_fail_in_just_that_way(entry, verdict, message, outcome):
    result = reconcile(cl.Result(cl.Verdict(verdict), message), [load_faults(SAMPLE)[entry]])
    assert (result.verdict, result.ok) == (outcome, outcome in ("known", "pass"))


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"wrong"', '"bad"', r"entry 1 \(lost-nan\): `verdict` must be one of"),
        ('"crash"', "3", r"entry 2 \(segfault\): `verdict` must be a string"),
        ("reason", "raeson", "entry 1 .* did you mean reason"),
        ('backend = "cpu"', "", "entry 1 .* `backend` is missing"),
        ('"cpu"', '"CPU"', "entry 1 .* in lower case"),
        ("==0.10.*", "old", "entry 1 .* 'old'"),
        ("expected nan", "(", "entry 1 .* unterminated"),
        ("version = 1", "version = 2", "has version 2"),
        ("version = 1", "", "`version = 1` is missing"),
        ("[[fault]]", "[[fault]", "line 3"),
    ],
)
def test_a_malformed_file_names_the_entry(tmp_path, old, new, cause):
    with pytest.raises(cl.Error, match=cause):
        edited(tmp_path, old, new)


def test_no_pattern_of_the_suite_is_stale():
    ids = [case.id for group in suite_groups() for case in cases_of(group, full=True)]
    assert [(f.name, p.pattern) for f in load_faults() for p in f.cases if not any(map(p.match, ids))] == []


@pytest.mark.parametrize("fault", load_faults(), ids=lambda fault: fault.name)
def test_plain_jax_shows_each_fault_where_it_is_listed(fault):
    worker = worker_for(Backend(None))
    if fault.backend != worker.ready().backend:
        pytest.skip(f"a fault of {fault.backend}")
    try:
        worker.call("builtins:exec", fault.reproducer, {}, timeout=120)
        failure = None
    except BackendError as error:
        failure = str(error)
    finally:
        worker.stop()  # the reproducer may have changed jax's configuration
    if fault.depends_on and failure is None:
        pytest.skip(f"does not show here: it depends on {fault.depends_on}")
    assert failure is None or fault.verdict != "wrong" or failure.startswith("AssertionError"), failure
    if fault.is_in(worker.ready()):
        assert failure is not None
