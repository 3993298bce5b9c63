import math

import numpy as np

from cinn_like.checking import Failure, Result, Symptom, Verdict
from cinn_like.fuzz._planner import plans
from cinn_like.fuzz._programs import grow
from cinn_like.generate.growing import Vocabulary
from cinn_like.ir import Job, checked_sharding, job_from_json, job_to_json
from cinn_like.ops import OPS, devices_for
from cinn_like.shrink import STEPS, Shrinker
from cinn_like.triage import sketch

WRONG = Result(Verdict.WRONG, failures=(Failure(Symptom.WRONG_VALUES),))


def fails_if_a_split_axis_is_reversed(job):
    """A partition reaches a node from anywhere in the program, as it does by propagation."""
    reversed_axes = {axis for node in job.program.nodes if node.op == "reverse" for axis in node.attrs["axis"]}
    split = {axis for each in job.sharding.partitions.values() for axis, names in enumerate(each) if names}
    return WRONG if reversed_axes & split else Result(Verdict.PASS)


def test_only_the_sharding_that_matters_is_kept(program_of):
    feeds = dict(x=np.ones((4, 6), "float32"), y=np.ones((4, 6), "float32"))
    program = program_of(lambda b, x, y: b.exp(b.reverse(b.add(x, y), [1])), **feeds)
    sharding = checked_sharding(program, dict(a=2, b=4), {"x": ("a",), program.outputs[0]: ("a", "b")})
    job = Job(program, feeds, sharding=sharding, donated=frozenset("xy"))
    shrinker = Shrinker(job, WRONG, fails_if_a_split_axis_is_reversed, math.inf)
    for step in STEPS:
        step(shrinker)
    assert sketch(shrinker.job) == ["reverse(f32[1], axis=[0]) -> {b}", "mesh b=2"]


def test_the_fuzzer_draws_legal_shardings_and_donations():
    planned = plans(0, Vocabulary(tuple(OPS), devices=4))
    jobs = [grow(next(planned)) for _ in range(120)]
    assert {tuple(job.sharding.mesh.values()) for job in jobs} == {(), (2,), (4,), (2, 2)}
    assert any(job.donated for job in jobs) and all(4 % devices_for(job) == 0 for job in jobs)
    assert all(job_from_json(job_to_json(job)).sharding == job.sharding for job in jobs)
