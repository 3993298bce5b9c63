"""Whether the fuzzer's generator, the reference and the shrinker get through many programs without raising.

No backend is involved: python -m benchmarks.fuzz_reference [--programs=N] [--seed=N]
"""

import argparse
import itertools
import math
import resource
import sys
import traceback
from collections import Counter

from cinn_like.checking import Failure, Result, Symptom, Verdict
from cinn_like.fuzz._planner import ProgramPlan, plans
from cinn_like.fuzz._programs import grow
from cinn_like.generate.growing import Vocabulary
from cinn_like.ir import Job
from cinn_like.reference import expect, sharpness
from cinn_like.shrink._shrinker import Shrinker
from cinn_like.shrink._steps import STEPS

#: One program in so many is shrunk, as if its last op crashed.
_SHRUNK = 50
#: A program that needs more memory raises, and does not take the machine down.
_MOST_BYTES = 2**31
_CRASH = Result(Verdict.CRASH, failures=(Failure(Symptom.SEGFAULT),))


def outcome_of(plan: ProgramPlan) -> str:
    job = grow(plan)
    widths = sharpness(job, expect(job.program, job.feeds))
    if plan.number % _SHRUNK == 0:

        def examine(candidate: Job) -> Result:
            has_op = any(node.op == job.program.nodes[-1].op for node in candidate.program.nodes)
            return _CRASH if has_op else Result(Verdict.PASS)

        shrinker = Shrinker(job, _CRASH, examine, math.inf)
        for step in STEPS:
            step(shrinker)
    return "conclusive" if all(each.is_conclusive for each in widths) else "inconclusive"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--programs", type=int, default=50_000)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    counts: Counter[str] = Counter()
    for plan in itertools.islice(plans(options.seed, Vocabulary()), options.programs):
        try:
            counts[outcome_of(plan)] += 1
        except Exception:
            counts["raised"] += 1
            print(f"program {plan.number}: {traceback.format_exc(-3)}", flush=True)
    print(", ".join(f"{counts[outcome]} {outcome}" for outcome in ("conclusive", "inconclusive", "raised")))
    return int(counts["raised"] > 0)


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_DATA, (_MOST_BYTES, _MOST_BYTES))
    sys.exit(main())
