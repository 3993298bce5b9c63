"""Gives the records of versions 1 and 2 today's verdicts. Their wording is released, so these patterns never change."""

import dataclasses
import re

from cinn_like.checking import Verdict
from ._record import Record

#: How the message of an `unsupported` case began when the lack was cinn_like's.
_OUR_LACK = re.compile(r"the reference lacks |no argument can be passed with |(for |in )?the optimized HLO\b")
#: The line that a module had only if its ranges were too wide, so that a pass was by its windows.
_TOO_COARSE = "At this precision, rounding errors build up too far for the whole program to be judged."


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
