"""Programs a second of `cinn-like fuzz`, beside XLA's bare compile rate for the same programs.

Run it on a quiet machine: python -m benchmarks.fuzz [--programs=N]
"""

import argparse
import itertools
import time
from collections.abc import Callable

from cinn_like.fuzz._grower import grow
from cinn_like.fuzz._planner import Plan, Vocabulary, plans
from cinn_like.running import Examiner, RunFlags, declare_jobs, in_parallel


def checker(_: None, slot: int) -> Callable[[Plan], float | None]:
    """All that the fuzzer does with a program, shrinking aside. Returns XLA's own time, unless XLA failed."""
    examiner = Examiner(RunFlags(), slot)
    return lambda plan: examiner.examine("", grow(plan)).xla_seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--programs", type=int, default=1500)
    declare_jobs(parser)
    options = parser.parse_args()
    started = time.perf_counter()
    planned = itertools.islice(plans(0, Vocabulary()), options.programs)
    in_xla = [seconds for seconds in in_parallel(checker, None, planned, options.jobs) if seconds is not None]
    rate, bare = options.programs / (time.perf_counter() - started), len(in_xla) * options.jobs / sum(in_xla)
    print(f"{options.programs} programs, {options.jobs} workers, start-up included")
    print(f"grown, compiled, run and judged  {rate:5.1f} a second")
    print(f"XLA's compiling and running      {bare:5.1f} a second, {bare / rate:.2f} times as many")


if __name__ == "__main__":
    main()
