"""Reads what records of versions 1 and 2 hold only as text. That wording is released, so no pattern may change."""

import dataclasses
import re

from cinn_like.checking import FAILING, Failure, Symptom, Verdict, symptom_of_element, symptom_of_signal
from cinn_like.ir.dtypes import FLOATS
from cinn_like.worker import Stage
from ._record import Record

_FLOATS = {dtype.name: dtype for dtype in FLOATS}

_NUMBER = r"-?(?:\d+(?:\.\d*)?(?:e[-+]?\d+)?|inf|nan)|True|False"
_NAMED = re.compile(r"(?:(?P<name>output (?P<output>\d+)|gradient of %.*?): )?(?P<complaint>.*)")
_ELEMENTS = re.compile(
    rf"(?P<count>\d+) of (?P<size>\d+) elements differ; worst at \((?P<index>[\d, ]*)\): "
    rf"got (?P<got>{_NUMBER}), expected (?P<expected>{_NUMBER}) "
    rf"\((?:exact|(?:(?P<ulps>[\d.]+(?:e[-+]\d+)?) ULP off; )?allowed (?P<low>\S+) to (?P<high>\S+))\)"
)
_LEFT_OUT = re.compile(r"\d+ of \d+ elements were left out|listed as the known fault |finding: ")
_ERROR = re.compile(r"(?:while (?P<stage>lowering|compiling|running): )?(?P<error>.*)", re.DOTALL)
_SIGNAL = re.compile(r"killed by (\w+)")

#: How the message of an `unsupported` case began when the lack was cinn_like's.
_OUR_LACK = re.compile(r"the reference lacks |no argument can be passed with |(for |in )?the optimized HLO\b")
#: The line that a module had only if its ranges were too wide, so that a pass was by its windows.
_TOO_COARSE = "At this precision, rounding errors build up too far for the whole program to be judged."


def migrated(record: Record) -> Record:
    """A record of version 1, with the fields that version 2 added."""
    group = record.id.partition(".")[0]
    return dataclasses.replace(
        record,
        failures=record.failures or _failures(record),
        refused=record.verdict == Verdict.PASS and record.message.startswith("refused: "),
        gradients=record.gradients or group.endswith("Grad"),
        fault=record.fault or (record.message.partition(":")[0] if record.verdict == Verdict.KNOWN else None),
    )


def _failures(record: Record) -> tuple[Failure, ...]:
    verdict, message = record.verdict, record.message
    if verdict == Verdict.KNOWN:  # the entry's name and reason come first, and the verdict that it hides is not kept
        failures = _wrong_results(message, record.dtype)
        return tuple(failure for failure in failures if failure.count is not None)
    if verdict not in FAILING:
        return ()
    ending, _, words = message.partition("\n")
    if verdict == Verdict.WRONG:
        return _wrong_results(message, record.dtype) or (Failure(Symptom.WRONG_VALUES),)
    if verdict == Verdict.ERROR and (error := _ERROR.match(message)):
        return (Failure(Symptom.ERROR, Stage(error["stage"]) if error["stage"] else None, error=error["error"]),)
    if verdict == Verdict.CRASH:
        signal = _SIGNAL.search(ending)
        return (Failure(symptom_of_signal(signal[1] if signal else ""), None, detail=ending, error=words),)
    if verdict == Verdict.TIMEOUT:
        return (Failure(Symptom.HANG, None, detail=ending, error=words),)
    return (Failure(Symptom.TOO_MANY_KERNELS, Stage.COMPILING, detail=message),)


def _wrong_results(message: str, dtype: str) -> tuple[Failure, ...]:
    lines = (_NAMED.match(line) for line in message.splitlines() if line and not _LEFT_OUT.match(line))
    return tuple(
        dataclasses.replace(
            _wrong_result(line["complaint"], dtype),
            name=line["name"] or "",
            output=int(line["output"]) if line["output"] else None if line["name"] else 0,
            gradient=bool(line["name"]) and not line["output"],
        )
        for line in lines
        if line
    )


def _wrong_result(complaint: str, dtype: str) -> Failure:
    if not (found := _ELEMENTS.match(complaint)):
        if complaint.startswith("got dtype "):
            return Failure(Symptom.WRONG_DTYPE, detail=complaint)
        is_shape = re.match(r"got (shape |\d+ outputs)", complaint)
        return Failure(Symptom.WRONG_SHAPE if is_shape else Symptom.NOT_RANDOM, detail=complaint)
    ulps, symptom = float(found["ulps"]) if found["ulps"] else None, Symptom.WRONG_VALUES
    if found["got"] not in ("True", "False") and found["got"] != found["expected"]:
        symptom = symptom_of_element(float(found["got"]), float(found["expected"]), ulps, _FLOATS.get(dtype))
    return Failure(
        symptom,
        count=int(found["count"]),
        size=int(found["size"]),
        index=tuple(map(int, re.findall(r"\d+", found["index"]))),
        got=found["got"],
        expected=found["expected"],
        low=found["low"],
        high=found["high"],
        ulps=ulps,
    )


def with_todays_verdict(record: Record) -> Record:
    if record.verdict == Verdict.UNSUPPORTED and _OUR_LACK.match(record.message):
        return dataclasses.replace(record, verdict=Verdict.UNCHECKED.value)
    if record.verdict == Verdict.PASS and _TOO_COARSE in record.message.splitlines():
        message = f"{record.message}\nThe release that made this report called that a pass."
        # The counts were those of the windows.
        return dataclasses.replace(record, verdict=Verdict.INCONCLUSIVE.value, message=message, judged=0, left_out=0)
    if record.verdict == Verdict.PASS and "would have been noticed" in record.message:
        caveat = "An earlier release made that claim, and did not name the elements that it does not hold for."
        return dataclasses.replace(record, message=f"{record.message}\n{caveat}")
    return record
