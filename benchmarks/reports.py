"""Time and memory of `cinn-like report` and `diff`, on a run's report and on ten times its cases.

    python -m op_tests --report=DIR && python -m benchmarks.reports DIR

Exits 1 if either grows faster than the number of cases.
"""

import argparse
import dataclasses
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from cinn_like.checking import Failure, Symptom
from cinn_like.report import Record, ReportWriter, read_records, read_run

GROWTH = 10
#: Timings are noisy, where quadratic growth would be ten times over.
ALLOWANCE = 1.3


class Cost(NamedTuple):
    cpu_seconds: float
    megabytes: float


def cost_of(arguments: list[str | Path]) -> Cost:
    command = subprocess.Popen([sys.executable, "-m", "cinn_like.cli", *arguments], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(command.pid, 0)
    command.returncode = os.waitstatus_to_exitcode(status)
    if command.returncode not in (0, 1):
        raise subprocess.CalledProcessError(command.returncode, command.args)
    return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def failed(record: Record) -> Record:
    """A failure costs more than a pass: it has a cause to find, and text to keep."""
    return dataclasses.replace(
        record,
        verdict="wrong",
        message="5 of 335 elements differ; worst at (4, 49): got 0.5, expected 0.25 (8.39e+06 ULP off)",
        failures=(Failure(Symptom.WRONG_VALUES, count=5, size=335, index=(4, 49), got="0.5", expected="0.25"),),
        program=f"%1: f32[5,67] = {record.op}(%x: f32[5,67])    ElementWise",
        rerun=f"python -m op_tests --case={record.id}",
    )


def write_copies(source: Path, folder: Path, copies: int, failing: bool) -> Path:
    """Streamed, since a child's peak memory is never reported as less than its parent's."""
    writer = ReportWriter(folder, read_run(source) | dict(planned=None))
    for copy in range(copies):
        for record in read_records(source):
            renamed = dataclasses.replace(record, id=f"{record.id}__copy_{copy}")
            writer.add(failed(renamed) if failing else renamed)
    writer.close()
    return folder


def costs(source: Path, copies: int) -> dict[str, Cost]:
    with tempfile.TemporaryDirectory() as scratch:
        same = write_copies(source, Path(scratch, "same"), copies, failing=False)
        broken = write_copies(source, Path(scratch, "broken"), copies, failing=True)
        return {
            "report": cost_of(["report", same]),
            "report --output": cost_of(["report", same, "--output", Path(scratch, "a")]),
            "report --output, all failing": cost_of(["report", broken, "--output", Path(scratch, "b")]),
            "diff, no change": cost_of(["diff", same, same]),
            "diff, all newly failing": cost_of(["diff", same, broken]),
        }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, metavar="DIR", help="the report of a default run")
    source = parser.parse_args().folder
    count = sum(1 for _ in read_records(source))
    small, large = costs(source, 1), costs(source, GROWTH)

    print(f"CPU time and peak memory, start-up included\n{'':28}{count:>12} cases{count * GROWTH:>12} cases    growth")
    growths = []
    for name in small:
        time, memory = (after / before for before, after in zip(small[name], large[name], strict=True))
        cells = "".join(f"{cost.cpu_seconds:8.1f} s {cost.megabytes:4.0f} MB" for cost in (small[name], large[name]))
        print(f"{name:28}{cells}    {time:.1f} and {memory:.1f} times")
        growths += [time, memory]
    return int(max(growths) > GROWTH * ALLOWANCE)


if __name__ == "__main__":
    sys.exit(main())
