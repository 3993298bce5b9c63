import re

import numpy as np
import pytest
from cinn_like.report._cause import cause_of

from cinn_like.checking._compare import compare
from cinn_like.ir import BFLOAT16
from cinn_like.reference._bounded import exact
from cinn_like.report import Summary


@pytest.mark.parametrize("dtype", [np.dtype("float32"), BFLOAT16], ids=str)
@pytest.mark.parametrize(
    ("got", "expected", "label"),
    [
        ([1], [np.nan], "NaN is lost"),
        ([np.nan], [np.inf], "spurious NaN"),
        ([3], [-np.inf], "infinity is lost"),
        ([np.inf], [3], "spurious infinity"),
        ([0.0], [-0.0], "wrong sign of zero"),
        ([0], [1e-30], "flushed to zero"),
        ([0], [0.5], "wrong values"),
        ([1, 1], [1], "wrong shape"),
    ],
)
def test_symptoms_are_read_from_what_the_comparison_says(record, dtype, got, expected, label):
    value = np.array(expected, dtype)
    message = compare([np.array(got, dtype)], [exact(value)]).message
    cause = cause_of(record("exp", "wrong", message))
    assert cause.label == label
    assert re.search(cause.pattern, message)


@pytest.mark.parametrize(("dtype", "label"), [("float32", "imprecise"), ("bfloat16", "wrong values")])
def test_what_is_imprecise_depends_on_the_dtype(record, dtype, label):
    message = "gradient of %x: 1 of 4 elements differ; worst at (1,): got 2.0, expected 1.0 (128 ULP off; allowed"
    assert cause_of(record("exp", "wrong", message, dtype=dtype)).label == f"gradient: {label}"


@pytest.mark.parametrize(
    ("verdict", "message", "other"),
    [
        ("error", "while compiling: %add.{0} = f32[{0},2] has no (layout) at 0x{0}f\nline {0}", "while running: no"),
        ("crash", "killed by SIGABRT\nF12{0} a.cc:2] Check failed: rank < {0}", "killed by SIGABRT\nCheck failed: ok"),
        ("crash", "the worker was killed by SIGSEGV\n{0}", "the worker was killed by SIGFPE"),
        ("timeout", "no answer within {0} s", ""),
    ],
)
def test_a_cause_ignores_the_particulars_of_a_message(record, verdict, message, other):
    cause = cause_of(record("exp", verdict, message.format(1)))
    assert cause == cause_of(record("add", verdict, message.format(234)))
    assert re.search(cause.pattern, message.format(234))
    assert cause != cause_of(record("exp", verdict, other))
    assert not re.search(cause.pattern, other)


def test_a_green_run_is_one_line_with_replays_verdicts_only_if_it_has_them(record):
    assert str(Summary([record("exp"), record("exp", "known"), record("exp", "illegal")])) == (
        "3 cases: 1 pass, 0 wrong, 0 error, 0 crash, 0 timeout, 0 unfused, 0 unsupported, 0 compiled, "
        "1 known, 0 fixed, 1 illegal"
    )


def test_failures_are_grouped_by_cause_and_op(record):
    lost = [record(op, "wrong", "expected nan", name=name) for op, name in [("min", "bb"), ("max", "b"), ("min", "a")]]
    lines = str(Summary([record("exp", "crash", "\x1b[2J gone\x07"), *lost])).splitlines()
    assert [line.strip() for line in lines[1:-1]] == [
        "3  wrong: NaN is lost",
        "in min 2, max 1",
        "such as TestMineValues.test_max__b",
        r"1  crash: _ gone\x07",
        "in exp 1",
        "such as TestMineValues.test_exp__f32_4",
    ]


def test_thousands_of_failures_fit_a_screen(record):
    failures = (record(f"op{n % 137}", "error", f"{'x' * (n % 100 + 1)} failed" * 50) for n in range(3000))
    lines = str(Summary(failures)).splitlines()
    assert len(lines) < 35
    assert max(map(len, lines)) < 200
    assert lines[-2].split() == ["2700", "of", "90", "further", "causes"]
