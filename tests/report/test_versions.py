"""A report says which version of cinn_like made it, and results of two versions never mix unremarked."""

import json
import shutil
from pathlib import Path

import pytest

import cinn_like as cl
from cinn_like.cli import main
from cinn_like.report import ReportWriter, merge, read_records, read_run, write_html

DATA = Path(__file__).parents[1] / "data"
BOTH = f"0.1.0; {cl.__version__}"


def test_the_command_prints_the_version(capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["--version"])
    assert capsys.readouterr().out == f"cinn-like {cl.__version__}\n"


def test_a_report_and_its_page_have_the_version(record, report_of):
    folder = report_of([record("abs")])
    assert json.loads((folder / "run.json").read_text())["cinn_like"] == cl.__version__
    assert f"cinn_like {cl.__version__} · suite" in write_html(folder).read_text()


@pytest.mark.parametrize("name", ["report_v1", "report_v2", "report_v3"])
def test_a_report_that_names_no_version_is_of_the_first(name):
    assert read_run(DATA / name)["cinn_like"] == "0.1.0"


def test_diff_says_when_the_versions_differ(record, report_of, cinn_like):
    old, new = (report_of([record("abs")], run=run) for run in (dict(cinn_like="0.1.0"), {}))
    status, printed = cinn_like("diff", old, new)
    assert status == 0 and f"cinn_like  0.1.0 -> {cl.__version__}" in printed and "different versions" in printed
    _, printed = cinn_like("diff", new, new)
    assert f"by cinn_like {cl.__version__}" in printed and "different versions" not in printed


def test_a_merge_keeps_each_version_once_and_says_that_they_differ(record, report_of, tmp_path):
    old, new = report_of([record("abs")], run=dict(cinn_like="0.1.0")), report_of([record("exp")])
    merged = merge([old, new])
    assert merged.run["cinn_like"] == BOTH and merged.notes == [f"the runs differ in cinn_like: {BOTH}"]
    merged.write(tmp_path)
    assert merge([tmp_path, report_of([record("log")])]).run["cinn_like"] == BOTH


@pytest.mark.parametrize(
    ("then", "verdicts", "kept", "now"),
    [
        ("0.1.0", ["pass", "known"], ["pass"], BOTH),
        ("0.1.0", ["known"], [], cl.__version__),
        (cl.__version__, ["pass", "known"], ["pass", "known"], cl.__version__),
    ],
)
def test_resuming_notes_results_that_it_keeps_of_another_version(record, report_of, then, verdicts, kept, now):
    folder = report_of([record(verdict, verdict) for verdict in verdicts], run=dict(cinn_like=then))
    ReportWriter(folder, read_run(report_of([])), resume=True).close()
    run = read_run(folder)
    assert ([each.verdict for each in read_records(folder)], run["cinn_like"]) == (kept, now)
    assert run["notes"] == (["cinn_like 0.1.0 checked 1 case of this run, by its own bounds"] if now == BOTH else [])


def test_resuming_again_does_not_repeat_that_note(record, report_of):
    folder = report_of([record("abs")], run=dict(cinn_like="0.1.0"))
    for _ in range(2):
        ReportWriter(folder, read_run(report_of([])), resume=True).close()
    run = read_run(folder)
    assert (run["cinn_like"], run["notes"]) == (BOTH, ["cinn_like 0.1.0 checked 1 case of this run, by its own bounds"])


def test_a_resumed_command_prints_that_note(cinn_like, tmp_path):
    cases = shutil.copytree(DATA / "export_v1", tmp_path / "cases")
    command = ["judge", cases, "--jobs=1", f"--report={tmp_path / 'report'}"]
    cinn_like(*command)
    (file := tmp_path / "report/run.json").write_text(
        json.dumps(json.loads(file.read_text()) | dict(cinn_like="0.1.5"))
    )
    status, printed = cinn_like(*command, "--resume")
    assert status == 0 and "note: cinn_like 0.1.5 checked 1 case of this run" in printed
