"""A run of the fuzzer. The parent plans and keeps the records; each child grows, checks and investigates programs."""

import contextlib
import dataclasses
import itertools
import math
import shlex
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from cinn_like.checking import FAILING, Result, Verdict
from cinn_like.ir import Error, Job, require
from cinn_like.ops import OPS, find_op
from cinn_like.report import write_coverage
from cinn_like.running import (
    LIST,
    CaseRunner,
    Recorder,
    RunFlags,
    Task,
    flag,
    non_negative,
    positive,
    run_tasks,
    seconds,
)
from cinn_like.triage import Finding, Findings, investigate
from ._coverage import Coverage, Edge, edges_of
from ._grower import NoProgram, grow
from ._planner import ProgramPlan, Vocabulary, plans

_DEFAULT_SECONDS = 60

#: How long one failure may be shrunk, and how far that may go past the end of the run.
_SHRINKING_SECONDS = 60
_OVERTIME_SECONDS = 20


@dataclass(frozen=True)
class FuzzFlags(RunFlags):
    seed: int = flag(0, "the same seed gives the same programs", type=int)
    seconds: float | None = flag(None, f"stop after so long (default: {_DEFAULT_SECONDS})", type=seconds, metavar="N")
    programs: int | None = flag(
        None, "stop after so many programs, however long they take", type=non_negative, metavar="N"
    )
    first: int = flag(0, "begin with the program of this number", type=non_negative, metavar="N")
    op: list[str] | None = flag(None, "make programs of these ops alone", metavar="A,B", **LIST)
    devices: int = flag(1, "shard programs over up to so many devices, and donate inputs", type=positive, metavar="N")


@dataclass
class FuzzTask(Task):
    plan: ProgramPlan
    flags: FuzzFlags
    #: When the run is to end, as a value of `time.monotonic()`.
    end: float = math.inf
    #: What the child that ran the task has learnt.
    edges: set[Edge] = dataclasses.field(default_factory=set)
    finding: Finding | None = None

    is_random = True

    @property
    def id(self) -> str:
        return f"Fuzz.{self.plan.theme.name}_{self.plan.number}"

    def job(self, runner: CaseRunner) -> Job | Result:
        try:
            job = grow(self.plan)
        except NoProgram as reason:
            return Result(Verdict.SKIPPED, str(reason))
        self.edges = edges_of(job.program)
        return job

    def explain(self, job: Job, result: Result, runner: CaseRunner) -> Result:
        deadline = min(time.monotonic() + _SHRINKING_SECONDS, self.end + _OVERTIME_SECONDS)
        self.finding = investigate(job, result, runner, deadline)
        if self.finding.fault is not None:
            return dataclasses.replace(result, verdict=Verdict.KNOWN, fault=self.finding.fault)
        return dataclasses.replace(result, message=f"{result.message}\nfinding: {self.finding.cause}")

    def fields(self, job: Job | None) -> dict[str, Any]:
        alone = dataclasses.replace(self.flags.for_rerun(), seconds=None, first=self.plan.number, programs=1)
        rerun = shlex.join(["cinn-like", "fuzz", *alone.as_arguments()])
        if job is None:
            return dict(op=self.plan.steps[-1].op, dtype=self.plan.dtype.name, rerun=rerun)
        last = job.program.nodes[-1]
        return dict(op=last.op, dtype=OPS[last.op].dtype_of(last).name, rerun=rerun)


def fuzz(flags: FuzzFlags, jobs: int | None) -> int:
    """Returns the exit status."""
    asked_for = [find_op(name).name for name in flags.op or (OPS if flags.devices > 1 else Vocabulary.ops)]
    for name in asked_for:
        require(flags.devices > 1 or not OPS[name].is_collective, f"{name} needs several devices: give --devices")
    runner = CaseRunner(flags)
    if flags.devices > (most := runner.environment.most_devices):
        raise Error(f"--devices={flags.devices}: the backend {runner.environment.backend} has {most}")
    vocabulary = Vocabulary(
        tuple(name for name in OPS if name in asked_for and name not in runner.profile.unsupported_ops),
        tuple(dtype for dtype in Vocabulary.dtypes if dtype not in runner.profile.lacking_dtypes),
        flags.devices,
    )
    planned = plans(flags.seed, vocabulary)
    print(runner.headline, flush=True)
    recorder, coverage = Recorder(runner, "fuzz"), Coverage(vocabulary)
    findings = Findings(recorder.folder)
    total = None if flags.seconds or flags.shard else flags.programs
    recorder.plan(total)
    recorder.show_progress(total)

    started = time.monotonic()
    end = started + (flags.seconds or (_DEFAULT_SECONDS if flags.programs is None else math.inf))
    ran_to_its_end = False
    try:
        with contextlib.closing(
            run_tasks(_due(planned, flags, end), runner, runner.default_jobs if jobs is None else jobs)
        ) as outcomes:
            for task, record in outcomes:
                if record.ops:
                    coverage.add(record.ops, task.edges, record.judged, record.left_out)
                if task.finding is not None:
                    if findings.add(task.finding):
                        recorder.say(f"{findings.describe(task.finding)}\n  found by: {record.rerun}\n")
                    record = dataclasses.replace(record, finding=findings.as_dict(task.finding))
                recorder.keep(record, quietly=record.verdict in FAILING or record.warning)
        ran_to_its_end = True
    finally:
        covered = coverage.describe(time.monotonic() - started)
        recorder.say(f"{findings.summary()}\n{covered}")
        recorder.note(coverage=covered)
        if recorder.folder is not None:
            write_coverage(recorder.folder, covered)
        recorder.close(ran_to_its_end)
    counts = recorder.summary.counts
    require(coverage.programs or not counts[Verdict.SKIPPED], "no program can be made of these ops and dtypes")
    return recorder.summary.exit_status


def _due(planned: Iterator[ProgramPlan], flags: FuzzFlags, end: float) -> Iterator[FuzzTask]:
    numbered = itertools.islice(planned, flags.first, None if flags.programs is None else flags.first + flags.programs)
    in_time = itertools.takewhile(lambda _: time.monotonic() < end, numbered)
    return (task for plan in in_time if flags.in_shard((task := FuzzTask(plan, flags, end)).id))
