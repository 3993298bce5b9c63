"""Judge the answers in a folder that `export` wrote. Exits 1 if a case fails or has no answer."""

import argparse
from pathlib import Path

from cinn_like.exchange import JudgeFlags, judge_folder
from cinn_like.running import declare_jobs

_FLAGS = ("backend", "profile", "known_faults", "no_known_faults", "case", "report", "resume")


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR", help="the exported cases, with their answers")
    JudgeFlags.declare(parser.add_argument, without=vars(JudgeFlags()).keys() - _FLAGS)
    declare_jobs(parser)


def run(options: argparse.Namespace) -> int:
    return judge_folder(options.folder, JudgeFlags.parsed(options), options.jobs)
