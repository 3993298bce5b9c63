"""Write a known-faults file that turns a reported run green, with the reasons left to fill in."""

import argparse
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from cinn_like.checking import Verdict
from cinn_like.ir import Error, require
from cinn_like.report import CaseLister, Merged, counted, draft_entries, merge
from cinn_like.running import KNOWN_FAULTS_VERSION, load_faults

_PREAMBLE = "# Drafted by `cinn-like draft`. Look into each TODO: an entry hides what it lists."


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folders", type=Path, nargs="+", metavar="DIR", help="a report, or the reports of its shards")
    parser.add_argument(
        "--output", type=Path, default="known_faults.toml", metavar="FILE", help="a new file (default: %(default)s)"
    )
    parser.add_argument("--known-faults", metavar="FILE", help="the file that the run used, if it has moved")


def run(options: argparse.Namespace) -> int:
    report = merge(options.folders)
    require(report.run["command"] != "fuzz", "a known fault lists cases by name, and the fuzzer's programs have none")
    require("jaxlib" in report.run["versions"], "the report does not say which jaxlib it is of")
    used = options.known_faults or report.run["flags"].get("known_faults")
    kept = list(_entries_in_use(report, used))
    drafted = draft_entries(report.run, report.records, taken=[entry["name"] for entry in kept])
    # A kept entry's `message` must go on meaning what it did in its own file.
    version = load_faults(used).version if kept else KNOWN_FAULTS_VERSION
    _write(options.output, dict(version=version, measured_up_to=report.run["versions"]["jaxlib"]), drafted + kept)

    for note in report.notes:
        print("note:", note)
    for verdict, noun in {Verdict.MALFORMED: "line", Verdict.BROKEN: "case", Verdict.INCONCLUSIVE: "case"}.items():
        if count := sum(record.verdict == verdict for record in report.records):
            print(f"note: no entry can explain {counted(count, f'{verdict} {noun}')}")
    print(f"{options.output}: {counted(len(drafted), 'new fault')} with a reason to fill in, {len(kept)} already known")
    print("run with", shlex.quote(f"--known-faults={options.output}"))
    return 0


def _entries_in_use(report: Merged, path: str | None) -> Iterator[dict[str, Any]]:
    """A run reads one file, so the draft repeats the entries that this run needed, less their `fixed` cases."""
    known = {record.id: record.cause for record in report.records if record.verdict == Verdict.KNOWN}
    if not known:
        return
    lister, unexplained = CaseLister(report.run, report.records), set(known)
    for fault in load_faults(path).faults:
        if not fault.is_in(report.run["backend"], report.run["versions"]["jaxlib"]):
            continue
        cases = {case for case, name in known.items() if name == fault.name and fault.lists(case)}
        unexplained -= cases
        if report.run["backend"] in fault.depends_on:  # those that passed this time may not the next
            cases |= {record.id for record in report.records if record.ok and fault.lists(record.id)}
        if cases:
            yield {**fault.as_written, "cases": lister.items(cases)}
    if unexplained:
        case = min(unexplained)
        raise Error(
            f"{case} was the known fault {known[case]!r}, which {path or 'the suite'} no longer lists; "
            "name the file that the run used with --known-faults"
        )


def _write(path: Path, header: dict[str, Any], entries: Sequence[dict[str, Any]]) -> None:
    import tomli_w  # late, since no other command needs it

    filled = ({key: value for key, value in entry.items() if value not in ("", [])} for entry in entries)
    tables = [tomli_w.dumps({"fault": [entry]}, multiline_strings=True) for entry in filled]
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write("\n".join([_PREAMBLE, tomli_w.dumps(header), *tables]))
    except FileExistsError:
        raise Error(f"{path} exists; name a new file with --output") from None
    except OSError as cause:
        raise Error(f"cannot write {path}: {cause.strerror}") from None
