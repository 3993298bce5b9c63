"""What the suite, the fuzzer and replay differ in: where a job comes from, and how its record is labelled."""

import abc
from typing import TYPE_CHECKING, Any

from cinn_like.checking import Result, judge
from cinn_like.drivers import Controls
from cinn_like.ir import Job
from cinn_like.report import Record

if TYPE_CHECKING:
    from ._case_runner import CaseRunner


class Task(abc.ABC):
    #: Whether someone wrote the case, and so should fix it if it judges little. A random program may do that by chance.
    is_authored = False
    #: Whether an `inconclusive` result only warns, because nobody chose the program.
    is_random = False

    @property
    @abc.abstractmethod
    def id(self) -> str: ...

    @abc.abstractmethod
    def job(self, runner: "CaseRunner") -> Job | Result:
        """A result where there is nothing to give the backend."""

    @abc.abstractmethod
    def fields(self, job: Job | None) -> dict[str, Any]:
        """The record's `op`, `dtype` and `rerun`, and any others that only this kind of task knows."""

    def examine(self, job: Job, runner: "CaseRunner", controls: Controls) -> Result:
        return judge(job, runner.worker, runner.flags.case_timeout, controls)

    def explain(self, job: Job, result: Result, runner: "CaseRunner") -> Result:
        """Looks into a failure that no known fault lists by name."""
        return result

    def record(self, result: Result, seconds: float, job: Job | None, assignments: list[str]) -> Record:
        """`assignments` set the environment for the rerun line."""
        fields = self.fields(job)
        op, dtype, rerun = fields.pop("op"), fields.pop("dtype"), fields.pop("rerun")
        fields |= dict(rerun=rerun and " ".join([*assignments, rerun]), gradients=bool(job and job.differentiated))
        return Record.of(self.id, op, dtype, result, seconds, job.program if job else None, **fields)
