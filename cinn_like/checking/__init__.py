"""Runs a program both ways and gives the verdict. Knows no test runner."""

from cinn_like.checking._api import check, evaluate, run
from cinn_like.checking._classify import (
    gist_of,
    kind_of,
    label_of,
    symptom_of_element,
    symptom_of_signal,
    without_particulars,
)
from cinn_like.checking._failure import Failure, Symptom
from cinn_like.checking._feeds import generate_cotangents, generate_feeds
from cinn_like.checking._judge import DEFAULT_TIMEOUT, expect_results, judge, own_fault
from cinn_like.checking._verdict import FAILING, Result, Verdict

__all__ = [
    "DEFAULT_TIMEOUT",
    "FAILING",
    "Failure",
    "Result",
    "Symptom",
    "Verdict",
    "check",
    "evaluate",
    "expect_results",
    "generate_cotangents",
    "generate_feeds",
    "gist_of",
    "judge",
    "kind_of",
    "label_of",
    "own_fault",
    "run",
    "symptom_of_element",
    "symptom_of_signal",
    "without_particulars",
]
