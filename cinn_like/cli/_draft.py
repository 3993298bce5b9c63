"""`cinn-like draft`."""

import argparse
import shlex
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from cinn_like import report
from cinn_like.checking import Verdict
from cinn_like.drivers import Backend
from cinn_like.ir import Error, read_text, require
from cinn_like.profiles import PROFILE_VERSION, Budget, Profile, load_profile, package_of
from cinn_like.report import Merged, counted
from cinn_like.running import KNOWN_FAULTS_VERSION, Limits, load_faults, pins_text, signature_text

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
    merged = report.merge(options.folders)
    has_names = not report.command_of(merged.run).draws_programs
    require(has_names, "the fuzzer's programs have no names to list; each of its findings has a signature.toml")
    require("jaxlib" in merged.run["versions"], "the report does not say which jaxlib it is of")
    for path in filter(None, [options.output, options.budgets]):
        flag = "--output" if path is options.output else "--budgets"
        require(not path.exists(), f"{path} exists; name a new file with {flag}")
    require(options.output != options.budgets, "--output and --budgets must name two files")
    backend, versions = merged.run["backend"], merged.run["versions"]
    proposed = report.draft_budgets(merged.records)
    budgets = proposed if options.budgets else []
    used = options.known_faults or merged.run["flags"].get("known_faults")
    kept = list(_entries_in_use(merged, used))
    drafted = report.draft_entries(merged.run, merged.records, [entry["name"] for entry in kept], budgets)
    profile = _profile_with(budgets, merged) if options.budgets else None
    measured = versions[package_of(backend, versions)]
    header = dict(version=KNOWN_FAULTS_VERSION, measured_from=measured, measured_up_to=measured)
    _write(options.output, header | dict(fault=drafted + kept))
    if profile is not None:
        _write(options.budgets, profile)

    for note in merged.notes:
        print("note:", note)
    for verdict, noun in {Verdict.MALFORMED: "line", Verdict.BROKEN: "case", Verdict.INCONCLUSIVE: "case"}.items():
        if count := sum(record.verdict == verdict for record in merged.records):
            print(f"note: no entry can explain {counted(count, f'{verdict} {noun}')}")
    print(f"{options.output}: {counted(len(drafted), 'new fault')} with a reason to fill in, {len(kept)} already known")
    flags = [f"--known-faults={options.output}"]
    if options.budgets:
        print(f"{options.budgets}: {counted(len(budgets), 'new budget')} with a reason to fill in")
        flags.append(f"--profile={options.budgets}")
    elif count := sum(report.is_within(record, proposed) for record in merged.records):
        print(f"note: with --budgets=FILE, {counted(count, 'imprecise case')} would pass and need no entry")
    print("run with", shlex.join(flags))
    return 0


def _profile_with(budgets: Sequence[Budget], merged: Merged) -> dict[str, Any]:
    """A run reads one profile, so the draft repeats the one that this run had."""
    backend, flags = merged.run["backend"], merged.run["flags"]
    with report.profile_of(merged.run) as file:
        own = load_profile(file) if file else Profile()
        document = tomllib.loads(read_text(file)) if file else {}
    earlier = Backend(flags.get("backend"), own_profile=own).profile.accuracy(backend, merged.run["versions"]).budgets
    tables = [report.as_table(budget, earlier.get((budget.op, budget.dtype), ()), backend) for budget in budgets]
    return document | dict(version=PROFILE_VERSION, budget=[*document.get("budget", ()), *tables])


def _entries_in_use(merged: Merged, path: str | None) -> Iterator[dict[str, Any]]:
    """A run reads one file, so the draft repeats the entries that this run needed, less their `fixed` cases."""
    known = {record.id: record.cause for record in merged.records if record.verdict == Verdict.KNOWN}
    if not known:
        return
    backend, lister, unexplained = merged.run["backend"], report.CaseLister(merged.run, merged.records), set(known)
    for fault in load_faults(path, merged.run["flags"].get("backend")).faults:
        if not fault.scope.holds(backend, merged.run["versions"]):
            continue
        cases = {case for case, name in known.items() if name == fault.name and fault.lists(case)}
        unexplained -= cases
        explained = [record for record in merged.records if record.id in cases]
        if backend in fault.depends_on:  # those that passed this time may not the next
            cases |= {record.id for record in merged.records if not record.fails and fault.lists(record.id)}
        if cases:
            pins = {case: list(own) for case, own in fault.pins_on(backend).items() if case in cases}
            if not fault.stray_memory:
                pins = report.draft_pins(explained, pins)
            finding = list(map(_up_to_date, fault.as_written.get("finding", ()), fault.findings))
            entry = _up_to_date(fault.as_written, fault.limits)
            yield entry | dict(cases=lister.items(cases), finding=finding, pins=pins)
    if unexplained:
        case = min(unexplained)
        raise Error(
            f"{case} was the known fault {known[case]!r}, which {path or 'the suite'} no longer lists; "
            "name the file that the run used with --known-faults"
        )


def _up_to_date(table: Mapping[str, Any], limits: Limits) -> dict[str, Any]:
    """A file of version 1 means `message_once` without saying so."""
    return {**table, "message_once": True} if limits.message and limits.message_once else dict(table)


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
    with report.writing_to(path), path.open("x", encoding="utf-8") as file:
        file.write("\n".join([_PREAMBLE, tomli_w.dumps(header), *tables]))
