"""One program of a run, as a child grows, checks and investigates it."""

import functools
import math
import re
import shlex
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from cinn_like.checking import Result, Verdict, judge
from cinn_like.drivers import Controls
from cinn_like.ir import Job
from cinn_like.ops import OPS
from cinn_like.report import Record
from cinn_like.running import LIST, CaseRunner, RunFlags, Task, TaskOutcome, flag, non_negative, positive, seconds
from cinn_like.triage import Finding, investigate
from ._coverage import Edge, edges_of
from ._feedback import with_passes
from ._grower import NoProgram
from ._planner import ProgramPlan
from ._programs import grow

DEFAULT_SECONDS = 60

#: How long after the end of the run a failure is still investigated in full.
_OVERTIME_SECONDS = 20


@dataclass(frozen=True)
class FuzzFlags(RunFlags):
    seed: int = flag(0, "the same seed gives the same programs", type=int)
    seconds: float | None = flag(None, f"stop after so long (default: {DEFAULT_SECONDS})", type=seconds, metavar="N")
    programs: int | None = flag(
        None, "stop after so many programs, however long they take", type=non_negative, metavar="N"
    )
    first: int = flag(0, "begin with the program of this number", type=non_negative, metavar="N")
    op: list[str] | None = flag(None, "make programs of these ops alone", metavar="A,B", **LIST)
    devices: int = flag(1, "shard programs over up to so many devices, and donate inputs", type=positive, metavar="N")


@dataclass(frozen=True)
class FuzzOutcome(TaskOutcome):
    edges: frozenset[Edge] = frozenset()
    #: Those that changed the program, if the task records them.
    passes: frozenset[str] = frozenset()
    findings: Sequence[Finding] = ()
    triage_seconds: float = 0


@dataclass(frozen=True)
class FuzzTask(Task[FuzzOutcome]):
    plan: ProgramPlan
    flags: FuzzFlags
    #: When the run is to end, as a value of `time.monotonic()`.
    end: float = math.inf
    records_passes: bool = False

    blank = FuzzOutcome()
    is_random = True

    def prepare(self, runner: CaseRunner) -> FuzzOutcome:
        try:
            job = grow(self.plan)
        except NoProgram as reason:
            return FuzzOutcome(None, Result(Verdict.SKIPPED, str(reason)))
        return FuzzOutcome(job, edges=frozenset(edges_of(job.program)))

    def examine(self, job: Job, so_far: FuzzOutcome, runner: CaseRunner, controls: Controls) -> FuzzOutcome:
        check = functools.partial(judge, job, runner.worker, runner.flags.case_timeout)
        result, passes = with_passes(check, controls) if self.records_passes else (check(controls), frozenset())
        return replace(so_far, result=result, passes=passes)

    def explain(self, job: Job, so_far: FuzzOutcome, runner: CaseRunner) -> FuzzOutcome:
        started = time.monotonic()
        findings = investigate(job, so_far.result, runner, self.end + _OVERTIME_SECONDS)
        result = _as_found(so_far.result, findings[0])
        return replace(so_far, result=result, findings=findings, triage_seconds=time.monotonic() - started)

    def fields(self, job: Job | None) -> dict[str, Any]:
        alone = replace(self.flags.for_rerun(), seconds=None, first=self.plan.number, programs=1)
        rerun = shlex.join(["cinn-like", "fuzz", *alone.as_arguments()])
        if job is None:
            return dict(op=self.plan.steps[-1].op, dtype=self.plan.dtype.name, rerun=rerun)
        last = job.program.nodes[-1]
        return dict(op=last.op, dtype=OPS[last.op].dtype_of(last).name, rerun=rerun)

    def records(
        self, own: Record, findings: Sequence[Finding], assignments: list[str]
    ) -> Iterator[tuple[Record, Finding | None]]:
        """A record holds one finding, so each further one gets a record of its shrunken program."""
        for count, finding in enumerate(findings[1:], 2):
            record = self.record(TaskOutcome(finding.job, _as_found(finding.result, finding)), 0, assignments)
            yield replace(record, id=f"{self.id}.{count}"), finding
        yield own, next(iter(findings), None)


def id_of(plan: ProgramPlan) -> str:
    return f"Fuzz.{'rewrites' if plan.patterns else plan.theme.name}_{plan.number}"


def number_in(id: str) -> int | None:
    """The program's number. None for the id of a further finding's record."""
    found = re.fullmatch(r"Fuzz\.\w+_(\d+)", id)
    return int(found[1]) if found else None


def _as_found(result: Result, finding: Finding) -> Result:
    if finding.fault is not None:
        return replace(result, verdict=Verdict.KNOWN, fault=finding.fault)
    return replace(result, message=f"{result.message}\nfinding: {finding.cause}")
