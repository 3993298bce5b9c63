"""What make would run, on machines that a mock nvidia-smi and a mock Python describe."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
H100, OLD_DRIVER, V100 = "580.65.06, 9.0", "575.57.08, 9.0", "580.65.06, 7.0"

pytestmark = pytest.mark.skipif(not shutil.which("make"), reason="needs make")


@pytest.fixture
def make(tmp_path):
    """Gives the exit status and all that was printed. The mock Python only prints its arguments."""
    for name in ("Makefile", "pyproject.toml"):
        shutil.copy(ROOT / name, tmp_path)

    def script(name, text):
        (tmp_path / name).write_text(f"#!/bin/sh\n{text}\n")
        (tmp_path / name).chmod(0o755)

    def run(*arguments, gpus=(H100,), has_plugin=False):
        script("nvidia-smi", "\n".join(f"echo '{gpu}'" for gpu in gpus) or "exit 9")
        script("python3", f'[ "$2" = --has-plugin ] && exit {int(not has_plugin)}\necho "ran $*"')
        path = os.pathsep.join([str(tmp_path), os.environ["PATH"]])
        done = subprocess.run(["make", *arguments], cwd=tmp_path, env=dict(PATH=path), capture_output=True, text=True)
        return done.returncode, done.stdout + done.stderr

    return run


@pytest.mark.parametrize(
    ("target", "command"),
    [
        ("gpu", "--needs=report -- -m op_tests --backend=cuda --report=r --smoke"),
        ("crosscheck", "--needs=simulator -- -m cinn_like.cli crosscheck --smoke"),
    ],
)
def test_a_python_with_the_plugin_is_used_as_it_is(make, target, command):
    status, printed = make("-s", target, "REPORT=r", "ARGS=--smoke", "WHEELS=my wheels", has_plugin=True)
    assert (status, printed) == (0, f"ran tools/run_in_place.py --wheels=my wheels {command}\n")


@pytest.mark.parametrize("target", ["gpu", "crosscheck"])
@pytest.mark.parametrize("has_plugin", [True, False])
def test_without_a_gpu_nothing_is_installed_or_run(make, target, has_plugin):
    status, printed = make(target, gpus=(), has_plugin=has_plugin)
    assert status == 2 and "finds no GPU" in printed and "ran" not in printed


@pytest.mark.parametrize(
    ("gpus", "extra"),
    [([H100], "cuda13"), ([OLD_DRIVER], "cuda12"), ([H100, V100], "cuda12"), (['"compute_cap" is no field'], "cuda12")],
)
def test_the_driver_and_the_gpus_pick_the_plugin(make, gpus, extra):
    status, printed = make("-n", "gpu", gpus=gpus)
    assert status == 0 and f'".[dev,{extra}]"' in printed and ".venv/bin/python -m op_tests --backend=cuda " in printed


@pytest.mark.parametrize(("wish", "extra"), [("CUDA=cuda12", "cuda12"), ("PINS=jax", "cuda13"), ("VENV=v", "cuda13")])
def test_whoever_asks_for_an_install_gets_one(make, wish, extra):
    printed = make("-n", "gpu", wish, has_plugin=True)[1]
    assert f'".[dev,{extra}]"' in printed and "run_in_place" not in printed


def test_an_environment_never_gets_a_second_plugin(make, tmp_path):
    assert '".[dev,cuda13]"' in make("-n", "sim")[1]
    (tmp_path / ".venv/lib/python3.12/site-packages/jax_cuda12_plugin").mkdir(parents=True)
    assert '".[dev,cuda12]"' in make("-n", "gpu")[1]
    assert '".[dev,offline]"' in make("-n", "sim")[1]


@pytest.mark.parametrize("target", ["sim", "hlo", "offline"])
def test_the_targets_that_need_no_gpu(make, target):
    printed = make("-n", target, "ARGS=--smoke", gpus=())[1]
    assert '".[dev,offline]"' in printed and f"-m op_tests --backend=cuda-{target} --smoke\n" in printed
