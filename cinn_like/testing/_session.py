"""Runs cases under one set of flags, whichever runner asks."""

import dataclasses
import functools
import sys
import textwrap
import time
from pathlib import Path
from typing import ClassVar

from cinn_like.checking import Result, Verdict, judge
from cinn_like.ir import Error, Program
from cinn_like.report import Record, ReportWriter, Summary
from cinn_like.testing._case import Case
from cinn_like.testing._flags import Flags
from cinn_like.testing._known_faults import Fault, load_faults, reconcile
from cinn_like.xla import Backend, Environment, worker_for


class SuiteError(Exception):
    """A case that cannot do its job. The fault is the suite's and not the backend's."""


class Session:
    _current: ClassVar["Session | None"] = None

    def __init__(self, flags: Flags) -> None:
        self.flags = flags
        self.worker = worker_for(Backend(flags.backend, flags.cache))
        self.summary = Summary()
        self._faults = [] if flags.no_known_faults else load_faults(flags.known_faults)
        self._report: ReportWriter | None = None

    @classmethod
    def begin(cls, flags: Flags) -> "Session":
        cls._current = cls(flags)
        return cls._current

    @classmethod
    def current(cls) -> "Session":
        """A runner that knows nothing of the flags gets their defaults."""
        return cls._current or cls.begin(Flags())

    @functools.cached_property
    def environment(self) -> Environment:
        environment: Environment = self.worker.ready()
        return environment

    @property
    def headline(self) -> str:
        found = self.environment
        return f"backend {found.backend} ({found.device}), jaxlib {found.versions['jaxlib']}, seed {self.flags.seed}"

    def open_report(self) -> None:
        if self.flags.report is not None:
            self._report = ReportWriter(Path(self.flags.report), self.environment, dataclasses.asdict(self.flags))

    def keep(self, record: Record) -> None:
        self.summary.add(record)
        if self._report is not None:
            self._report.add(record)

    def run(self, case: Case, test: object = None) -> tuple[Record, str | None]:
        """The case's record, and the text of its failure if it failed."""
        started = time.perf_counter()
        program, result = self._judge(case, test) if case.broken_rule is None else _expect_refusal(case, test)
        record = Record(
            id=case.id,
            op=case.op,
            dtype=case.dtype.name,
            ops=[node.op for node in program.nodes] if program else [case.op],
            inputs=[{"dtype": str(x.dtype), "shape": list(x.shape)} for _, x in case.inputs()],
            verdict=result.verdict.value,
            message=result.message,
            seconds=round(time.perf_counter() - started, 4),
            judged=result.judged,
            left_out=result.left_out,
            worst_ulps=result.worst_ulps,
        )
        self.keep(record)
        return record, None if result.ok or program is None else self._describe(case, test, program, result)

    @functools.cached_property
    def _faults_here(self) -> list[Fault]:
        return [fault for fault in self._faults if fault.is_in(self.environment)]

    def _judge(self, case: Case, test: object) -> tuple[Program | None, Result]:
        job = case.job(self.flags.seed, test)
        result = judge(job, self.worker, self.flags.case_timeout)
        if result.ok and result.left_out > result.judged:
            raise SuiteError(f"{case.id} judges too little: {result.message}")
        return job.program, reconcile(result, [fault for fault in self._faults_here if fault.lists(case.id)])

    def _describe(self, case: Case, test: object, program: Program, result: Result) -> str:
        constants = [f"%{name} is a constant" for name, x in case.inputs() if x.is_constant]
        rerun = self.flags.rerun_line(_module_name(test), case.id)
        details = "\n".join([*map(str, program.nodes), *constants, result.message, f"rerun: {rerun}"])
        return f"{result.verdict}  {case.id}    {self.environment}\n{textwrap.indent(details, '  ')}"


def _expect_refusal(case: Case, test: object) -> tuple[Program | None, Result]:
    try:
        case.program(test)
    except Error as refusal:
        if case.op in str(refusal) and str(case.broken_rule) in str(refusal):
            return None, Result(Verdict.PASS, f"refused: {refusal}")
        raise SuiteError(f"{case.id} was refused, but not with {case.broken_rule!r}: {refusal}") from None
    raise SuiteError(f"{case.id} should have been refused with {case.broken_rule!r}")


def _module_name(test: object) -> str:
    """What `python -m` calls the test's module, even while that runs as __main__."""
    module = sys.modules.get(type(test).__module__)
    spec = getattr(module, "__spec__", None)
    return spec.name if spec else Path(getattr(module, "__file__", "op_tests")).stem
