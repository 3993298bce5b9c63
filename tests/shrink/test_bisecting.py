import math

import numpy as np
import pytest

from cinn_like.checking import Failure, Result, Symptom, Verdict
from cinn_like.ir import Job
from cinn_like.shrink import bisected

WRONG = Result(Verdict.WRONG, failures=(Failure(Symptom.WRONG_VALUES, output=0),))


@pytest.mark.parametrize("position", [0, 333, 499, 998])
def test_two_nodes_among_a_thousand_are_found_in_a_few_dozen_trials(program_of, position):
    def body(b, x):
        for i in range(1000):
            x = b.sin(x) if i == position else b.cos(x) if i == position + 1 else b.negative(x)
        return x

    def examine(candidate):
        trials.append(candidate)
        return WRONG if {"sin", "cos"} <= {node.op for node in candidate.program.nodes} else Result(Verdict.PASS)

    trials, x = [], np.ones(2, "float32")
    job = Job(program_of(body, x=x), {"x": x})
    part, _ = bisected(job, WRONG, examine, math.inf)
    assert part.program.nodes == job.program.nodes[position : position + 2]
    assert len(trials) < 60


def test_a_failure_that_the_graph_does_not_show_is_not_cut(program_of):
    x = np.ones(2, "float32")
    job = Job(program_of(lambda b, x: b.sin(x), x=x), {"x": x})
    assert bisected(job, WRONG, lambda _: Result(Verdict.PASS), math.inf) is None
