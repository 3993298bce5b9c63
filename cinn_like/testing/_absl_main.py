"""Runs one family under absltest."""

import sys

from absl.testing import absltest

from cinn_like.ir import Error
from cinn_like.testing._command import new_parser, prepare, stop
from cinn_like.testing._op_test import groups_in
from cinn_like.testing._session import Session


def main() -> None:
    """Call this at the end of a test module, under `if __name__ == "__main__"`."""
    module = sys.modules["__main__"]
    parser = new_parser(module.__doc__, "Other arguments go to absltest; --helpfull lists them.")
    options, sys.argv[1:] = parser.parse_known_args()
    prepare(options, lambda: groups_in(module))
    session = Session.current()
    try:
        session.open_report()
    except Error as error:
        stop(error)
    try:
        absltest.main()
    finally:
        if session.summary.counts:
            print(session.summary)
