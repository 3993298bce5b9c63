"""Check the calls in PaddleAPITest's config files. Exits 1 if one fails, and 2 if a line is malformed."""

import argparse

from cinn_like.ir import require
from cinn_like.replay import ReplayFlags, replay
from cinn_like.running import declare_jobs


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="*", metavar="FILE", help="holds one call a line")
    parser.add_argument("--api_config_file", action="append", default=[], metavar="FILE", help="the same")
    parser.add_argument("--config", "--api_config", action="append", default=[], metavar="LINE", help="one call")
    ReplayFlags.declare(parser.add_argument)
    declare_jobs(parser)


def run(options: argparse.Namespace) -> int:
    files = options.files + options.api_config_file
    require(files or options.config, "name a file of config lines, or give one line with --config")
    return replay(files, options.config, ReplayFlags.parsed(options), options.jobs)
