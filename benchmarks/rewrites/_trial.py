"""Tries rewrites on one job, and a rewrite on its witness."""

import enum
import time
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from benchmarks.rewrites._rewrite import Rewrite
from cinn_like.checking import DEFAULT_TIMEOUT, Verdict, expectation_of, judge
from cinn_like.checking._expectation import Expectation
from cinn_like.drivers import EXECUTE, BackendWorker, Controls
from cinn_like.ir import Job, ModuleJob
from cinn_like.worker import BackendError

#: Short, since a rewritten loop may never end.
_RUNNING_SECONDS = 20


class Outcome(enum.StrEnum):
    WRONG = "wrong"
    ILL_TYPED = "ill-typed"
    UNNOTICED = "unnoticed"
    #: The rewritten module is well-typed, but the backend raised, died or hung. That counts as no catch.
    DID_NOT_RUN = "did not run"
    FAILS_ANYWAY = "did not pass without it"

    @property
    def is_caught(self) -> bool:
        return self in (Outcome.WRONG, Outcome.ILL_TYPED)


class Trial:
    """The reference is worked out only after a match, and the job is run as it stands only after a wrong result."""

    def __init__(self, job: Job, worker: BackendWorker) -> None:
        # Neither a donation nor a count of kernels bears on values.
        self._job, self._worker = replace(job, donated=frozenset(), kernels=None), worker

    def outcomes(self, names: Sequence[str]) -> dict[str, Outcome]:
        """Of those rewrites that match."""
        call = "benchmarks.rewrites._planting:rewritten"
        modules = self._worker.call(call, self._job, names, timeout=DEFAULT_TIMEOUT)
        return {name: self._outcome(text) for name, text in modules.items()}

    def _outcome(self, text: str | None) -> Outcome:
        if text is not None:
            try:
                execution = self._worker.call(EXECUTE, self._with_module(text), Controls(), timeout=_RUNNING_SECONDS)
            except BackendError:
                return Outcome.DID_NOT_RUN
            if self._expected.compared(execution.reading.outputs).verdict != Verdict.WRONG:
                return Outcome.UNNOTICED
        if not self._passes:
            return Outcome.FAILS_ANYWAY
        return Outcome.ILL_TYPED if text is None else Outcome.WRONG

    def _with_module(self, text: str) -> Job:
        """A job with a module passes its inputs in their own order, and ours were lowered in that of their names."""
        job = self._job
        inputs = sorted((x for x in job.program.inputs if x.name in job.feeds), key=lambda x: x.name)
        job = replace(job, program=replace(job.program, inputs=tuple(inputs)))
        return ModuleJob(**vars(job), text=text, names_of_results=tuple(job.result_names))

    @cached_property
    def _expected(self) -> Expectation:
        environment = self._worker.ready()
        return expectation_of(self._job, environment.accuracy, time.monotonic() + DEFAULT_TIMEOUT)

    @cached_property
    def _passes(self) -> bool:
        return judge(self._job, self._worker, DEFAULT_TIMEOUT).verdict == Verdict.PASS


def complaint_about(rewrite: Rewrite, worker: BackendWorker) -> str | None:
    """What is amiss with its witness. A rewrite must also be right where its precondition holds, or it is too easy."""
    for arguments, needed in ((rewrite.wrong, Outcome.WRONG), (rewrite.right, Outcome.UNNOTICED)):
        try:
            found: str = Trial(rewrite.job(arguments), worker).outcomes([rewrite.name]).get(rewrite.name, "no match")
        except (BackendError, ValueError) as error:
            found = str(error)
        if found != needed:
            return f"expected {needed}, got: {found}"
    return None
