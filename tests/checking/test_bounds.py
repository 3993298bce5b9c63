"""What the verdict demands and allows, shown on answers that are made by hand."""

from math import inf, nan

import numpy as np
import pytest

from cinn_like.checking._compare import compare
from cinn_like.ir import TensorType
from cinn_like.ops import terms
from cinn_like.reference import expect


def f32(*values):
    return np.array(values, "float32")


def random_terms(dtype, *shape):
    return terms(np.random.default_rng(len(shape)), TensorType(np.dtype(dtype), shape))


@pytest.fixture
def judged(program_of):
    return lambda body, answer, **feeds: compare([np.asarray(answer)], expect(program_of(body, **feeds), feeds))


def test_dtype_comes_first_then_shape_then_values(judged):
    def message(answer):
        return judged(lambda b, x: b.abs(x), answer, x=f32(-1, 2)).message

    assert message(np.zeros(3)) == "got dtype float64, expected float32"
    assert message(f32(0, 0, 0)) == "got shape [3], expected [2]"
    assert message(f32(1, 3)) == "1 of 2 elements differ; worst at (1,): got 3.0, expected 2.0 (exact)"


@pytest.mark.parametrize(
    ("op", "operands", "right", "wrong"),
    [
        ("add", (0.1, 0.2), [0.3], [0.29999998, 0.30000004]),
        ("divide", (1, 3), [0.3333333, 0.33333337], [0.33333325, 0.33333343]),
        ("divide", (3e38, 3e38), [1], [0]),
        ("exp", (0,), [1.0000014], [1.0000016]),
        ("exp", (100,), [inf], [3.4e38, nan]),
        ("log", (-1,), [nan], [-inf]),
        ("sin", (-0.0,), [-0.0], [0.0, 1e-38]),
        ("sign", (-0.0,), [-0.0], [0.0]),
        ("max", (-0.0, 0.0), [0.0], [-0.0]),
        ("max", (nan, 1), [nan], [1]),
        ("mod", (-4, 2), [0.0, -0.0], [2]),
        ("ceil", (1e-40,), [0.0, 1], [2]),
        ("multiply", (1e-20, 1e-20), [0.0, 1e-40], [1e-38]),
        ("pow", (-inf, 0.5), [inf], [nan]),
    ],
)
def test_a_lone_op(judged, op, operands, right, wrong):
    feeds = dict(zip("xy", map(f32, operands), strict=False))
    verdicts = [judged(lambda b, *xs: getattr(b, op)(*xs), f32(y), **feeds).verdict for y in right + wrong]
    assert verdicts == ["pass"] * len(right) + ["wrong"] * len(wrong)


def test_float16_keeps_its_subnormals(judged):
    x = np.array([1e-6], "float16")
    assert judged(lambda b, x: b.add(x, x), np.zeros(1, "float16"), x=x).verdict == "wrong"


def test_the_last_bit_of_an_integer_counts(judged):
    x = np.array([2**62], "int64")
    assert judged(lambda b, x: b.identity(x), x + 1, x=x).verdict == "wrong"


@pytest.mark.parametrize(("dtype", "count"), [("bfloat16", 1024), ("float32", 131072), ("float64", 131072)])
def test_a_sum_may_take_any_order_but_drop_no_term(judged, dtype, count):
    x = random_terms(dtype, count)
    partial_sums = np.cumsum(x.astype("float32" if dtype == "bfloat16" else dtype)).astype(dtype)
    assert judged(lambda b, x: b.reduce_sum(x), partial_sums[-1], x=x).verdict == "pass"
    assert judged(lambda b, x: b.reduce_sum(x), partial_sums[-2], x=x).verdict == "wrong"


def test_a_plain_loop_over_equal_terms_is_no_fault(judged):
    x = np.full(131072, 0.1, "float32")
    assert judged(lambda b, x: b.reduce_sum(x), np.cumsum(x)[-1], x=x).ok


@pytest.mark.parametrize(("run", "spacing"), [(2048, 1), (512, 1), (1, 1), (2048, 3)])
@pytest.mark.parametrize("accumulators", [1, 8])
@pytest.mark.parametrize("op", ["matmul", "reduce_sum", "conv2d", "pool", "scatter_add"])
def test_a_sum_whose_signs_come_in_runs_may_take_any_order(judged, op, accumulators, run, spacing):
    signs = np.resize(np.repeat(f32(1, -1), run), 4096) * (np.arange(4096) % spacing == 0)
    first = np.random.default_rng(0).uniform(1, 2, (16, 1))
    sizes = np.where(signs > 0, first, first * 1.001).astype("float32")
    terms = sizes * signs
    partial_sums = np.cumsum(terms.reshape(16, -1, accumulators), 1)[:, -1]
    body, feeds = {
        "matmul": (lambda b, x, y: b.matmul(x, y), dict(x=sizes, y=signs[:, None])),
        "reduce_sum": (lambda b, x: b.reduce_sum(x, [1]), dict(x=terms)),
        "conv2d": (lambda b, x, y: b.conv2d(x, y), dict(x=sizes[..., None, None], y=signs.reshape(1, -1, 1, 1))),
        "pool": (lambda b, x: b.reduce_window(x, "sum", [1, 4096]), dict(x=terms)),
        "scatter_add": (
            lambda b, x, index, y: b.scatter_add(x, y, index),
            dict(x=np.zeros((1, 16), "float32"), index=np.zeros(4096, "int32"), y=terms.T),
        ),
    }[op]

    def verdict(answer):
        return judged(lambda b, *xs: b.reshape(body(b, *xs), [16]), answer, **feeds).verdict

    answer = np.cumsum(partial_sums, 1)[:, -1]
    assert (verdict(answer), verdict(answer - 2 * terms[:, 0])) == ("pass", "wrong")


def test_a_float64_sum_done_in_float32_is_wrong(judged):
    x = random_terms("float64", 4096)
    assert not judged(lambda b, x: b.reduce_sum(x), np.float64(x.astype("float32").sum()), x=x).ok


def test_a_sum_of_small_whole_numbers_is_exact(judged):
    x = np.resize(f32(1, -1), 65537)
    assert not judged(lambda b, x: b.reduce_sum(x), np.float32(1.0000001), x=x).ok


@pytest.mark.parametrize(
    ("step", "dtype", "either", "neither"),
    [
        (lambda b, y, x: b.floor(y), "float32", [2, 3], 4),
        (lambda b, y, x: b.cast(y, "int32"), "int32", [2, 3], 1),
        (lambda b, y, x: b.cast(b.less_than(y, x), "int8"), "int8", [0, 1], 2),
        (lambda b, y, x: b.select(b.less_than(y, x), x, b.negative(x)), "float32", [3, -3], 4),
        (lambda b, y, x: b.argmax(b.concat([y, x, b.negative(x)]), 0, True), "int64", [0, 1], 2),
    ],
)
def test_either_side_of_a_step_passes(judged, step, dtype, either, neither):
    def verdict(answer):
        return judged(lambda b, x: step(b, b.exp(b.log(x)), x), np.array([answer], dtype), x=f32(3)).verdict

    assert [verdict(answer) for answer in [*either, neither]] == ["pass", "pass", "wrong"]


def test_a_step_that_is_not_in_doubt_is_exact(judged):
    assert not judged(lambda b, x: b.floor(b.exp(b.log(x))), f32(2), x=f32(3.01)).ok


def test_what_an_overflow_feeds_is_left_out_and_counted(judged):
    result = judged(lambda b, x: b.log(b.exp(x)), f32(-5, 1), x=f32(1000, 1))
    assert (result.verdict, result.judged, result.left_out) == ("pass", 1, 1)
    assert result.message == "1 of 2 elements were left out"


@pytest.mark.parametrize("fed", [nan, inf])
def test_a_nan_or_infinity_that_was_fed_in_is_still_judged(judged, fed):
    def body(b, x):
        return b.reduce_max(b.add(b.exp(x), x))

    assert judged(body, np.float32(fed), x=f32(fed, 1)).ok
    assert not judged(body, np.float32(3.7), x=f32(fed, 1)).ok


def test_unspecified_integer_results_are_left_out(judged):
    x, y = np.array([7, -128, 7], "int8"), np.array([0, -1, 2], "int8")
    result = judged(lambda b, x, y: b.divide(x, y), np.array([55, 55, 3], "int8"), x=x, y=y)
    assert (result.verdict, result.left_out) == ("pass", 2)
    assert judged(lambda b, x: b.cast(x, "int8"), np.array([9, 9, 127], "int8"), x=f32(nan, 128, 127.9)).left_out == 2


@pytest.mark.parametrize(("is_connected", "verdict"), [(True, "pass"), (False, "wrong")])
def test_two_sums_may_be_regrouped_only_if_one_feeds_the_other(program_of, is_connected, verdict):
    def body(b, x, y):
        first = b.add(x, y)
        return [first, b.add(b.reverse(first, [0]) if is_connected else x, x)]

    feeds = dict(x=f32(0.1), y=f32(0.2))
    first, second = expect(program_of(body, **feeds), feeds)
    assert compare([f32(0.29999998), second.value], [first, second]).verdict == verdict


@pytest.mark.parametrize(
    ("dtype", "x", "y", "allowed", "refused"),
    [("bfloat16", 2**24, 3, 2**24 + 4, 2**24 + 6), ("float8_e4m3fn", 256, 0.21875, 256.25, 256.5)],
)
def test_a_narrow_result_may_stay_as_a_wider_dtype_rounded_it(judged, dtype, x, y, allowed, refused):
    feeds = dict(x=np.array([x], dtype), y=np.array([y], dtype))
    verdicts = [
        judged(lambda b, x, y: b.cast(b.add(x, y), "float64"), [float(z)], **feeds).ok for z in (allowed, refused)
    ]
    assert verdicts == [True, False]
