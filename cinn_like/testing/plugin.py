"""The suite's flags, verdicts and report under pytest. Load it with `-p cinn_like.testing.plugin`."""

import dataclasses
from collections.abc import Generator
from typing import Any, NoReturn

import pytest

from cinn_like.ir import Error
from cinn_like.report import Record
from cinn_like.testing._command import USAGE_ERROR
from cinn_like.testing._flags import Flags
from cinn_like.testing._op_test import OpTest, is_group
from cinn_like.testing._selection import Selection
from cinn_like.testing._session import Session


def pytest_addoption(parser: pytest.Parser) -> None:
    Flags.declare(parser.getgroup("cinn_like").addoption)


def pytest_configure(config: pytest.Config) -> None:
    config.pluginmanager.register(_Run(config))


def _stop(problem: object) -> NoReturn:
    pytest.exit(f"error: {problem}", USAGE_ERROR)


class _Run:
    """Under xdist, each worker selects and runs cases, and the controller keeps their records."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._is_worker = hasattr(config, "workerinput")
        self._workers_problem: str | None = None

    @property
    def _is_controller(self) -> bool:
        return self._config.pluginmanager.has_plugin("dsession")

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self) -> None:
        try:
            self._session = Session.begin(Flags.parsed(self._config.option))
            self._selection = Selection(self._session.flags)
            if self._is_worker:
                self._session.worker.launch()
            elif not self._config.option.collectonly:
                self._session.environment  # noqa: B018 - a backend that is not there stops the run at once
                self._session.open_report()
            if self._is_controller:
                self._session.worker.stop()
        except Error as error:
            _stop(error)

    def pytest_report_header(self) -> list[str]:
        return [] if self._config.option.collectonly else [self._session.headline]

    @pytest.hookimpl(tryfirst=True)
    def pytest_pycollect_makeitem(self, obj: Any) -> None:
        if is_group(obj):
            self._selection.apply(obj)

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_modifyitems(self, session: pytest.Session, items: list[pytest.Item]) -> None:
        if session.testsfailed or not self._selection.is_narrowed:
            return
        items[:] = [item for item in items if is_group(getattr(item, "cls", None))]
        try:
            self._selection.require_all_matched()
        except Error as error:
            if not self._is_worker:
                _stop(error)
            self._config.workeroutput["cinn_like_problem"] = str(error)  # type: ignore[attr-defined]
            items.clear()

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        self._workers_problem = getattr(node, "workeroutput", {}).get("cinn_like_problem", self._workers_problem)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self) -> Generator[None, object, object]:
        outcome = yield
        if self._workers_problem is not None:
            _stop(self._workers_problem)
        return outcome

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        test = getattr(item, "instance", None) if report.when == "call" else None
        if isinstance(test, OpTest) and test._record is not None:
            # xdist sends every attribute of a report to the controller.
            vars(report)["cinn_like_record"] = dataclasses.asdict(test._record)
            report.longrepr = test._failure
        return report

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if self._is_controller and hasattr(report, "cinn_like_record"):
            self._session.keep(Record(**report.cinn_like_record))

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if self._session.summary.counts:
            terminalreporter.write_line(f"{self._session.summary}  ({self._session.environment})")
