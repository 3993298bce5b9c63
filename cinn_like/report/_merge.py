"""Several runs of one backend, such as the shards of a CI matrix, as one report."""

import contextlib
import dataclasses
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cinn_like.checking import FAILING, Verdict
from cinn_like.drivers import is_jax_variable
from cinn_like.ir import Error, require
from ._attachments import config_file, copy_findings, write_config_files, writing_to
from ._commands import command_of
from ._completeness import cut_off, gaps, missing_shards, parts_of, shards_in, shortfall
from ._folder import RESULTS, RUN, VERSION, ReportWriter, read_records, read_run
from ._record import Record
from ._settings import FILE_FLAGS, Run, as_flag, differences, holds_its_profile, joined
from ._tallies import grouped
from ._text import counted, first_few
from .page._html import PAGE, write_html

#: Settings that pick cases, in which the parts of a whole are expected to differ.
_SELECTING = ("--case", "--op", "--full", "--smoke", "--shard", "--first", "--programs", "filter", "files")
#: Where JAX keeps its cache changes no result, and differs from one machine to the next.
_LOCAL = ("JAX_COMPILATION_CACHE_DIR",)
_JOINED = ("cinn_like", "device", "python", "host", "filter")
_SEED_MARK = "__seed_"
_SHOWN = 5
_COVERAGE = "coverage.txt"


@dataclass(frozen=True)
class Merged:
    run: Run
    records: list[Record]
    #: The folder that each record came from, by its id.
    sources: dict[str, Path]
    #: What it keeps of each run.
    parts: list[dict[str, Any]]

    def gaps(self, as_whole: bool) -> list[str]:
        """Why the report is incomplete. With `as_whole`, as when it is written, one shard alone lacks the others."""
        return gaps(self._as_whole() if as_whole else self.run, len(self.records))

    def _as_whole(self) -> Run:
        return {**self.run, "parts": self.parts, "finished": False} if missing_shards(self.parts) else self.run

    @property
    def notes(self) -> list[str]:
        """What the reader should know before trusting the counts."""
        notes = []
        if stopped := shortfall(self.run, len(self.records)):
            notes.append(f"the run is unfinished: it {stopped}")
        if missing := missing_shards(self.parts):
            notes.append(f"shards are missing: {', '.join(first_few(missing, _SHOWN))}")
        return [*notes, *self.run["notes"]]

    def write(self, folder: Path) -> None:
        files = [folder / RUN, folder / RESULTS, folder / PAGE, *(config_file(folder, verdict) for verdict in Verdict)]
        taken = any(file.exists() for file in files)
        require(not taken, f"{folder} already holds a report; name another folder")
        with contextlib.closing(ReportWriter(folder, {**self._as_whole(), "version": VERSION})) as writer:
            for record in copy_findings(self.records, self.sources, folder):
                writer.add(record)
        write_derived_files(folder)


def write_derived_files(folder: Path) -> None:
    """All that is made from run.json and results.jsonl."""
    run = read_run(folder)
    if command_of(run).has_lines:
        write_config_files(folder)
    if command_of(run).draws_programs:
        with writing_to(folder):
            (folder / _COVERAGE).write_text(f"{run.get('coverage', '')}\n", encoding="utf-8", errors="backslashreplace")
    write_html(folder)


def merge(folders: Sequence[Path]) -> Merged:
    """`Error` if the runs tested different things."""
    runs = [_run_in(folder) for folder in folders]
    notes = [*_compare_profiles(folders, runs), *_compare_settings(folders, runs)]
    records = [list(read_records(folder)) for folder in folders]
    parts = [part for each in zip(runs, folders, map(len, records), strict=True) for part in parts_of(*each)]
    missing = missing_shards(parts)
    if len(folders) == 1:
        return Merged(runs[0], records[0], {record.id: folders[0] for record in records[0]}, parts)

    if command_of(runs[0]).draws_programs:
        records = _with_distinct_ids(runs, records)
    kept, sources, remarks = _each_case_once(folders, records)
    lost = sum(max((part.get("planned") or 0) - part.get("cases", 0), 0) for part in cut_off(parts))
    is_planned = lost or all(run["planned"] is not None for run in runs)
    run = _joint_run(folders, runs, is_whole=not missing) | dict(
        parts=parts,
        planned=len(kept) + lost if is_planned else None,
        finished=not missing and not cut_off(parts),
        notes=list(dict.fromkeys([*(str(note) for run in runs for note in run["notes"]), *notes, *remarks])),
    )
    return Merged(run, kept, sources, parts)


def _run_in(folder: Path) -> Run:
    """Version 1 kept the fuzzer's coverage only in its own file."""
    run, coverage = read_run(folder), folder / _COVERAGE
    if "coverage" not in run and coverage.is_file():
        run["coverage"] = coverage.read_text(encoding="utf-8-sig", errors="replace").strip()
    return run


def _compare_profiles(folders: Sequence[Path], runs: Sequence[Run]) -> list[str]:
    """A verdict means another thing under another profile, whatever the files are called."""
    digests = [(run["digests"] or {}).get("profile") for run in runs]
    for index, (folder, run) in enumerate(zip(folders, runs, strict=True)):
        for other in range(index):
            is_lacking = bool(run["flags"].get("profile")) != bool(runs[other]["flags"].get("profile"))
            are_unequal = digests[index] and digests[other] and digests[index] != digests[other]
            complaint = f"cannot merge: {folders[other]} and {folder} were judged by different profiles"
            require(not is_lacking and not are_unequal, f"{complaint}; `cinn-like diff` compares such runs")
    if len(runs) > 1 and not all(map(holds_its_profile, runs)):
        return ["a report is too old to hold its profile, so the profiles could not be compared"]
    return []


def _compare_settings(folders: Sequence[Path], runs: Sequence[Run]) -> list[str]:
    essential = {"command", "backend", "--xla-option", "--gpu-target", "digest of the gpu target"}
    essential |= {name for run in runs for name in run["versions"] if name != "numpy"}
    if not command_of(runs[0]).draws_programs:  # where another seed gives further cases, and not other data
        essential.add("seed")
    digests = _common_digests(runs) or {}
    # Where the runs' files have the same content, their paths may differ.
    alike = {as_flag(name) for name in FILE_FLAGS if name in digests}
    notes = []
    for name, values in differences(runs).items():
        if name in alike:
            continue
        if name in essential or (is_jax_variable(name) and name not in _LOCAL):
            other = next(index for index, value in enumerate(values) if value != values[0])
            raise Error(
                f"cannot merge: {name} is {values[0]} in {folders[0]} and {values[other]} in {folders[other]}; "
                "`cinn-like diff` compares such runs"
            )
        if name not in _SELECTING:
            notes.append(f"the runs differ in {name}: {'; '.join(first_few(list(dict.fromkeys(values)), _SHOWN))}")
    return notes


def _common_digests(runs: Sequence[Run]) -> dict[str, str] | None:
    if any(run["digests"] is None for run in runs):
        return None
    first, *others = (run["digests"] for run in runs)
    return {name: its for name, its in first.items() if all(each.get(name) == its for each in others)}


def _with_distinct_ids(runs: Sequence[Run], records: Sequence[list[Record]]) -> list[list[Record]]:
    """The fuzzer numbers its programs from 0 in every series, so equal ids of two series are different programs."""

    def series(run: Run) -> str:
        profile = (run["digests"] or {}).get("profile") or run["flags"].get("profile") or ""
        vocabulary = [*sorted(map(str, run["flags"].get("op") or ())), str(profile)]
        suffix = f"_{zlib.crc32(repr(vocabulary).encode()):08x}" if any(vocabulary) else ""
        return f"{_SEED_MARK}{run['seed']}{suffix}"

    if len(set(map(series, runs))) == 1 and not any(_SEED_MARK in each.id for own in records for each in own):
        return list(records)
    return [
        [each if _SEED_MARK in each.id else dataclasses.replace(each, id=each.id + series(run)) for each in own]
        for run, own in zip(runs, records, strict=True)
    ]


def _each_case_once(
    folders: Sequence[Path], records: Iterable[list[Record]]
) -> tuple[list[Record], dict[str, Path], list[str]]:
    """Of a case in several runs the worst result is kept, so that a lucky rerun hides nothing."""
    everywhere = ((record, folder) for folder, own in zip(folders, records, strict=True) for record in own)
    by_id = grouped(everywhere, lambda each: each[0].id)
    worst = [max(its, key=lambda each: _severity(each[0])) for its in by_id.values()]
    repeated = sum(len(its) > 1 for its in by_id.values())
    notes = [f"{counted(repeated, 'case')} ran more than once; each counts once"] if repeated else []
    if disputed := [case for case, its in by_id.items() if len({record.verdict for record, _ in its}) > 1]:
        names = ", ".join(first_few(sorted(disputed), _SHOWN))
        notes.append(f"the runs disagree on {counted(len(disputed), 'case')}, and the worst verdict counts: {names}")
    return [record for record, _ in worst], {record.id: folder for record, folder in worst}, notes


def _severity(record: Record) -> tuple[bool, ...]:
    verdict = record.verdict
    return (
        record.fails,
        verdict in FAILING,
        verdict != Verdict.FIXED,
        verdict == Verdict.KNOWN,
        not Verdict(verdict).is_right,  # a pass in one run must not hide a refusal in another
        verdict != Verdict.PASS,
    )


def _joint_run(folders: Sequence[Path], runs: Sequence[Run], is_whole: bool) -> dict[str, Any]:
    flags = {name: _joint_flag([run["flags"].get(name) for run in runs]) for each in runs for name in each["flags"]}
    shards = sorted({shard for run in runs for shard in shards_in(run["flags"].get("shard"))})
    texts = {key: joined(run.get(key) for run in runs) for key in _JOINED}
    coverage = [f"{folder}:\n{run['coverage']}" for folder, run in zip(folders, runs, strict=True) if "coverage" in run]
    return {
        **min(runs, key=lambda run: str(run.get("started"))),
        **{key: text for key, text in texts.items() if text},
        **({"coverage": "\n\n".join(coverage)} if coverage else {}),
        "profile": runs[0]["profile"] if all(map(holds_its_profile, runs)) else None,
        "digests": _common_digests(runs),
        "files": _joint_flag([run.get("files") for run in runs]),
        "seconds": sum(run["seconds"] for run in runs) if all(run["seconds"] is not None for run in runs) else None,
        "flags": flags | {"shard": None if is_whole else ",".join(f"{i}/{n}" for i, n in shards), "report": None},
        "merged": [str(folder) for folder in folders],
    }


def _joint_flag(values: Sequence[Any]) -> Any:
    given = [value for value in values if value]
    if given and all(isinstance(value, list) for value in given):
        return list(dict.fromkeys(str(item) for value in given for item in value))
    return (given or values)[0]
