"""The command: a row for each fault, and then the totals."""

import argparse
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from benchmarks.planted import CATALOGUE
from benchmarks.planted._trial import Laboratory, Mutant
from cinn_like.checking import Verdict
from cinn_like.drivers import Backend

_TARGET = 0.9

_HEADING = """\
| Fault | First caught in case | Symptom | Caught, of the sample | By the sanitizer alone |
|---|--:|---|--:|--:|"""


def _parser() -> argparse.ArgumentParser:
    description = "Counts the faults in GPU executables that the suite catches on cuda-sim."
    parser = argparse.ArgumentParser("python -m benchmarks.planted", description=description)
    parser.add_argument("--fault", action="append", metavar="WORDS", help="only faults whose name holds these words")
    parser.add_argument("--sample", type=int, default=10, metavar="N", help="plant each fault in N cases (default 10)")
    parser.add_argument("--most", type=int, default=50, metavar="N", help="or in up to N, until it is caught (50)")
    parser.add_argument("--read", type=int, default=200, metavar="N", help="look for places in up to N cases (200)")
    parser.add_argument("--case", default="", metavar="REGEX", help="only the cases whose id this is found in")
    parser.add_argument("--seed", type=int, default=0, help="vary the order of the cases, their data and the places")
    parser.add_argument("--cache", metavar="DIR", help="reuse compiled programs")
    parser.add_argument("--survivors", action="store_true", help="list each planted program that was not caught")
    return parser


def _until_caught(mutants: Iterator[Mutant], least: int, most: int) -> list[Mutant]:
    tried = []
    for mutant in mutants:
        tried.append(mutant)
        if len(tried) >= least and (len(tried) >= most or any(each.is_caught for each in tried)):
            break
    return tried


def _row(name: str, tried: Sequence[Mutant], size: int) -> str:
    first = next(
        (f"{i} | {x.result.symptom}" for i, x in enumerate(tried, 1) if x.is_caught), f"none of {len(tried)} |"
    )
    sample = tried[:size]
    caught, alone = sum(x.is_caught for x in sample), sum(x.has_right_values for x in sample)
    return f"| {name} | {first} | {caught} of {len(sample)} | {alone} |"


def main() -> int:
    """Returns 0 if the target is met, and 1 if it is not. A fault that found no place counts as missed."""
    parser = _parser()
    options = parser.parse_args()
    if not (faults := [x for name, x in CATALOGUE.items() if any(words in name for words in options.fault or [""])]):
        parser.error("no fault is selected")
    if min(options.sample, options.most, options.read) < 1:
        parser.error("--sample, --most and --read must be positive")
    if options.cache:
        Path(options.cache).mkdir(parents=True, exist_ok=True)
    tried = {}
    with Laboratory(Backend("cuda-sim", options.cache, seed=options.seed), options.seed, options.case) as laboratory:
        print(f"{len(faults)} faults on {laboratory.worker.ready()}, seed {options.seed}\n\n{_HEADING}", flush=True)
        for fault in faults:
            tried[fault.name] = _until_caught(laboratory.mutants(fault, options.read), options.sample, options.most)
            print(_row(fault.name, tried[fault.name], options.sample), flush=True)
    print()
    for name, mutants in tried.items():
        for each in mutants:
            if not each.is_caught and (options.survivors or each.result.verdict != Verdict.PASS):
                reason = "" if each.result.verdict == Verdict.PASS else each.result.message.partition("\n")[0]
                print(f"{each.result.verdict} with {name}: {each.case} {reason}")
    kinds = sum(any(x.is_caught for x in mutants) for mutants in tried.values())
    sample = [each for mutants in tried.values() for each in mutants[: options.sample]]
    caught, alone = sum(x.is_caught for x in sample), sum(x.has_right_values for x in sample)
    print(f"{kinds} of {len(faults)} faults caught ({kinds / len(faults):.0%})")
    print(f"{caught} of {len(sample)} planted programs caught, {alone} of them by the sanitizer alone")
    return int(kinds < _TARGET * len(faults))


if __name__ == "__main__":
    sys.exit(main())
