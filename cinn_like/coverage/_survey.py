"""Lowers cases in workers, and compiles none, to see what their modules hold."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from cinn_like.checking import Result, Verdict
from cinn_like.drivers import CONTENTS, Controls
from cinn_like.ir import Job
from cinn_like.report import Conformance, Record
from cinn_like.running import CaseRunner, RunFlags, Task, TaskOutcome, run_all
from cinn_like.testing import OpTest
from cinn_like.testing.suite import cases_of
from cinn_like.worker import BackendError

#: Starting a worker takes as long as lowering this many cases.
_CASES_A_WORKER = 300


@dataclass(frozen=True)
class _Lowering(Task[TaskOutcome]):
    #: A case goes to a child by its place in its group, since its functions cannot be pickled.
    group: type[OpTest]
    position: int

    def prepare(self, runner: CaseRunner) -> TaskOutcome:
        return TaskOutcome(cases_of(self.group)[self.position].job(seed=0))

    def examine(self, job: Job, so_far: TaskOutcome, runner: CaseRunner, controls: Controls) -> TaskOutcome:
        try:
            contents = runner.worker.call(CONTENTS, job, timeout=runner.flags.case_timeout)
        except BackendError as cause:
            return TaskOutcome(job, Result(Verdict.BROKEN, str(cause)))
        return TaskOutcome(job, Result(Verdict.COMPILED, stablehlo_types=contents.types_by_op))


def survey(
    groups: Iterable[type[OpTest]], ops: Collection[str], backend: str, jobs: int
) -> tuple[Conformance, dict[str, str]]:
    """What the modules of these ops hold, or of all ops; and for each case that has none, by its id, why."""
    tasks = [
        _Lowering(case.id, group, position)
        for group in groups
        for position, case in enumerate(cases_of(group))
        if case.broken_rule is None and (not ops or case.op in ops)
    ]
    runner, records = CaseRunner(RunFlags(backend, no_known_faults=True)), dict[str, Record]()
    jobs = min(jobs, 1 + len(tasks) // _CASES_A_WORKER)
    run_all(tasks, len(tasks), runner, jobs, keep=lambda task, record, _: records.update({task.id: record}))
    failed = (records[task.id] for task in tasks if records[task.id].fails)
    return Conformance(records.values()), {record.id: record.message.partition("\n")[0] for record in failed}
