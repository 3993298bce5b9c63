"""Check StableHLO modules: is each right but for rounding? Exits 1 if one fails, and 2 if one cannot be read."""

import argparse

from cinn_like.modules.files import CheckFlags, check_files
from cinn_like.running import declare_jobs


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", metavar="FILE", help="text, bytecode, or what jax.export serializes")
    CheckFlags.declare(parser.add_argument, without=["cache"])
    declare_jobs(parser)


def run(options: argparse.Namespace) -> int:
    return check_files(options.files, CheckFlags.parsed(options), options.jobs)
