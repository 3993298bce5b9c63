"""An element of optimized HLO is wrong where its range and the program's do not meet. Programs stand in for HLO."""

import numpy as np
import pytest

from cinn_like.checking import expectation_of
from cinn_like.checking._optimized import OptimizedHlo
from cinn_like.ir import Job
from cinn_like.profiles import Accuracy
from cinn_like.worker import Unchecked

X = np.linspace(1, 2, 64, dtype="float32")


@pytest.fixture
def judged(program_of):
    def judge(original, optimized, x=X):
        job = Job(program_of(original, x=x), dict(x=x))
        hlo = OptimizedHlo(Job(program_of(optimized, x=x), {}), job, Accuracy())
        return hlo.compared(expectation_of(job))

    return judge


def test_a_rewrite_that_only_rounds_otherwise_passes(judged):
    result = judged(lambda b, x: b.abs(x), lambda b, x: b.exp(b.log(x)))
    assert (result.verdict, result.judged, result.worst_ulps) == ("pass", 64, None)


@pytest.mark.parametrize(
    ("optimized", "x", "symptom"),
    [
        (lambda b, x: b.scale(b.exp(b.log(x)), 1.0001), X, "wrong-values"),
        (lambda b, x: b.sqrt(b.negative(x)), X, "spurious-nan"),
        (lambda b, x: b.negative(x), 0 * X, "sign-of-zero"),
        (lambda b, x: b.cast(x, "float64"), X, "wrong-dtype"),
        (lambda b, x: [x, b.abs(x)], X, "wrong-shape"),
        (lambda b, x: b.scale(x, 1, 1), np.arange(4, dtype="int32"), "wrong-values"),
    ],
)
def test_a_rewrite_that_changes_the_result_is_wrong(judged, optimized, x, symptom):
    result = judged(lambda b, x: b.abs(x), optimized, x)
    assert result.verdict == "wrong" and result.symptom == symptom


def test_a_complex_number_is_judged_part_by_part(judged):
    z = (X + 1j * X).astype("complex64")
    assert judged(lambda b, x: b.reverse(x, [0]), lambda b, x: b.exp(b.log(b.reverse(x, [0]))), z).verdict == "pass"
    assert judged(lambda b, x: b.reverse(x, [0]), lambda b, x: b.conj(b.reverse(x, [0])), z).verdict == "wrong"


@pytest.mark.parametrize(
    "optimized",
    [lambda b, x: b.empty(x.shape, x.dtype), lambda b, x: b.scale(b.scale(x, 1, 2.0**30), 1, -(2.0**30))],
    ids=["unspecified", "too wide"],
)
def test_hlo_that_could_give_anything_is_no_pass(judged, optimized):
    with pytest.raises(Unchecked, match="leaves 64 of 64 elements in doubt"):
        judged(lambda b, x: b.abs(x), lambda b, x: b.select(b.is_finite(x), optimized(b, x), x))


def test_nor_is_hlo_that_leaves_a_few_elements_unspecified(judged):
    with pytest.raises(Unchecked, match="leaves 4 of 64"):
        judged(lambda b, x: b.abs(x), lambda b, x: b.concat([b.empty([4], x.dtype), b.slice(x, [0], [4], [64])], 0))


def test_a_pass_that_needs_the_ranges_of_the_hlo_says_so_and_is_as_wide_as_they_are(judged):
    result = judged(lambda b, x: b.abs(x), lambda b, x: b.cast(b.cast(x, "bfloat16"), "float32"))
    assert result.verdict == "pass" and 2**-10 < result.width < 2**-8
    assert result.message == "62 elements are right only if the HLO's rounding favours them"


def test_a_huge_tensor_inside_a_fusion_is_refused_before_it_is_made(judged):
    def optimized(b, x):
        return b.slice(b.broadcast_to(x, [2**30, 64]), [0], [0], [1])

    with pytest.raises(Unchecked, match=f"a tensor of {2**36} elements"):
        judged(lambda b, x: b.expand_dims(x, [0]), optimized)
