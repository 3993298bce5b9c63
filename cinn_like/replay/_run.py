"""A whole run: lines from files, through the workers, into a report."""

import contextlib
import itertools
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TextIO

from cinn_like.checking import Verdict
from cinn_like.ir import Error, require
from cinn_like.replay._lines import Line, distinct, read_lines
from cinn_like.replay._replaying import Replayer, ReplayFlags
from cinn_like.report import Record, read_records
from cinn_like.running import Ledger, in_parallel

_RANKED = 20


def replay(files: Sequence[str], configs: Sequence[str], flags: ReplayFlags, jobs: int) -> int:
    """Returns the exit status."""

    def lines() -> Iterator[Line]:
        every = itertools.chain((line for line in map(Line.of, configs) if line.text), *map(read_lines, files))
        return (line for line in distinct(every) if flags.in_shard(line.id))

    # A pipe can be read only once, so its lines are not counted first.
    is_countable = not any(
        os.path.exists(file) and not os.path.isfile(file) and not os.path.isdir(file) for file in files
    )
    total = sum(1 for _ in lines()) if is_countable else None
    require(total != 0 or flags.shard, "there is no line to replay")
    folder = None if flags.report is None else Path(flags.report)
    if folder and not (folder / "run.json").exists():
        for file in (_file_for(verdict, folder) for verdict in Verdict):
            require(not file.exists(), f"{file} would be overwritten; name another folder")

    replayer = Replayer(flags)
    print(replayer.examiner.headline, flush=True)
    ledger = Ledger(flags, replayer.examiner.environment, "replay")
    unsupported = Counter(_unsupported(read_records(folder) if folder else []))
    if total and ledger.done:
        total = sum(line.id not in ledger.done for line in lines())
    pending = (line for line in lines() if line.id not in ledger.done)
    ledger.expect(total)
    try:
        for record in _records(replayer, flags, pending, jobs if total is None else min(jobs, total)):
            ledger.keep(record)
            unsupported.update(_unsupported([record]))
    finally:
        if folder:
            _sort_into_files(folder)
        if unsupported:
            ledger.say(_ranking(unsupported))
        ledger.close()
    return 2 if ledger.summary.counts[Verdict.MALFORMED] else int(ledger.failed)


def _records(replayer: Replayer, flags: ReplayFlags, lines: Iterable[Line], jobs: int) -> Iterator[Record]:
    if jobs <= 1:
        return map(replayer, lines)
    replayer.examiner.worker.stop()
    return in_parallel(Replayer, flags, lines, jobs)


def _unsupported(records: Iterable[Record]) -> Iterator[str]:
    return (record.message for record in records if record.verdict == Verdict.UNSUPPORTED)


def _ranking(causes: Counter[str]) -> str:
    ranked = sorted(causes.items(), key=lambda cause: (-cause[1], cause[0]))
    rows, rest = ranked[:_RANKED], ranked[_RANKED:]
    if rest:
        rows.append((f"for {len(rest)} other causes", sum(count for _, count in rest)))
    return "\n".join(["Unsupported, by count:", *(f"{count:7}  {cause}" for cause, count in rows)])


def _file_for(verdict: str, folder: Path) -> Path:
    return folder / f"api_config_{verdict}.txt"


def _sort_into_files(folder: Path) -> None:
    """From the results, so that after `--resume` each line is still there once."""
    files: dict[str, TextIO] = {}
    try:
        with contextlib.ExitStack() as stack:
            for record in read_records(folder):
                if record.verdict not in files:
                    file = _file_for(record.verdict, folder)
                    files[record.verdict] = stack.enter_context(file.open("w", encoding="utf-8"))
                print(record.config, file=files[record.verdict])
    except OSError as cause:
        raise Error(f"cannot write {cause.filename or folder}: {cause.strerror}") from None
