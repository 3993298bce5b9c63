"""The cases of the `op_tests` package, and the command that runs them all. Internal, for the other folders."""

import functools
import importlib
import os
import pkgutil
import sys
from pathlib import Path
from typing import Any

from cinn_like.ir import Error
from cinn_like.running import INTERRUPTED, Recorder, declare_jobs, run_all
from ._case import Case
from ._command import new_parser, prepare, stop
from ._flags import Flags
from ._op_test import OpTest, cases_of, groups_in
from ._rewrites import rewrite_cases as rewrite_cases
from ._selection import Selection
from ._session import CaseTask, Session, status_of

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


@functools.cache
def cases_by_id(full: bool) -> dict[str, tuple[type[OpTest], Case]]:
    """A case goes to a child process by its id, since its functions cannot be pickled."""
    return {case.id: (group, case) for group in suite_groups() for case in cases_of(group, full)}


class _SuiteTask(CaseTask):
    def __reduce__(self) -> tuple[Any, ...]:
        return _task_for, (self.id, self._flags)


def _task_for(case_id: str, flags: Flags) -> _SuiteTask:
    group, case = cases_by_id(flags.full)[case_id]
    return _SuiteTask(case_id, case, group(), flags)


def run_suite() -> int:
    """`python -m op_tests`. Returns the exit status."""
    parser = new_parser("Checks every op of a JAX backend against NumPy.", "Other arguments go to pytest.")
    parser.prog = f"python -m {_PACKAGE}"
    declare_jobs(parser)
    options, for_pytest = parser.parse_known_args()
    try:
        selection = prepare(options, suite_groups)
        print(Session.current().runner.headline, flush=True)
        if for_pytest or os.environ.get("PYTEST_ADDOPTS"):
            return _run_under_pytest(selection, options.jobs, for_pytest)
        return _run(selection, options.jobs)
    except Error as error:
        stop(error)
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        return INTERRUPTED


def _run(selection: Selection, jobs: int | None) -> int:
    """The suite has only grids, with no set-up and no other tests, so it needs no test runner."""
    flags, runner = Session.current().flags, Session.current().runner
    recorder = Recorder(runner)
    selection.leave_out(recorder.done)
    cases = selection.cases
    recorder.plan(len(cases), selection.modules, modules=selection.modules)
    # Asking for the devices now saves each worker a restart at its first case that needs them.
    runner.worker.provide(min(max((case.least_devices for case in cases), default=1), runner.environment.most_devices))
    run_all((_task_for(case.id, flags) for case in cases), len(cases), runner, jobs, recorder)
    return status_of(recorder.summary)


def _run_under_pytest(selection: Selection, jobs: int | None, for_pytest: list[str]) -> int:
    import pytest  # late, so that other runs need not wait for it

    from . import _watcher

    session, modules = Session.current(), sorted({group.__module__ for group in selection.groups})
    where = [f"--config-file={os.devnull}", "--noconftest", "--pyargs", *modules]
    workers = ["-pxdist.plugin", *_distribution(jobs or session.runner.default_jobs, len(selection.cases), for_pytest)]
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
