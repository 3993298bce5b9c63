"""`--python`: a driver under another interpreter."""

import dataclasses
import os
import subprocess
import sys
import venv
from pathlib import Path

import numpy as np
import pytest

import cinn_like as cl
from cinn_like.checking import judge
from cinn_like.drivers import DISABLED_PASSES, Backend, BackendWorker, Controls
from cinn_like.ir import FatalError, Job, checked_sharding
from cinn_like.running import load_faults
from cinn_like.triage import ScriptOutcome, reproducer, run_script

OLD = os.environ.get("CINN_LIKE_OLD_PYTHON")
needs_old = pytest.mark.skipif(OLD is None, reason="needs CINN_LIKE_OLD_PYTHON, an interpreter with jax 0.4.38")

X = np.array([0.5, 2, 3], "float32")

#: A compiler of a few ops, each of which ends in a way of its own.
TOY = """
import os, subprocess, sys, time
import numpy as np
import cinn_like as cl

class Toy:
    name, version = "toy", "1"

    def __init__(self):
        if "host.py" in sys.argv[0] and os.fork() == 0:  # it holds the socket open after a crash
            time.sleep(600)

    def compile(self, module):
        assert "jax" not in sys.modules
        if "floor" in module:
            raise cl.Unsupported("no floor yet")
        if "ceil" in module:
            raise IndexError("No FFI handler registered")
        if "stablehlo.abs" in module:
            print("CHECK failed", file=sys.stderr, flush=True)
            os.abort()
        if "rsqrt" in module:
            subprocess.run(["sh", "-c", "echo bad type >&2; exit 3"], capture_output=True, check=True)
        if "sqrt" in module:
            return lambda arrays: [np.zeros_like(arrays[0])]
        if "sign" in module:
            return lambda arrays: arrays[0]
        return lambda arrays: [-arrays[0] if "negate" in module else arrays[0]]
"""


def job_of(body, x=X):
    b = cl.NetBuilder()
    return Job(b.build(body(b, b.create_input(x.dtype, x.shape, "x"))), dict(x=x))


def bare_python(folder, *packages):
    venv.create(folder, symlinks=True)
    (site,) = folder.glob("lib/*/site-packages")
    for package in packages:
        for path in Path(package.__file__).parents[1].glob(f"{package.__name__}*"):
            (site / path.name).symlink_to(path)
    return str(folder / "bin/python")


@pytest.fixture(scope="module")
def toy(tmp_path_factory):
    """Under an interpreter that has NumPy and nothing else."""
    folder = tmp_path_factory.mktemp("toy")
    (folder / "toy.py").write_text(TOY)
    backend = Backend("toy:Toy", python=bare_python(folder / "venv", np), variables=(("PYTHONPATH", str(folder)),))
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        yield (worker := BackendWorker(backend))
    worker.stop()


@pytest.fixture(scope="module")
def old():
    """With a flag that later versions refuse."""
    yield (worker := BackendWorker(Backend("cpu", python=OLD, variables=(("XLA_FLAGS", "--xla_gpu_graph_level=0"),))))
    worker.stop()


@pytest.mark.parametrize(
    ("op", "verdict", "words"),
    [
        ("abs", "crash", "the worker was killed by SIGABRT\nCHECK failed"),
        ("negative", "pass", ""),
        ("floor", "unsupported", "no floor yet"),
        ("ceil", "error", "while compiling: IndexError: No FFI handler registered"),
        ("rsqrt", "error", "while compiling: bad type"),
        ("sqrt", "wrong", "3 of 3 elements differ"),
        ("sign", "error", "the results must come as a list"),
    ],
)
def test_whatever_a_driver_does_there_is_the_verdict_that_it_would_be_here(toy, op, verdict, words):
    result = judge(job_of(lambda b, x: getattr(b, op)(x)), toy, 120)
    assert result.verdict == verdict and words in result.message, result.message


def test_the_versions_there_are_recorded(toy):
    assert toy.ready().versions["driver's numpy"] == np.__version__


def test_a_dtype_that_numpy_lacks_there_goes_as_raw_bytes(toy):
    assert judge(job_of(lambda b, x: b.reshape(x, [3]), X.astype("bfloat16")), toy, 120).verdict == "pass"


def test_a_script_needs_no_cinn_like_although_its_class_imports_it(toy, tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    for op, outcome in [("sqrt", "FAILS"), ("negative", "PASSES"), ("floor", "BROKEN")]:
        job = job_of(lambda b, x, op=op: getattr(b, op)(x))
        (tmp_path / "repro.py").write_text(reproducer(job, judge(job, toy, 120), toy, 120, "").script)
        found, output = run_script(tmp_path / "repro.py", 120, toy.backend.python)
        assert found is ScriptOutcome[outcome], output


def test_an_interpreter_that_cannot_serve_is_one_error(tmp_path, toy, cinn_like, capsys):
    for python, cause in [(bare_python(tmp_path), "with NumPy.*No module named"), (toy.backend.python, "needs jax")]:
        with pytest.raises(FatalError, match=cause):
            BackendWorker(Backend("cpu", python=python, variables=(("PYTHONPATH", ""),))).ready()
    with pytest.raises(SystemExit):
        cinn_like("fuzz", f"--python={tmp_path}")
    assert "is no program; name a Python" in capsys.readouterr().err


@pytest.mark.parametrize("own", ["", "/the/users/own"])
def test_a_drivers_subprocess_gets_the_users_pythonpath_and_not_ours(own):
    worker = BackendWorker(Backend("interpreter", variables=(("PYTHONPATH", own),)))
    printed = worker.call("subprocess:getoutput", 'echo "${PYTHONPATH-unset}"', timeout=120)
    worker.stop()
    assert printed == (own or "unset")


def test_the_same_jaxlib_there_takes_shards_and_donations():
    worker = BackendWorker(Backend("cpu", python=sys.executable))
    job = job_of(lambda b, x: b.exp(x), np.ones((4, 2), "float32"))
    sharding = checked_sharding(job.program, dict(a=2), dict(x=("a",)))
    result = judge(Job(job.program, job.feeds, sharding=sharding, donated=frozenset("x")), worker, 120)
    worker.stop()
    assert result.verdict == "pass", result.message


@needs_old
@pytest.mark.parametrize(
    "body",
    [
        lambda b, x: b.erf(x),  # CHLO
        lambda b, x: b.top_k(x, 2, 1, True)[0],  # CHLO whose attributes have changed since
        lambda b, x: b.triangular_solve(x, x),  # a call to LAPACK whose operands have changed since
        lambda b, x: b.cast(x, "bfloat16"),
    ],
)
def test_modules_are_ported_to_an_old_jaxlib(old, body):
    assert old.ready().version == "0.4.38"
    result = judge(job_of(body, np.float32([[4, 1], [2, 3]])), old, 120)
    assert result.verdict == "pass", result.message


@needs_old
def test_a_pass_of_an_old_jaxlib_can_be_disabled(old):
    job = dataclasses.replace(job_of(lambda b, x: b.clz(x), np.int32([-1, 5])), constants=frozenset("x"))
    without_folding = Controls({DISABLED_PASSES: "constant_folding"})
    assert [judge(job, old, 120, each).verdict for each in (None, without_folding)] == ["wrong", "pass"]


@needs_old
def test_what_cannot_be_tested_on_an_old_jaxlib_is_no_fault_of_it(old):
    result = judge(job_of(lambda b, x: b.lstsq(x, x)[0], np.eye(2, dtype="float32")), old, 120)
    assert result.verdict == "unchecked" and "for another version of jaxlib" in result.message
    job = job_of(lambda b, x: b.exp(x))
    assert judge(Job(job.program, job.feeds, donated=frozenset("x")), old, 120).verdict == "unsupported"


@needs_old
def test_a_fault_of_an_old_jaxlib_has_a_script_that_fails_there_and_not_here(python, results, tmp_path):
    case = "TestUnaryDtype.test_tan__f16_5x67"
    done = python("-m", "op_tests.test_unary", f"--case={case}", f"--python={OLD}", f"--report={tmp_path}")
    assert done.returncode == 1 and "jaxlib 0.4.38" in done.stdout
    assert f"--python={OLD}" in results(tmp_path)[0]["rerun"]
    written = python("-m", "cinn_like.cli", "repro", tmp_path, case, f"--output={tmp_path / 'repro.py'}")
    assert "which fails here:\n  jaxlib 0.4.38" in written.stdout, written.stdout + written.stderr
    assert subprocess.run([sys.executable, tmp_path / "repro.py"], capture_output=True).returncode == 0


def test_a_fault_of_jaxs_rules_goes_by_the_jax_that_lowers_and_not_by_the_jaxlib():
    (fault,) = (each for each in load_faults().faults if each.name == "asinh-gradient-overflows")
    assert fault.scope.holds("cpu", dict(jax="0.10.2", jaxlib="0.4.38"))
    assert not fault.scope.holds("cpu", dict(jax="0.12.2", jaxlib="0.10.2"))
