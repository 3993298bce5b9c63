"""Whether the error that a result says it would have noticed is noticed.

    python -m benchmarks.claims fuzz [--programs=N] [--seed=N] [--narrowed]
    python -m benchmarks.claims models [--model=mlp,lstm] [--dtype=float32] [--seeds=3]

Each element that a claim covers is moved by the claimed error, up and then down, and each must then be wrong.
Exits 0 if all are.
"""

import argparse
import dataclasses
import itertools
import sys
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from cinn_like.checking import DEFAULT_TIMEOUT, Claim, Result, expectation_of, lack_for
from cinn_like.checking._expectation import Expectation
from cinn_like.drivers import EXECUTE, Backend, BackendWorker, Controls, worker_for
from cinn_like.ir import Job
from cinn_like.ir.dtypes import Array, finfo, is_integral
from cinn_like.modules._jobs import job_of_module
from cinn_like.modules._limits import Limits
from cinn_like.running import comma_list
from cinn_like.worker import BackendError, Unsupported
from .round_trip import fuzz_jobs


def spoiled(output: Array, claim: Claim, sign: int) -> Array:
    """`output` with the claimed error in each covered element. An error of 0 stands for the smallest there is."""
    if claim.error is None:
        return output
    with np.errstate(all="ignore"):
        if output.dtype == bool:
            moved = ~output
        elif is_integral(output.dtype):
            step = np.asarray(max(int(claim.error), 1) % 2**64, np.uint64).astype(output.dtype)
            moved = output + step if sign > 0 else output - step
        elif claim.error:
            wide: Array = output.astype(np.clongdouble if output.dtype.kind == "c" else np.float64)
            moved = _finite(wide + sign * claim.error, wide - sign * claim.error, output.dtype)
        elif output.dtype.kind == "c":
            moved = spoiled(output.real, claim, sign) + 1j * output.imag
        else:
            limit = np.asarray(_largest(output.dtype), output.dtype)
            moved = np.nextafter(output, np.where(output == sign * limit, -output, sign * limit).astype(output.dtype))
        return np.where(claim.covered, moved, output).astype(output.dtype)


def _largest(dtype: np.dtype) -> float:
    return float(finfo(dtype).max)


def _finite(wanted: Array, otherwise: Array, dtype: np.dtype) -> Array:
    """Some small floats saturate, so an error that the dtype cannot hold is made in the other direction."""
    return np.where(abs(wanted) <= _largest(dtype), wanted, otherwise).astype(dtype)


def missed(expected: Expectation, outputs: Sequence[Array], result: Result) -> tuple[int, int]:
    """How many spoiled elements were not called wrong, and how many were spoiled."""
    covered = sum(int(claim.covered.sum()) for claim in result.claims if claim.error is not None)
    noticed = 0
    for sign in (1, -1):
        changed = [spoiled(output, claim, sign) for output, claim in zip(outputs, result.claims, strict=True)]
        noticed += sum(failure.count or 0 for failure in expected.compared(changed).failures)
    return 2 * covered - noticed, 2 * covered


def model_jobs(options: argparse.Namespace, worker: BackendWorker) -> Iterator[tuple[str, Job]]:
    import jax

    from cinn_like.frontend.tracing import module_of
    from .models._zoo import MODELS

    for name, dtype, seed in itertools.product(options.model or MODELS, options.dtype, range(options.seeds)):
        model = MODELS[name](jax.random.key(seed)).astype(dtype)
        text, inputs = module_of(model.function, model.arguments, "cpu")
        yield f"{name} {dtype} {seed}", job_of_module(text, inputs, worker, None, 0, Limits())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("source", choices=["fuzz", "models"])
    parser.add_argument("--programs", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--narrowed", action="store_true", help="judge the fuzzer's programs as a user's are")
    parser.add_argument("--model", type=comma_list)
    parser.add_argument("--dtype", type=comma_list, default=["float32", "bfloat16"])
    parser.add_argument("--seeds", type=int, default=3)
    options, worker = parser.parse_args(), worker_for(Backend("cpu"))
    environment, counts = worker.ready(), Counter[str]()
    is_fuzz = options.source == "fuzz"
    for name, job in fuzz_jobs(options.programs, options.seed) if is_fuzz else model_jobs(options, worker):
        job = dataclasses.replace(job, narrows=job.narrows or options.narrowed)
        try:
            if lack := lack_for(job, environment):
                raise Unsupported(lack)
            outputs = worker.call(EXECUTE, job, Controls(), timeout=DEFAULT_TIMEOUT).reading.outputs
        except (BackendError, Unsupported):
            counts["programs that did not run"] += 1
            continue
        expected = expectation_of(job, environment.accuracy)
        result = expected.compared(outputs)
        misses, tries = missed(expected, outputs, result) if result.claims else (0, 0)
        counts.update({result.verdict: 1, "elements spoiled": tries, "missed": misses})
        if misses or not is_fuzz:
            covered = tries / 2 / max(sum(output.size for output in outputs), 1)
            claimed = "" if result.noticed is None else f"claims {result.noticed:.1e}"
            print(f"{name:32} {result.verdict:13} {claimed:14} for {covered:7.2%}, {misses} missed", flush=True)
    print(", ".join(f"{count} {what}" for what, count in counts.items()))
    return int(counts["missed"] > 0 or not counts["elements spoiled"])


if __name__ == "__main__":
    sys.exit(main())
