"""Runs cases under one set of flags, whichever runner asks."""

import sys
import time
from pathlib import Path
from typing import Any, ClassVar

from cinn_like.checking import Result, Verdict
from cinn_like.ir import Error
from cinn_like.report import Record
from cinn_like.running import Examiner, Ledger
from cinn_like.testing._case import Case
from cinn_like.testing._flags import Flags


class SuiteError(Exception):
    """A case that cannot do its job. The fault is the suite's and not the backend's."""


class Session:
    _current: ClassVar["Session | None"] = None

    def __init__(self, flags: Flags, slot: int = 0) -> None:
        self.flags = flags
        self.examiner = Examiner(flags, slot)
        #: Only the top process of a run has one.
        self.ledger: Ledger | None = None
        #: Why no further case can run, once that is so.
        self.dead_end: Error | None = None

    @classmethod
    def begin(cls, flags: Flags, slot: int = 0) -> "Session":
        cls._current = cls(flags, slot)
        return cls._current

    @classmethod
    def current(cls) -> "Session":
        """A runner that knows nothing of the flags gets their defaults."""
        return cls._current or cls.begin(Flags())

    def open_ledger(self) -> Ledger:
        self.ledger = Ledger(self.flags, self.examiner.environment)
        return self.ledger

    def run(self, case: Case, test: object = None) -> Record:
        record = self._check(case, test) if case.broken_rule is None else _expect_refusal(case, test)
        if self.ledger is not None:
            self.ledger.keep(record)
        return record

    def _check(self, case: Case, test: object) -> Record:
        started = time.perf_counter()
        job = case.job(self.flags.seed, test)
        try:
            self.examiner.worker.ready()
        except Error as error:
            self.dead_end = error
            raise
        result = self.examiner.examine(case.id, job)
        if result.verdict == Verdict.PASS and result.left_out > result.judged:
            raise SuiteError(f"{case.id} judges too little: {result.message}")
        more: dict[str, Any] = {}
        if not result.ok or result.verdict == Verdict.KNOWN:
            lines = [*map(str, job.program.nodes), *(f"%{name} is a constant" for name in sorted(job.constants))]
            more = dict(program="\n".join(lines), rerun=self.flags.rerun_line(_module_name(test), case.id))
        return Record.of(case.id, case.op, case.dtype.name, result, time.perf_counter() - started, job.program, **more)


def _expect_refusal(case: Case, test: object) -> Record:
    started = time.perf_counter()
    try:
        case.program(test)
    except Error as refusal:
        if case.op not in str(refusal) or str(case.broken_rule) not in str(refusal):
            raise SuiteError(f"{case.id} was refused, but not with {case.broken_rule!r}: {refusal}") from None
        result, seconds = Result(Verdict.PASS, f"refused: {refusal}"), time.perf_counter() - started
        inputs = [{"dtype": str(x.dtype), "shape": list(x.shape)} for _, x in case.inputs()]
        return Record.of(case.id, case.op, case.dtype.name, result, seconds, None, ops=[case.op], inputs=inputs)
    raise SuiteError(f"{case.id} should have been refused with {case.broken_rule!r}")


def _module_name(test: object) -> str:
    """What `python -m` calls the test's module, even while that runs as __main__."""
    module = sys.modules.get(type(test).__module__)
    spec = getattr(module, "__spec__", None)
    return spec.name if spec else Path(getattr(module, "__file__", "op_tests")).stem
