"""A whole run of `cinn-like check`: modules from files, through the workers, into a report."""

import contextlib
import dataclasses
import re
import shlex
import zipfile
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from cinn_like.checking import Result, Verdict
from cinn_like.ir import Error, FatalError, Job, TooLarge, require
from cinn_like.ir.dtypes import Array
from cinn_like.report import FINDINGS
from cinn_like.running import CaseRunner, Recorder, RunFlags, flag, run_tasks
from cinn_like.triage import Findings
from cinn_like.xla import Unchecked
from ._jobs import MAX_ELEMENTS, checked_outputs, job_of_module
from ._task import ModuleTask

#: The names that `numpy.savez` gives to arrays, and those that MLIR gives to arguments.
_NUMBERED = re.compile(r"(?:arr_|arg)(\d+)")


@dataclass(frozen=True)
class CheckFlags(RunFlags):
    inputs: str | None = flag(None, "an array for each argument (default: generated from --seed)", metavar="FILE.npz")
    outputs: str | None = flag(None, "judge these results of --backend, and run nothing", metavar="FILE.npz")
    max_elements: int = flag(MAX_ELEMENTS, "refuse a module with a larger tensor", type=int, metavar="N")


@dataclass(kw_only=True)
class FileTask(ModuleTask):
    file: str
    flags: CheckFlags

    @property
    def id(self) -> str:
        return self.file

    def job(self, runner: CaseRunner) -> Job | Result:
        try:
            job, self.outputs = _read(self.file, self.flags, runner, self.platform)
        except FatalError:
            raise
        except Unchecked as lack:
            return Result(Verdict.UNCHECKED, str(lack))
        except Error as refusal:
            return Result(Verdict.INCONCLUSIVE if isinstance(refusal, TooLarge) else Verdict.MALFORMED, str(refusal))
        return job

    def fields(self, job: Job | None) -> dict[str, Any]:
        rerun = shlex.join(["cinn-like", "check", *self.flags.for_rerun().as_arguments(), "--", self.file])
        return super().fields(job) | dict(config=self.file, rerun=rerun)


def check_files(files: Sequence[str], flags: CheckFlags, jobs: int | None) -> int:
    """Returns the exit status."""
    names = list(dict.fromkeys(Path(file).as_posix() for file in files))
    for name in filter(None, [*names, flags.inputs, flags.outputs]):
        require(Path(name).exists(), f"there is no file {name}")
        require(not Path(name).is_dir(), f"{name} is a folder; name the files in it")
    platform = None if flags.outputs is None else flags.backend or "cpu"
    runner = CaseRunner(flags, backend="cpu" if platform else None)
    print(
        f"judging {flags.outputs} as outputs of {platform}; nothing is run" if platform else runner.headline, flush=True
    )
    recorder = Recorder(runner, "check")
    findings = Findings(recorder.folder)
    due = [name for name in names if flags.in_shard(name) and name not in recorder.done]
    recorder.plan(len(due), due)
    recorder.show_progress(len(due))
    tasks = (FileTask(platform=platform, file=name, flags=flags) for name in due)
    children, ran_to_its_end = min(jobs or runner.default_jobs, len(due)), False
    try:
        with contextlib.closing(run_tasks(tasks, runner, children if children > 1 else 0)) as outcomes:
            for task, record in outcomes:
                if task.finding is not None:
                    findings.add(task.finding)
                    record = dataclasses.replace(record, finding=findings.as_dict(task.finding))
                recorder.keep(record, quietly=True)
                recorder.say(
                    record.describe(platform or runner.environment)
                    + _where_the_script_is(record.finding, recorder.folder)
                )
        ran_to_its_end = True
    finally:
        recorder.close(ran_to_its_end)
    return recorder.summary.exit_status


def _where_the_script_is(finding: Mapping[str, Any] | None, report: Path | None) -> str:
    if finding is None:
        return ""
    return f"\n  see {report / FINDINGS / finding['folder']}" if report else "\n  add --report=DIR to get a script"


def job_of_file(file: str, flags: Mapping[str, Any], runner: CaseRunner) -> Job:
    """What a run with these flags, as in its run.json, gave the backend. `Error` if it ran nothing."""
    require(not flags.get("outputs"), "the run judged stored outputs, so there is no backend for a script to show")
    own = CheckFlags(**{name: flags[name] for name in ("seed", "inputs", "max_elements") if name in flags})
    try:
        return _read(file, own, runner, None)[0]
    except Unchecked as lack:
        raise Error(f"{file}: {lack}") from None


def _read(file: str, flags: CheckFlags, runner: CaseRunner, platform: str | None) -> tuple[Job, list[Array] | None]:
    try:
        source = Path(file).read_bytes()
    except OSError as cause:
        raise Error(f"cannot read {file}: {cause.strerror}") from None
    inputs = None if flags.inputs is None else _arrays_in(flags.inputs)
    job = job_of_module(source, inputs, runner.worker, platform, flags.seed, flags.max_elements, "--max-elements")
    return job, None if flags.outputs is None else checked_outputs(job, inputs, _arrays_in(flags.outputs))


def _arrays_in(file: str) -> list[Array]:
    """In order of their numbers if all have one, and otherwise in the order that they were saved."""
    try:
        require(zipfile.is_zipfile(file), "it is no .npz file, as `numpy.savez` writes")
        with np.load(file, allow_pickle=False) as archive:
            numbers = {name: int(match[1]) for name in archive.files if (match := _NUMBERED.fullmatch(name))}
            names = sorted(numbers, key=numbers.__getitem__) if len(numbers) == len(archive.files) else archive.files
            return [archive[name] for name in names]
    except (OSError, ValueError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as cause:
        raise Error(f"cannot read {file}: {cause}") from None
