"""What `--resume` makes of files of lines that have been edited since."""

import dataclasses
import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from cinn_like.checking import Verdict
from cinn_like.report import Record, read_run
from ._lines import Line


def revision(files: Sequence[str], lines: Iterable[Line]) -> Callable[[Record], Record | None]:
    """A line keeps its result wherever it has moved to, and loses it if its file no longer has it."""
    origins, given = {line.id: line.origin for line in lines}, set(map(os.path.abspath, files))

    def revised(record: Record) -> Record | None:
        if record.id not in origins:
            return None if record.origin and os.path.abspath(record.origin.rpartition(":")[0]) in given else record
        if record.verdict == Verdict.MALFORMED:  # its message holds the line's number, which may have changed
            return record if record.origin == origins[record.id] else None
        return dataclasses.replace(record, origin=origins[record.id])

    return revised


def plan_of(folder: Path | None, files: Sequence[str], configs: Sequence[str]) -> dict[str, Any]:
    """For `Recorder.plan`. The lines are counted anew if every file that was left unfinished is given again."""
    run = {} if folder is None else read_run(folder)
    earlier = [str(file) for file in run.get("files") or ()]
    owed = {os.path.abspath(file) for file in earlier if Path(file).name in (run.get("unfinished") or ())}
    sources = [Path(file).name for file in files]
    return dict(
        sources=[*sources, "--config"] if configs else sources,
        is_whole=owed <= set(map(os.path.abspath, files)),
        files=list(dict.fromkeys([*earlier, *files])),
    )
