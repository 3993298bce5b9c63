"""Runs one family under absltest."""

import os
import sys
import unittest
from collections.abc import Iterator
from typing import Any

from absl.testing import absltest

from cinn_like.ir import Error
from cinn_like.running import INTERRUPTED, Recorder
from ._command import new_parser, prepare, stop
from ._op_test import OpTest, groups_in
from ._session import Session, status_of


def main() -> None:
    """Call this at the end of a test module, under `if __name__ == "__main__"`."""
    module = sys.modules["__main__"]
    parser = new_parser(module.__doc__, "Other arguments go to absltest; --helpfull lists them.")
    options, sys.argv[1:] = parser.parse_known_args()
    selection = prepare(options, lambda: groups_in(module))
    os.environ.pop("TEST_TOTAL_SHARDS", None)  # or absltest would divide this shard again
    session = Session.current()
    try:
        print(session.runner.headline, flush=True)
        recorder = session.recorder = Recorder(session.runner)
        selection.leave_out(recorder.done)
        status, ran_to_its_end = _run_tests(recorder, len(selection.cases), selection.modules)
        recorder.close(ran_to_its_end and session.fatal_error is None)
    except Error as error:
        stop(session.fatal_error or error)
    if session.fatal_error is not None:
        stop(session.fatal_error)
    # From Python 3.12 on, unittest exits 5 if no test ran, also when that is because a class's set-up raised.
    summary = recorder.summary
    sys.exit(summary.exit_status if status == 5 and summary.counts else max(status, status_of(summary)))


def _run_tests(recorder: Recorder, selected: int, modules: list[str]) -> tuple[int, bool]:
    """absltest's exit status, and whether it got through its tests."""
    arguments, has_begun = " ".join(word for word in sys.argv[1:] if not word.startswith("--")), False

    class CountingSuite(unittest.TestSuite):
        """absltest has its own ways of choosing tests, so only the suite that it runs knows how many there are."""

        def run(self, result: Any, debug: bool = False) -> Any:
            nonlocal has_begun
            if has_begun:
                return super().run(result, debug)
            has_begun, tests = True, list(_cases_in(self))
            is_filtered = len(tests) < selected or not selected
            recorder.plan(len(tests), modules, modules=modules, filter=arguments if is_filtered else None)
            recorder.show_progress(len(tests))
            super().run(result, debug)
            for test in () if result.shouldStop else tests:  # unittest passes over a class whose set-up raised
                skips = [why for holder, why in result.skipped if f".{type(test).__name__})" in str(holder)]
                test._record_if_lost(skips)
            return result

    loader = absltest.TestLoader()
    loader.suiteClass = CountingSuite
    try:
        absltest.main(testLoader=loader, verbosity=0)  # `-- -v` brings back a line for each case
    except SystemExit as end:
        return int(end.code or 0) if selected else 0, has_begun  # an empty shard is no failure
    except KeyboardInterrupt:
        return INTERRUPTED, False
    return 0, has_begun


def _cases_in(suite: unittest.TestSuite) -> Iterator[OpTest]:
    for test in suite:
        if isinstance(test, unittest.TestSuite):
            yield from _cases_in(test)
        elif isinstance(test, OpTest) and test._case_id is not None:
            yield test
