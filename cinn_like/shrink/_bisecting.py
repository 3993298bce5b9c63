"""Cuts a failing program of thousands of nodes down to a few, in a number of trials that grows with the logarithm."""

import time
from collections.abc import Callable

from cinn_like.checking import Result
from cinn_like.ir import Job
from cinn_like.reference import TooManyTrips
from ._locating import part_of
from ._lowerable import lowerable
from ._shrinker import is_same_failure
from ._windows import Windows


def bisected(job: Job, result: Result, examine: Callable[[Job], Result], deadline: float) -> tuple[Job, Result] | None:
    """The fewest consecutive nodes that were found to fail as `job` does, under their own names; and their failure.

    None if even all of them are right without the job's module.
    """

    def failing(*candidates: Job) -> tuple[Job, Result] | None:
        for candidate in candidates:
            if candidate.program.nodes and is_same_failure(result, found := examine(candidate)):
                return candidate, found
        return None

    def with_one_output(part: Job, failure: Result) -> list[Job]:
        outputs, position = part.program.outputs, failure.failures[0].output
        return [part_of(part, [outputs[position]])] if position is not None and len(outputs) > 1 else []

    try:
        job = lowerable(job)
        if (best := failing(*with_one_output(job, result), part_of(job, job.program.outputs))) is None:
            return None
        windows = Windows(best[0])
    except TooManyTrips:
        return None
    nodes, step = windows.nodes, len(windows.nodes) // 2
    while step and time.monotonic() < deadline:
        if smaller := failing(windows.of(nodes[:-step]), windows.of(nodes[step:])):
            best = failing(*with_one_output(*smaller)) or smaller
            windows = Windows(best[0])
            nodes, step = windows.nodes, min(step, len(windows.nodes) // 2)
        else:
            step //= 2
    return best
