"""`cinn-like draft`."""

import argparse
import shlex
import tomllib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from cinn_like.checking import Verdict
from cinn_like.drivers import Backend
from cinn_like.ir import Error, read_text, require
from cinn_like.profiles import PROFILE_VERSION, Budget, Profile, load_profile, package_of
from cinn_like.report import (
    CaseLister,
    Merged,
    as_table,
    command_of,
    counted,
    draft_budgets,
    draft_entries,
    draft_pins,
    is_within,
    merge,
    profile_of,
)
from cinn_like.running import KNOWN_FAULTS_VERSION, load_faults, pins_text, signature_text

_PREAMBLE = "# Drafted by `cinn-like draft`. Look into each TODO: an entry hides what it lists."
_TABLES = ("fault", "promise", "arithmetic", "budget")
_INNER_TABLES = ("finding", "pins")


def declare(parser: argparse.ArgumentParser) -> None:
    """Write a known-faults file that turns a reported run green, with the reasons left to fill in."""
    parser.set_defaults(run=run)
    parser.add_argument("folders", type=Path, nargs="+", metavar="DIR", help="a report, or the reports of its shards")
    parser.add_argument(
        "--output", type=Path, default="known_faults.toml", metavar="FILE", help="a new file (default: %(default)s)"
    )
    parser.add_argument("--known-faults", metavar="FILE", help="the file that the run used, if it has moved")
    parser.add_argument(
        "--budgets",
        type=Path,
        metavar="FILE",
        help="write a new profile too, with a budget where an op is only imprecise",
    )


def run(options: argparse.Namespace) -> int:
    report = merge(options.folders)
    has_names = not command_of(report.run).draws_programs
    require(has_names, "the fuzzer's programs have no names to list; each of its findings has a signature.toml")
    require("jaxlib" in report.run["versions"], "the report does not say which jaxlib it is of")
    for path in filter(None, [options.output, options.budgets]):
        flag = "--output" if path is options.output else "--budgets"
        require(not path.exists(), f"{path} exists; name a new file with {flag}")
    require(options.output != options.budgets, "--output and --budgets must name two files")
    backend, versions = report.run["backend"], report.run["versions"]
    proposed = draft_budgets(report.records)
    budgets = proposed if options.budgets else []
    used = options.known_faults or report.run["flags"].get("known_faults")
    kept = list(_entries_in_use(report, used))
    drafted = draft_entries(report.run, report.records, [entry["name"] for entry in kept], budgets)
    profile = _profile_with(budgets, report) if options.budgets else None
    measured = versions[package_of(backend, versions)]
    header = dict(version=KNOWN_FAULTS_VERSION, measured_from=measured, measured_up_to=measured)
    _write(options.output, header | dict(fault=drafted + kept))
    if profile is not None:
        _write(options.budgets, profile)

    for note in report.notes:
        print("note:", note)
    for verdict, noun in {Verdict.MALFORMED: "line", Verdict.BROKEN: "case", Verdict.INCONCLUSIVE: "case"}.items():
        if count := sum(record.verdict == verdict for record in report.records):
            print(f"note: no entry can explain {counted(count, f'{verdict} {noun}')}")
    print(f"{options.output}: {counted(len(drafted), 'new fault')} with a reason to fill in, {len(kept)} already known")
    flags = [f"--known-faults={options.output}"]
    if options.budgets:
        print(f"{options.budgets}: {counted(len(budgets), 'new budget')} with a reason to fill in")
        flags.append(f"--profile={options.budgets}")
    elif count := sum(is_within(record, proposed) for record in report.records):
        print(f"note: with --budgets=FILE, {counted(count, 'imprecise case')} would pass and need no entry")
    print("run with", shlex.join(flags))
    return 0


def _profile_with(budgets: Sequence[Budget], report: Merged) -> dict[str, Any]:
    """A run reads one profile, so the draft repeats the one that this run had."""
    backend, flags = report.run["backend"], report.run["flags"]
    with profile_of(report.run) as file:
        own = load_profile(file) if file else Profile()
        document = tomllib.loads(read_text(file)) if file else {}
    earlier = Backend(flags.get("backend"), own_profile=own).profile.accuracy(backend, report.run["versions"]).budgets
    tables = [as_table(budget, earlier.get((budget.op, budget.dtype), ()), backend) for budget in budgets]
    return document | dict(version=PROFILE_VERSION, budget=[*document.get("budget", ()), *tables])


def _entries_in_use(report: Merged, path: str | None) -> Iterator[dict[str, Any]]:
    """A run reads one file, so the draft repeats the entries that this run needed, less their `fixed` cases."""
    known = {record.id: record.cause for record in report.records if record.verdict == Verdict.KNOWN}
    if not known:
        return
    backend, lister, unexplained = report.run["backend"], CaseLister(report.run, report.records), set(known)
    for fault in load_faults(path, report.run["flags"].get("backend")).faults:
        if not fault.scope.holds(backend, report.run["versions"]):
            continue
        cases = {case for case, name in known.items() if name == fault.name and fault.lists(case)}
        unexplained -= cases
        explained = [record for record in report.records if record.id in cases]
        if backend in fault.depends_on:  # those that passed this time may not the next
            cases |= {record.id for record in report.records if not record.fails and fault.lists(record.id)}
        if cases:
            pins = {case: list(own) for case, own in fault.pins_on(backend).items() if case in cases}
            if not fault.stray_memory:
                pins = draft_pins(explained, pins)
            # A file of version 1 means `message_once` without saying so.
            once = dict(message_once=True) if fault.limits.message and fault.limits.message_once else {}
            yield {**fault.as_written, **once, "cases": lister.items(cases), "pins": pins}
    if unexplained:
        case = min(unexplained)
        raise Error(
            f"{case} was the known fault {known[case]!r}, which {path or 'the suite'} no longer lists; "
            "name the file that the run used with --known-faults"
        )


def _write(path: Path, document: dict[str, Any]) -> None:
    import tomli_w  # late, since no other command needs it

    header = {key: value for key, value in document.items() if key not in _TABLES}
    tables = []
    for kind in _TABLES:
        for entry in document.get(kind, ()):
            # tomli-w would write a short entry as an inline table, to which no pins could be added.
            own = {key: value for key, value in entry.items() if value not in ("", []) and key not in _INNER_TABLES}
            dotted = tomli_w.dumps({kind: own}, multiline_strings=True)
            tables.append(dotted.replace(f"[{kind}]", f"[[{kind}]]", 1))
            tables += map(signature_text, entry.get("finding", ()))
            if entry.get("pins"):
                tables.append(pins_text(f"{kind}.pins", entry["pins"]))
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write("\n".join([_PREAMBLE, tomli_w.dumps(header), *tables]))
    except OSError as cause:
        raise Error(f"cannot write {path}: {cause.strerror}") from None
