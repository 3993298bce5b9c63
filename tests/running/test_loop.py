"""`run_all`, on tasks that reach no backend."""

import json
import os
from dataclasses import dataclass

import pytest

from cinn_like.checking import Result, Verdict
from cinn_like.running import CaseRunner, Recorder, RunFlags, Task, TaskOutcome, _loop, run_all


@dataclass(frozen=True)
class Skipping(Task):
    def prepare(self, runner):
        if self.id == "interrupts":
            raise KeyboardInterrupt
        if self.id == "raises":
            raise ValueError("planted")
        return TaskOutcome(None, Result(Verdict.SKIPPED), dict(origin=str(os.getpid())))


def runner_with(**flags):
    return CaseRunner(RunFlags("cpu", no_known_faults=True, **flags))


def test_a_task_returns_its_fields_and_an_exception_costs_only_its_case():
    kept = []
    run_all(map(Skipping, ["raises", "a"]), 2, runner_with(), 1, keep=lambda *each: kept.append(each))
    (_, broken, _), (task, record, outcome) = kept
    assert broken.verdict == "broken" and "planted" in broken.message
    assert (task, record.origin, outcome.result.verdict) == (Skipping("a"), str(os.getpid()), "skipped")


@pytest.mark.parametrize(
    ("jobs", "count", "isolated", "children"),
    [(4, 9, False, [4]), (4, 2, False, [2]), (4, None, False, [4]), (4, 1, False, []), (1, 9, True, [1])],
)
def test_there_are_no_more_children_than_tasks_and_none_for_one_worker(monkeypatch, jobs, count, isolated, children):
    asked = []
    monkeypatch.setattr(_loop, "in_children", lambda tasks, _, workers: asked.append(workers) or (x for x in tasks))
    run_all([], count, None, jobs, isolated=isolated)
    assert asked == children


def test_an_interrupted_run_sums_up_and_leaves_an_unfinished_report(tmp_path, capsys):
    recorder = Recorder(runner := runner_with(report=str(tmp_path)))
    recorder.plan(3)
    with pytest.raises(KeyboardInterrupt):
        run_all(map(Skipping, ["a", "interrupts", "b"]), 3, runner, 1, recorder, sum_up=lambda: "so far")
    assert capsys.readouterr().out.startswith("so far\nunfinished: stopped after 1 of 3 cases\n")
    assert json.loads((tmp_path / "run.json").read_text())["finished"] is False
    assert (tmp_path / "report.html").exists()
