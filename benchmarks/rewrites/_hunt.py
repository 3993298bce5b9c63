"""Tries the rewrites on a stream of jobs, in several processes, until each is caught."""

import functools
import itertools
import multiprocessing
import sys
from collections import Counter
from collections.abc import Callable, MutableMapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass

from benchmarks.rewrites._sources import Jobs, Skipped, made
from benchmarks.rewrites._trial import Outcome, Trial
from cinn_like.drivers import Backend, worker_for
from cinn_like.ir import FatalError

_PROGRESS_EVERY = 1000


@dataclass(frozen=True)
class Catch:
    job: str
    outcome: Outcome


@dataclass(frozen=True)
class Hunt:
    #: By the rewrite's name.
    catches: dict[str, Catch]
    #: How many jobs each rewrite matched, by what came of it.
    matches: Counter[tuple[str, Outcome]]
    #: How many jobs were tried, and how many were skipped for each reason.
    jobs: Counter[str]


def hunt(source: Callable[[], Jobs], names: Sequence[str], processes: int, every: int = 1) -> Hunt:
    """Which job gets the credit depends on timing. Whether a rewrite is caught does not."""
    context = multiprocessing.get_context("spawn")
    with context.Manager() as manager, ProcessPoolExecutor(processes, context) as pool:
        catches = manager.dict()
        search = functools.partial(_search, source, names, catches, every * processes)
        matches, jobs = zip(*pool.map(search, range(0, every * processes, every)), strict=True)
        return Hunt(dict(catches), sum(matches, Counter()), sum(jobs, Counter()))


def _search(
    source: Callable[[], Jobs], names: Sequence[str], catches: MutableMapping[str, Catch], step: int, first: int
) -> tuple[Counter[tuple[str, Outcome]], Counter[str]]:
    """One process's share of the jobs. All processes see the same `catches`."""
    worker, matches, jobs = worker_for(Backend("cpu")), Counter[tuple[str, Outcome]](), Counter[str]()
    for number, (label, make) in itertools.islice(enumerate(source()), first, None, step):
        if not (left := sorted(set(names).difference(catches.keys()))):
            break
        if not first and number % _PROGRESS_EVERY < step:
            print(f"at job {number}, {len(left)} rewrites are left", file=sys.stderr, flush=True)
        try:
            outcomes = Trial(made(make), worker).outcomes(left)
        except FatalError:
            raise
        except Exception as error:  # one job that cannot be lowered or judged must not end a long run
            reason = str(error) if isinstance(error, Skipped) else f"{type(error).__name__}: {error}"
            jobs[f"skipped: {reason.splitlines()[0]:.100}"] += 1
            continue
        jobs["tried"] += 1
        matches.update(outcomes.items())
        for name, outcome in outcomes.items():
            if outcome.is_caught:
                catches.setdefault(name, Catch(label, outcome))
    return matches, jobs
