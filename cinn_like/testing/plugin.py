"""The suite's flags, verdicts and report under pytest. Load it with `-p cinn_like.testing.plugin`."""

from collections.abc import Generator
from typing import Any, NoReturn

import pytest

from cinn_like.ir import Error
from cinn_like.report import Record
from cinn_like.running import Ledger
from cinn_like.testing._command import USAGE_ERROR
from cinn_like.testing._flags import Flags
from cinn_like.testing._op_test import OpTest, is_group
from cinn_like.testing._selection import Selection
from cinn_like.testing._session import Session

LEDGER = pytest.StashKey[Ledger]()


def pytest_addoption(parser: pytest.Parser) -> None:
    Flags.declare(parser.getgroup("cinn_like").addoption)


def pytest_configure(config: pytest.Config) -> None:
    config.pluginmanager.register(_Run(config))


def record_of(report: pytest.TestReport) -> Record | None:
    fields = getattr(report, "cinn_like_record", None)
    return None if fields is None else Record(**fields)


def _stop(problem: object) -> NoReturn:
    pytest.exit(f"error: {problem}", USAGE_ERROR)


class _Run:
    """Under xdist, each worker selects and runs cases, and the controller keeps their records."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._from_controller: dict[str, Any] | None = getattr(config, "workerinput", None)
        self._ledger: Ledger | None = None
        self._problem: str | None = None

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self) -> None:
        try:
            if self._from_controller is None:
                self._start_top_process()
            else:
                self._start_worker(self._from_controller)
        except Error as error:
            _stop(error)

    def _start_top_process(self) -> None:
        self._session = Session.begin(Flags.parsed(self._config.option))
        flags, examiner = self._session.flags, self._session.examiner
        self._selection = Selection(flags)
        if not self._config.option.collectonly:
            self._ledger = self._config.stash[LEDGER] = Ledger(flags, examiner.environment)
            self._selection.leave_out(self._ledger.done)
        if self._config.pluginmanager.has_plugin("dsession"):
            examiner.worker.stop()

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        """A remote worker has neither the controller's environment variables nor its report."""
        done = sorted(self._ledger.done) if self._ledger else []
        node.workerinput.update(cinn_like_flags=vars(self._session.flags), cinn_like_done=done)

    def _start_worker(self, given: dict[str, Any]) -> None:
        slot = int("0" + "".join(filter(str.isdigit, given["workerid"])))
        self._session = Session.begin(Flags(**given["cinn_like_flags"]), slot)
        self._session.examiner.worker.launch()  # it imports jax while the cases are collected
        self._selection = Selection(self._session.flags)
        self._selection.leave_out(set(given["cinn_like_done"]))

    def pytest_report_header(self) -> list[str]:
        return [] if self._config.option.collectonly else [self._session.examiner.headline]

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
            self._give_up(error)
            items.clear()

    def _give_up(self, error: Error) -> None:
        self._problem = str(error)
        if self._from_controller is not None:
            self._config.workeroutput["cinn_like_problem"] = self._problem  # type: ignore[attr-defined]

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        self._problem = getattr(node, "workeroutput", {}).get("cinn_like_problem", self._problem)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self) -> Generator[None, object, object]:
        try:
            return (yield)
        finally:
            if self._problem is not None and self._from_controller is None:
                _stop(self._problem)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        test = getattr(item, "instance", None) if report.when == "call" else None
        if isinstance(test, OpTest) and test._record is not None:
            # xdist sends every attribute of a report to the controller.
            vars(report)["cinn_like_record"] = test._record.as_dict()
            report.longrepr = test._failure
        elif test is not None and self._session.dead_end is not None:
            self._give_up(self._session.dead_end)
            report.longrepr = item.session.shouldstop = "the backend cannot start"
        return report

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if self._ledger is not None and (record := record_of(report)) is not None:
            self._ledger.keep(record)

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if self._ledger is None:
            return
        # Nothing is left of a finished run or for an empty shard; and a resumed run answers for all of its cases.
        flags = self._session.flags
        is_empty = session.exitstatus == pytest.ExitCode.NO_TESTS_COLLECTED and (flags.resume or flags.shard)
        if is_empty or session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = int(self._ledger.failed)

    def pytest_terminal_summary(self) -> None:
        self.pytest_unconfigure()

    def pytest_unconfigure(self) -> None:
        """For a run that pytest ends without a summary."""
        ledger, self._ledger = self._ledger, None
        if ledger is not None:
            ledger.close()
