"""Keeps the records of a run, and shows them as they come."""

import dataclasses
from pathlib import Path

from cinn_like.checking import Verdict
from cinn_like.report import Record, ReportWriter, Summary, describe_run, read_records, write_html
from cinn_like.running._flags import RunFlags
from cinn_like.running._progress import Progress
from cinn_like.xla import Environment


class Ledger:
    """There is one in a run, in its top process."""

    def __init__(self, flags: RunFlags, environment: Environment, command: str = "suite") -> None:
        self.summary = Summary()
        #: The cases that an earlier part of a resumed run has checked.
        self.done: set[str] = set()
        self._environment = environment
        self._folder = None if flags.report is None else Path(flags.report)
        self._writer: ReportWriter | None = None
        self._progress: Progress | None = None
        if self._folder is not None:
            run = describe_run(environment, dataclasses.asdict(flags), command)
            self._writer = ReportWriter(self._folder, run, flags.resume)
            for record in read_records(self._folder):
                self.done.add(record.id)
                self.summary.add(record)

    @property
    def failed(self) -> bool:
        return any(count and not Verdict(verdict).ok for verdict, count in self.summary.counts.items())

    def expect(self, total: int | None) -> None:
        """Show progress and failures from now on. `total` is how many cases are still to run, if that is known."""
        if self._progress is None:
            self._progress = Progress(total, self.summary.counts)
            if self.done:
                self.say(f"resuming: {len(self.done)} cases are done")

    def say(self, text: str) -> None:
        (print if self._progress is None else self._progress.say)(text)

    def keep(self, record: Record, quietly: bool = False) -> None:
        self.summary.add(record)
        if self._writer is not None:
            self._writer.add(record)
        if self._progress is not None:
            if not record.ok and not quietly:
                self.say(record.describe(self._environment))
            self._progress.advance()

    def close(self) -> None:
        """Prints the summary, which ends with the count of each verdict."""
        if self._progress is not None:
            self._progress.close()
        if self._writer is not None and self._folder is not None:
            self._writer.close()
            write_html(self._folder)
        if self.summary.counts:
            print(f"{self.summary}  ({self._environment})", flush=True)
