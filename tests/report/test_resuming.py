"""`--resume`, `repro` and a merge go by what files hold, and not by their names."""

import json
import shutil
import tomllib
from pathlib import Path

import numpy as np
import pytest
import tomli_w

from cinn_like.report import read_records, read_run

DATA = Path(__file__).parents[1] / "data"
CASE = "TestBinaryShape.test_add__f32_1__f32_1"
MODULE = """func.func @main(%a: tensor<3xf32>, %b: tensor<3xf32>) -> tensor<3xf32> {
  %0 = stablehlo.subtract %a, %b : tensor<3xf32>
  return %0 : tensor<3xf32>
}
"""
BUDGET = 'version = 2\n[[budget]]\nops = ["add", "subtract"]\ndtypes = ["float32"]\nulps = 60\n'
FAULT = f"""version = 2
[[fault]]
name = "mine"
cases = ["{CASE}"]
backend = "elsewhere"
jaxlib = ">0"
verdict = "wrong"
reason = "Why."
"""
SLIGHTLY_OFF = """
from cinn_like.drivers.interpreter import Interpreter


class Mine(Interpreter):
    name = "mine"

    def compile(self, module):
        if "stablehlo.subtract" in module:
            return lambda arrays: [(arrays[0] - arrays[1]) * 1.000002]
        return super().compile(module)
"""
X, Y = np.float32([1, 2, 3]), np.float32([5, 7, 9])


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("a.mlir", "b.mlir"):
        Path(name).write_text(MODULE)
    np.savez("in.npz", X, Y)
    np.savez("out.npz", X - Y)
    Path("p.toml").write_text(BUDGET)
    shutil.copytree(DATA / "export_v1", "ex")


@pytest.fixture
def check(cinn_like):
    return lambda *arguments: cinn_like("check", "--backend=cpu", "--jobs=1", "--report=r", *arguments)


@pytest.fixture
def judge(cinn_like):
    return lambda *arguments: cinn_like("judge", "--jobs=1", "--report=r", *arguments)


def verdicts():
    return {record.id: record.verdict for record in read_records(Path("r"))}


def save_as_windows_does(name):
    Path(name).write_text(Path(name).read_text(), encoding="utf-8-sig", newline="\r\n")


def move_the_answer(folder, by):
    answer = Path(folder, CASE, "output0.bin")
    (np.fromfile(answer, "<f4") * np.float32(1 + by)).tofile(answer)


def rewrite_run(without=(), **fields):
    run = json.loads(Path("r/run.json").read_text()) | fields
    Path("r/run.json").write_text(json.dumps({key: value for key, value in run.items() if key not in without}))


def keep_lines(count):
    lines = Path("r/results.jsonl").read_text().splitlines(keepends=True)
    Path("r/results.jsonl").write_text("".join(lines[:count]))


def make_version_2():
    rewrite_run(without=("profile", "digests"), version=2)
    records = [json.loads(line) for line in Path("r/results.jsonl").read_text().splitlines()]
    lines = (json.dumps({key: value for key, value in each.items() if key != "digests"}) for each in records)
    Path("r/results.jsonl").write_text("\n".join(lines) + "\n")


def test_a_module_that_has_changed_is_checked_again_even_if_it_is_not_named(check):
    assert check("a.mlir", "b.mlir")[0] == 0
    Path("a.mlir").write_text("junk")
    assert check("b.mlir", "--resume")[0] == 2
    assert verdicts() == {"a.mlir": "malformed", "b.mlir": "pass"}
    Path("a.mlir").write_text(MODULE)
    assert check("a.mlir", "b.mlir", "--resume")[0] == 0
    assert verdicts() == {"a.mlir": "pass", "b.mlir": "pass"} and read_run(Path("r"))["finished"]


def test_files_that_were_only_moved_or_saved_another_way_have_not_changed(check):
    check("a.mlir", "--inputs=in.npz", "--profile=p.toml")
    before = Path("r/results.jsonl").read_text()
    Path("moved.toml").write_text(f"# Mine\n{BUDGET}")
    np.savez_compressed("moved.npz", arg1=Y, arg0=X.astype(">f4"))
    for name in ("a.mlir", "moved.toml"):
        save_as_windows_does(name)
    status, printed = check("a.mlir", "--inputs=moved.npz", "--profile=moved.toml", "--resume")
    assert status == 0 and "resuming: 1 cases are done\n" in printed
    assert Path("r/results.jsonl").read_text() == before
    assert read_run(Path("r"))["flags"]["inputs"] == "moved.npz"


@pytest.mark.parametrize(("flag", "file", "arrays"), [("inputs", "in.npz", [Y, X]), ("outputs", "out.npz", [0 * X])])
def test_other_arrays_are_another_run(check, flag, file, arrays):
    arguments = ["a.mlir", "--inputs=in.npz", "--outputs=out.npz"]
    assert check(*arguments)[0] == 0
    np.savez(file, *arrays)
    status, printed = check(*arguments, "--resume")
    assert status == 2 and f"the content of --{flag}={file} is not what the run began with" in printed


def test_an_interrupted_check_can_be_finished(check, cinn_like):
    check("a.mlir", "b.mlir")
    keep_lines(1)
    rewrite_run(finished=False, unfinished=["a.mlir", "b.mlir"])
    assert "unfinished: resume with b.mlir too" in check("a.mlir", "--resume")[1]
    assert "unfinished" not in check("a.mlir", "b.mlir", "--resume")[1]
    assert cinn_like("report", "r")[0] == 0


@pytest.mark.parametrize("limit", ["--max-elements=2", "--max-memory=1e-9"])
def test_a_module_that_was_too_large_is_tried_again(check, limit):
    assert f"{limit.partition('=')[0]} raises it" in check("a.mlir", limit)[1]
    assert verdicts() == {"a.mlir": "inconclusive"}
    assert check("a.mlir", "--resume")[0] == 0


@pytest.mark.parametrize(("flag", "text"), [("--profile", BUDGET), ("--known-faults", FAULT)], ids=["budget", "fault"])
def test_an_excuse_that_was_deleted_does_not_live_on(judge, flag, text):
    move_the_answer("ex", 2e-6)
    Path("mine.toml").write_text(text)
    assert judge("ex", f"{flag}=mine.toml")[0] == 0
    save_as_windows_does("mine.toml")
    assert judge("ex", f"{flag}=mine.toml", "--resume")[0] == 0
    Path("mine.toml").write_text("version = 2")
    status, printed = judge("ex", f"{flag}=mine.toml", "--resume")
    assert status == 2 and f"the content of {flag}=mine.toml is not what the run began with" in printed


def test_pins_in_a_file_of_their_own_count_among_the_known_faults(judge, cinn_like):
    move_the_answer("ex", 1)
    judge("ex", "--report=first")
    cinn_like("draft", "first", "--output=drafted.toml")
    drafted = tomllib.loads(Path("drafted.toml").read_text())
    (fault,), pins = drafted["fault"], Path("pins/elsewhere.toml")
    pins.parent.mkdir()
    pins.write_text(tomli_w.dumps({fault["name"]: fault.pop("pins")}))
    Path("mine.toml").write_text(tomli_w.dumps(drafted | dict(pins="pins")))
    assert judge("ex", "--known-faults=mine.toml")[0] == 0
    pins.write_text(pins.read_text().replace(CASE, f"{CASE}0"))
    assert "is not what the run began with" in judge("ex", "--known-faults=mine.toml", "--resume")[1]


def test_other_answers_are_judged_again(judge):
    assert judge("ex")[0] == 0
    shutil.copytree("ex", "ex2")
    assert "resuming: 1 cases are done\n" in judge("ex2", "--resume")[1]
    move_the_answer("ex2", 1)
    assert (judge("ex2", "--resume")[0], verdicts()) == (1, {CASE: "wrong"})
    Path("ex2", CASE, "output0.bin").unlink()
    assert (judge("ex2", "--resume")[0], verdicts(), read_run(Path("r"))["finished"]) == (2, {}, False)
    assert (judge("ex", "--resume")[0], verdicts(), read_run(Path("r"))["finished"]) == (0, {CASE: "pass"}, True)


def test_an_export_of_other_cases_is_another_run(judge):
    judge("ex")
    Path("ex/cases.json").write_text(Path("ex/cases.json").read_text().replace('"op": "add"', '"op": "sum"'))
    assert "the export is not what the run began with" in judge("ex", "--resume")[1]


def test_replay_keeps_a_line_that_moved_and_drops_one_that_is_gone(cinn_like):
    def replay(*lines, more=()):
        Path("calls.txt").write_text("\n".join(lines))
        status, _ = cinn_like("replay", "calls.txt", "--backend=cpu", "--jobs=1", "--report=r", *more)
        return status, {each.origin: (each.op, each.verdict) for each in read_records(Path("r"))}

    first, second, third = (f'paddle.{api}(Tensor([2],"float32"), )' for api in ("abs", "exp", "sin"))
    assert replay(first, second, "paddle.cos(")[0] == 2
    rewrite_run(finished=False, planned=9, unfinished=["calls.txt"])
    expected = {"calls.txt:1": ("paddle.sin", "pass"), "calls.txt:2": ("paddle.abs", "pass")}
    assert replay(third, first, more=["--resume"]) == (0, expected)
    assert cinn_like("report", "r")[0] == 0
    assert not Path("r/api_config_malformed.txt").exists()


def test_repro_uses_the_reports_own_profile(check, cinn_like):
    Path("mine.py").write_text(SLIGHTLY_OFF)
    assert check("a.mlir", "--inputs=in.npz", "--backend=mine:Mine", "--profile=p.toml")[0] == 0
    Path("p.toml").unlink()
    status, printed = cinn_like("repro", "r", "a.mlir", "--output=with.py")
    assert status == 0 and "differ" not in printed
    rewrite_run(profile="version = 2")
    assert "3 of 3 elements differ" in cinn_like("repro", "r", "a.mlir", "--output=without.py")[1]


def test_draft_repeats_the_reports_own_profile(judge, cinn_like):
    move_the_answer("ex", 1e-5)
    assert judge("ex", "--profile=p.toml")[0] == 1
    Path("p.toml").unlink()
    assert cinn_like("draft", "r", "--output=faults.toml", "--budgets=new.toml")[0] == 0
    assert "subtract" in Path("new.toml").read_text()


def test_repro_refuses_a_module_or_inputs_that_have_changed(check, cinn_like):
    check("a.mlir", "b.mlir", "--inputs=in.npz")
    Path("a.mlir").write_text(MODULE.replace("subtract", "add"))
    np.savez("in.npz", Y, X)
    assert cinn_like("repro", "r", "a.mlir") == (2, "error: a.mlir has changed since the run; check it again\n")
    status, printed = cinn_like("repro", "r", "b.mlir")
    assert status == 2 and "in.npz does not hold the inputs" in printed
    assert not list(Path().glob("repro_*"))


def test_repro_of_an_old_report_needs_its_profile_and_says_what_it_cannot_tell(check, cinn_like):
    check("a.mlir", "--profile=p.toml")
    make_version_2()
    Path("p.toml").rename("moved.toml")
    status, printed = cinn_like("repro", "r", "a.mlir")
    assert status == 2 and "p.toml, is not there; say where it is with --profile" in printed
    status, printed = cinn_like("repro", "r", "a.mlir", "--profile=moved.toml")
    assert status == 0 and "too old to tell whether these have changed since: moved.toml, a.mlir" in printed


def test_an_old_run_is_resumed_only_as_far_as_its_files_can_be_compared(check):
    check("a.mlir", "--inputs=in.npz")
    make_version_2()
    assert "too old to tell whether the content of --inputs" in check("a.mlir", "--inputs=in.npz", "--resume")[1]
    shutil.rmtree("r")
    check("a.mlir")
    make_version_2()
    Path("a.mlir").write_text("junk")
    assert (check("a.mlir", "--resume")[0], verdicts()) == (2, {"a.mlir": "malformed"})


def test_a_merge_compares_the_content_of_profiles(cinn_like, judge):
    def run(folder, file, text):
        Path(file).write_text(text)
        judge("ex", f"--profile={file}", f"--report={folder}")

    run("first", "p.toml", BUDGET)
    run("moved", "q.toml", f"# Mine\n{BUDGET}")
    run("edited", "p.toml", BUDGET.replace("60", "61"))
    judge("ex", "--report=without")
    status, printed = cinn_like("report", "first", "moved", "--output=whole")
    assert status == 0 and "differ" not in printed and "ulps = 60" in read_run(Path("whole"))["profile"]
    for other in ("edited", "without"):
        status, printed = cinn_like("report", "whole", other)
        assert status == 2 and f"whole and {other} were judged by different profiles" in printed
    assert "digest of the profile" in cinn_like("diff", "first", "edited")[1]
