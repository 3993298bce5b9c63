"""Runs one family under absltest."""

import os
import sys

from absl.testing import absltest

from cinn_like.ir import Error
from cinn_like.testing._command import INTERRUPTED, new_parser, prepare, stop
from cinn_like.testing._op_test import groups_in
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
        ledger = session.open_ledger()
    except Error as error:
        stop(error)
    selection.leave_out(ledger.done)
    ledger.expect(len(selection.cases))
    status = 0
    try:
        absltest.main(verbosity=0 if sys.stdout.isatty() else 1)
    except SystemExit as end:
        status = int(end.code or 0) if selection.cases else 0  # an empty shard is no failure
    except KeyboardInterrupt:
        status = INTERRUPTED
    finally:
        ledger.close()
    if session.dead_end is not None:
        stop(session.dead_end)
    sys.exit(status or int(ledger.failed))
