"""What `python -m op_tests` and `python -m op_tests.test_<family>` do before any case runs."""

import argparse
import gc
import signal
import sys
from collections.abc import Callable, Iterable
from typing import NoReturn

from cinn_like.ir import Error
from cinn_like.running import BAD_INPUT, escape_what_the_terminal_cannot_show, print_error
from ._flags import Flags
from ._op_test import OpTest
from ._selection import Selection
from ._session import Session


def new_parser(description: str | None, epilog: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, epilog=epilog, allow_abbrev=False)
    Flags.declare(parser.add_argument)
    parser.add_argument("--list", action="store_true", help="print the names of the cases and run none")
    return parser


def prepare(options: argparse.Namespace, load_groups: Callable[[], Iterable[type[OpTest]]]) -> Selection:
    """Begin the session and select its cases. Exits on `--list` and on bad input."""
    escape_what_the_terminal_cannot_show()
    try:
        session = Session.begin(Flags.parsed(options))
        selection = Selection(session.flags)
        if not options.list:
            session.runner.worker.launch()  # it imports jax while the cases are selected
        gc.disable()  # the cases last as long as the process, so collections would walk them in vain
        for group in load_groups():
            selection.apply(group)
        gc.freeze()
        gc.enable()
        selection.require_all_matched()
        if options.list:
            _list(selection)
    except Error as error:
        stop(error)
    return selection


def _list(selection: Selection) -> NoReturn:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # end quietly when piped into `head`
    sys.stdout.writelines(f"{case.id}\n" for case in selection.cases)
    sys.exit(0)


def stop(error: Error) -> NoReturn:
    print_error(error)
    sys.exit(BAD_INPUT)
