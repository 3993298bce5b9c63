"""Cases a second of `python -m op_tests`, beside a plain serial loop of `jax.jit` and beside XLA's own time.

Run it on a quiet machine: python -m benchmarks.speed [--case=GLOBS]
"""

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import jax
import numpy as np

from cinn_like.frontend.functions import as_function
from cinn_like.ir import Job
from cinn_like.reference import expect
from cinn_like.report import read_records
from cinn_like.running import comma_list, declare_jobs, load_faults
from cinn_like.testing._flags import Flags
from cinn_like.testing._selection import Selection
from cinn_like.testing.suite import suite_groups


def selected(case: str) -> Selection:
    selection = Selection(Flags(case=comma_list(case)))
    for group in suite_groups():
        selection.apply(group)
    selection.require_all_matched()
    return selection


def safe_jobs(case: str) -> Iterator[Job]:
    """Without the few cases of known faults, which could kill this process. They are counted as done."""
    faults = load_faults().faults
    return (each.job(seed=0) for each in selected(case).cases if not any(fault.lists(each.id) for fault in faults))


def serial_loop(case: str) -> None:
    """Compiles and runs each case in this process, and works out the NumPy values. It compares nothing."""
    with jax.enable_x64(True):
        for job in safe_jobs(case):
            expect(job.program, job.feeds)
            for output in jax.jit(as_function(job))(job.feeds, {}):
                np.asarray(output)


def seconds_to_lower(case: str) -> float:
    """What JAX needs to trace the cases and to make their StableHLO."""
    seconds = 0.0
    with jax.enable_x64(True):
        for job in safe_jobs(case):
            started = time.perf_counter()
            jax.jit(as_function(job)).lower(job.feeds, {})
            seconds += time.perf_counter() - started
    return seconds


def seconds_for(*arguments: str) -> float:
    started = time.perf_counter()
    subprocess.run([sys.executable, *arguments], check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - started


def compare(case: str, jobs: int, scratch: Path) -> None:
    count = len(selected(case).cases)
    suite = ["-m", "op_tests", "--backend=cpu", f"--case={case}", f"--jobs={jobs}"]
    serial = seconds_for("-m", "benchmarks.speed", "--serial", f"--case={case}")
    cold = seconds_for(*suite, f"--report={scratch / 'report'}")
    seconds_for(*suite, f"--cache={scratch / 'cache'}")
    warm = seconds_for(*suite, f"--cache={scratch / 'cache'}")
    records = list(read_records(scratch / "report"))
    in_xla = sum(record.xla_seconds or 0 for record in records) / jobs
    in_cases = sum(record.seconds for record in records) / jobs
    in_jax = seconds_to_lower(case) / jobs
    parts = {
        "XLA compiles and runs": in_xla,
        "JAX traces and lowers": in_jax,
        "data, reference, comparison and restarts": in_cases - in_xla - in_jax,
        "start-up, pytest and the report": cold - in_cases,
    }

    print(f"{count} cases, {jobs} workers, start-up included")
    print(f"plain serial loop   {count / serial:6.1f} a second")
    print(f"python -m op_tests  {count / cold:6.1f} a second, {serial / cold:.2f} times as many")
    print(f"with a warm cache   {count / warm:6.1f} a second, {serial / warm:.2f} times as many")
    print(f"the cold run took {cold:.0f} s, {cold / in_xla:.2f} times XLA's own time. In each worker:")
    for part, seconds in parts.items():
        print(f"{seconds:6.0f} s  {part}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--case", default="*Shape.*,*Dtype.*")
    parser.add_argument("--serial", action="store_true", help="only run the plain loop")
    declare_jobs(parser)
    options = parser.parse_args()
    if options.serial:
        serial_loop(options.case)
    else:
        with tempfile.TemporaryDirectory() as scratch:
            compare(options.case, options.jobs, Path(scratch))


if __name__ == "__main__":
    main()
