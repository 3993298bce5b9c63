"""Several runs of one backend, such as the shards of a CI matrix, as one report."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cinn_like.checking import Verdict
from cinn_like.ir import Error, require
from cinn_like.report._folder import RESULTS, RUN, ReportWriter, read_records, read_run
from cinn_like.report._html import PAGE, write_html
from cinn_like.report._record import Record
from cinn_like.report._settings import Run, differences, settings_of
from cinn_like.report._text import counted, first_few

#: Flags that pick cases, in which the parts of a whole are expected to differ.
_SELECTING = ("--case", "--op", "--full")
_SHOWN = 5


@dataclass(frozen=True)
class Merged:
    run: Run
    records: list[Record]
    missing_shards: list[str]
    #: What the reader should know before trusting the counts.
    notes: list[str]

    def write(self, folder: Path) -> None:
        taken = any((folder / name).exists() for name in (RUN, RESULTS, PAGE))
        require(not taken, f"{folder} already holds a report; name another folder")
        writer = ReportWriter(folder, self.run)
        try:
            for record in self.records:
                writer.add(record)
        finally:
            writer.close()
        write_html(folder)


def merge(folders: Sequence[Path]) -> Merged:
    """`Error` if the runs tested different things."""
    runs = [read_run(folder) for folder in folders]
    missing = _missing_shards(runs)
    notes = [f"shards are missing: {', '.join(first_few(missing, _SHOWN))}"] if missing else []
    if len(folders) == 1:
        return Merged(runs[0], list(read_records(folders[0])), missing, notes)
    notes += _compare_settings(folders, runs)
    records, remarks = _each_case_once(folders)
    return Merged(_joint_run(folders, runs, is_whole=not missing), records, missing, notes + remarks)


def _compare_settings(folders: Sequence[Path], runs: Sequence[Run]) -> list[str]:
    essential = {"command", "backend", "--xla-option", "--gpu-target"}
    essential |= {name for run in runs for name in run["versions"] if name != "numpy"}
    if runs[0]["command"] != "fuzz":  # whose seeds give other programs, and not other data for the same ones
        essential.add("seed")
    notes = []
    for name, values in differences(runs).items():
        if name in essential:
            other = next(index for index, value in enumerate(values) if value != values[0])
            raise Error(
                f"cannot merge: {name} is {values[0]} in {folders[0]} and {values[other]} in {folders[other]}; "
                "`cinn-like diff` compares such runs"
            )
        if name not in (*_SELECTING, "--shard"):
            notes.append(f"the runs differ in {name}: {'; '.join(first_few(list(dict.fromkeys(values)), _SHOWN))}")
    return notes


def _each_case_once(folders: Sequence[Path]) -> tuple[list[Record], list[str]]:
    """Of a case in several runs the worst result is kept, so that a lucky rerun hides nothing."""
    kept: dict[str, Record] = {}
    repeated, disputed = set(), set()
    for folder in folders:
        for record in read_records(folder):
            if (earlier := kept.setdefault(record.id, record)) is not record:
                repeated.add(record.id)
                if earlier.verdict != record.verdict:
                    disputed.add(record.id)
                    kept[record.id] = max(earlier, record, key=_gravity)
    notes = [f"{counted(len(repeated), 'case')} ran more than once; each counts once"] if repeated else []
    if disputed:
        names = ", ".join(first_few(sorted(disputed), _SHOWN))
        notes.append(f"the runs disagree on {counted(len(disputed), 'case')}, and the worst verdict counts: {names}")
    return list(kept.values()), notes


def _gravity(record: Record) -> tuple[bool, ...]:
    verdict = record.verdict
    return not record.ok, verdict != Verdict.FIXED, verdict == Verdict.KNOWN, verdict == Verdict.PASS


def _shards(run: Run) -> list[tuple[int, int]]:
    """A merged run that lacks shards lists those that it has."""
    return [(int(i), int(n)) for i, n in re.findall(r"(\d+)/(\d+)", str(run["flags"].get("shard")))]


def _missing_shards(runs: Sequence[Run]) -> list[str]:
    present = defaultdict(set)
    for run in runs:
        selection = tuple(map(settings_of(run).get, _SELECTING))
        for index, count in _shards(run):
            present[selection, count].add(index)
    missing = {(count, index) for (_, count), held in present.items() for index in range(count) if index not in held}
    return [f"{index}/{count}" for count, index in sorted(missing)]


def _joint_run(folders: Sequence[Path], runs: Sequence[Run], is_whole: bool) -> dict[str, Any]:
    flags = {name: _joint_flag([run["flags"].get(name) for run in runs]) for each in runs for name in each["flags"]}
    shards = ",".join(f"{index}/{count}" for index, count in sorted({s for run in runs for s in _shards(run)}))
    machines = {
        key: "; ".join(dict.fromkeys(str(run[key]) for run in runs if key in run))
        for key in ("device", "python", "host")
    }
    return {
        **min(runs, key=lambda run: str(run.get("started"))),
        **machines,
        "flags": flags | {"shard": None if is_whole else shards, "report": None},
        "merged": [str(folder) for folder in folders],
    }


def _joint_flag(values: Sequence[Any]) -> Any:
    given = [value for value in values if value]
    if given and all(isinstance(value, list) for value in given):
        return list(dict.fromkeys(str(item) for value in given for item in value))
    return (given or values)[0]
