"""Which known faults of the CPU end by chance: runs each reproducer many times, with other bytes in unused memory.

    python -m benchmarks.stray_memory --runs=3

It prints each entry whose runs end differently, and each that says `stray_memory`. The exit status is 1 if an entry
varies and does not say so.
"""

import argparse
import sys
from collections import Counter, defaultdict

from cinn_like.drivers import Backend, worker_for
from cinn_like.running import comma_list, load_faults
from tools.forked import forking_worker, outcome_of


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--runs", type=int, default=3, help="for each value of MALLOC_PERTURB_")
    parser.add_argument("--perturb", type=comma_list, default=["0", "1", "85", "165", "255"], metavar="A,B")
    parser.add_argument("--fault", type=comma_list, metavar="A,B", help="by default, all that this release has")
    options = parser.parse_args()

    found = worker_for(Backend("cpu")).ready()
    faults = [fault for fault in load_faults().faults if fault.scope.holds("cpu", found.versions)]
    if options.fault:
        faults = [fault for fault in load_faults().faults if fault.name in options.fault]
    endings: dict[str, Counter[str]] = defaultdict(Counter)
    wrong_values: dict[str, set[str]] = defaultdict(set)
    for byte in options.perturb:
        worker = forking_worker(MALLOC_PERTURB_=byte)
        for fault in faults * options.runs:
            outcome = outcome_of(fault.reproducer, worker)
            endings[fault.name][outcome.ending] += 1
            if outcome.ending == "AssertionError":
                wrong_values[fault.name].add(outcome.printed.partition("\nAssertionError")[2])
        worker.stop()

    print(f"{found}: {len(faults)} reproducers, each run {options.runs * len(options.perturb)} times")
    varying = [fault for fault in faults if len(endings[fault.name]) > 1 or len(wrong_values[fault.name]) > 1]
    for fault in faults:
        if fault.stray_memory or fault in varying:
            counts = ", ".join(f"{count} {ending}" for ending, count in endings[fault.name].most_common())
            note = "" if fault.stray_memory else ", and it lacks `stray_memory`"
            print(f"{fault.name}: {counts}; {len(wrong_values[fault.name])} different wrong results{note}")
    return 0 if all(fault.stray_memory for fault in varying) else 1


if __name__ == "__main__":
    sys.exit(main())
