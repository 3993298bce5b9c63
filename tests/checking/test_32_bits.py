import re
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest

import cinn_like as cl
from cinn_like.checking import in_32_bits, judge, lack_for
from cinn_like.drivers import CONTENTS
from cinn_like.ir import Job
from cinn_like.running import CaseRunner, RunFlags
from cinn_like.testing.suite import cases_of, suite_groups

X = np.array([3, 1, 4, 2], "float32")


@pytest.fixture(scope="module")
def runner(tmp_path_factory):
    profile = Path(tmp_path_factory.mktemp("profile"), "narrow.toml")
    profile.write_text('version = 1\nunsupported_dtypes = ["float64", "int64", "uint64"]\n')
    return CaseRunner(RunFlags("cpu", profile=str(profile)))


@pytest.fixture
def judged(runner, program_of):
    return lambda body, **feeds: judge(runner.fitted(Job(program_of(body, **feeds), feeds)), runner.worker, 120)


def test_indices_and_positions_become_int32(judged, program_of):
    def body(b, x, i):
        return [b.gather(x, i, 0), b.gather(x, b.argsort(x, 0, True), 0), *b.top_k(x, 2, 0, True)]

    feeds = dict(x=X, i=np.array([2, -1], "int64"))
    result = judged(body, **feeds)
    assert result.verdict == "pass" and result.judged == 10 and "64" not in str(result.stablehlo_types)
    fitted = in_32_bits(Job(program_of(body, **feeds), feeds))
    assert cl.evaluate(fitted.program, fitted.feeds)[-1].tolist() == [2, 0]


@pytest.mark.parametrize(
    ("body", "i", "lack"),
    [
        (lambda b, x, i: b.dynamic_slice(x, [i], [2]), 2**40, "int64"),
        (lambda b, x, i: [b.dynamic_slice(x, [i], [2]), b.negative(i)], 1, "int64"),
        (lambda b, x, i: b.bitcast_convert(b.argmax(x, 0), "int32"), 1, "int64"),
        (lambda b, x, i: b.cast(b.cast(x, "float64"), "float32"), 1, "float64"),
        (lambda b, x, i: b.cast(x, "complex128"), 1, "complex128"),
    ],
)
def test_what_really_needs_64_bits_is_unsupported(judged, body, i, lack):
    result = judged(body, x=X, i=np.array(i, "int64"))
    assert (result.verdict, result.message) == ("unsupported", f"the backend lacks {lack}")


def test_a_resize_whose_positions_overflow_int32_is_unsupported(judged):
    result = judged(lambda b, x: b.resize(x, [1, 50000], "nearest"), x=np.ones((1, 1, 1, 50001), "float32"))
    assert (result.verdict, result.message) == ("unsupported", "its lowering needs int64")


def test_seeds_that_differ_in_their_upper_half_give_other_numbers(judged, runner):
    from cinn_like.drivers import EXECUTE, Controls

    def drawn(seed):
        b = cl.NetBuilder("test")
        job = Job(b.build(b.uniform_random([8], seed=seed, dtype="float32")), {})
        return runner.worker.call(EXECUTE, job, Controls(), timeout=120).reading.outputs[0].tolist()

    assert drawn(5) != drawn(5 + 2**32)


def test_every_op_keeps_shape_dtype_and_attr_cases(runner):
    def is_admitted(group, case):
        job = runner.fitted(case.job(0, group()))
        if lack_for(job, runner.environment):
            return False
        try:
            return runner.worker.call(CONTENTS, job, timeout=120).all_types.isdisjoint({"si64", "ui64", "f64"})
        except cl.Unsupported:  # this jaxlib has no such op in any dtype
            return True

    by_op = defaultdict(list)
    for group in suite_groups():
        if kind := re.search("(Shape|Dtype|Attr)$", group.__name__):
            for case in cases_of(group, False):
                by_op[case.op, kind[1]].append((group, case))
    lost = {op for (op, _), cases in by_op.items() if not any(is_admitted(*each) for each in cases)}
    assert lost == {"rng_bit_generator"}  # StableHLO's specification gives it a state of ui64
