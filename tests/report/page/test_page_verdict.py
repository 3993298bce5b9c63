"""The top of the page: it is green only for a whole run that exits 0, and counts all that was not checked."""

import pytest

from cinn_like.report import SUITE, Summary, merge, read_records

TOP = """
    seen.top = texts("h1, #objection, #not-checked");
    seen.isGreen = page.querySelector("header").dataset.green === "true";
    seen.looksGreen = page.title.startsWith("No failure") && !all("h1 em").length;
"""
CUT_OFF = dict(planned=9723, finished=False)


@pytest.mark.parametrize(
    ("verdicts", "run", "top"),
    [
        (["pass"], {}, ["No failure in 1 case"]),
        (["pass", "unsupported"], {}, ["No failure in 2 cases, but 1 was not checked", "Not checked: 1 unsupported."]),
        (["pass"] * 3, CUT_OFF, ["Incomplete: stopped after 3 of 9,723 cases."]),
        (["pass", "crash"], CUT_OFF, ["Incomplete: stopped after 2 of 9,723 cases. 1 failed in 2 cases"]),
        (["pass", "broken"], {}, ["1 was not checked in 2 cases", "Not checked: 1 broken."]),
        (["pass", "inconclusive"], {}, ["1 was not checked in 2 cases", "Not checked: 1 inconclusive."]),
        (["unsupported"], {}, ["Nothing was checked in 1 case", "Not checked: 1 unsupported."]),
        (
            ["pass", "unchecked", "unsupported"],
            {},
            ["2 were not checked in 3 cases", "Not checked: 1 unchecked, 1 unsupported."],
        ),
    ],
)
def test_the_page_is_green_only_if_the_run_is(browse, record, report_of, verdicts, run, top):
    folder = report_of([record("exp", verdict, name=n) for n, verdict in enumerate(verdicts)], run=run)
    summary = Summary(SUITE, read_records(folder))
    objections = [f"The run fails: {summary.objection}."] if summary.objection else []
    is_green = not summary.exit_status and not run
    assert is_green == top[0].startswith("No failure")
    assert browse(folder, TOP) == dict(top=[top[0], *objections, *top[1:]], isGreen=is_green, looksGreen=is_green)


@pytest.mark.parametrize(
    ("cases", "heading"), [(0, "Nothing was checked in 0 cases"), (1, "No value was judged in 1 case")]
)
def test_a_run_with_no_element_does_not_look_green(browse, record, report_of, cases, heading):
    seen = browse(report_of([record("exp", judged=0)] * cases), TOP)
    assert (seen["top"][0], seen["looksGreen"]) == (heading, False)


def test_one_shard_is_whole_as_a_run_and_incomplete_as_a_merge(browse, record, report_of, cinn_like, tmp_path):
    shard = report_of([record("exp")], shard="0/2")
    assert browse(shard, TOP)["top"] == ["No failure in 1 case of shard 0/2"]
    assert cinn_like("report", shard, f"--output={tmp_path / 'half'}")[0] == 1
    expected = dict(top=["Incomplete: shard 1/2 is missing."], isGreen=False, looksGreen=False)
    assert browse(tmp_path / "half", TOP) == expected
    assert cinn_like("report", tmp_path / "half")[0] == 1

    merge([tmp_path / "half", report_of([record("log")], shard="1/2")]).write(tmp_path / "whole")
    assert browse(tmp_path / "whole", TOP) == dict(top=["No failure in 2 cases"], isGreen=True, looksGreen=True)
