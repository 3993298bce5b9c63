"""The command: one line a rewrite, then the share that the suite catches, and that with the fuzzer."""

import argparse
import functools
import sys
from collections.abc import Sequence

from benchmarks.rewrites import CATALOGUE, Outcome, complaint_about
from benchmarks.rewrites._hunt import Hunt, hunt
from benchmarks.rewrites._sources import fuzzed_jobs, suite_jobs
from cinn_like.drivers import Backend, worker_for
from cinn_like.running import cores, non_negative, positive

_SUITE_TARGET, _JOINT_TARGET = 0.60, 0.93


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("python -m benchmarks.rewrites", description="Counts the wrong rewrites caught.")
    parser.add_argument("--programs", type=non_negative, default=6000, metavar="N", help="to fuzz (default: 6000)")
    parser.add_argument("--seed", type=int, default=0, help="vary the cases' data and the fuzzed programs")
    parser.add_argument("--rewrite", action="append", metavar="WORDS", help="only those whose name holds these words")
    parser.add_argument("--jobs", type=positive, default=cores(), metavar="N", help="processes (default: one a core)")
    parser.add_argument("--every", type=positive, default=1, metavar="N", help="only every Nth case and program")
    parser.add_argument("--witnesses", action="store_true", help="only check each rewrite on its witness")
    return parser


def _count_broken(names: Sequence[str]) -> int:
    worker, broken = worker_for(Backend("cpu")), 0
    for name in names:
        if complaint := complaint_about(CATALOGUE[name], worker):
            print(f"broken     {name}  [{complaint}]")
            broken += 1
    worker.stop()
    print(f"{len(names) - broken} of {len(names)} witnesses hold", flush=True)
    return broken


def _line(name: str, hunts: dict[str, Hunt]) -> str:
    matched = []
    for source, each in hunts.items():
        if catch := each.catches.get(name):
            return f"{'caught' if catch.outcome == Outcome.WRONG else catch.outcome:9}  {name}  [{catch.job}]"
        counts = {outcome: count for outcome in Outcome if (count := each.matches[name, outcome])}
        odd = "".join(f" ({count} {outcome})" for outcome, count in counts.items() if outcome != Outcome.UNNOTICED)
        matched.append(f"{sum(counts.values())} {source}{odd}")
    return f"survived   {name}  [matched {' and '.join(matched)}]"


def _share(title: str, hunts: Sequence[Hunt], planted: int, target: float) -> bool:
    outcomes = [catch.outcome for each in hunts for catch in each.catches.values()]
    share, ill_typed = len(outcomes) / planted, outcomes.count(Outcome.ILL_TYPED)
    note = f", {ill_typed} of them as ill-typed" if ill_typed else ""
    print(f"{title}: {len(outcomes)} of {planted} caught{note}, {share:.1%} (target {target:.0%})")
    return share >= target


def main() -> int:
    """Returns 0 if both targets are met, 1 if not, and 2 if a witness is broken."""
    parser = _parser()
    options = parser.parse_args()
    if not (names := [name for name in CATALOGUE if any(words in name for words in options.rewrite or [""])]):
        parser.error("no rewrite is selected")
    if _count_broken(names):
        return 2
    if options.witnesses:
        return 0
    suite = hunt(functools.partial(suite_jobs, options.seed), names, options.jobs, options.every)
    left = [name for name in names if name not in suite.catches]
    fuzzer = hunt(functools.partial(fuzzed_jobs, options.seed, options.programs), left, options.jobs, options.every)
    hunts = {"cases": suite, "programs": fuzzer}
    print("", *(_line(name, hunts) for name in names), "", sep="\n")
    for source, each in hunts.items():
        for fate, count in each.jobs.most_common():
            print(f"{count:6} {source} {fate}")
    print()
    alone = _share("the suite", [suite], len(names), _SUITE_TARGET)
    jointly = _share(f"the suite and {options.programs} programs", [suite, fuzzer], len(names), _JOINT_TARGET)
    return int(not (alone and jointly))


if __name__ == "__main__":
    sys.exit(main())
