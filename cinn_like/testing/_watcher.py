"""Under `python -m op_tests`, shows the run's own progress and failures in place of pytest's."""

from collections.abc import Generator
from typing import Any

import pytest

from .plugin import RECORDER, record_of, stopped_the_run

#: What quietens pytest.
ARGUMENTS = ["-q", "--no-summary", "--tb=short", "-oconsole_output_style=classic"]


class Watcher:
    def pytest_configure(self, config: pytest.Config) -> None:
        self._config = config

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self._expect(len(session.items))

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids: list[str]) -> None:
        self._expect(len(ids))

    def _expect(self, total: int) -> None:
        if RECORDER in self._config.stash:
            self._config.stash[RECORDER].show_progress(total)

    @pytest.hookimpl(wrapper=True)
    def pytest_report_teststatus(self) -> Generator[None, Any, tuple[str, str, Any]]:
        category, _, word = yield
        return category, "", word

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.failed and record_of(report) is None and not stopped_the_run(report):
            self._config.stash[RECORDER].say(f"the suite itself failed in {report.nodeid}\n{report.longreprtext}")

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            print(report.longreprtext)
