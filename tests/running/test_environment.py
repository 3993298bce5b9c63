"""What a run takes from its surroundings: variables, the jaxlib that is installed, and the backend that it finds."""

import json
import subprocess
import sys

import pytest

CLI = ["-m", "cinn_like.cli"]
FAST_MATH = "--xla_cpu_enable_fast_math=true --xla_cpu_fast_math_honor_nans=false --xla_cpu_fast_math_honor_infs=false"
IN_THE_WORKER = """
import os, pathlib, sys
if "cinn_like.worker._serve" in sys.orig_argv:
    import jax, jaxlib
    here = pathlib.Path(__file__).parent
"""

#: A plugin named cuda that lets in only the first process.
BUSY_CUDA = """
    from jax._src import xla_bridge
    from jax.extend.backend import register_backend_factory

    def cuda(cpu=xla_bridge._backend_factories["cpu"].factory):
        os.mkdir(here / "taken")
        return cpu()

    register_backend_factory("cuda", cuda, priority=500)
    jax._src.hardware_utils.has_visible_nvidia_gpu = lambda: True
    jax.lax.reduce_max = lambda *_: os.abort()
"""


def test_xla_flags_reach_the_report_the_rerun_line_and_the_script(python, results, tmp_path):
    case = "TestUnaryAttr.test_is_nan__f32_32__specials"
    run = ["-m", "op_tests.test_unary", "--backend=cpu", f"--case={case}", f"--report={tmp_path}"]
    assert python(*run, XLA_FLAGS=FAST_MATH, JAX_TRACEBACK_FILTERING="off").returncode == 1
    recorded = json.loads((tmp_path / "run.json").read_text())["environment"]
    assert recorded.items() >= dict(XLA_FLAGS=FAST_MATH, JAX_TRACEBACK_FILTERING="off").items()
    assert FAST_MATH in (tmp_path / "report.html").read_text(encoding="utf-8")

    rerun = results(tmp_path)[0]["rerun"].replace("python", sys.executable, 1)
    assert "1 wrong" in subprocess.run(rerun, shell=True, capture_output=True, text=True).stdout
    assert "which fails here" in python(*CLI, "repro", tmp_path, case, f"--output={tmp_path / 'repro.py'}").stdout
    assert python(tmp_path / "repro.py").returncode == 1
    assert "XLA_FLAGS was" in python(*run, "--resume").stderr


def test_a_findings_text_and_script_have_the_options(python, tmp_path):
    options = [f"--xla-option={flag[2:]}" for flag in FAST_MATH.split()]
    # The log of a negative number is a NaN, so about a third of these programs fail, whatever the seed.
    flags = ["--backend=cpu", "--op=is_nan,log", "--programs=22", "--jobs=1", f"--report={tmp_path}"]
    assert python(*CLI, "fuzz", *flags, *options).returncode == 1
    folder = min((tmp_path / "findings").iterdir())
    assert "xla_cpu_fast_math_honor_nans=false" in (folder / "report.md").read_text()
    assert "elements differ" in python(folder / "repro.py").stdout


@pytest.mark.parametrize(
    "variables", [dict(JAX_DISABLE_JIT="1"), dict(JAX_DEBUG_NANS="1"), dict(JAX_PLATFORMS="nowhere")], ids=str
)
def test_a_variable_that_stops_every_case_is_named_once(python, variables):
    done = python("-m", "op_tests.test_unary", "--op=abs", **variables)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert "{}={}".format(*variables.popitem()) in done.stderr


def test_a_compiler_that_fails_on_everything_is_one_error(python, tmp_path):
    plant = "    def compile(*_): raise RuntimeError('ptxas is missing')\n    jax.stages.Lowered.compile = compile"
    (tmp_path / "sitecustomize.py").write_text(IN_THE_WORKER + plant)
    done = python("-m", "op_tests.test_unary", "--op=abs", path=tmp_path)
    assert (done.returncode, done.stdout) == (2, "")
    assert "fails on a trivial program: RuntimeError: ptxas is missing" in done.stderr


@pytest.mark.parametrize(
    "command",
    [
        ["-m", "op_tests", "--jobs=2", "--case=TestReduceDtype.test_reduce_sum"],
        ["-m", "op_tests.test_reduce", "--case=TestReduceDtype.test_reduce_max__f32*,TestReduceDtype.test_reduce_sum"],
        [*CLI, "fuzz", "--op=abs", "--programs=2"],
    ],
    ids=["suite", "restart", "pool"],
)
def test_a_run_that_began_on_cuda_never_goes_on_on_the_cpu(python, results, tmp_path, command):
    (tmp_path / "sitecustomize.py").write_text(IN_THE_WORKER + BUSY_CUDA)
    done = python(*command, f"--report={tmp_path}", path=tmp_path)
    assert done.stdout.startswith("backend cuda"), done.stderr
    assert done.returncode == 2 and "'cuda' is not available" in done.stdout + done.stderr
    assert "pass" not in [record["verdict"] for record in results(tmp_path)]


def test_gpu_means_cuda(python, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(IN_THE_WORKER + BUSY_CUDA)
    done = python("-m", "op_tests.test_reduce", "--backend=gpu", "--case=*Dtype.test_reduce_sum__f32*", path=tmp_path)
    assert done.returncode == 0 and done.stdout.startswith("backend cuda")


def test_a_jax_without_the_option_for_constants_still_starts(python, tmp_path):
    plant = "    jax.config._value_holders.pop('jax_embedded_constants_max_bytes')"
    (tmp_path / "sitecustomize.py").write_text(IN_THE_WORKER + plant)
    assert python("-m", "op_tests.test_unary", "--case=*Dtype.test_abs__f32*", path=tmp_path).returncode == 0


@pytest.mark.parametrize(
    ("header", "jaxlib", "status"),
    [
        ("", ">0", 0),
        ('measured_from = "99.0"\nmeasured_up_to = "99.0"', ">0", 1),
        ("", "==99.0.0", 1),
        ('measured_from = "100"\nmeasured_up_to = "101"', ">0", 0),
    ],
)
def test_a_fault_that_is_gone_from_an_unmeasured_jaxlib_only_warns(python, cinn_like, tmp_path, header, jaxlib, status):
    (tmp_path / "sitecustomize.py").write_text(IN_THE_WORKER + "    jaxlib.__version__ = '99.0.0'")
    case = "TestReduceShape.test_reduce_sum__f32_1"
    entry = (
        f'name = "gone"\ncases = ["{case}"]\nbackend = "cpu"\njaxlib = "{jaxlib}"\nverdict = "wrong"\nreason = "Once."'
    )
    (tmp_path / "faults.toml").write_text(f"version = 1\n{header}\n[[fault]]\n{entry}")
    flags = ["--backend=cpu", f"--case={case}", f"--known-faults={tmp_path / 'faults.toml'}", f"--report={tmp_path}"]
    done = python("-m", "op_tests.test_reduce", *flags, path=tmp_path)
    assert (done.returncode, cinn_like("report", tmp_path)[0]) == (status, status)
    assert "1 fixed" in done.stdout
    assert ("jaxlib 99.0.0 is newer than" in done.stdout) == (not header)
    assert ("jaxlib 99.0.0 is older than 100" in done.stdout) == ("100" in header)
    assert ("warning: fixed" in done.stdout) == (status == 0)
