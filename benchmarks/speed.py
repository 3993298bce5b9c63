"""Cases a second of `python -m op_tests`, against a plain serial loop of `jax.jit` over the same cases.

Run it on a quiet machine: python -m benchmarks.speed [--case=GLOBS]
"""

import argparse
import subprocess
import sys
import time

import numpy as np

from cinn_like.testing._flags import Flags, comma_list
from cinn_like.testing._selection import Selection
from cinn_like.testing._suite import suite_groups


def selected(case: str) -> Selection:
    selection = Selection(Flags(case=comma_list(case)))
    for group in suite_groups():
        selection.apply(group)
    selection.require_all_matched()
    return selection


def serial_loop(case: str) -> None:
    """Compiles and runs each case in this process. It checks nothing, which favours it."""
    import jax

    from cinn_like.xla._lowering import as_function

    with jax.enable_x64(True):
        for job in (each.job(seed=0) for each in selected(case).cases):
            for output in jax.jit(as_function(job))(job.feeds, {}):
                np.asarray(output)


def seconds_for(*arguments: str) -> float:
    started = time.perf_counter()
    subprocess.run([sys.executable, *arguments], check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--case", default="*Shape.*,*Dtype.*")
    parser.add_argument("--serial", action="store_true", help="only run the plain loop")
    options = parser.parse_args()
    if options.serial:
        serial_loop(options.case)
        return
    count = len(selected(options.case).cases)
    serial = seconds_for("-m", "benchmarks.speed", "--serial", f"--case={options.case}")
    suite = seconds_for("-m", "op_tests", f"--case={options.case}")
    print(f"{count} cases, start-up included")
    print(f"plain serial loop   {count / serial:6.1f} a second")
    print(f"python -m op_tests  {count / suite:6.1f} a second, {serial / suite:.2f} times as many")


if __name__ == "__main__":
    main()
