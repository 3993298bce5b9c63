"""Cases a second of `python -m op_tests`, cold and with a warm cache, beside a plain serial loop of `jax.jit`.

    python -m benchmarks.speed                # the Shape and Dtype cases
    python -m benchmarks.speed --shard=0/6    # a thousand of them

Run it on a quiet machine. Each figure is the median of the runs, start-up included, and counts only the cases that
were compiled. The serial loop takes those that pass, since a fault of the compiler could end its one process.
"""

import argparse
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median

from cinn_like.report import Record, read_records, read_run
from cinn_like.running import cores, load_faults, positive
from ._timing import Timed, timed


def safe_cases(report: Path) -> list[str]:
    """A fault that strays outside its buffers can damage the heap even where its case passes."""
    versions = read_run(report)["versions"]
    strays = [fault for fault in load_faults().faults if fault.stray_memory and fault.scope.holds("cpu", versions)]
    passed = sorted(record.id for record in compiled(report) if record.verdict == "pass")
    return [name for name in passed if not any(fault.lists(name) for fault in strays)]


def compiled(report: Path) -> list[Record]:
    return [record for record in read_records(report) if record.xla_seconds is not None]


def print_rate(title: str, count: int, runs: Sequence[Timed], baseline: float | None = None) -> float:
    rate = count / median(run.seconds for run in runs)
    ratio = f", {rate / baseline:.2f} times as many" if baseline else ""
    seconds = ", ".join(f"{run.seconds:.1f}" for run in runs)
    print(f"{title:19} {rate:6.1f} a second{ratio} ({count} cases in {seconds} s)")
    return rate


def print_breakdown(report: Path, cold: Timed, serial: Timed, jobs: int) -> None:
    records = list(read_records(report))
    in_xla = sum(record.xla_seconds or 0 for record in records) / jobs
    in_cases = sum(record.seconds for record in records) / jobs
    in_jax = float(serial.printed) / jobs
    parts = {
        "XLA compiles and runs": in_xla,
        "JAX traces and lowers, as timed in the serial loop": in_jax,
        "data, reference, comparison and restarts": in_cases - in_xla - in_jax,
        "start-up, handing out the cases, and the report": cold.seconds - in_cases,
    }
    print(f"the last cold run took {cold.seconds / in_xla:.2f} times XLA's own time. In each worker:")
    for part, seconds in parts.items():
        print(f"{seconds:6.1f} s  {part}")


def seconds_side_by_side(names: Sequence[str], jobs: int, scratch: Path) -> float:
    """Of a serial loop for each worker, with the cases dealt out. That is about the most that these cores can give."""
    files = [scratch / f"names{slot}.txt" for slot in range(jobs)]
    for slot, file in enumerate(files):
        file.write_text("\n".join(names[slot::jobs]))
    started = time.perf_counter()
    with ThreadPoolExecutor(jobs) as threads:
        list(threads.map(lambda file: timed("-m", "benchmarks._serial_loop", file), files))
    return time.perf_counter() - started


def compare(options: argparse.Namespace, scratch: Path) -> None:
    suite = ["-m", "op_tests", "--backend=cpu", f"--case={options.case}", f"--shard={options.shard}"]
    suite.append(f"--jobs={options.jobs}")
    cache, report, names = f"--cache={scratch / 'cache'}", scratch / "filling", scratch / "names.txt"
    timed(*suite, cache, f"--report={report}")
    names.write_text("\n".join(safe := safe_cases(report)))
    serial, cold, warm = [], [], []
    for number in range(options.runs):  # in turn, so that a slow spell of the machine meets all three
        serial.append(timed("-m", "benchmarks._serial_loop", names))
        cold.append(timed(*suite, f"--report={(report := scratch / f'cold{number}')}"))
        warm.append(timed(*suite, cache))

    print(f"jaxlib {read_run(report)['versions']['jaxlib']}, --jobs={options.jobs}")
    baseline, count = print_rate("plain serial loop", len(safe), serial), len(compiled(report))
    print_rate("python -m op_tests", count, cold, baseline)
    print_rate("with a warm cache", count, warm, baseline)
    if options.breakdown:
        side_by_side = Timed(seconds_side_by_side(safe, options.jobs, scratch), "")
        print_rate("loops side by side", len(safe), [side_by_side], baseline)
        print_breakdown(report, cold[-1], serial[-1], options.jobs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--case", default="*Shape.*,*Dtype.*")
    parser.add_argument("--shard", default="0/1", metavar="I/N")
    parser.add_argument("--jobs", type=positive, default=cores(), metavar="N")
    parser.add_argument("--runs", type=positive, default=3, metavar="N")
    parser.add_argument("--breakdown", action="store_true", help="also show where the cold run's time goes")
    with tempfile.TemporaryDirectory() as scratch:
        compare(parser.parse_args(), Path(scratch))


if __name__ == "__main__":
    main()
