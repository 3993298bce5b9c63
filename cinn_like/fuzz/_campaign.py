"""A run of the fuzzer. The parent plans and keeps the books; each child grows, checks and investigates programs."""

import argparse
import dataclasses
import itertools
import math
import shlex
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from cinn_like.checking import Verdict
from cinn_like.fuzz._coverage import Coverage, Edge, edges_of
from cinn_like.fuzz._grower import grow
from cinn_like.fuzz._planner import Plan, Vocabulary, plans
from cinn_like.fuzz._triage import Finding, Findings, investigate
from cinn_like.ir import ALL
from cinn_like.ops import OPS, find_op
from cinn_like.report import Record
from cinn_like.running import LIST, Examiner, Ledger, RunFlags, flag, in_parallel, seconds

_DEFAULT_SECONDS = 60

#: How long one failure may be shrunk, and how far that may go past the end of the run.
_SHRINKING_SECONDS = 60
_OVERTIME_SECONDS = 20


def _count(text: str) -> int:
    if int(text) < 0:
        raise argparse.ArgumentTypeError(f"{text} is negative")
    return int(text)


@dataclass(frozen=True)
class FuzzFlags(RunFlags):
    seed: int = flag(0, "the same seed gives the same programs", type=int)
    seconds: float | None = flag(None, f"stop after so long (default: {_DEFAULT_SECONDS})", type=seconds, metavar="N")
    programs: int | None = flag(None, "stop after so many programs, however long they take", type=_count, metavar="N")
    first: int = flag(0, "begin with the program of this number", type=_count, metavar="N")
    op: list[str] | None = flag(None, "make programs of these ops alone", metavar="A,B", **LIST)


@dataclass(frozen=True)
class _Outcome:
    record: Record
    edges: set[Edge]
    finding: Finding | None


def fuzz(flags: FuzzFlags, jobs: int) -> bool:
    """Whether nothing new was found."""
    asked_for = [find_op(name).name for name in flags.op or OPS]
    examiner = Examiner(flags)
    vocabulary = Vocabulary(
        tuple(name for name in OPS if name in asked_for and name not in examiner.profile.unsupported_ops),
        tuple(dtype for dtype in ALL if dtype not in examiner.profile.unsupported_dtypes),
    )
    planned = plans(flags.seed, vocabulary)
    print(examiner.headline, flush=True)
    examiner.worker.stop()  # each child has its own
    ledger, coverage = Ledger(flags, examiner.environment, "fuzz"), Coverage(vocabulary)
    findings = Findings(None if flags.report is None else Path(flags.report))

    started = time.monotonic()
    end = started + (flags.seconds or (_DEFAULT_SECONDS if flags.programs is None else math.inf))
    ledger.expect(None if flags.seconds or flags.shard else flags.programs)
    try:
        for outcome in in_parallel(_checker, (flags, end), _due(planned, flags, end), jobs):
            record = outcome.record
            coverage.add(record.ops, outcome.edges, record.judged, record.left_out)
            ledger.keep(record, quietly=True)
            if outcome.finding is not None and findings.add(outcome.finding):
                ledger.say(f"{findings.describe(outcome.finding)}\n  found by: {record.rerun}\n")
    finally:
        reach = coverage.describe(time.monotonic() - started)
        ledger.say("\n".join(filter(None, [findings.summary(), reach])))
        if flags.report is not None:
            Path(flags.report, "coverage.txt").write_text(f"{reach}\n", encoding="utf-8")
        ledger.close()
    return not findings.new


def _case_id(plan: Plan) -> str:
    return f"Fuzz.{plan.theme.name}_{plan.number}"


def _due(planned: Iterator[Plan], flags: FuzzFlags, end: float) -> Iterator[Plan]:
    numbered = itertools.islice(planned, flags.first, None if flags.programs is None else flags.first + flags.programs)
    in_time = itertools.takewhile(lambda _: time.monotonic() < end, numbered)
    return (plan for plan in in_time if flags.in_shard(_case_id(plan)))


def _checker(setting: tuple[FuzzFlags, float], slot: int) -> Callable[[Plan], _Outcome]:
    flags, end = setting
    examiner = Examiner(flags, slot)

    def check(plan: Plan) -> _Outcome:
        alone = dataclasses.replace(flags.for_rerun(), seconds=None, first=plan.number, programs=1)
        rerun = shlex.join(["cinn-like", "fuzz", *alone.as_arguments()])
        try:
            return _check(plan, examiner, end, rerun)
        except Exception as ours:
            ours.add_note(f"This is a fault of the fuzzer or the reference, not of the backend. Rerun: {rerun}")
            raise

    return check


def _check(plan: Plan, examiner: Examiner, end: float, rerun: str) -> _Outcome:
    started, job = time.perf_counter(), grow(plan)
    result, finding = examiner.examine(_case_id(plan), job), None
    spent = time.perf_counter() - started
    if not result.ok:
        deadline = min(time.monotonic() + _SHRINKING_SECONDS, end + _OVERTIME_SECONDS)
        finding = investigate(job, result, examiner, deadline)
        if finding.fault is not None:
            result = dataclasses.replace(result, verdict=Verdict.KNOWN, fault=finding.fault)
        else:
            result = dataclasses.replace(result, message=f"{result.message}\nfinding: {finding.cause}")
    last = job.program.nodes[-1]
    dtype = OPS[last.op].dtype_of(last).name
    record = Record.of(_case_id(plan), last.op, dtype, result, spent, job.program, rerun=rerun)
    return _Outcome(record, edges_of(job.program), finding)
