"""Runs one family under absltest."""

import os
import sys
import unittest
from collections.abc import Iterator
from typing import Any

from absl.testing import absltest

from cinn_like.ir import Error
from cinn_like.running import INTERRUPTED, Ledger
from cinn_like.testing._command import new_parser, prepare, stop
from cinn_like.testing._op_test import OpTest, groups_in
from cinn_like.testing._session import Session


def main() -> None:
    """Call this at the end of a test module, under `if __name__ == "__main__"`."""
    module = sys.modules["__main__"]
    parser = new_parser(module.__doc__, "Other arguments go to absltest; --helpfull lists them.")
    options, sys.argv[1:] = parser.parse_known_args()
    selection = prepare(options, lambda: groups_in(module))
    os.environ.pop("TEST_TOTAL_SHARDS", None)  # or absltest would divide this shard again
    session = Session.current()
    try:
        print(session.examiner.headline, flush=True)
        ledger = session.ledger = Ledger(session.examiner)
        selection.leave_out(ledger.done)
        status, ran_to_its_end = _run_tests(ledger, len(selection.cases))
        ledger.close(ran_to_its_end and session.dead_end is None)
    except Error as error:
        stop(session.dead_end or error)
    if session.dead_end is not None:
        stop(session.dead_end)
    sys.exit(max(status, ledger.summary.exit_status))


def _run_tests(ledger: Ledger, selected: int) -> tuple[int, bool]:
    """absltest's exit status, and whether it got through its tests."""
    arguments, has_begun = " ".join(sys.argv[1:]), False

    class CountingSuite(unittest.TestSuite):
        """absltest has its own ways of choosing tests, so only the suite that it runs knows how many there are."""

        def run(self, result: Any, debug: bool = False) -> Any:
            nonlocal has_begun
            if not has_begun:
                has_begun, count = True, sum(1 for _ in _cases_in(self))
                ledger.plan(count, **({"filter": arguments} if count < selected else {}))
                ledger.show_progress(count)
            return super().run(result, debug)

    loader = absltest.TestLoader()
    loader.suiteClass = CountingSuite
    try:
        absltest.main(testLoader=loader, verbosity=0 if sys.stdout.isatty() else 1)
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
