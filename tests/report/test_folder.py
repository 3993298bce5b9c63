import shutil
from pathlib import Path

import pytest

import cinn_like as cl
from cinn_like.backends._backend import Environment
from cinn_like.report import ReportWriter, describe_run, read_records, read_run

SAMPLE = Path(__file__).parents[1] / "data/report_v1"
RUN = describe_run(Environment("cpu", "cpu", {"jaxlib": "0.10.2"}), {"seed": 0}, "suite")


def test_the_version_1_sample_opens():
    passed, failed = read_records(SAMPLE)
    assert (passed.op, passed.verdict, passed.symptom) == ("reduce_max", "pass", None)
    assert (failed.verdict, failed.symptom, str(failed.failures[0])) == ("wrong", "lost-nan", failed.message)


def test_the_version_2_sample_opens():
    folder = SAMPLE.with_name("report_v2")
    records = list(read_records(folder))
    assert (read_run(folder)["planned"], read_run(folder)["finished"]) == (len(records), True)
    assert {(r.verdict, r.symptom, r.refused) for r in records} == {
        ("pass", None, False),
        ("pass", None, True),
        ("wrong", "lost-nan", False),
    }


def test_a_run_of_version_1_is_resumed_whole(tmp_path):
    shutil.copytree(SAMPLE, tmp_path, dirs_exist_ok=True)
    later = read_run(SAMPLE) | dict(environment={"XLA_FLAGS": "--any"})
    later["flags"] |= dict(max_elements=2**26)
    ReportWriter(tmp_path, later, resume=True).close()
    assert read_run(tmp_path)["version"] == 2
    assert list(read_records(tmp_path)) == list(read_records(SAMPLE))


def test_utf_16_is_named(tmp_path):
    shutil.copytree(SAMPLE, tmp_path, dirs_exist_ok=True)
    (tmp_path / "results.jsonl").write_text((SAMPLE / "results.jsonl").read_text(), encoding="utf-16")
    with pytest.raises(cl.Error, match=r"UTF-16.*save it as UTF-8"):
        list(read_records(tmp_path))


def test_a_report_is_written_as_it_is_read_and_never_overwritten(tmp_path):
    writer = ReportWriter(tmp_path, RUN)
    for record in read_records(SAMPLE):
        writer.add(record)
    with pytest.raises(cl.Error, match="another run is writing"):
        ReportWriter(tmp_path, RUN, resume=True)
    writer.close()
    with pytest.raises(cl.Error, match="already holds a report"):
        ReportWriter(tmp_path, RUN)
    assert list(read_records(tmp_path)) == list(read_records(SAMPLE))


def test_a_damaged_line_is_named(tmp_path):
    shutil.copytree(SAMPLE, tmp_path, dirs_exist_ok=True)
    with (tmp_path / "results.jsonl").open("a") as results:
        results.write('{"id": "TestRed')
    assert len(list(read_records(tmp_path))) == 2  # torn, as a killed run leaves it
    with (tmp_path / "results.jsonl").open("a") as results:
        results.write("\n")
    with pytest.raises(cl.Error, match=r"results\.jsonl, line 3"):
        list(read_records(tmp_path))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"flags": {"seed": 1}}, "--seed was 0 and is now 1"),
        ({"flags": {"seed": 0, "full": True}}, "--full was null and is now true"),
        ({"versions": RUN["versions"] | {"jaxlib": "0.12.1"}}, 'jaxlib was "0.10.2" and is now "0.12.1"'),
        ({"environment": {"XLA_FLAGS": "--fast"}}, 'XLA_FLAGS was null and is now "--fast"'),
        ({"command": "replay"}, "command was"),
    ],
)
def test_another_run_is_not_resumed(tmp_path, change, cause):
    ReportWriter(tmp_path, RUN).close()
    (tmp_path / "results.jsonl").write_text('{"id": "torn')
    with pytest.raises(cl.Error, match=cause):
        ReportWriter(tmp_path, RUN | change, resume=True)
    assert (tmp_path / "results.jsonl").read_text() == '{"id": "torn'
