"""The groups of the `op_tests` package, and the command that runs them all on every core."""

import importlib
import os
import pkgutil
import sys
from pathlib import Path

from cinn_like.testing._command import new_parser, prepare
from cinn_like.testing._op_test import OpTest, groups_in
from cinn_like.testing._session import Session

_PACKAGE = "op_tests"

# Start-up and per-case work that the suite has no use for.
_LEAN = ["--disable-plugin-autoload", "--assert=plain", "-pno:cacheprovider", "-pno:logging", "-pno:doctest"]


def suite_groups() -> list[type[OpTest]]:
    modules = pkgutil.iter_modules(importlib.import_module(_PACKAGE).__path__, f"{_PACKAGE}.")
    names = [module.name for module in modules if module.name.startswith(f"{_PACKAGE}.test_")]
    return [group for name in names for group in groups_in(importlib.import_module(name))]


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def run_suite() -> int:
    """`python -m op_tests`. Returns the exit status."""
    parser = new_parser("Checks every op of a JAX backend against NumPy.", "Other arguments go to pytest.")
    parser.prog = f"python -m {_PACKAGE}"
    parser.add_argument("--jobs", type=int, default=_cores(), metavar="N", help="workers (default: one a core)")
    options, for_pytest = parser.parse_known_args()
    if options.jobs < 1:
        parser.error("--jobs must be at least 1")
    groups = prepare(options, suite_groups)

    import pytest  # late, so that --list and a misspelt flag need not wait for it

    files = sorted({str(sys.modules[group.__module__].__file__) for group in groups})
    where = ["-c", os.devnull, f"--rootdir={Path(files[0]).parents[1]}", "--noconftest", *files]
    workers = ["-pxdist.plugin", f"-n{options.jobs if options.jobs > 1 else 0}", "--dist=worksteal"]
    flags = ["-pcinn_like.testing.plugin", *Session.current().flags.as_arguments()]
    return int(pytest.main([*_LEAN, *where, *workers, *flags, "-q", "-rN", *for_pytest]))
