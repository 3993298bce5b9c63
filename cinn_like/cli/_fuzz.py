"""Check random programs of several ops, and shrink those that fail. Exits 1 on a fault that is not known."""

import argparse

from cinn_like.fuzz import FuzzFlags, fuzz
from cinn_like.running import declare_jobs


def declare(parser: argparse.ArgumentParser) -> None:
    FuzzFlags.declare(parser.add_argument)
    declare_jobs(parser)


def run(options: argparse.Namespace) -> int:
    return fuzz(FuzzFlags.parsed(options), options.jobs)
