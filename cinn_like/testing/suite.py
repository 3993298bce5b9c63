"""The cases of the `op_tests` package, and the command that runs them all. Internal, for the other folders."""

import importlib
import os
import pkgutil
from pathlib import Path

from cinn_like.ir import Error
from cinn_like.running import declare_jobs
from ._case import Case
from ._command import new_parser, prepare, stop
from ._flags import Flags
from ._op_test import OpTest, cases_of, groups_in
from ._rewrites import rewrite_cases
from ._selection import Selection
from ._session import Session

__all__ = ["Case", "Flags", "cases_of", "groups_in", "rewrite_cases", "run_suite", "selected_cases", "suite_groups"]

_PACKAGE = "op_tests"

# Start-up and per-case work that the suite has no use for.
_LEAN = ["--disable-plugin-autoload", "--assert=plain", "-pno:logging", "-pno:doctest", "-s"]


def suite_groups() -> list[type[OpTest]]:
    modules = pkgutil.iter_modules(importlib.import_module(_PACKAGE).__path__, f"{_PACKAGE}.")
    names = [module.name for module in modules if module.name.startswith(f"{_PACKAGE}.test_")]
    return [group for name in names for group in groups_in(importlib.import_module(name))]


def selected_cases(flags: Flags) -> list[Case]:
    selection = Selection(flags)
    for group in suite_groups():
        selection.apply(group)
    selection.require_all_matched()
    return selection.cases


def run_suite() -> int:
    """`python -m op_tests`. Returns the exit status."""
    parser = new_parser("Checks every op of a JAX backend against NumPy.", "Other arguments go to pytest.")
    parser.prog = f"python -m {_PACKAGE}"
    declare_jobs(parser)
    options, for_pytest = parser.parse_known_args()
    selection = prepare(options, suite_groups)
    session = Session.current()

    import pytest  # late, so that --list and a misspelt flag need not wait for it

    from . import _watcher

    try:
        print(session.runner.headline, flush=True)
    except Error as error:
        stop(error)
    modules = sorted({group.__module__ for group in selection.groups})
    where = [f"--config-file={os.devnull}", "--noconftest", "--pyargs", *modules]
    jobs = options.jobs or session.runner.default_jobs
    workers = ["-pxdist.plugin", *_distribution(jobs, len(selection.cases), for_pytest)]
    # --lf needs a cache that outlives the run, and an installed package is no place for one.
    where.append(f"-ocache_dir={Path('.pytest_cache').absolute()}")
    flags = ["-pcinn_like.testing.plugin", *session.flags.as_arguments()]
    return int(pytest.main([*_LEAN, *_watcher.ARGUMENTS, *where, *workers, *flags, *for_pytest], [_watcher.Watcher()]))


def _distribution(jobs: int, cases: int, for_pytest: list[str]) -> list[str]:
    if any(argument.partition("=")[0] == "--tx" for argument in for_pytest):
        return ["--dist=worksteal"]  # no path is passed, since the other machines need not have it
    root = f"--rootdir={Path(importlib.import_module(_PACKAGE).__path__[0]).parent}"
    workers = min(jobs, cases)
    return [root, f"-n{workers}", "--dist=worksteal"] if workers > 1 else [root]
