"""`cinn-like report`, on made-up folders."""

import dataclasses
import json

import pytest

from cinn_like.cli import main
from cinn_like.report import Record


def record(op, dtype="float32", verdict="pass", group="TestMineValues", **fields):
    defaults = dict(ops=[op], inputs=[], message="", seconds=0.5)
    return Record(id=f"{group}.test_{op}", op=op, dtype=dtype, verdict=verdict, **defaults | fields)


@pytest.fixture
def report(tmp_path, capsys):
    """Gives the exit status, and the words of each line of each paragraph."""

    def run(records, *flags):
        (tmp_path / "run.json").write_text('{"version": 1}')
        (tmp_path / "results.jsonl").write_text("".join(json.dumps(dataclasses.asdict(r)) + "\n" for r in records))
        status = main(["report", str(tmp_path), *flags])
        paragraphs = capsys.readouterr().out.split("\n\n")
        return status, [[" ".join(line.split()) for line in paragraph.splitlines()] for paragraph in paragraphs]

    return run


def test_seconds_are_summed_by_op(report):
    status, (counts, slowest) = report([record("exp", seconds=2), *[record("add", verdict="known", seconds=1.5)] * 2])
    assert status == 0
    assert counts[0].startswith("3 cases: 1 pass, 0 wrong")
    assert slowest[1:] == ["add 3.0 2", "exp 2.0 1"]


@pytest.mark.parametrize("verdict", ["wrong", "error", "crash", "timeout", "fixed"])
def test_a_failure_is_shown_and_fails(report, verdict):
    status, (_, failures, _) = report([record("exp"), record("add", verdict=verdict, message="what\nwhere")])
    assert (status, failures) == (1, [f"{verdict} TestMineValues.test_add", "what", "where"])


def test_ulps_are_the_worst_of_passing_cases_of_one_op(report):
    records = [
        record("exp", worst_ulps=2.0),
        record("exp", worst_ulps=1.0),
        record("exp", "float16", worst_ulps=0.0),
        record("exp", verdict="known", worst_ulps=9.0),
        record("exp", ops=["exp", "cast"], worst_ulps=9.0),
        record("exp", group="TestMineGrad", worst_ulps=9.0),
        record("cast", "int32", worst_ulps=1.0),
        record("equal"),
    ]
    _, (*_, table) = report(records, "--ulps")
    assert table == ["Worst error in ULP float16 bfloat16 float32 float64", "exp 0 - 2 -"]


def test_an_empty_report_is_no_error(report):
    status, (counts, table) = report([], "--ulps")
    assert status == 0
    assert counts[0].startswith("0 cases")
    assert "no passing case" in table[0]


def test_a_folder_without_a_report_is_one_line(tmp_path, capsys):
    assert main(["report", str(tmp_path)]) == 2
    printed = capsys.readouterr()
    assert (printed.out, printed.err.count("\n")) == ("", 1)
    assert "run.json" in printed.err
