"""Gives jobs their verdicts under the flags of a run."""

import dataclasses
import functools
import hashlib
import re
from pathlib import Path

from cinn_like.checking import Result, Verdict, judge
from cinn_like.ir import Error
from cinn_like.running._flags import RunFlags
from cinn_like.running._known_faults import Fault, load_faults, reconcile
from cinn_like.running._profile import Profile, load_profile
from cinn_like.xla import Backend, Environment, Job, worker_for

_LONGEST_FILE_NAME = 200


class Examiner:
    """There is one in each process that checks cases. `slot` tells them apart."""

    def __init__(self, flags: RunFlags, slot: int = 0) -> None:
        self.flags = flags
        self._all_faults = [] if flags.no_known_faults else load_faults(flags.known_faults)
        self.profile = Profile() if flags.profile is None else load_profile(flags.profile)
        options = tuple((name, value) for name, _, value in (text.partition("=") for text in flags.xla_option or ()))
        cache = None if flags.dump else flags.cache  # a program from the cache leaves no PTX
        lacks = self.profile.unsupported_dtypes
        self.worker = worker_for(Backend(flags.backend, cache, options, flags.gpu_target, slot, lacks))
        for folder in filter(None, (flags.dump, cache)):
            _make_folder(Path(folder))

    @functools.cached_property
    def environment(self) -> Environment:
        """`Error` if the backend cannot start."""
        environment: Environment = self.worker.ready()
        return environment

    @functools.cached_property
    def faults(self) -> list[Fault]:
        """The known faults of this backend and version."""
        return [fault for fault in self._all_faults if fault.is_in(self.environment)]

    @property
    def headline(self) -> str:
        found = self.environment
        return f"backend {found.backend} ({found.device}), jaxlib {found.versions['jaxlib']}, seed {self.flags.seed}"

    def examine(self, case_id: str, job: Job) -> Result:
        if lacking := self.profile.lacking(job.program):
            return Result(Verdict.UNSUPPORTED, f"the backend lacks {', '.join(lacking)}")
        if self.flags.dump is not None:
            job = _with_dump(job, Path(self.flags.dump, _file_name(case_id)))
        result = judge(job, self.worker, self.flags.case_timeout)
        if result.verdict == Verdict.WRONG and _writes_by_index(job):
            self.worker.stop()  # the write may have missed its buffer, and a later case would crash for it
        if result.verdict == Verdict.UNSUPPORTED:
            return result
        return reconcile(result, [fault for fault in self.faults if fault.lists(case_id)])


def _writes_by_index(job: Job) -> bool:
    """The gradient of an op that reads by index writes by index."""
    names = ("scatter", "dynamic_update_slice", *(("gather", "lookup", "dynamic_slice") if job.cotangents else ()))
    return any(node.op.startswith(names) for node in job.program.nodes)


def _with_dump(job: Job, folder: Path) -> Job:
    _make_folder(folder)
    for stale in [folder / "stablehlo.mlir", folder / "optimized.hlo", *folder.glob("kernels*.ptx")]:
        stale.unlink(missing_ok=True)
    (folder / "program.txt").write_text(f"{job.program}\n", encoding="utf-8")
    (folder / "program.json").write_text(f"{job.program.to_json()}\n", encoding="utf-8")
    return dataclasses.replace(job, dump=folder)


def _make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as cause:
        raise Error(f"cannot make the folder {folder}: {cause.strerror}") from None


def _file_name(case_id: str) -> str:
    name = re.sub(r"[^\w.-]", "_", case_id, flags=re.ASCII)[:_LONGEST_FILE_NAME]
    return name if name == case_id else f"{name}-{hashlib.sha256(case_id.encode()).hexdigest()[:8]}"
