"""A fault of ours, or of the machine, is never green and never the backend's."""

import json
import os
import signal

import pytest

CLI = ["-m", "cinn_like.cli"]
LINES = [f'--config=paddle.{api}(Tensor([3],"float32"), )' for api in ("abs", "exp", "sin")]
CASES = "--case=TestUnaryDtype.test_abs__f32*,TestUnaryDtype.test_exp__f32*"
COMMANDS = {
    "absl": ["-m", "op_tests.test_unary", CASES],
    "suite": ["-m", "op_tests", "--jobs=2", CASES],
    "fuzz": [*CLI, "fuzz", "--op=abs,exp,negative,sin", "--programs=12", "--jobs=1"],
    "replay": [*CLI, "replay", *LINES, "--jobs=2"],
}

PLANTS = {
    "lowering": """
import sys
if "cinn_like.worker._serve" in sys.orig_argv:
    from cinn_like.frontend.functions import lowering
    lowering.functions["exp"] = lambda x: x.astype("int8")
""",
    "reference": """
from cinn_like.reference import reference
reference.functions["exp"] = lambda x: 1 / 0
""",
    "killed": """
import os, signal
from cinn_like.reference import reference
reference.functions["exp"] = lambda x: os.kill(os.getpid(), signal.SIGKILL)
""",
}

GRID = """
import unittest
from cinn_like.testing import OpTest, cases, f32, main

class TestMine(OpTest):
    fine = cases(ops="abs", x=f32(3))
    large = cases(ops="sin", x=f32(100000, 100000))

    @cases(ops="exp", x=f32(3))
    def raises(self, b, op, x):
        raise KeyError("a typo")

    @cases(ops="cos", x=f32(3))
    def skips(self, b, op, x):
        self.skipTest("not today")

    @cases(ops="log", x=f32(3))
    def judges_one_output(self, b, op, x):
        return [b.fill_constant([99], 1.0), op(b.exp(b.fill_constant([3], 1000.0)))]

    def test_by_hand(self):
        pass

@unittest.skip("not here")
class TestSkipped(OpTest):
    all = cases(ops="tan", x=f32(3))

class TestUnready(OpTest):
    all = cases(ops="erf", x=f32(3))

    def setUp(self):
        raise KeyError("no licence")

if __name__ == "__main__":
    main()
"""


#: absltest has no child to lose. xdist differs from the suite's own pool only in how it loses one.
TRIALS = [(c, p) for c in COMMANDS for p in PLANTS if (c, p) != ("absl", "killed")] + [("xdist", "killed")]
COMMANDS["xdist"] = [*COMMANDS["suite"], "-q"]  # any of pytest's arguments brings it in


@pytest.mark.parametrize(("command", "plant"), TRIALS)
def test_it_costs_one_case_and_the_run_exits_2(python, cinn_like, results, tmp_path, command, plant):
    (tmp_path / "sitecustomize.py").write_text(PLANTS[plant])
    report = tmp_path / "report"
    done = python(*COMMANDS[command], f"--report={report}", path=tmp_path)

    assert done.returncode == 2, done.stdout + done.stderr
    records, run = results(report), json.loads((report / "run.json").read_text())
    assert {record["verdict"] for record in records} == {"pass", "broken"}
    assert all(record["rerun"] for record in records if record["verdict"] == "broken")
    assert (run["planned"], run["finished"]) == (len(records), True)
    assert cinn_like("report", report)[0] == 1
    if plant == "killed" and command != "fuzz":
        assert python(*COMMANDS[command], f"--report={report}", "--resume").returncode == 0
        assert [record["verdict"] for record in results(report)] == ["pass"] * len(records)


@pytest.mark.parametrize("runner", [[], ["-m", "pytest", "-pcinn_like.testing.plugin", "-n1"]], ids=["absl", "xdist"])
def test_every_case_of_a_users_grid_gets_a_record(python, results, tmp_path, runner):
    (tmp_path / "tests").mkdir()
    (tmp_path / "tests/test_mine.py").write_text(GRID)
    done = python(*runner, "tests/test_mine.py", "--report=r", cwd=tmp_path)

    assert done.returncode == 2, done.stdout + done.stderr
    records = {record["op"]: record for record in results(tmp_path / "r")}
    verdicts = dict(abs="pass", sin="broken", exp="broken", cos="skipped", log="broken", tan="skipped", erf="broken")
    assert {op: record["verdict"] for op, record in records.items()} == verdicts
    assert "a typo" in records["exp"]["message"]
    assert "--max-elements raises it" in records["sin"]["message"]
    assert "judges too little" in records["log"]["message"]
    assert records["exp"]["rerun"] == "python tests/test_mine.py --case=TestMine.test_exp__raises__f32_3"
    assert json.loads((tmp_path / "r/run.json").read_text()).items() >= dict(planned=7, finished=True).items()


def small_files(only_in=None, size=1500):
    """As on a full disk, a write fails."""
    condition = f"{only_in!r} in sys.orig_argv" if only_in else "True"
    limit = f"resource.setrlimit(resource.RLIMIT_FSIZE, ({size}, {size}))"
    return f"import resource, sys\nsys.dont_write_bytecode = True\nif {condition}: {limit}"


@pytest.mark.parametrize("runner", [["-m", "op_tests.test_unary"], ["-m", "op_tests", "--jobs=2"]])
def test_a_full_disk_is_one_line(python, cinn_like, tmp_path, runner):
    (tmp_path / "sitecustomize.py").write_text(small_files(size=3000))
    done = python(*runner, "--case=TestUnaryShape.test_abs", f"--report={tmp_path / 'r'}", path=tmp_path)
    output = done.stdout + done.stderr
    assert (done.returncode, output.count("error: cannot write"), "Traceback" in output) == (2, 1, False), output
    assert cinn_like("report", tmp_path / "r")[0] == 1


@pytest.mark.parametrize("only_in", [None, "cinn_like.worker._serve"])
def test_a_dump_that_cannot_be_written_ends_the_run(python, tmp_path, only_in):
    (tmp_path / "sitecustomize.py").write_text(small_files(only_in, size=100))
    done = python(*CLI, "replay", *LINES, "--jobs=1", f"--dump={tmp_path / 'd'}", path=tmp_path)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert done.stderr.startswith("error: cannot write")


def test_ctrl_c_is_one_line_and_leaves_an_unfinished_report(cinn_like, start_python, wait_until, tmp_path):
    with (tmp_path / "log").open("w") as log:
        top = start_python(*CLI, "fuzz", "--op=abs", "--seconds=600", "--jobs=1", f"--report={tmp_path}", stdout=log)
    wait_until(lambda: (tmp_path / "results.jsonl").exists() and (tmp_path / "results.jsonl").stat().st_size)
    os.killpg(top.pid, signal.SIGINT)
    assert top.wait() == 130
    assert "Traceback" not in (tmp_path / "log").read_text()
    assert cinn_like("report", tmp_path)[0] == 1


def test_an_exception_in_triage_keeps_the_failure_and_the_run(python, results, tmp_path):
    plant = PLANTS["lowering"].replace('x.astype("int8")', "x * x + 7")
    plant += "else:\n    from cinn_like.triage import _triage\n    _triage.STEPS = [lambda _: 1 / 0]"
    (tmp_path / "sitecustomize.py").write_text(plant)
    assert python(*COMMANDS["fuzz"], f"--report={tmp_path}", path=tmp_path).returncode == 2
    broken = [record for record in results(tmp_path) if record["verdict"] == "broken"]
    assert len(results(tmp_path)) == 12
    assert broken and all("ZeroDivisionError" in r["message"] and "elements differ" in r["message"] for r in broken)
