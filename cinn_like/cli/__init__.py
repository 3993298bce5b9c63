"""The `cinn-like` command. Each private module is a subcommand, with `declare(parser)` and `run(options)`."""

import argparse
import os
import signal
import sys
from collections.abc import Sequence

from cinn_like.ir import Error
from cinn_like.running import BAD_INPUT, INTERRUPTED, escape_what_the_terminal_cannot_show, print_error
from cinn_like.version import __version__
from . import _check, _coverage, _diff, _draft, _export, _fuzz, _judge, _replay, _report, _repro

_SUBCOMMANDS = {
    "check": _check,
    "coverage": _coverage,
    "report": _report,
    "diff": _diff,
    "draft": _draft,
    "repro": _repro,
    "export": _export,
    "judge": _judge,
    "fuzz": _fuzz,
    "replay": _replay,
}


def main(arguments: Sequence[str] | None = None) -> int:
    """Returns the exit status: 0 if all is well, 1 if something is amiss, 2 for bad input or a fault of ours."""
    options = _parser().parse_args(arguments)
    escape_what_the_terminal_cannot_show()
    try:
        status: int = _SUBCOMMANDS[options.subcommand].run(options)
        sys.stdout.flush()
    except Error as error:
        print_error(" ".join(str(error).splitlines()))
        return BAD_INPUT
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        return INTERRUPTED
    except BrokenPipeError:
        # Piped into `head`. Python flushes once more as it exits, which must not fail again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    return status


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("cinn-like", description="Tools around the op tests.", allow_abbrev=False)
    parser.add_argument("--version", action="version", version=f"cinn-like {__version__}")
    subparsers = parser.add_subparsers(dest="subcommand", required=True)
    for name, module in _SUBCOMMANDS.items():
        module.declare(subparsers.add_parser(name, help=module.__doc__, description=module.__doc__, allow_abbrev=False))
    return parser
