"""List what changed from one report to another. Exits 1 if a pass is lost, a case newly fails or a run is cut off."""

import argparse
from pathlib import Path

from cinn_like.report import Diff


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("old", type=Path, metavar="OLD", help="the report folder of the baseline")
    parser.add_argument("new", type=Path, metavar="NEW", help="the report folder to hold against it")
    parser.add_argument("--all", action="store_true", help="also name every case that is changed, added or gone")


def run(options: argparse.Namespace) -> int:
    diff = Diff(options.old, options.new)
    print(diff.describe(options.all))
    return diff.exit_status
