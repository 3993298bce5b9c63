"""How replay agrees with Paddle, and how fast it is: python -m benchmarks.replay DIR

DIR holds config lines in `*.txt`, and in `expected.jsonl` what Paddle does with each. See docs/measurements.md.
Exits 1 if too few lines agree.
"""

import argparse
import contextlib
import itertools
import json
import re
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from cinn_like.ir import Error
from cinn_like.replay._lines import Line, distinct, read_lines
from cinn_like.replay._syntax import parse
from cinn_like.replay._translation import translate
from cinn_like.report import Record, read_records
from cinn_like.running import positive
from ._timing import timed

_LEAST_AGREEING = {"ok": 0.97, "illegal": 0.95}
_COMPLEX_OR_FLOAT8 = re.compile(r"complex|float8|\dj\b")


def agrees(record: Record, paddle: Mapping[str, Any]) -> bool:
    if paddle["outcome"] == "illegal":
        return record.verdict == "illegal"
    return record.verdict in ("pass", "known") and record.outputs == paddle["outputs"]


def counts(paddle: Mapping[str, Any]) -> bool:
    return paddle["outcome"] != "unknown" and not paddle.get("numpy_rejects")


def groups(files: Sequence[Path]) -> Iterator[tuple[str, list[Line]]]:
    """Each file's lines, with those that name a complex or float8 type apart."""
    for file in files:
        lines = list(distinct(read_lines(str(file))))
        yield file.name, [line for line in lines if not _COMPLEX_OR_FLOAT8.search(line.text)]
        yield f"{file.name}, complex or float8", [line for line in lines if _COMPLEX_OR_FLOAT8.search(line.text)]


def agreement(title: str, lines: Sequence[Line], records: Mapping[str, Record], expected: Mapping[str, Any]) -> bool:
    pairs = [(records[line.id], expected[line.id]) for line in lines if counts(expected[line.id])]
    is_enough = True
    for outcome, least in _LEAST_AGREEING.items():
        theirs = [(record, paddle) for record, paddle in pairs if paddle["outcome"] == outcome]
        differing = [record for record, paddle in theirs if not agrees(record, paddle)]
        share = 1 - len(differing) / max(len(theirs), 1)
        print(f"{title}: {len(theirs) - len(differing)} of {len(theirs)} {outcome} lines agree ({share:.1%})")
        for record in differing:
            print(f"  {record.verdict}: {record.config:.200}\n    {record.message or record.outputs!s:.200}")
        is_enough &= share >= least
    return is_enough


def many_lines(files: Sequence[Path], count: int) -> Iterator[Line]:
    """The sample over and over, each line made distinct by a keyword that changes no result."""
    lines = itertools.cycle([line for file in files for line in read_lines(str(file))])
    for number, line in zip(range(count), lines, strict=False):
        yield Line.of(f'{line.text.removesuffix(")")} name="n{number}", )')


def parse_and_map(files: Sequence[Path], count: int) -> None:
    started, peaks, mapped = time.perf_counter(), [], 0
    for number, line in enumerate(distinct(many_lines(files, count)), 1):
        with contextlib.suppress(Error):
            mapped += bool(translate(parse(line.text)))
        if number in (count // 10, count):
            peaks.append(1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
    seconds, growth = time.perf_counter() - started, (peaks[-1] - peaks[0]) / (count - count // 10)
    print(f"{count} lines parsed and {mapped} mapped in {seconds:.0f} s; memory grew by {growth:.0f} bytes a line")


def compare_rates(records: Sequence[Record], seconds: float, case: str, scratch: Path) -> None:
    """A line that is refused costs next to nothing, so only those that reach the backend are counted."""
    suite_seconds = timed("-m", "op_tests", f"--case={case}", "--shard=0/2", f"--report={scratch}").seconds
    suite = sum(1 for _ in read_records(scratch)) / suite_seconds
    replay = sum(record.xla_seconds is not None for record in records) / seconds
    print(f"replay {replay:.1f} programs a second, the suite {suite:.1f}: {suite / replay:.2f} times as long for each")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, metavar="DIR")
    parser.add_argument("--no-speed", action="store_true", help="only compare with Paddle")
    parser.add_argument("--lines", type=positive, default=100_000, help="parse and map so many")
    parser.add_argument("--case", default="*Shape.*,*Dtype.*", help="compare the rate with half of these cases")
    options = parser.parse_args()
    files = sorted(options.folder.glob("*.txt"))
    if not files:
        parser.error("the folder has no .txt file")
    if not options.no_speed:
        parse_and_map(files, options.lines)  # first, while the peak of memory is still its own
    answers = map(json.loads, (options.folder / "expected.jsonl").read_text(encoding="utf-8").splitlines())
    expected = {Line.of(paddle["config"]).id: paddle for paddle in answers}

    with tempfile.TemporaryDirectory() as scratch:
        started = time.perf_counter()
        subprocess.run([sys.executable, "-m", "cinn_like.cli", "replay", *files, f"--report={scratch}/replay"])
        seconds = time.perf_counter() - started
        records = {record.id: record for record in read_records(Path(scratch, "replay"))}
        verdicts = [agreement(title, lines, records, expected) for title, lines in groups(files)]
        if not options.no_speed:
            compare_rates(list(records.values()), seconds, options.case, Path(scratch, "suite"))
    return int(not all(verdicts))


if __name__ == "__main__":
    sys.exit(main())
