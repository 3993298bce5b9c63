"""A report folder: run.json, and results.jsonl with a line for each case."""

import datetime
import fcntl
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

RUN, RESULTS = "run.json", "results.jsonl"

#: Flags that change no result.
_INCIDENTAL = ("report", "resume")


def describe_run(environment: Environment, flags: Mapping[str, Any], command: str) -> dict[str, Any]:
    """The content of run.json."""
    return {
        "version": VERSION,
        "command": command,
        "started": datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds"),
        "backend": environment.backend,
        "device": environment.device,
        "versions": {**environment.versions, "numpy": importlib.metadata.version("numpy")},
        "python": platform.python_version(),
        "host": platform.platform(),
        "flags": json.loads(json.dumps(flags)),
        "seed": flags["seed"],
    }


class ReportWriter:
    """Starts a report, or with `resume` goes on with the one that is there."""

    def __init__(self, folder: Path, run: Mapping[str, Any], resume: bool = False) -> None:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            self._results = (folder / RESULTS).open("a+b")
            try:
                self._claim(folder, run, resume)
            except BaseException:
                self.close()
                raise
        except BlockingIOError:
            raise Error(f"another run is writing to {folder}") from None
        except OSError as cause:
            raise Error(f"cannot write a report to {folder}: {cause.strerror}") from None

    def _claim(self, folder: Path, run: Mapping[str, Any], resume: bool) -> None:
        fcntl.flock(self._results, fcntl.LOCK_EX | fcntl.LOCK_NB)
        has_results = self._results.tell() > 0
        if resume and (has_results or (folder / RUN).exists()):
            changes = _changes(read_run(folder), run)
            require(not changes, f"cannot resume the run in {folder}: {'; '.join(changes)}")
            self._remove_torn_line()
        else:
            require(not has_results, f"{folder} already holds a report; add --resume, or name another folder")
            (folder / RUN).write_text(json.dumps(run, indent=2) + "\n", encoding="utf-8")

    def _remove_torn_line(self) -> None:
        self._results.seek(0)
        self._results.truncate(sum(len(line) for line in self._results if line.endswith(b"\n")))

    def add(self, record: Record) -> None:
        """The line is in the file when this returns, so a run that is killed keeps what it had found."""
        self._results.write(json.dumps(record.as_dict()).encode() + b"\n")
        self._results.flush()

    def close(self) -> None:
        self._results.close()


def _changes(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
    def settings(run: Mapping[str, Any]) -> dict[str, Any]:
        flags = {f"--{name.replace('_', '-')}": v for name, v in run["flags"].items() if name not in _INCIDENTAL}
        return {**{key: run[key] for key in ("command", "backend", "device")}, **run["versions"], **flags}

    before, now = settings(old), settings(new)
    changed = [name for name in before | now if (before.get(name) or None) != (now.get(name) or None)]
    return [f"{name} was {json.dumps(before.get(name))} and is now {json.dumps(now.get(name))}" for name in changed]


def read_run(folder: Path) -> dict[str, Any]:
    try:
        run = json.loads((folder / RUN).read_bytes())
        require(isinstance(run, dict), "it is no JSON object")
        version = run.get("version")
        require(version == VERSION, f"it has version {version!r}, and this release reads version {VERSION}")
        for key, kind in dict(backend=str, device=str, versions=dict, flags=dict, seed=int).items():
            require(isinstance(run.get(key), kind), f"the field {key!r} is missing or of the wrong type")
    except (OSError, ValueError) as cause:
        raise Error(f"cannot read {folder / RUN}: {cause}") from None
    return {"command": "suite", **run}


def read_records(folder: Path) -> Iterator[Record]:
    """A last line that a killed run left unfinished is no record."""
    read_run(folder)
    where = str(folder / RESULTS)
    try:
        with (folder / RESULTS).open(encoding="utf-8-sig") as results:
            for number, line in enumerate(results, 1):
                where = f"{folder / RESULTS}, line {number}"
                if line.strip() and (fields := _parsed(line)) is not None:
                    yield Record(**fields)
    except (OSError, ValueError, TypeError) as cause:
        raise Error(f"cannot read {where}: {cause}") from None


def _parsed(line: str) -> Any:
    try:
        return json.loads(line)
    except ValueError:
        if line.endswith("\n"):
            raise
        return None
