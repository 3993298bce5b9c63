"""Writes the suite's cases into a folder."""

import dataclasses
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from tqdm import tqdm

from cinn_like.checking import Result, Verdict, lack_for, result_of_error
from cinn_like.drivers import ELSEWHERE, PORTABLE, Controls, is_class
from cinn_like.ir import Job, require
from cinn_like.report import Record, counted, writing_to
from cinn_like.running import BAD_INPUT, CaseRunner, Task, TaskOutcome, profile_text, run_all
from cinn_like.testing.suite import Flags, cases_by_id, selected_cases
from cinn_like.worker import BackendError
from ._files import PROFILE, Entry, write_case, write_manifest


@dataclass(frozen=True)
class ExportFlags(Flags):
    only_lowers: ClassVar[bool] = True


def require_class(backend: str | None) -> str:
    require(backend is None or is_class(backend), f"the backend must be a class or built in as one, and not {backend}")
    return backend or ELSEWHERE


@dataclass(frozen=True)
class _Writing(Task[TaskOutcome]):
    folder: Path
    flags: ExportFlags

    def prepare(self, runner: CaseRunner) -> TaskOutcome:
        group, case = cases_by_id(self.flags.full)[self.id]
        return TaskOutcome(case.job(self.flags.seed, group(), self.flags.max_elements))

    def examine(self, job: Job, so_far: TaskOutcome, runner: CaseRunner, controls: Controls) -> TaskOutcome:
        if lack := lack_for(job, runner.environment):
            return TaskOutcome(job, Result(Verdict.UNSUPPORTED, lack))
        try:
            module = runner.worker.call(PORTABLE, job, timeout=self.flags.case_timeout)
        except BackendError as error:
            result = result_of_error(error)
            broken = Result(Verdict.BROKEN, f"it cannot be lowered: {result.message}")
            return TaskOutcome(job, broken if result.verdict.fails else result)
        write_case(self.folder, job, module)
        return TaskOutcome(job, Result(Verdict.COMPILED, stablehlo_types=module.contents.types_by_op))


def export(root: Path, flags: ExportFlags, jobs: int | None) -> int:
    """Returns the exit status."""
    require(not root.exists() or (root.is_dir() and not any(root.iterdir())), f"{root} exists; name a new folder")
    runner = CaseRunner(dataclasses.replace(flags, backend=require_class(flags.backend), no_known_faults=True))
    profile = profile_text(flags.profile)
    runner.worker.launch()
    cases = [case for case in selected_cases(flags) if case.broken_rule is None]
    require(cases, "none of these cases reaches a backend")
    print(runner.headline, flush=True)
    with writing_to(root):
        root.mkdir(parents=True, exist_ok=True)
        if profile is not None:
            (root / PROFILE).write_text(profile, encoding="utf-8")
    entries = {case.id: Entry(case.id, case.op, case.dtype.name) for case in cases}

    def keep(task: _Writing, record: Record, _: TaskOutcome) -> None:
        entry = entries[task.id]
        entry.verdict = None if record.verdict == Verdict.COMPILED else Verdict(record.verdict)
        entry.message, entry.stablehlo_types = record.message, record.stablehlo_types
        if record.fails:
            tqdm.write(record.describe())

    tasks = (_Writing(entry.id, entry.folder(root), flags) for entry in entries.values())
    run_all(tasks, len(entries), runner, jobs, keep=keep)
    write_manifest(root, flags, list(entries.values()))
    counts = Counter(entry.verdict for entry in entries.values())
    left_out = "".join(f", and {count} {verdict}" for verdict, count in counts.items() if verdict)
    print(f"{root}: {counted(counts[None], 'case')} to run{left_out}")
    return BAD_INPUT if counts[Verdict.BROKEN] else 0
