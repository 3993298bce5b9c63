"""Write each case's module and inputs as plain files, to be run where there is no Python."""

import argparse
from pathlib import Path

from cinn_like.exchange import ExportFlags, export
from cinn_like.running import declare_jobs

_FLAGS = ("backend", "profile", "case", "op", "full", "smoke", "seed", "shard", "max_elements")


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR", help="a new folder")
    ExportFlags.declare(parser.add_argument, without=vars(ExportFlags()).keys() - _FLAGS)
    declare_jobs(parser)


def run(options: argparse.Namespace) -> int:
    return export(options.folder, ExportFlags.parsed(options), options.jobs)
