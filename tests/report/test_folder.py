import shutil
from pathlib import Path

import pytest

import cinn_like as cl
from cinn_like.report import ReportWriter, read_records
from cinn_like.xla import Environment

SAMPLE = Path(__file__).parents[1] / "data/report_v1"
CPU = Environment("cpu", "cpu", {"jaxlib": "0.10.2"})


def test_the_version_1_sample_opens():
    assert [(record.op, record.verdict) for record in read_records(SAMPLE)] == [
        ("reduce_max", "pass"),
        ("reduce_max", "wrong"),
    ]


def test_a_report_is_written_as_it_is_read_and_never_overwritten(tmp_path):
    writer = ReportWriter(tmp_path, CPU, {"seed": 0})
    for record in read_records(SAMPLE):
        writer.add(record)
    with pytest.raises(cl.Error, match="already holds a report"):
        ReportWriter(tmp_path, CPU, {"seed": 0})
    assert list(read_records(tmp_path)) == list(read_records(SAMPLE))


def test_a_damaged_line_is_named(tmp_path):
    shutil.copytree(SAMPLE, tmp_path, dirs_exist_ok=True)
    with (tmp_path / "results.jsonl").open("a") as results:
        results.write('{"id": "TestRed')
    with pytest.raises(cl.Error, match=r"results\.jsonl, line 3"):
        list(read_records(tmp_path))
