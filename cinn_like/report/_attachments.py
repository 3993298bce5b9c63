"""The files that the fuzzer and replay keep beside their results."""

import contextlib
import dataclasses
import itertools
import shutil
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TextIO

from cinn_like.checking import Verdict
from cinn_like.ir import FatalError
from ._folder import read_records
from ._record import Record

FINDINGS = "findings"


@contextlib.contextmanager
def writing_to(place: Path) -> Iterator[None]:
    try:
        yield
    except OSError as cause:
        raise FatalError(f"cannot write {cause.filename or place}: {cause.strerror or cause}") from None


def free_finding_folder(report: Path, cause: str) -> Path:
    """One that does not exist yet, so that what an earlier run left is not touched."""
    names = itertools.chain([cause], (f"{cause}.{number}" for number in itertools.count(2)))
    return next(report / FINDINGS / name for name in names if not (report / FINDINGS / name).exists())


def copy_findings(records: Sequence[Record], sources: Mapping[str, Path], report: Path) -> Iterator[Record]:
    """Copies every finding of the `sources`, and gives the records with their findings' new folders."""
    names = {}
    with writing_to(report):
        for source in dict.fromkeys(sources.values()):
            for finding in sorted((source / FINDINGS).glob("*/")):
                copy = shutil.copytree(finding, free_finding_folder(report, finding.name))
                names[source, finding.name] = copy.name
    for record in records:
        if record.finding and "folder" in record.finding:
            folder = names.get((sources[record.id], str(record.finding["folder"])))
            record = dataclasses.replace(record, finding=record.finding | {"folder": folder})
        yield record


def config_file(report: Path, verdict: str) -> Path:
    return report / f"api_config_{verdict}.txt"


def write_config_files(report: Path) -> None:
    """A file of replayed lines for each verdict. From the results, so that after `--resume` each line is there once."""
    files: dict[str, TextIO] = {}
    with writing_to(report), contextlib.ExitStack() as stack:
        for verdict in Verdict:  # a resumed run may have dropped every line of one
            config_file(report, verdict).unlink(missing_ok=True)
        for record in read_records(report):
            if record.verdict not in files:
                file = config_file(report, record.verdict).open("w", encoding="utf-8", errors="backslashreplace")
                files[record.verdict] = stack.enter_context(file)
            print(record.config, file=files[record.verdict])
