"""The jobs on which rewrites are tried. Each is made only when it is asked for, by the process whose turn it is."""

import functools
import itertools
from collections.abc import Callable, Iterator
from typing import TypeAlias

from cinn_like.fuzz._grower import NoProgram
from cinn_like.fuzz._planner import plans
from cinn_like.fuzz._programs import grow
from cinn_like.generate.growing import Vocabulary
from cinn_like.ir import Job, TooLarge, require_size
from cinn_like.ops import devices_for
from cinn_like.testing.suite import cases_of, suite_groups

#: No rule looks at how large a tensor is, and larger jobs would take most of the time.
_MOST_ELEMENTS = 2**20

Jobs: TypeAlias = Iterator[tuple[str, Callable[[], Job]]]


class Skipped(Exception):
    """The message says why."""


def suite_jobs(seed: int) -> Jobs:
    """Groups that aim at rewrites go first. That saves time, and cannot change what is caught."""
    for group in sorted(suite_groups(), key=lambda group: "Rewrites" not in group.__name__):
        for case in cases_of(group):
            if case.broken_rule is None:
                yield case.id, functools.partial(case.job, seed, group(), _MOST_ELEMENTS)


def fuzzed_jobs(seed: int, count: int) -> Jobs:
    for number, plan in enumerate(itertools.islice(plans(seed, Vocabulary()), count)):
        yield f"program {number}", functools.partial(grow, plan)


def made(make: Callable[[], Job]) -> Job:
    try:
        job = make()
        require_size(job.program, _MOST_ELEMENTS, "")
    except TooLarge:
        raise Skipped("very large") from None
    except NoProgram:
        raise Skipped("no program grew") from None
    if job.sharding or devices_for(job) > 1:
        raise Skipped("sharded")
    return job
