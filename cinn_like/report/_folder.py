"""A report folder: run.json, and results.jsonl with a line for each case."""

import dataclasses
import datetime
import importlib.metadata
import json
import platform
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from cinn_like.ir import Error, require
from cinn_like.report._record import Record
from cinn_like.xla import Environment

VERSION = 1

_RUN, _RESULTS = "run.json", "results.jsonl"


class ReportWriter:
    def __init__(self, folder: Path, environment: Environment, flags: Mapping[str, Any]) -> None:
        self._results = folder / _RESULTS
        run = {
            "version": VERSION,
            "started": datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds"),
            "backend": environment.backend,
            "device": environment.device,
            "versions": {**environment.versions, "numpy": importlib.metadata.version("numpy")},
            "python": platform.python_version(),
            "host": platform.platform(),
            "flags": flags,
            "seed": flags["seed"],
        }
        try:
            folder.mkdir(parents=True, exist_ok=True)
            has_results = self._results.exists() and self._results.stat().st_size
            require(not has_results, f"{folder} already holds a report; remove it or name another folder")
            (folder / _RUN).write_text(json.dumps(run, indent=2) + "\n", encoding="utf-8")
            self._results.touch()
        except OSError as cause:
            raise Error(f"cannot write a report to {folder}: {cause.strerror}") from None

    def add(self, record: Record) -> None:
        """The line is on disk when this returns, so a run that is killed keeps what it had found."""
        with self._results.open("a", encoding="utf-8") as results:
            results.write(json.dumps(dataclasses.asdict(record)) + "\n")


def read_records(folder: Path) -> Iterator[Record]:
    where = str(folder / _RUN)
    try:
        version = json.loads((folder / _RUN).read_bytes())["version"]
        require(version == VERSION, f"it has version {version!r}, and this release reads version {VERSION}")
        where = str(folder / _RESULTS)
        with (folder / _RESULTS).open(encoding="utf-8-sig") as results:
            for number, line in enumerate(results, 1):
                where = f"{folder / _RESULTS}, line {number}"
                if line.strip():
                    yield Record(**json.loads(line))
    except KeyError as missing:
        raise Error(f"cannot read {where}: the field {missing} is missing") from None
    except (OSError, ValueError, TypeError) as cause:
        raise Error(f"cannot read {where}: {cause}") from None
