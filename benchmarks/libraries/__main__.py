"""Checks small programs that use JAX's libraries, and then their outputs with a change.

    python -m benchmarks.libraries [--only=diffrax,jax_scipy.eigh] [--backend=cpu] [--repeats=1]

A set of programs is a file or a folder of files beside this one, and has its own total. Each public function there is
a program: it returns a function and its arguments. Most need the extra `benchmarks`.

Each float result in turn is scaled by 1.001, and judged again. The factor is 1.01 if the program computes in float16,
1.05 in bfloat16, and 1.25 in fewer bits. A result that is 0, or 0 but for rounding, has no scale, and is passed over.
To look for false alarms, each further repeat scales every float argument by a factor of its own, from 0.9 to 1.1.
Exits 0 if 95% of each set pass, the backend is blamed for none, and each pass notices a change of ten times that size.
"""

import argparse
import collections
import importlib
import inspect
import math
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest import mock

import equinox as eqx
import jax
import numpy as np

import cinn_like as cl
from cinn_like.checking import FAILING
from cinn_like.checking._expectation import Expectation
from cinn_like.ir import Job, nodes_in, results_of
from cinn_like.ir.dtypes import BFLOAT16, FLOAT16, SMALL_FLOATS, Array, is_integral
from cinn_like.running import comma_list
from . import Call

_HERE = Path(__file__).parent

_FACTORS = {FLOAT16: 1.01, BFLOAT16: 1.05, **dict.fromkeys(SMALL_FLOATS, 1.25)}


@dataclass(frozen=True)
class Trial:
    result: cl.Result
    seconds: float
    #: For each result that was scaled, whether that was `wrong`.
    noticed: Sequence[bool] = ()
    factor: float = 1.0
    #: The same for a change that is ten times as large.
    noticed_if_larger: Sequence[bool] = ()

    def __str__(self) -> str:
        figures = f"{self.result.verdict:13}{self.seconds:7.1f} {self.result.noticed or math.nan:8.1e}"
        return f"{figures}  {sum(self.noticed)} of {len(self.noticed)} at {self.factor}" if self.result else figures


def programs_in(set_of_programs: Path, only: Sequence[str]) -> Iterator[tuple[str, Callable[[], Call]]]:
    """A file is imported only if it is asked for, since its library may not be installed."""
    for file in sorted(set_of_programs.glob("[!_]*.py")) if set_of_programs.is_dir() else [set_of_programs]:
        wants_all = not only or file.stem in only or set_of_programs.stem in only
        if not (wants_all or any(name.startswith(f"{file.stem}.") for name in only)):
            continue
        module = importlib.import_module(".".join([__package__, *file.relative_to(_HERE).with_suffix("").parts]))
        for name, function in vars(module).items():
            is_program = inspect.isfunction(function) and function.__module__ == module.__name__ and name[0] != "_"
            if is_program and (wants_all or f"{file.stem}.{name}" in only):
                yield f"{file.stem}.{name}", function


def varied(call: Call, repeat: int) -> Call:
    rng = np.random.default_rng(repeat)
    arguments = jax.tree.map(lambda x: x * rng.uniform(0.9, 1.1) if eqx.is_inexact_array(x) else x, call[1:])
    return (call[0], *arguments) if repeat else call


def tried(call: Call, backend: str) -> Trial:
    """Listens in on the check, so that the changed outputs are held to the very expectation that the true ones were."""
    started = time.perf_counter()
    with mock.patch.object(Expectation, "compared", autospec=True, side_effect=Expectation.compared) as compared:
        result = cl.check_jax(*call, backend=backend)
    seconds = time.perf_counter() - started
    if not result:
        return Trial(result, seconds)
    of_the_module = [each.args for each in compared.call_args_list if not each.args[0].job.is_lowered]
    expected, outputs, *_ = of_the_module[-1]
    factor = _factor_for(expected.job)

    def noticed(factor: float) -> list[bool]:
        return [
            bool(expected.failures_in([*outputs[:position], _scaled(x, factor), *outputs[position + 1 :]]))
            for position, (x, claim) in enumerate(zip(outputs, result.claims, strict=True))
            if not is_integral(x.dtype) and claim.size
        ]

    return Trial(result, seconds, noticed(factor), factor, noticed(1 + 10 * (factor - 1)))


def _factor_for(job: Job) -> float:
    return max((_FACTORS.get(x.dtype, 1.001) for x in results_of(nodes_in(job.program))), default=1.001)


def _scaled(x: Array, factor: float) -> Any:
    return np.asarray(x.astype(np.result_type(x.dtype, np.float64)) * factor).astype(x.dtype)


def _meets_the_target(name: str, trials: Sequence[Trial]) -> bool:
    """Prints the totals."""
    passes = [trial for trial in trials if trial.result]
    verdicts = collections.Counter(trial.result.verdict for trial in trials)
    changes = [each for trial in passes for each in trial.noticed]
    blind = sum(bool(trial.noticed) and not any(trial.noticed) for trial in passes)
    seconds = [trial.seconds for trial in trials]
    print(
        f"{name}: of {len(trials)} checks, {', '.join(f'{n} {verdict}' for verdict, n in verdicts.most_common())}.",
        f"{sum(changes)} of {len(changes)} changed results are noticed: all of them in",
        f"{sum(all(trial.noticed) for trial in passes)} checks, and none in {blind}.",
        f"Of changes ten times as large, {sum(sum(trial.noticed_if_larger) for trial in passes)} are noticed.",
        f"The median takes {np.median(seconds):.1f} s, and the longest {max(seconds):.1f} s.",
    )
    all_notice = all(any(trial.noticed_if_larger) for trial in passes if trial.noticed)
    return len(passes) >= 0.95 * len(trials) and all_notice and verdicts.keys().isdisjoint(FAILING)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", type=comma_list, default=[], help="sets, files, or programs as FILE.NAME")
    parser.add_argument("--backend", default="cpu")
    parser.add_argument("--repeats", type=int, default=1)
    options = parser.parse_args()
    sets = {path.stem: dict(programs_in(path, options.only)) for path in sorted(_HERE.glob("[a-z]*"))}
    found = {word for name, each in sets.items() for one in each for word in (name, one, one.partition(".")[0])}
    if unknown := set(options.only) - found:
        parser.error(f"there is no set, file or program {min(unknown)}")
    print(f"{'':47}verdict      seconds    claim  changes noticed")
    trials = collections.defaultdict(list)
    for set_name, programs in sets.items():
        calls = ((name, program()) for name, program in programs.items())
        for name, call in ((name, varied(call, repeat)) for name, call in calls for repeat in range(options.repeats)):
            trials[set_name].append(trial := tried(call, options.backend))
            print(f"{name:47}{trial}", flush=True)
            if not trial.result:
                print(trial.result.message, flush=True)
    misses = [name for name, each in trials.items() if not _meets_the_target(name, each)]
    return int(bool(misses))


if __name__ == "__main__":
    sys.exit(main())
