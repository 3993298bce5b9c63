"""Tries one fault on the suite's cases, in a seeded order."""

import random
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

from benchmarks.planted._fault import Fault
from cinn_like.checking import DEFAULT_TIMEOUT, FAILING, Result, Symptom, Verdict, trial
from cinn_like.drivers import Backend, BackendWorker
from cinn_like.ops import devices_for
from cinn_like.testing._case import Case
from cinn_like.testing._op_test import OpTest
from cinn_like.testing.suite import cases_by_id

_OF_THE_SANITIZER = {Symptom.RACE, Symptom.OUT_OF_BOUNDS, Symptom.UNINITIALIZED}


@dataclass(frozen=True)
class Mutant:
    """A case's executable with a fault in it."""

    case: str
    result: Result

    @property
    def is_caught(self) -> bool:
        return self.result.verdict in FAILING

    @property
    def has_right_values(self) -> bool:
        """Whether the sanitizer alone has caught it."""
        return self.is_caught and {each.symptom for each in self.result.failures} <= _OF_THE_SANITIZER


class Laboratory:
    """It has a worker of its own, so that no other check can meet a planted fault."""

    def __init__(self, backend: Backend, seed: int, cases: str) -> None:
        self.worker, self._seed = BackendWorker(backend), seed
        self.worker.launch()
        legal = (each for each in cases_by_id(False).values() if each[1].broken_rule is None)
        self._cases = [(group, case) for group, case in legal if re.search(cases, case.id)]
        # A case's rank depends on its name alone, so that a new case leaves the order of the others as it is.
        self._cases.sort(key=lambda each: random.Random(f"{seed} {each[1].id}").random())
        self._faults_of: dict[str, set[str]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.worker.stop()

    def mutants(self, fault: Fault, most_read: int) -> Iterator[Mutant]:
        """One for each case that passes, and whose executable has a place for the fault."""
        for group, case in [each for each in self._cases if re.search(fault.where, each[1].id)][:most_read]:
            if case.id not in self._faults_of:
                passes = self._judge(group, case, None).verdict == Verdict.PASS
                self._faults_of[case.id] = self._placed() if passes else set()
            if fault.name in self._faults_of[case.id]:
                yield Mutant(case.id, self._judge(group, case, fault.name))

    def _judge(self, group: type[OpTest], case: Case, fault: str | None) -> Result:
        job = case.job(self._seed, group())
        self.worker.provide(devices_for(job))  # that may start a new worker, which has no fault
        self.worker.call(f"{__package__}._planting:plant", fault, f"{self._seed} {case.id}", timeout=DEFAULT_TIMEOUT)
        return trial(job, self.worker, DEFAULT_TIMEOUT)

    def _placed(self) -> set[str]:
        return set(self.worker.call(f"{__package__}._planting:placed", timeout=DEFAULT_TIMEOUT))
