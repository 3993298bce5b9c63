"""What `python -m op_tests` and `python -m op_tests.test_<family>` do before any case runs."""

import argparse
import signal
import sys
from collections.abc import Callable, Iterable
from typing import NoReturn

from cinn_like.ir import Error
from cinn_like.testing._flags import Flags
from cinn_like.testing._op_test import OpTest
from cinn_like.testing._selection import Selection
from cinn_like.testing._session import Session

USAGE_ERROR = 2


def new_parser(description: str | None, epilog: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, epilog=epilog, allow_abbrev=False)
    Flags.declare(parser.add_argument)
    parser.add_argument("--list", action="store_true", help="print the names of the cases and run none")
    return parser


def prepare(options: argparse.Namespace, load_groups: Callable[[], Iterable[type[OpTest]]]) -> list[type[OpTest]]:
    """Begin the session and return the groups that have cases to run. Exits on `--list` and on bad input."""
    try:
        session = Session.begin(Flags.parsed(options))
        selection = Selection(session.flags)
        if not options.list:
            session.worker.launch()  # it imports jax while the cases are selected
        groups = [group for group in load_groups() if selection.apply(group)]
        selection.require_all_matched()
        if options.list:
            _list(selection)
        print(session.headline, flush=True)
    except Error as error:
        stop(error)
    return groups


def _list(selection: Selection) -> NoReturn:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # end quietly when piped into `head`
    print(*(case.id for case in selection.cases), sep="\n")
    sys.exit(0)


def stop(error: Error) -> NoReturn:
    print(f"error: {error}", file=sys.stderr)
    sys.exit(USAGE_ERROR)
