import json

import pytest

FUZZ = ["-m", "cinn_like.cli", "fuzz", "--op=abs,negative,reverse", "--jobs=1"]

PLANT = """
import sys
if "cinn_like.worker._serve" in sys.orig_argv:
    from cinn_like.frontend.functions import lowering
    sound = lowering.functions["abs"]
    lowering.functions["abs"] = lambda x: sound(x) + sound(x).dtype.type(1)
"""


@pytest.fixture
def fuzz(python, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(PLANT)
    return lambda *flags: python(*FUZZ, f"--report={tmp_path / 'r'}", *flags, path=tmp_path)


def test_a_run_that_was_cut_short_goes_on_with_its_programs_and_findings(fuzz, results, tmp_path):
    report = tmp_path / "r"
    assert fuzz("--programs=14").returncode == 1
    whole, folders = results(report), sorted(report.glob("findings/*"))
    lines = (report / "results.jsonl").read_text().splitlines(keepends=True)
    kept = max(n for n, line in enumerate(lines) if json.loads(line)["verdict"] == "wrong")
    assert any(json.loads(line)["verdict"] == "wrong" for line in lines[:kept])
    (report / "results.jsonl").write_text("".join(lines[:kept]))

    assert "add --resume" in fuzz("--programs=14").stderr
    assert fuzz("--programs=14", "--resume").returncode == 1
    assert [(each["id"], each["verdict"]) for each in results(report)] == [(x["id"], x["verdict"]) for x in whole]
    assert sorted(report.glob("findings/*")) == folders
    assert "cannot resume" in fuzz("--programs=14", "--resume", "--seed=1").stderr


def test_a_timed_run_whose_time_is_spent_only_tries_its_broken_programs_again(fuzz, results, tmp_path):
    report = tmp_path / "r"
    fuzz("--seconds=1", "--op=negative,reverse")
    first, *others = before = results(report)
    lines = map(json.dumps, [first | dict(verdict="broken"), *others])
    (report / "results.jsonl").write_text("".join(f"{line}\n" for line in lines))
    assert fuzz("--seconds=1", "--op=negative,reverse", "--resume").returncode == 0
    assert [(each["id"], each["verdict"]) for each in results(report)] == [(x["id"], x["verdict"]) for x in before]
