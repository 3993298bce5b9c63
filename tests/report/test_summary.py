import pytest

from cinn_like.report import CHECK, FUZZ, REPLAY, SUITE, Summary


@pytest.mark.parametrize(("dtype", "label"), [("float32", "imprecise"), ("bfloat16", "wrong values")])
def test_what_is_imprecise_depends_on_the_dtype(record, differs, dtype, label):
    message = "gradient of %x: " + differs(2.0, 1.0, "128 ULP off; allowed 0.9 to 1.1")
    assert record("exp", "wrong", message, dtype=dtype).cause == f"gradient: {label}"


@pytest.mark.parametrize(
    ("verdict", "message", "other"),
    [
        ("error", "while compiling: %add.{0} = f32[{0},2] has no (layout) at 0x{0}f\nline {0}", "while running: no"),
        ("crash", "killed by SIGABRT\nF12{0} a.cc:2] Check failed: rank < {0}", "killed by SIGABRT\nCheck failed: ok"),
        ("crash", "the worker was killed by SIGSEGV\n{0}", "the worker was killed by SIGFPE"),
    ],
)
def test_a_cause_ignores_the_particulars_of_a_message(record, verdict, message, other):
    cause = record("exp", verdict, message.format(1)).cause
    assert cause == record("add", verdict, message.format(234)).cause
    assert cause != record("exp", verdict, other).cause


def test_a_refused_call_is_no_pass_of_the_backend(record):
    line = str(Summary(SUITE, [record("exp"), record("exp", message="refused: exp takes no int8")]))
    assert line.startswith("2 cases: 1 pass, ") and line.endswith(", 1 refused by the builder")


def test_a_green_run_is_one_line_with_replays_verdicts_only_if_it_has_them(record):
    assert str(Summary(SUITE, [record("exp"), record("exp", "known"), record("exp", "illegal")])) == (
        "3 cases: 1 pass, 0 wrong, 0 error, 0 crash, 0 timeout, 0 unfused, 0 unsupported, 0 compiled, "
        "1 known, 0 fixed, 1 illegal"
    )


def test_failures_are_grouped_by_cause_and_op(record, differs):
    lost = [
        record(op, "wrong", differs(1, "nan"), name=name) for op, name in [("min", "bb"), ("max", "b"), ("min", "a")]
    ]
    lines = str(Summary(SUITE, [record("exp", "error", "\x1b[2J gone\x07"), *lost])).splitlines()
    assert [line.strip() for line in lines[1:-1]] == [
        "3  wrong: NaN is lost",
        "in min 2, max 1",
        "such as TestMineValues.test_max__b",
        r"1  error: _ gone\x07",
        "in exp 1",
        "such as TestMineValues.test_exp__f32_4",
    ]


def test_thousands_of_failures_fit_a_screen(record):
    failures = (record(f"op{n % 137}", "error", f"{'x' * (n % 100 + 1)} failed" * 50) for n in range(3000))
    lines = str(Summary(SUITE, failures)).splitlines()
    assert len(lines) < 35
    assert max(map(len, lines)) < 200
    assert lines[-2].split() == ["2700", "of", "90", "further", "causes"]


@pytest.mark.parametrize(
    ("command", "verdicts", "status"),
    [
        (SUITE, {}, 2),
        (SUITE, {"unsupported": 16}, 2),
        (SUITE, {"skipped": 3}, 2),
        (SUITE, {"unsupported": 16, "pass": 1}, 0),
        (SUITE, {"unsupported": 16, "compiled": 1}, 0),
        (SUITE, {"unsupported": 16, "known": 1}, 0),
        (SUITE, {"unsupported": 16, "wrong": 1}, 1),
        (SUITE, {"unchecked": 2, "pass": 98}, 0),
        (SUITE, {"unchecked": 3, "pass": 97}, 2),
        (FUZZ, {"unchecked": 3, "pass": 97}, 2),
        (CHECK, {"unchecked": 1, "pass": 99}, 2),
        (REPLAY, {"illegal": 2}, 0),
        (REPLAY, {"illegal": 2, "unsupported": 1}, 2),
    ],
)
def test_a_run_is_green_only_on_evidence(record, command, verdicts, status):
    records = [record("exp", verdict, name=n) for verdict, count in verdicts.items() for n in range(count)]
    assert Summary(command, records).exit_status == status


def test_the_builders_refusals_do_not_vouch_for_a_backend_that_refuses_all(record):
    refused = record("exp", message="refused: exp takes no int8")
    assert Summary(SUITE, [refused]).exit_status == 0
    assert Summary(SUITE, [refused, record("add", "unsupported")]).objection == "nothing was judged"


def test_a_line_with_no_mapper_asks_nothing_of_the_backend(record):
    unmapped = record("paddle.nosuch", "unsupported", ops=[])
    assert [Summary(REPLAY, [unmapped, *more]).exit_status for more in ([], [record("exp", "illegal")])] == [2, 0]


def test_a_module_with_only_empty_results_is_no_evidence(record):
    assert [Summary(command, [record("exp", judged=0)]).exit_status for command in (CHECK, REPLAY)] == [2, 0]


def test_a_shard_may_be_empty():
    assert Summary(SUITE, is_a_shard=True).exit_status == 0
