"""Runs a program both ways and gives the verdict. Knows no test runner."""

from cinn_like.checking._api import check, evaluate, run
from cinn_like.checking._feeds import generate_cotangents, generate_feeds
from cinn_like.checking._judge import DEFAULT_TIMEOUT, expect_results, judge, result_names
from cinn_like.checking._verdict import Result, Verdict

__all__ = [
    "DEFAULT_TIMEOUT",
    "Result",
    "Verdict",
    "check",
    "evaluate",
    "expect_results",
    "generate_cotangents",
    "generate_feeds",
    "judge",
    "result_names",
    "run",
]
