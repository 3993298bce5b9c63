import json
import shutil
import subprocess
import sysconfig
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from msgspec.structs import replace

import cinn_like as cl
from cinn_like.cli import main
from cinn_like.drivers import ELSEWHERE
from cinn_like.exchange._files import Entry, Manifest, read_answer, read_manifest
from cinn_like.ir import Job
from cinn_like.report import read_run
from cinn_like.worker import Crash

ROOT = Path(__file__).parents[2]
SAMPLE = ROOT / "tests/data/export_v1"
JUDGED_BY_0_1 = ROOT / "tests/data/judged_report_v2"
CASE = "TestBinaryShape.test_add__f32_1__f32_1"


@pytest.fixture
def folder(tmp_path):
    return Path(shutil.copytree(SAMPLE, tmp_path / "cases"))


@pytest.fixture
def judged(folder, tmp_path, results):
    def judge(*flags):
        shutil.rmtree(tmp_path / "report", ignore_errors=True)
        status = main(["judge", str(folder), "--jobs=1", f"--report={tmp_path / 'report'}", *flags])
        return status, {record["id"]: record for record in results(tmp_path / "report")}

    return judge


def test_the_sample_is_what_an_export_writes_and_its_answer_passes(judged, tmp_path):
    assert main(["export", str(tmp_path / "new"), f"--case={CASE}"]) == 0
    for name in ["inputs.txt", "outputs.txt", "input0.bin", "input1.bin"]:
        assert (tmp_path / "new" / CASE / name).read_bytes() == (SAMPLE / CASE / name).read_bytes()
    written, stored = (json.loads((root / CASE / "program.json").read_text()) for root in (tmp_path / "new", SAMPLE))
    assert written == stored | dict(version=2)
    assert read_manifest(tmp_path / "new") == replace(read_manifest(SAMPLE), version=2, cinn_like=cl.__version__)
    x, y, answer = (np.fromfile(SAMPLE / CASE / f"{name}.bin", "<f4") for name in ("input0", "input1", "output0"))
    status, records = judged()
    assert answer == x + y and status == 0
    assert (records[CASE]["verdict"], records[CASE]["stablehlo_ops"]) == ("pass", ["add"])


@pytest.mark.parametrize(
    ("file", "content", "verdict", "symptom", "status"),
    [
        ("output0.bin", np.float32(1e9).tobytes(), "wrong", "wrong-values", 1),
        ("output0.bin", b"", "wrong", "wrong-shape", 1),
        ("output0.bin", b"abc", "wrong", "wrong-dtype", 1),
        ("failed.txt", b"compiling 1\nno pattern \xff", "error", "error", 1),
        ("failed.txt", b"\xef\xbb\xbfrunning 139\r\n", "crash", "segfault", 1),
        ("failed.txt", b"running 124", "timeout", "hang", 1),
        ("failed.txt", b"unsupported\nno add yet", "unsupported", None, 2),
        ("failed.txt", b"it broke", "broken", None, 2),
        ("program.json", b"{", "broken", None, 2),
    ],
)
def test_each_answer_has_its_verdict(judged, folder, file, content, verdict, symptom, status):
    if file == "failed.txt":
        (folder / CASE / "output0.bin").unlink()
    (folder / CASE / file).write_bytes(content)
    found, records = judged()
    assert (found, records[CASE]["verdict"], records[CASE].get("symptom")) == (status, verdict, symptom)


@pytest.mark.parametrize("failure", ["unsupported", "compiling 1", "running 139"])
def test_two_answers_are_a_conflict(judged, folder, failure):
    (folder / CASE / "failed.txt").write_text(failure)
    status, records = judged()
    assert (status, records[CASE]["verdict"]) == (2, "broken")
    assert "has two answers, failed.txt and output0.bin" in records[CASE]["message"]


def test_a_run_that_died_may_have_left_some_of_its_results(folder, program_of):
    job = Job(program_of(lambda b, x: [b.abs(x), b.exp(x)], x=np.ones(1, np.float32)), {})
    (folder / CASE / "failed.txt").write_text("running 139")
    assert isinstance(read_answer(folder / CASE, job), Crash)


def test_every_item_of_case_must_match(folder, capsys):
    assert main(["judge", str(folder), f"--case={CASE},nosuch"]) == 2
    assert "--case=nosuch matches no case" in capsys.readouterr().err


def test_an_export_holds_its_profile_as_the_version_2_sample_does(tmp_path):
    sample, mine, new = SAMPLE.with_name("export_v2"), tmp_path / "mine.toml", tmp_path / "new"
    shutil.copy(sample / "profile.toml", mine)
    assert main(["export", str(new), f"--case={CASE}", f"--profile={mine}"]) == 0
    assert read_manifest(new) == replace(read_manifest(sample), cinn_like=cl.__version__)
    shutil.copy(sample / CASE / "output0.bin", new / CASE)  # which is right only by the profile's budget
    mine.write_text("version = 2")
    assert [main(["judge", str(each)]) for each in (sample, new)] == [0, 0]
    assert main(["judge", str(new), f"--profile={mine}"]) == 1


def test_a_case_with_no_answer_is_no_pass(judged, folder, capsys):
    (folder / CASE / "output0.bin").unlink()
    assert judged() == (2, {})
    assert f"no answer for 1 case, such as {CASE}" in capsys.readouterr().out


def test_a_draft_makes_the_next_judging_green(judged, folder, tmp_path):
    (folder / CASE / "output0.bin").unlink()
    (folder / CASE / "failed.txt").write_text("compiling 1\nerror: no pattern matches")
    judged()
    assert main(["draft", str(tmp_path / "report"), f"--output={tmp_path / 'faults.toml'}"]) == 0
    status, records = judged(f"--known-faults={tmp_path / 'faults.toml'}")
    assert (status, records[CASE]["verdict"]) == (0, "known")


def test_bad_input_is_named_and_nothing_is_overwritten(folder, tmp_path, capsys):
    manifest = json.loads((folder / "cases.json").read_text())
    assert main(["export", str(folder)]) == 2 and "exists; name a new folder" in capsys.readouterr().err
    assert main(["export", str(tmp_path / "new"), "--backend=cpu"]) == 2 and "class" in capsys.readouterr().err
    assert main(["judge", str(tmp_path)]) == 2 and "no finished export" in capsys.readouterr().err
    (folder / "cases.json").write_text(json.dumps(manifest | dict(version=3)))
    assert main(["judge", str(folder)]) == 2 and "it has version 3" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"dtype"', '"dtyp"', "case 1: unknown key `dtyp`; did you mean dtype?"),
        ('"op": "add"', '"op": "add", "verdict": "passed"', "case 1: `verdict` must be one of pass, "),
        ('"seed": 0', '"seed": 0.5', "`flags`: `seed` must be a whole number, not 0.5"),
        ('"full": false, ', "", "`flags`: `full` is missing"),
    ],
)
def test_a_damaged_list_of_cases_is_named(folder, capsys, old, new, cause):
    (file := folder / "cases.json").write_text(file.read_text().replace(old, new))
    assert main(["judge", str(folder)]) == 2
    assert f"cannot read {file}: {cause}" in capsys.readouterr().err


def test_the_digest_of_a_list_of_cases_is_the_one_that_earlier_reports_hold():
    assert read_manifest(SAMPLE).digest == "b9ca19b9076db4c5"
    assert Manifest(2, None, [Entry("a", "b", "c", cl.Verdict.UNSUPPORTED, "why")]).digest == "9b217213a88a9b35"


def test_an_export_that_names_the_default_backend_by_its_old_path_is_judged(judged, folder, capsys):
    old_path = json.loads((JUDGED_BY_0_1 / "run.json").read_text())["flags"]["backend"]
    (file := folder / "cases.json").write_text(file.read_text().replace('"backend": null', f'"backend": "{old_path}"'))
    status, records = judged()
    assert (status, records[CASE]["verdict"]) == (0, "pass")
    assert f"cinn_like 0.1.0 exported these cases, and {cl.__version__} judges them" in capsys.readouterr().out


def test_a_report_that_names_the_default_backend_by_its_old_path_has_no_script(tmp_path, capsys):
    assert read_run(JUDGED_BY_0_1)["flags"]["backend"] == ELSEWHERE
    assert main(["repro", str(JUDGED_BY_0_1), CASE, f"--output={tmp_path / 'script.py'}"]) == 2
    assert "the case ran elsewhere; its exported folder has the module" in capsys.readouterr().err


def test_a_class_gets_its_version_as_bytecode_too(tmp_path):
    assert main(["export", str(tmp_path), f"--case={CASE}", "--backend=tests.drivers.mock_compilers:TellingOfOld"]) == 0
    assert b"StableHLO_v1.0.0" in (tmp_path / CASE / "module.mlirbc").read_bytes()[:40]


@pytest.mark.skipif(find_spec("iree") is None, reason="needs the extra `iree`")
def test_a_shell_loop_with_the_tools_of_iree_gives_the_verdicts_of_a_direct_run(python, results, tmp_path, monkeypatch):
    cases = (
        "TestLayoutDtype.test_reverse__*16*,TestComplexDtype.test_negative__c64*,TestLinalgDtype.test_cholesky__f32*"
    )
    flags = ["--backend=iree", f"--case={cases},TestUnaryValues.test_sin__f32*"]
    python("-m", "op_tests", *flags, "--jobs=1", f"--report={tmp_path / 'direct'}")
    assert main(["export", str(tmp_path / "cases"), *flags, "--jobs=2"]) == 0
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=":")
    subprocess.run([ROOT / "tools/run_exported_with_iree.sh", tmp_path / "cases"], check=True)
    assert main(["judge", str(tmp_path / "cases"), "--jobs=2", f"--report={tmp_path / 'judged'}"]) == 0
    direct, judged = (
        [(r["id"], r["verdict"], r.get("symptom")) for r in results(tmp_path / d)] for d in ("direct", "judged")
    )
    assert direct == judged and {verdict for _, verdict, _ in direct} == {"pass", "known", "unsupported"}
