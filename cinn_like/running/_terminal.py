"""How every command treats its terminal, and how it ends on bad input."""

import io
import signal
import sys

from cinn_like.report import printable

BAD_INPUT = 2
INTERRUPTED = 128 + signal.SIGINT


def escape_what_the_terminal_cannot_show() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def print_error(error: object) -> None:
    print(printable(f"error: {error}"), file=sys.stderr)
