"""A report folder: run.json, and results.jsonl with a line for each case."""

import contextlib
import datetime
import fcntl
import importlib.metadata
import json
import platform
from collections.abc import Iterator, Mapping
from pathlib import Path
from types import NoneType
from typing import Any

from cinn_like.backends import Environment
from cinn_like.checking import Verdict
from cinn_like.ir import NOT_UTF_8, Error, FatalError, require
from ._record import Record
from ._version1 import migrated

VERSION = 2

RUN, RESULTS = "run.json", "results.jsonl"

#: Flags that change no result.
_INCIDENTAL = ("report", "resume", "max_elements")

#: The fields of run.json that readers rely on, and what stands for those that version 1 lacks.
_KINDS: dict[str, Any] = dict(
    backend=str,
    device=str,
    versions=dict,
    flags=dict,
    seed=int,
    planned=(int, NoneType),
    finished=(bool, NoneType),
    environment=(dict, NoneType),
    notes=list,
    parts=list,
    seconds=(int, float, NoneType),
    unfinished=(list, NoneType),
)
_DEFAULTS: dict[str, Any] = dict(command="suite", planned=None, finished=None, environment=None, notes=[], parts=[])


def describe_run(environment: Environment, flags: Mapping[str, Any], command: str) -> dict[str, Any]:
    """The content of run.json as a run begins."""
    return {
        "version": VERSION,
        "command": command,
        "started": datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds"),
        "backend": environment.backend,
        "device": environment.device,
        "versions": {**environment.versions, "numpy": importlib.metadata.version("numpy")},
        "python": platform.python_version(),
        "host": platform.platform(),
        "environment": dict(environment.variables),
        "flags": json.loads(json.dumps(flags)),
        "seed": flags["seed"],
        "planned": None,
        "finished": False,
    }


class ReportWriter:
    """Starts a report, or with `resume` goes on with the one that is there. Raises `FatalError` if it cannot write."""

    def __init__(self, folder: Path, run: Mapping[str, Any], resume: bool = False) -> None:
        self._folder, self.run = folder, dict(run)
        #: The ids of the broken cases that resuming has dropped.
        self.dropped: set[str] = set()
        with self._writing():
            folder.mkdir(parents=True, exist_ok=True)
            self._results = (folder / RESULTS).open("a+b")
            try:
                self._claim(resume)
            except BaseException:
                self.close()
                raise

    def _claim(self, resume: bool) -> None:
        folder = self._folder
        fcntl.flock(self._results, fcntl.LOCK_EX | fcntl.LOCK_NB)
        has_results = self._results.tell() > 0
        if resume and (has_results or (folder / RUN).exists()):
            earlier = read_run(folder)
            changes = _changes(earlier, self.run)
            require(not changes, f"cannot resume the run in {folder}: {'; '.join(changes)}")
            self._keep_only_checked_cases()
            self.run = earlier | dict(version=VERSION, finished=False, environment=self.run["environment"])
        else:
            require(not has_results, f"{folder} already holds a report; add --resume, or name another folder")
        self.update()

    def _keep_only_checked_cases(self) -> None:
        """A resumed run tries the broken cases again. The file is replaced whole, so a kill here loses nothing."""
        records = list(read_records(self._folder))
        kept = [record for record in records if record.verdict != Verdict.BROKEN]
        self.dropped = {record.id for record in records if record.verdict == Verdict.BROKEN}
        new = self._folder / f"{RESULTS}.new"
        with self._results:
            self._results = new.open("w+b")
            fcntl.flock(self._results, fcntl.LOCK_EX)
            self._results.writelines(map(_line, kept))
            self._results.flush()
            new.replace(self._folder / RESULTS)

    def update(self, **fields: Any) -> None:
        """Sets these fields of run.json."""
        self.run |= fields
        with self._writing():
            new = self._folder / f"{RUN}.new"
            new.write_text(json.dumps(self.run, indent=2) + "\n", encoding="utf-8")
            new.replace(self._folder / RUN)

    def add(self, record: Record) -> None:
        """The line is in the file when this returns, so a run that is killed keeps what it had found."""
        with self._writing():
            self._results.write(_line(record))
            self._results.flush()

    def close(self) -> None:
        with contextlib.suppress(OSError):  # `add` has reported the line that a full disk left in the buffer
            self._results.close()

    @contextlib.contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except BlockingIOError:
            raise FatalError(f"another run is writing to {self._folder}") from None
        except OSError as cause:
            raise FatalError(f"cannot write a report to {self._folder}: {cause.strerror}") from None


def _line(record: Record) -> bytes:
    return json.dumps(record.as_dict()).encode() + b"\n"


def _changes(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
    def settings(run: Mapping[str, Any]) -> dict[str, Any]:
        # To replay, the limit decides which lines are skipped. Elsewhere a case above it is tried again.
        incidental = [name for name in _INCIDENTAL if (name, run["command"]) != ("max_elements", "replay")]
        flags = {f"--{name.replace('_', '-')}": v for name, v in run["flags"].items() if name not in incidental}
        variables = {} if old["environment"] is None else run["environment"]
        return {**{key: run[key] for key in ("command", "backend", "device")}, **run["versions"], **variables, **flags}

    before, now = settings(old), settings(new)
    changed = [name for name in before | now if (before.get(name) or None) != (now.get(name) or None)]
    return [f"{name} was {json.dumps(before.get(name))} and is now {json.dumps(now.get(name))}" for name in changed]


def read_run(folder: Path) -> dict[str, Any]:
    """With None for what a report of version 1 does not say."""
    try:
        stored = json.loads((folder / RUN).read_bytes())
        require(isinstance(stored, dict), "it is no JSON object")
        run: dict[str, Any] = stored | {key: value for key, value in _DEFAULTS.items() if key not in stored}
        version = run.get("version")
        require(version in (1, VERSION), f"it has version {version!r}, and this release reads up to {VERSION}")
        for key, kind in _KINDS.items():
            require(isinstance(run.get(key), kind), f"the field {key!r} is missing or of the wrong type")
        require(all(isinstance(part, dict) for part in run["parts"]), "each of 'parts' must be an object")
    except (OSError, ValueError) as cause:
        raise Error(f"cannot read {folder / RUN}: {cause}") from None
    return run


def read_records(folder: Path) -> Iterator[Record]:
    """A last line that a killed run left unfinished is no record."""
    is_old = read_run(folder)["version"] == 1
    where = str(folder / RESULTS)
    try:
        with (folder / RESULTS).open(encoding="utf-8-sig") as results:
            for number, line in enumerate(results, 1):
                where = f"{folder / RESULTS}, line {number}"
                if line.strip() and (fields := _parsed(line)) is not None:
                    record = Record.from_dict(fields)
                    yield migrated(record) if is_old else record
    except UnicodeDecodeError:
        raise Error(f"cannot read {folder / RESULTS}: {NOT_UTF_8}") from None
    except (OSError, ValueError, TypeError) as cause:
        raise Error(f"cannot read {where}: {cause}") from None


def _parsed(line: str) -> Any:
    try:
        return json.loads(line)
    except ValueError:
        if line.endswith("\n"):
            raise
        return None
