"""How two runs of one program are found to differ."""

import ml_dtypes
import numpy as np
import pytest

import cinn_like as cl
from cinn_like.checking import Expectation, Failure, Result, Symptom, Verdict
from cinn_like.crosscheck._comparison import Kind, Side, compare
from cinn_like.crosscheck._kernels import Kernels, Reason
from cinn_like.crosscheck._tally import Tally
from cinn_like.drivers import Reading
from cinn_like.ir import Job
from cinn_like.reference import Bounded

X = np.array([1, 0, np.nan, 4], "float32")
PASS = Result(Verdict.PASS)
EXACT, APPROXIMATE = (Kernels(["hlo"], [("k", code)]) for code in ("neg.f32 %r1, %r1", "ex2.approx.f32 %r1, %r1"))


def stepped(x, index, steps=1):
    bits = x.view(f"uint{8 * x.real.itemsize}").copy()
    bits[index] += steps
    return bits.view(x.dtype)


def compared(real, simulated=X, kernels=(EXACT, EXACT), results=(PASS, PASS), left_out=False, replicas=None, width=0):
    b = cl.NetBuilder("test")
    job = Job(b.build(b.create_input("float32", [], "x")), dict(x=np.zeros((), "float32")))
    wide = simulated.astype(complex if simulated.dtype.kind == "c" else float)
    expected = Expectation(job, [Bounded(simulated, wide - width, wide + width, np.array(left_out))])
    readings = Reading([real], replicas or {}), Reading([simulated])
    return compare(*map(Side, ("real", "simulated"), results, readings, kernels), expected)


def test_a_nan_has_no_payload_and_a_zero_has_a_sign():
    same = compared(stepped(X, 2, 2**31 + 1))
    assert (same.kind, same.result.judged, same.other_kernels) == (Kind.SAME, 4, ())
    assert compared(stepped(X, 1, 2**31)).kind == Kind.UNEXPLAINED
    assert compared(np.nan_to_num(X)).bits.ulps == np.inf


def test_only_judged_elements_count():
    assert compared(stepped(X, 3), left_out=[False, False, False, True]).kind == Kind.SAME
    assert compared(X, left_out=True).kind == Kind.NO_VALUES
    found = compared(stepped(stepped(X, 0, 9), 3, 3), left_out=[True, False, False, False])
    assert found.message.startswith("1 of 3 elements differ, by up to 3 ULP; at (3,) of the result: 4.0000014")


@pytest.mark.parametrize("dtype", ["float64", "complex64", "int64", ml_dtypes.bfloat16, ml_dtypes.float8_e5m2])
def test_one_bit_is_one_ulp(dtype):
    x = np.array([2**62 if dtype == "int64" else 3], dtype)
    found = compared(stepped(x, 0), x)
    assert (found.kind, found.bits.differing, found.bits.ulps) == (Kind.UNEXPLAINED, 1, 1)


def test_a_scalar_an_empty_result_and_another_shape():
    assert compared(np.array(True), np.array(False)).bits.differing == 1
    assert compared(X[:0], X[:0]).kind == Kind.NO_VALUES
    assert "is float32[2], and simulated float32[4]" in compared(X[:2]).message


def test_a_cancellation_differs_but_has_no_distance():
    assert str(compared(X + np.float32(1e-8), width=1e-7).bits).startswith("1 of 4 elements differ; at (1,)")


def test_each_replica_counts():
    assert "replica 1 of the result" in compared(X, replicas={(0, 1): stepped(X, 0)}).message


def test_a_reason_excuses_bits_and_no_verdict():
    found = compared(stepped(X, 0), kernels=(None, APPROXIMATE))
    assert (found.kind, found.reasons, found.result.verdict) == (Kind.EXPLAINED, {Reason.APPROXIMATION}, "pass")
    found = compared(X, kernels=(APPROXIMATE, APPROXIMATE), results=(Result(Verdict.WRONG, "far off"), PASS))
    assert (found.kind, found.result.verdict) == (Kind.VERDICTS, "wrong")
    assert found.message == "wrong on real: far off\npass on simulated"


def test_other_kernels_are_named_and_excuse_nothing():
    found = compared(stepped(X, 0), kernels=(Kernels(["hlo"], []), EXACT))
    assert found.kind == Kind.UNEXPLAINED and "the PTX differs, in k" in found.result.message


def test_a_fault_that_both_show_must_have_the_same_bits_unless_it_is_a_race():
    wrong, race = (Result(Verdict.WRONG, failures=(Failure(each),)) for each in (Symptom.WRONG_VALUES, Symptom.RACE))
    assert compared(X, results=(wrong, wrong)).kind == Kind.SAME
    assert compared(-X, results=(wrong, wrong)).kind == Kind.UNEXPLAINED
    assert compared(-X, results=(wrong, race)).reasons == {Reason.HAZARD}


@pytest.mark.parametrize(
    ("real", "simulated", "kind"),
    [
        ("error", "error", Kind.NO_VALUES),
        ("crash", "error", Kind.VERDICTS),
        ("unsupported", "pass", Kind.VERDICTS),
        ("pass", "unchecked", Kind.UNCHECKED),
        ("broken", "broken", Kind.BROKEN),
    ],
)
def test_runs_without_values_are_no_evidence(real, simulated, kind):
    found = compare(Side("real", Result(Verdict(real))), Side("simulated", Result(Verdict(simulated))), None)
    assert found.kind == kind and not found.result.ok


def test_the_figures_of_those_with_a_reason():
    tally = Tally()
    for case, steps in dict(a=1, b=8, c=2).items():
        found = compared(stepped(X, 0, steps), kernels=(EXACT if case == "c" else APPROXIMATE, APPROXIMATE))
        tally.add(case, found.kind, [found])
    assert [" ".join(line.split()) for line in tally.lines()][1:] == [
        ".approx 3 25.0% 2 8 in b",
        "The optimized HLO or the PTX differ in 1 of 3",
        "c: the PTX differs, in k",
    ]
