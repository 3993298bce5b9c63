"""A whole run: lines from files, through the workers, into a report."""

import hashlib
import itertools
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from cinn_like.checking import Verdict
from cinn_like.ir import require
from cinn_like.report import REPLAY, config_file
from cinn_like.running import CaseRunner, Recorder, run_all
from ._lines import Line, distinct, read_lines
from ._replaying import LineTask, ReplayFlags
from ._resuming import plan_of, revision

_RANKED = 20


def replay(files: Sequence[str], configs: Sequence[str], flags: ReplayFlags, jobs: int | None) -> int:
    """Returns the exit status."""
    require(files or configs, "name a file of config lines, or give one line with --config")

    def all_lines() -> Iterator[Line]:
        return distinct(itertools.chain((line for line in map(Line.of, configs) if line.text), *map(read_lines, files)))

    def due() -> Iterator[Line]:
        return (line for line in all_lines() if flags.in_shard(line.id) and line.id not in recorder.done)

    # A pipe can be read only once, so its lines are not counted first.
    is_countable = all(os.path.isfile(file) or os.path.isdir(file) or not os.path.exists(file) for file in files)
    digests = sorted(line.digest for line in all_lines()) if is_countable else None
    require(digests != [] or flags.shard, "there is no line to replay")
    folder = None if flags.report is None else Path(flags.report)
    if folder and not (folder / "run.json").exists():
        for file in (config_file(folder, verdict) for verdict in Verdict):
            require(not file.exists(), f"{file} would be overwritten; name another folder")

    runner = CaseRunner(flags)
    print(runner.headline, flush=True)
    recorder = Recorder(runner, REPLAY, revised=revision(files, all_lines()) if is_countable and flags.resume else None)
    total = sum(1 for _ in due()) if is_countable else None
    # A merge compares this digest to tell whether its shards divide the same lines.
    lines = None if digests is None else hashlib.sha256(b"".join(digests)).hexdigest()[:16]
    recorder.plan(total, **plan_of(folder, files, configs), lines=lines)
    tasks = (LineTask(line.id, line, flags) for line in due())
    run_all(tasks, total, runner, jobs, recorder, sum_up=lambda: _ranking(recorder.summary.unsupported))
    require(recorder.summary.counts or flags.shard, "there is no line to replay")
    return recorder.summary.exit_status


def _ranking(causes: Counter[str]) -> str:
    ranked = sorted(causes.items(), key=lambda cause: (-cause[1], cause[0]))
    rows, rest = ranked[:_RANKED], ranked[_RANKED:]
    if rest:
        rows.append((f"for {len(rest)} other causes", sum(count for _, count in rest)))
    return "\n".join(["Unsupported, by count:", *(f"{count:7}  {cause}" for cause, count in rows)]) if rows else ""
