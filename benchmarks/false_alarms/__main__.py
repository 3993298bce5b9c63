"""Checks right programs whose rounding errors are correlated, and counts the false alarms.

    python -m benchmarks.false_alarms --backend=cpu --count=2000

Each program runs on several kinds of data. So that a check that notices nothing cannot do well here, each result is
judged once more with noise: of 8 eps times its RMS in 16 bits, and of a thousandth of it in float32.
Exits 0 if no result is `wrong` or `broken`, and some are `wrong` with noise.
"""

import argparse
import importlib.resources
import itertools
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from cinn_like.checking import Result, Verdict, judge, judge_outputs
from cinn_like.frontend.tracing import module_of
from cinn_like.ir import Job
from cinn_like.modules._jobs import job_of_module
from cinn_like.modules._limits import Limits
from cinn_like.running import CaseRunner, RunFlags
from .._spoiling import Comparison, first_comparison, root_mean_square, with_noise
from .programs import DTYPES, arguments, program

#: So many results in a row are of one program.
_DATA_SETS = 8


class Outcome(NamedTuple):
    number: int
    dtype: str
    description: str
    result: Result
    is_wrong_with_noise: bool


def _runner(backend: str, cache: str) -> CaseRunner:
    """Its worker compiles a program once for all of its data, where that is dear."""
    if backend == "iree":
        profile = str(importlib.resources.files("cinn_like.profiles") / "iree.toml")
        return CaseRunner(RunFlags(backend=f"{__package__}._iree:CompilesOnce", profile=profile, no_known_faults=True))
    return CaseRunner(RunFlags(backend=backend, cache=cache if backend == "cuda-sim" else None, no_known_faults=True))


def _is_wrong_with_noise(comparison: Comparison, dtype: str, rng: np.random.Generator) -> bool:
    share = 1e-3 if dtype == "float32" else 8 * float(jnp.finfo(dtype).eps)
    with np.errstate(all="ignore"):
        sizes = [root_mean_square(np.where(np.isfinite(x), x, 0)) for x in comparison.outputs]
        noisy = [with_noise(x, share * size, rng) for x, size in zip(comparison.outputs, sizes, strict=True)]
    return bool(comparison.expectation.failures_in(noisy))


def _judging(runner: CaseRunner, fn: Callable[..., Any]) -> Callable[[Job, tuple[Any, ...]], Result]:
    """On the CPU it runs in this process, since the worker would compile it anew for each set of data."""
    if runner.flags.backend != "cpu":
        return lambda job, _: judge(job, runner.worker, runner.flags.case_timeout)
    jitted = jax.jit(fn)

    def judged(job: Job, args: tuple[Any, ...]) -> Result:
        outputs = jax.tree.leaves(jitted(*jax.device_put(args, jax.devices("cpu")[0])))
        return judge_outputs(job, list(map(np.asarray, outputs)), runner.environment.accuracy)

    return judged


def outcomes(runner: CaseRunner, seed: int, numbers: Iterable[int]) -> Iterator[Outcome]:
    """They are judged as `check_jax` judges them, but with no windows, and a failure is not cut down."""
    for of_program, of_data in itertools.groupby(numbers, lambda number: number // _DATA_SETS):
        drawn = program(seed, of_program)
        judged, text = _judging(runner, drawn.fn), None
        for number in of_data:
            args, data = arguments(seed, number, drawn)
            text = text or module_of(drawn.fn, args, runner.environment.lowers_for)[0]
            job = job_of_module(text, jax.tree.leaves(args), runner.worker, None, 0, Limits())
            with first_comparison() as seen:
                result = judged(job, args)
            rng = np.random.default_rng(number)
            is_noticed = bool(seen) and not result.failures and _is_wrong_with_noise(seen[0], drawn.dtype, rng)
            yield Outcome(number, drawn.dtype, f"{drawn.description}; {data}", result, is_noticed)


def _summary(name: str, some: list[Outcome]) -> str:
    counts = Counter(str(each.result.verdict) for each in some)
    verdicts = ", ".join(f"{count} {verdict}" for verdict, count in counts.most_common())
    used = [each.result.allowance_used or 0 for each in some if each.result.verdict == Verdict.PASS]
    usual, most = np.quantile(used or [0], [0.99, 1])
    noticed = sum(each.is_wrong_with_noise for each in some)
    allowance = f"at most {most:.0%} used, and {usual:.0%} by 99 in 100"
    return f"{name:9} of {len(some)}: {verdicts}; {noticed} wrong with noise; {allowance}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--backend", default="cpu")
    parser.add_argument("--count", type=int, default=2000, help="of results")
    parser.add_argument("--first", type=int, default=0, help="the number of the first result")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--verbose", action="store_true", help="print a line for each result")
    options = parser.parse_args()
    if options.count < 1 or min(options.first, options.seed) < 0:
        parser.error("--count must be at least 1, and --first and --seed at least 0")
    found = []
    with tempfile.TemporaryDirectory() as cache:
        numbers = range(options.first, options.first + options.count)
        for each in outcomes(_runner(options.backend, cache), options.seed, numbers):
            found.append(each)
            verdict, used = each.result.verdict, each.result.allowance_used or 0
            is_plain = verdict in (Verdict.PASS, Verdict.INCONCLUSIVE)
            if options.verbose or not is_plain:
                print(f"{each.number}: {verdict}, {used:.0%} used: {each.description}", flush=True)
            if not is_plain:
                flags = f"--backend={options.backend} --seed={options.seed} --first={each.number} --count=1"
                lines = [*each.result.message.splitlines()[:4], f"python -m {__package__} {flags}"]
                print(*(f"    {line}" for line in lines), sep="\n", flush=True)
    for dtype in DTYPES:
        if some := [each for each in found if each.dtype == dtype]:
            print(_summary(dtype, some))
    print(_summary("all", found))
    has_alarm = any(each.result.verdict in (Verdict.WRONG, Verdict.BROKEN) for each in found)
    return int(has_alarm or not any(each.is_wrong_with_noise for each in found))


if __name__ == "__main__":
    sys.exit(main())
