"""From a module's job to its verdict, and from a failure to a bug report."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from cinn_like.checking import Result, judge, judge_outputs
from cinn_like.drivers import Controls
from cinn_like.ir import Job
from cinn_like.ir.dtypes import Array
from cinn_like.report import Record
from cinn_like.running import CaseRunner, Task
from cinn_like.triage import Finding, investigate_module, sketch
from ._answer import answered, needs_windows
from ._jobs import accuracy_of
from ._windows import surveyed

_MOST_SOURCES = 4


@dataclass
class ModuleTask(Task):
    given: Job | None = None
    #: What a backend of `platform` gave elsewhere. With these, nothing is run.
    outputs: Sequence[Array] | None = None
    platform: str | None = None
    #: What the run has found.
    result: Result = field(init=False)
    finding: Finding | None = None
    _failed_window: Job | None = None

    @property
    def id(self) -> str:
        return "module"

    def job(self, runner: CaseRunner) -> Job | Result:
        assert self.given is not None
        return self.given

    def examine(self, job: Job, runner: CaseRunner, controls: Controls) -> Result:
        if self.outputs is not None:
            stored = judge_outputs(job, self.outputs, accuracy_of(runner.worker, self.platform))
            return answered(job, stored, None)
        whole, survey = super().examine(job, runner, controls), None
        if needs_windows(whole):
            survey = surveyed(job, lambda window: judge(window, runner.worker, runner.flags.case_timeout))
            if survey.failure is not None:
                self._failed_window, failure = survey.failure
                message = f"A window of it, compiled alone, fails:\n{failure.message}"
                return replace(failure, message=message, stablehlo_types=whole.stablehlo_types)
        return answered(job, whole, survey)

    def explain(self, job: Job, result: Result, runner: CaseRunner) -> Result:
        if self.outputs is not None:
            return result
        finding, part = investigate_module(self._failed_window or job, result, runner)
        sources = _sources(job, part)
        notes = [f"It comes from {', '.join(sources[:_MOST_SOURCES])}."] if sources else []
        self.finding = finding = replace(finding, notes=(*notes, *finding.notes))
        lines = [result.message]
        if part is not None:
            lines += ["Cut down to:", textwrap.indent("\n".join([*sketch(finding.job), finding.result.message]), "  ")]
        return replace(
            result,
            message="\n".join([*lines, *finding.notes]),
            shrunk=None if part is None else finding.job.program,
            source=next(iter(sources), None),
            guilty_pass=finding.guilty_pass,
            script=finding.script,
        )

    def fields(self, job: Job | None) -> dict[str, Any]:
        # The program may have thousands of nodes, and the message has those that matter.
        return dict(op="module", dtype=job.program.outputs[0].dtype.name if job else "", rerun=None, program=None)

    def record(self, result: Result, seconds: float, job: Job | None, assignments: list[str]) -> Record:
        self.result = result
        return super().record(result, seconds, job, assignments)


def _sources(whole: Job, part: Job | None) -> list[str]:
    """The lines of the part's nodes, from the last to the first."""
    own = set(whole.program.nodes)  # those of a loop's body have names of their own
    nodes = [node for node in reversed(part.program.nodes) if node in own] if part else []
    return list(dict.fromkeys(filter(None, (whole.source_of(node.outputs[0].name) for node in nodes))))
