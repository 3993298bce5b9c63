"""Finds where a simulated executable departs from its program: in its HLO, in a kernel, or between kernels."""

import enum
from collections.abc import Sequence
from dataclasses import dataclass

from cinn_like.checking import (
    HAZARDS,
    OptimizedHlo,
    Result,
    Symptom,
    Verdict,
    expectation_of,
    is_only_at_sites,
    largest_size,
)
from cinn_like.drivers import EXECUTE, BackendWorker, Controls, Execution
from cinn_like.ir import Job
from cinn_like.ir.dtypes import Array
from cinn_like.ops import devices_for
from cinn_like.profiles import Accuracy
from cinn_like.reference import TooManyTrips
from cinn_like.worker import BackendError, Unchecked

#: Inside a fusion, a tensor may be far larger than any that is ever stored.
_MOST_ELEMENTS = 2**24
_MOST_NAMED = 3


class Place(enum.StrEnum):
    """Where the fault lies. The values below the HLO stand for the guilty pass in the name of a finding."""

    HLO = "hlo"
    KERNEL = "kernel"
    BUFFERS = "buffers"
    #: Somewhere below the HLO.
    CODEGEN = "codegen"
    UNKNOWN = "unknown"

    @property
    def is_below_hlo(self) -> bool:
        return self not in (Place.HLO, Place.UNKNOWN)


@dataclass(frozen=True)
class Departure:
    place: Place = Place.UNKNOWN
    #: For people. It is empty where there is nothing to locate.
    text: str = ""


def find_departure(job: Job, result: Result, worker: BackendWorker, timeout: float) -> Departure:
    """Simulates the job once more, on the path through the compiler that gave `result`."""
    environment = worker.ready()
    if not environment.is_simulated or result.verdict != Verdict.WRONG or result.symptom == Symptom.NOT_RANDOM:
        return Departure()
    if is_only_at_sites(job, result):
        return Departure()
    try:
        execution = worker.call(EXECUTE, job, Controls(result.xla_options, locates=True), timeout=timeout)
    except BackendError as obstacle:
        return Departure(text=f"Its HLO and its kernels were not compared: {obstacle}")
    return departure_in(execution, job, result, environment.accuracy)


def departure_in(execution: Execution, job: Job, result: Result, accuracy: Accuracy) -> Departure:
    assert execution.reading is not None
    assert execution.optimized is not None
    try:
        if devices_for(job) > 1:
            raise Unchecked("it is for several devices")
        hlo = OptimizedHlo(execution.optimized, job, accuracy)
        judged = hlo.compared(expected := expectation_of(job, accuracy))
        if judged.failures:
            return Departure(Place.HLO, f"The optimized HLO is already wrong: {judged.failures[0]}.")
        is_of_values = all(failure.count for failure in result.failures)
        if is_of_values and hlo.allows(execution.reading.outputs, expected):
            return Departure(Place.HLO, "The optimized HLO is already too imprecise: its rounding allows these values.")
        if judged.verdict != Verdict.PASS:
            raise Unchecked("its ranges are too wide")
        is_right, of_hlo = True, "The optimized HLO is right."
    except Unchecked as lack:
        is_right, of_hlo = False, f"The optimized HLO could not be judged: {lack}."
    of_kernels = _among_kernels(execution.reading.sanitized.launches, result, accuracy, is_right)
    return Departure(of_kernels.place, f"{of_hlo} {of_kernels.text}")


def _among_kernels(
    launches: Sequence[tuple[str, Job | str, Sequence[Array]]], result: Result, accuracy: Accuracy, is_hlo_right: bool
) -> Departure:
    """Each launch is held against its fusion on the operands that it really had, so none is blamed for another."""
    passed_over: dict[str, str] = {}
    for kernel, fusion, outputs in launches:
        judged = _judged(fusion, outputs, accuracy)
        if judged.failures:
            text = f"The first kernel to depart from its fusion is `{kernel}`: {judged.failures[0]}."
            return Departure(Place.KERNEL, text + _not_compared(passed_over, "Before it, these"))
        if judged.verdict != Verdict.PASS:
            passed_over.setdefault(kernel, judged.message)
    if passed_over:
        text = f"No kernel was seen to depart from its fusion.{_not_compared(passed_over, 'These')}"
        return Departure(Place.CODEGEN if is_hlo_right else Place.UNKNOWN, text)
    agree = "No kernel departs from its fusion" if launches else "The executable launches no kernel"
    if all(failure.symptom in HAZARDS for failure in result.failures):
        return Departure(Place.CODEGEN, f"{agree}, and the results are right: only the sanitizer has seen this fault.")
    if is_hlo_right:
        return Departure(Place.BUFFERS, f"{agree}, which points to the buffers or to the order of the thunks.")
    return Departure(Place.UNKNOWN, f"{agree}, which leaves the HLO, the buffers and the order of the thunks.")


def _judged(fusion: Job | str, outputs: Sequence[Array], accuracy: Accuracy) -> Result:
    if isinstance(fusion, str):
        return Result(Verdict.UNCHECKED, fusion)
    if largest_size(fusion) > _MOST_ELEMENTS:
        return Result(Verdict.UNCHECKED, "its fusion is too large for the reference")
    try:
        judged = expectation_of(fusion, accuracy).compared(outputs)
    except TooManyTrips as limit:
        return Result(Verdict.UNCHECKED, str(limit))
    if judged.failures or (judged.verdict == Verdict.PASS and not judged.left_out):
        return judged
    return Result(Verdict.INCONCLUSIVE, "its fusion leaves values open")


def _not_compared(reasons: dict[str, str], subject: str) -> str:
    named = [f"`{kernel}` ({reason})" for kernel, reason in reasons.items()]
    if len(named) > _MOST_NAMED:
        named[_MOST_NAMED:] = [f"and {len(named) - _MOST_NAMED} more"]
    return f" {subject} could not be compared: {', '.join(named)}." if named else ""
