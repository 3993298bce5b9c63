"""Whether a known fault excuses only itself: spoils the outputs of each listed case, and counts what stays `known`.

    python -m benchmarks.pins --backend=cpu --seeds=0,1,2

Seeds above 2 have no pins, and show what holds without them. The exit status is 1 if a real output is not `known`, or
if garbage in a right element is excused on a pinned seed.
"""

import argparse
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any
from unittest import mock

import numpy as np

from cinn_like.checking import Result, Verdict, _expectation, trial, wrong_elements
from cinn_like.checking._compare import compare
from cinn_like.ir import Job
from cinn_like.ir.dtypes import Array
from cinn_like.reference import Bounded
from cinn_like.running import CaseRunner, comma_list, reconcile
from cinn_like.testing.suite import Flags
from tools.pin_faults import SEEDS, listed_cases

REAL, _ONE_RIGHT, ONE_WRONG = "real outputs", "garbage in one right element", "garbage in one wrong element"


def _garbage_for(got: Array, x: Bounded, place: int) -> Array | None:
    """A copy in which that element holds another value, which is wrong."""
    for value in (5, 0, 1, -3):
        spoiled = got.copy()
        spoiled.flat[place] = np.array(value).astype(got.dtype)
        old, new = (complex(np.asarray(each.flat[place]).astype(complex)) for each in (got, spoiled))
        if wrong_elements(spoiled, x.low, x.high).flat[place] and not abs(new - old) < 1:
            return spoiled
    return None


def _spoiled(
    outputs: Sequence[Array], expected: Sequence[Bounded], rng: np.random.Generator
) -> Iterator[tuple[str, list[Array]]]:
    for position, (got, x) in enumerate(zip(outputs, expected, strict=True)):
        if x.own_test is not None or got.shape != x.value.shape:
            continue
        is_wrong = wrong_elements(got, x.low, x.high)
        for kind, among in ((_ONE_RIGHT, ~is_wrong), (ONE_WRONG, is_wrong)):
            for place in rng.permutation(np.flatnonzero(among & ~x.left_out))[:3]:
                if (spoiled := _garbage_for(got, x, place)) is not None:
                    yield kind, [*outputs[:position], spoiled, *outputs[position + 1 :]]
    for value in (5, 0):
        filled = [np.full(got.shape, value).astype(got.dtype) for got in outputs]
        if any(((a != b) & ~x.left_out).any() for a, b, x in zip(filled, outputs, expected, strict=True)):
            yield f"every output set to {value}", filled


def trials(job: Job, runner: CaseRunner, rng: np.random.Generator) -> list[tuple[str, Result]]:
    """The job's real result, and the results of its outputs when they are spoiled, each with its kind."""
    comparisons: list[tuple[Any, ...]] = []

    def spy(*arguments: Any) -> Result:
        comparisons.append((result := compare(*arguments), *arguments))
        return result

    with mock.patch.object(_expectation, "compare", spy):
        real = trial(job, runner.worker, runner.flags.case_timeout)
    found = [(REAL, real)]
    if comparisons:
        _, outputs, expected, *rest = next((c for c in comparisons if c[0].failures == real.failures), comparisons[0])
        with np.errstate(all="ignore"):
            others = [(kind, compare(spoiled, expected, *rest)) for kind, spoiled in _spoiled(outputs, expected, rng)]
        found += [(kind, result) for kind, result in others if result.failures]
    return found


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--backend", required=True)
    parser.add_argument("--seeds", type=comma_list, default=SEEDS)
    parser.add_argument("--fault", type=comma_list, metavar="A,B", help="try only these entries")
    parser.add_argument("--full", action="store_true", help="take the cases of --full too")
    options = parser.parse_args()

    runner, rng = CaseRunner(Flags(backend=options.backend)), np.random.default_rng(0)
    tried: Counter[tuple[bool, str]] = Counter()
    missed: Counter[tuple[bool, str]] = Counter()
    faults = [fault for fault in runner.faults if Verdict.WRONG in fault.verdicts]
    cases = listed_cases((fault for fault in faults if not options.fault or fault.name in options.fault), options.full)
    strays = [fault for fault in runner.faults if fault.stray_memory]
    cases = [case for case in cases if not any(fault.lists(case.id) for fault in strays)]
    if not cases:
        parser.error(f"no such entry lists a case on {runner.environment}")
    for case in cases:
        listing = [fault for fault in runner.faults if fault.lists(case.id)]
        for seed in map(int, options.seeds):
            job = case.job(seed)
            for kind, found in trials(job, runner, rng):
                result = reconcile(found, listing, runner.environment.backend, case.id, job)
                tried[seed in SEEDS, kind] += 1
                if result.verdict.fails == (kind == REAL):
                    missed[seed in SEEDS, kind] += 1
                    if seed in SEEDS or kind == REAL:
                        print(f"{kind}: {result.verdict}  {case.id} --seed={seed}\n  {result.message[-300:]}")
    print(f"{runner.environment}, {len(cases)} cases")
    for (is_pinned, kind), count in sorted(tried.items()):
        outcome = "are false alarms" if kind == REAL else "stay known"
        print(f"{'pinned' if is_pinned else 'other'} seeds, {kind}: {missed[is_pinned, kind]} of {count} {outcome}")
    return 1 if missed[True, REAL] or missed[False, REAL] or missed[True, _ONE_RIGHT] else 0


if __name__ == "__main__":
    sys.exit(main())
