"""`cinn-like report`, of one folder and of several."""

from pathlib import Path

import pytest

from cinn_like.checking import Failure, Symptom
from cinn_like.report import read_records, read_run


def paragraphs(printed):
    return [[" ".join(line.split()) for line in paragraph.splitlines()] for paragraph in printed.split("\n\n")]


def test_seconds_are_summed_by_op(record, report_of, cinn_like):
    records = [record("exp", seconds=2), *[record("add", "known", name=name, seconds=1.5) for name in "ab"]]
    status, printed = cinn_like("report", report_of(records))
    slowest, counts = paragraphs(printed)
    assert status == 0
    assert counts[0].startswith("3 cases: 1 pass, 0 wrong")
    assert slowest[1:] == ["add 3.0 2", "exp 2.0 1"]


@pytest.mark.parametrize(
    "verdict", ["wrong", "error", "crash", "timeout", "unfused", "fixed", "malformed", "inconclusive", "broken"]
)
def test_a_failure_is_shown_and_fails(record, report_of, cinn_like, verdict):
    failure = record("add", verdict, "what\n\x1b[2Jwhere\ud800", rerun="again")
    status, printed = cinn_like("report", report_of([record("exp"), failure]))
    assert status == 1
    assert paragraphs(printed)[0] == [f"{verdict} {failure.id}", "what", r"\x1b[2Jwhere\ud800", "rerun: again"]


def test_ulps_are_the_worst_of_passing_cases_of_one_op(record, report_of, cinn_like):
    records = [
        record("exp", worst_ulps=2.0),
        record("exp", worst_ulps=1.0),
        record("exp", dtype="float16", worst_ulps=0.0),
        record("exp", "known", worst_ulps=9.0),
        record("exp", ops=["exp", "cast"], worst_ulps=9.0),
        record("exp", group="TestMineGrad", worst_ulps=9.0),
        record("cast", dtype="int32", worst_ulps=1.0),
        record("equal"),
    ]
    _, table, _ = paragraphs(cinn_like("report", report_of(records), "--ulps")[1])
    assert table == ["Worst error in ULP float16 bfloat16 float32 float64", "exp 0 - 2 -"]


def test_an_empty_report_opens_and_is_not_green(report_of, cinn_like, tmp_path):
    status, printed = cinn_like("report", report_of([]), "--ulps", "--output", tmp_path)
    table, counts = paragraphs(printed)
    assert (status, counts[0]) == (2, "error: nothing was judged")
    assert counts[1].startswith("0 cases")
    assert "no passing case" in table[0]


def test_a_folder_without_a_report_is_one_line(cinn_like, tmp_path):
    status, printed = cinn_like("report", tmp_path)
    assert (status, printed.count("\n")) == (2, 1)
    assert "run.json" in printed


def test_shards_merge_into_a_report_like_any_other(record, report_of, cinn_like, tmp_path):
    records = [record("exp"), record("add", "wrong")]
    shards = [report_of([each], shard=f"{index}/2") for index, each in enumerate(records)]
    merged = cinn_like("report", *shards, "--output", tmp_path)
    assert "note" not in merged[1]
    assert cinn_like("report", tmp_path) == merged
    assert list(read_records(tmp_path)) == records
    assert read_run(tmp_path)["flags"]["shard"] is None
    assert records[1].id in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_a_missing_shard_fails_a_merge_until_it_is_added(record, report_of, cinn_like, tmp_path):
    first, second, third = (report_of([record(f"op{index}")], shard=f"{index}/3") for index in range(3))
    assert cinn_like("report", first)[0] == 0
    status, printed = cinn_like("report", first, third, "--output", tmp_path)
    assert (status, paragraphs(printed)[-2]) == (1, ["note: shards are missing: 1/3"])
    assert cinn_like("report", tmp_path)[0] == 1
    assert cinn_like("report", tmp_path, second)[0] == 0


def test_shards_of_different_selections_do_not_complete_each_other(report_of, cinn_like):
    assert cinn_like("report", report_of([], shard="0/2", op=["exp"]), report_of([], shard="1/2", op=["add"]))[0] == 1


@pytest.mark.parametrize("verdicts", [("pass", "crash"), ("crash", "pass"), ("fixed", "crash"), ("known", "crash")])
def test_a_case_in_two_runs_counts_once_with_its_worst_verdict(record, report_of, cinn_like, verdicts):
    status, printed = cinn_like("report", *(report_of([record("exp"), record("add", v)]) for v in verdicts))
    assert status == 1
    assert "2 cases: 1 pass, 0 wrong, 0 error, 1 crash" in printed
    assert "2 cases ran more than once" in printed
    assert "disagree on 1 case" in printed


@pytest.mark.parametrize(
    ("other", "cause"),
    [
        (dict(jaxlib="0.12.1"), "jaxlib is 0.10.2 in"),
        (dict(backend="cuda"), "backend is cpu in"),
        (dict(command="replay"), "command is suite in"),
        (dict(run=dict(environment={"XLA_FLAGS": "--fast"})), "XLA_FLAGS is not set in"),
        (dict(seed=1), "seed is 0 in"),
        (dict(xla_option=["a=b"]), "--xla-option is not set in"),
    ],
)
def test_runs_that_tested_different_things_are_not_merged(report_of, cinn_like, tmp_path, other, cause):
    status, printed = cinn_like("report", report_of([]), report_of([], **other), "--output", tmp_path)
    assert status == 2
    assert cause in printed
    assert not list(tmp_path.iterdir())


def test_lesser_differences_are_noted(record, report_of, cinn_like):
    cards = enumerate(["H100", "H200"])
    fuzzed = [report_of([record("exp")], command="fuzz", seed=seed, device=card) for seed, card in cards]
    status, printed = cinn_like("report", *fuzzed)
    assert status == 0
    assert paragraphs(printed)[-2] == [
        "note: the runs differ in device: H100; H200",
        "note: the runs differ in seed: 0; 1",
    ]


@pytest.mark.parametrize("lost", ["unsupported", "unchecked", "skipped"])
def test_a_pass_in_one_run_does_not_hide_its_loss_in_another(record, report_of, cinn_like, lost):
    status, printed = cinn_like("report", report_of([record("exp")]), report_of([record("exp", lost)]))
    assert status == 2 and "0 pass" in printed


def test_a_report_is_never_overwritten(record, report_of, cinn_like):
    first, second = report_of([record("exp")]), report_of([record("add")])
    before = {file: file.read_bytes() for file in first.iterdir()}
    assert cinn_like("report", first, second, "--output", first)[0] == 2
    assert {file: file.read_bytes() for file in first.iterdir()} == before


def test_the_merged_version_1_sample_opens(cinn_like):
    status, printed = cinn_like("report", Path(__file__).parents[1] / "data/merged_report_v1")
    assert status == 1
    assert "shards are missing: 2/3" in printed and "2 cases: 2 pass" in printed


@pytest.mark.parametrize(
    ("run", "words"),
    [
        (dict(planned=28, finished=False), "stopped after 1 of 28 cases"),
        (dict(planned=28, finished=True), "stopped after 1 of 28 cases"),
        (dict(planned=None, finished=False), "stopped after 1 case, before its end"),
    ],
)
def test_an_unfinished_run_fails_alone_and_in_any_merge(record, report_of, cinn_like, tmp_path, run, words):
    killed = report_of([record("exp")], run=run, shard="1/2")
    status, printed = cinn_like("report", killed)
    assert status == 1 and words in printed
    assert cinn_like("report", report_of([record("add")], shard="0/2"), killed, "--output", tmp_path)[0] == 1
    assert (cinn_like("report", tmp_path)[0], read_run(tmp_path)["finished"]) == (1, False)


def test_a_missing_shard_is_named_so_that_it_can_be_run_however_one_counts(report_of, cinn_like):
    assert "shards are missing: 3/3" in cinn_like("report", *(report_of([], shard=f"{n}/3") for n in (1, 2)))[1]


def test_shards_complete_each_other_whatever_the_order_of_their_ops(record, report_of, cinn_like):
    empty = report_of([], shard="0/2", op=["exp", "add"])
    assert cinn_like("report", empty)[0] == 0
    assert cinn_like("report", empty, report_of([record("exp")], shard="1/2", op=["add", "exp"]))[0] == 0
    assert cinn_like("report", empty, report_of([], shard="1/2", op=["add", "exp"]))[0] == 2


def test_a_merge_of_fuzz_runs_loses_no_program_and_no_finding(record, report_of, cinn_like, tmp_path):
    def fuzzed(**flags):
        finding = dict(cause="cause", ops=["exp"], program="exp(f32[])", folder="cause")
        failed = record("exp", "wrong", id="Fuzz.any_0", finding=finding)
        folder = report_of([failed], command="fuzz", run=dict(coverage=f"covered by {flags}"), **flags)
        (folder / "findings/cause").mkdir(parents=True)
        (folder / "findings/cause/repro.py").write_text(str(flags))
        return folder

    settings = [dict(seed=1), dict(seed=3), dict(seed=3, op=["exp"])]
    assert "3 cases: 0 pass, 3 wrong" in cinn_like("report", *(fuzzed(**s) for s in settings), "--output", tmp_path)[1]
    scripts = [tmp_path / "findings" / each.finding["folder"] / "repro.py" for each in read_records(tmp_path)]
    assert [script.read_text() for script in scripts] == list(map(str, settings))
    assert all(str(each) in (tmp_path / "coverage.txt").read_text() for each in settings)
    assert "3 cases: 0 pass, 3 wrong" in cinn_like("report", tmp_path, fuzzed(seed=1))[1]


def test_a_replayed_line_of_one_op_has_its_ulps(record, report_of, cinn_like):
    line = record("paddle.exp", ops=["exp"], config="paddle.exp(...)", worst_ulps=2.0)
    assert "paddle.exp - - 2 -" in paragraphs(cinn_like("report", report_of([line], command="replay"), "--ulps")[1])[1]


def test_an_imprecise_failure_has_its_ulps_and_a_plainly_wrong_one_has_none(record, report_of, cinn_like):
    records = [
        record("sinh", "wrong", worst_ulps=496.0, failures=[Failure(Symptom.IMPRECISE)]),
        record("sinh", "wrong", worst_ulps=1e7, failures=[Failure(Symptom.WRONG_VALUES)]),
    ]
    assert "sinh - - 496 -" in " ".join(cinn_like("report", report_of(records), "--ulps")[1].split())
