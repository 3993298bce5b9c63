"""Tries one fault: first on its witness, then on the default cases of its op."""

import collections
import enum
import math
from dataclasses import dataclass
from typing import Any, Self

from benchmarks.power._fault import Fault, Kind
from cinn_like.checking import DEFAULT_TIMEOUT, Result, Verdict, judge
from cinn_like.drivers import Backend, BackendWorker
from cinn_like.ir import Job
from cinn_like.ops import devices_for
from cinn_like.testing._case import Case
from cinn_like.testing._op_test import cases_of
from cinn_like.testing.suite import suite_groups

_LIKELIEST_GROUP = {
    Kind.ALWAYS: "Dtype",
    Kind.DTYPE: "Dtype",
    Kind.SPECIAL: "Values",
    Kind.INTERVAL: "Values",
    Kind.SIZE: "Values",
    Kind.SHAPE: "Shape",
    Kind.ATTRIBUTE: "Attr",
    Kind.CONSTANT: "Constant",
    Kind.BACKWARD: "Grad",
}


class Outcome(enum.StrEnum):
    CAUGHT = "caught"
    SURVIVED = "survived"
    #: The witness does not show the fault, or the planting code raised. The benchmark is to blame.
    BROKEN = "broken"


@dataclass(frozen=True)
class Trial:
    fault: Fault
    outcome: Outcome
    detail: str

    def __str__(self) -> str:
        return f"{self.outcome:8}  {self.fault.name}  [{self.detail}]"


class PlantingWorker:
    """A worker of its own, so that no other check can meet a planted fault."""

    def __init__(self, backend: Backend, seed: int = 0) -> None:
        self.worker = BackendWorker(backend)
        self.worker.launch()
        self._seed = seed
        self._planted: Fault | None = None
        self._cases = collections.defaultdict(list)
        for group in suite_groups():
            for case in cases_of(group):
                if case.broken_rule is None and not case.is_of_a_pattern:
                    self._cases[case.op].append(case)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.worker.stop()

    def try_out(self, fault: Fault) -> Trial:
        witness = fault.witness()
        job = witness.job(seed=0)
        for planted, needed in ((None, Verdict.PASS), (fault, Verdict.WRONG)):
            self._plant(planted)
            if (result := self._judge(job)).verdict != needed:
                backend = "faulty" if planted else "sound"
                return Trial(fault, Outcome.BROKEN, f"witness, {backend} backend: {result.verdict} {result.message}")
        return self._hunt(fault, witness)

    def _hunt(self, fault: Fault, witness: Case) -> Trial:
        cases = sorted(self._cases[fault.op], key=lambda case: _unlikeliness(case, fault.kind, witness))
        reached = 0
        for case in cases:
            job = case.job(self._seed)
            if not self._call("is_reached_by", job):
                continue
            reached += 1
            if (result := self._judge(job)).verdict == Verdict.PASS:
                continue
            self._plant(None)
            if self._judge(job).verdict == Verdict.PASS:
                if result.verdict == Verdict.WRONG:
                    return Trial(fault, Outcome.CAUGHT, case.id)
                return Trial(fault, Outcome.BROKEN, f"{case.id}: {result.verdict} {result.message}")
            self._plant(fault)
        return Trial(fault, Outcome.SURVIVED, f"{reached} of {len(cases)} cases reach it")

    def _plant(self, fault: Fault | None) -> None:
        self._planted = fault
        self._call("plant", fault and fault.name)

    def _call(self, function: str, argument: object) -> Any:
        return self.worker.call(f"benchmarks.power._planting:{function}", argument, timeout=DEFAULT_TIMEOUT)

    def _judge(self, job: Job) -> Result:
        if devices_for(job) > 1:
            self.worker.provide(devices_for(job))  # that may start a new worker
            self._plant(self._planted)
        result = judge(job, self.worker, DEFAULT_TIMEOUT)
        if result.verdict != Verdict.PASS:
            self._plant(self._planted)  # some failures restart the worker, and a new worker has no fault
        return result


def _unlikeliness(case: Case, kind: Kind, witness: Case) -> tuple[int, ...]:
    """Cases like the witness go first. The order saves time, and cannot change whether a fault survives."""
    return (
        case.grad != witness.grad,
        _has_constants(case) != _has_constants(witness),
        case.dtype != witness.dtype,
        kind == Kind.SIZE and _size(case) < _size(witness),
        not case.group.endswith(_LIKELIEST_GROUP[kind]),
        _size(case) < _size(witness),
        _size(case),
    )


def _has_constants(case: Case) -> bool:
    return any(x.is_constant for _, x in case.inputs())


def _size(case: Case) -> int:
    return max((math.prod(x.shape) for _, x in case.inputs()), default=0)
