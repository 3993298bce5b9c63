"""Summarise the folder that a run wrote with --report. Exits 1 if a case failed."""

import argparse
import textwrap
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from cinn_like.report import Record, Summary, read_records
from cinn_like.report._accuracy import accuracy_table

_SLOWEST_SHOWN = 10


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR", help="holds run.json and results.jsonl")
    parser.add_argument("--ulps", action="store_true", help="add the worst measured error of each op and float dtype")


def run(options: argparse.Namespace) -> int:
    records = list(read_records(options.folder))
    failures = sorted((record for record in records if not record.ok), key=lambda record: record.id)
    parts = [_counts(records), _failures(failures), _slowest(records), accuracy_table(records) if options.ulps else ""]
    print(*filter(None, parts), sep="\n\n")
    return int(bool(failures))


def _counts(records: Sequence[Record]) -> str:
    summary = Summary()
    for record in records:
        summary.add(record)
    return str(summary)


def _failures(failures: Sequence[Record]) -> str:
    return "\n".join(f"{r.verdict}  {r.id}\n{textwrap.indent(r.message, '  ')}".rstrip() for r in failures)


def _slowest(records: Sequence[Record]) -> str:
    if not records:
        return ""
    times = defaultdict(list)
    for record in records:
        times[record.op].append(record.seconds)
    slowest = sorted(times, key=lambda op: (-sum(times[op]), op))[:_SLOWEST_SHOWN]
    width = max(map(len, ["Slowest ops", *slowest]))
    rows = [f"{op:{width}}  {sum(times[op]):7.1f}  {len(times[op]):5}" for op in slowest]
    return "\n".join([f"{'Slowest ops':{width}}  seconds  cases", *rows])
