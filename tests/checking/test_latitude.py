"""A small program for each thing that docs/numerics.md allows. The real backend must fail none of them."""

import numpy as np
import pytest

import cinn_like as cl
from cinn_like.reference import expect

RNG = np.random.default_rng(0)
A, B, C = RNG.uniform(0.1, 9, (3, 1000)) * RNG.choice([-1, 1], (3, 1000))
SUBNORMALS = [1e-40, -1e-40, 1]


def same(op):
    return lambda b, *operands: getattr(b, op)(*operands)


def fma(b, x, y, z):
    return b.add(b.multiply(x, y), z)


def add_and_subtract(b, x, y, z):
    return b.subtract(b.add(x, y), z)


def product(b, x, y, z):
    return b.multiply(b.multiply(x, y), z)


def quotient_across_casts(b, x, y, z):
    return b.divide(b.divide(z, x), b.cast(b.cast(b.divide(y, z), "float64"), "float32"))


#: The body, the dtype, the operands' values, and the names of those that are constants.
ALLOWED = {
    "flushed_operand": (same("log"), "float32", [SUBNORMALS], ""),
    "flushed_in_sign": (same("sign"), "float64", [[1e-310, -1e-310]], ""),
    "flushed_in_ceil": (same("ceil"), "bfloat16", [SUBNORMALS], ""),
    "flushed_in_compare": (lambda b, x, y: [b.equal(x, y), b.greater_than(x, y)], "bfloat16", [SUBNORMALS, 0], ""),
    "flushed_in_argmax": (lambda b, x: b.argmax(x, 0), "float32", [[0, 1e-40]], ""),
    "flushed_in_sort": (lambda b, x: [b.sort(x, 0, True), b.argsort(x, 0, True)], "float32", [[2e-40, 1e-40, 0]], ""),
    "flushed_in_cast": (lambda b, x: b.cast(x, "float64"), "float32", [SUBNORMALS], ""),
    "flushed_result": (same("multiply"), "float32", [1e-20, 1e-20], ""),
    "asin_next_to_zero": (same("asin"), "float32", [1.5e-38], ""),
    "sigmoid_of_float16": (same("sigmoid"), "float16", [[-11.1, -12, -16]], ""),
    "zero_plus_constant_zero": (same("add"), "float32", [-0.0, 0], "y"),
    "sum_of_minus_zero": (same("reduce_sum"), "float32", [[-0.0]], ""),
    "sign_of_zero_remainder": (same("mod"), "float32", [-4, 2], ""),
    "sign_of_zero_quotient": (same("floor_divide"), "float32", [-0.0, 2], ""),
    "fma_float32": (fma, "float32", [A, B, -A * B], ""),
    "fma_float64": (fma, "float64", [A, B, -A * B], ""),
    "excess_precision_in_fma": (fma, "bfloat16", [A, B, C], ""),
    "excess_precision_in_sums": (add_and_subtract, "float16", [A, B, C], ""),
    "cast_round_trip": (lambda b, x: b.cast(b.cast(x, "bfloat16"), "float32"), "float32", [A], ""),
    "divide_by_constant": (same("divide"), "float32", [A, 49], "y"),
    "divide_by_broadcast": (same("divide"), "float32", [A, 49], ""),
    "floor_of_quotient": (lambda b, x, y: b.floor(b.divide(x, y)), "float64", [[49, 98], 49], "y"),
    "constants_cancel": (add_and_subtract, "float32", [[1e-10, 0.1], 1, 1], "yz"),
    "constants_merge": (add_and_subtract, "float32", [A - 1000, 1000, 0.001], "yz"),
    "constants_overflow": (product, "float16", [[0.001, 0], 1000, 1000], "yz"),
    "log_of_exp": (lambda b, x: b.log(b.exp(x)), "float32", [[100, -200, 1e-10, 3]], ""),
    "root_of_square": (lambda b, x: b.sqrt(b.multiply(x, x)), "float32", [[1e30, -1e-30, 3]], ""),
    "product_of_exps": (lambda b, x, y: b.multiply(b.exp(x), b.exp(y)), "float32", [[100, *A * 4], [-100, *B * 4]], ""),
    "quotient_of_quotient": (lambda b, x, y, z: b.divide(b.divide(x, y), z), "float32", [1e30, 1e30, 1e30], ""),
    "quotients_across_casts": (quotient_across_casts, "float32", [-0.33, 1.2e-38, -0.24], ""),
    "log_of_a_flushed_quotient": (lambda b, x, y: b.log(b.divide(x, y)), "complex64", [1.18e-38, 1.7 + 0.2j], ""),
    "sign_of_zero_decides": (lambda b, x, y: b.reciprocal(b.add(x, y)), "float32", [-0.0, 0], "y"),
    "float64_rounded_twice": (lambda b, x: b.cast(x, "float16"), "float64", [1 + 2**-11 + 2**-30], ""),
    "int32_rounded_twice": (lambda b, x: b.cast(x, "bfloat16"), "int32", [2**30 + 2**22 + 1], ""),
    "large_floor_quotient": (same("floor_divide"), "float16", [350.5, 0.4443], ""),
    "gelu_cancels": (same("gelu"), "float32", [[-3, -5, -7]], ""),
    "sum_of_equal_terms": (same("reduce_sum"), "float32", [np.full(131072, 0.1)], ""),
    "division_by_zero": (same("floor_divide"), "int32", [[7, -(2**31)], [0, -1]], ""),
    "cast_out_of_range": (lambda b, x: b.cast(x, "int8"), "float32", [[np.nan, 300]], ""),
    "not_positive_definite": (same("cholesky"), "float32", [[[1, 2], [2, 1]]], ""),
}

#: The latitude leaves nothing to judge here: no element is defined, or the answer is no larger than its rounding.
WITHOUT_EVIDENCE = dict(
    constants_overflow="skipped",
    quotient_of_quotient="skipped",
    quotients_across_casts="skipped",
    log_of_a_flushed_quotient="skipped",
    sign_of_zero_decides="skipped",
    division_by_zero="skipped",
    cast_out_of_range="skipped",
    fma_float32="inconclusive",
)


@pytest.mark.parametrize("name", ALLOWED)
def test_latitude_is_no_fault(program_of, name):
    body, dtype, values, constants = ALLOWED[name]
    feeds = {operand: np.array(value).astype(dtype) for operand, value in zip("xyz", values, strict=False)}
    result = cl.check(program_of(body, **feeds), feeds, constants=list(constants))
    assert result.verdict == WITHOUT_EVIDENCE.get(name, "pass"), result.message


SCATTERS = {
    "general": lambda b, x, y, i: b.scatter_general([x], i, [y], "add", [], [0], [0], index_vector_dim=1)[0],
    "scatter_add": lambda b, x, y, i: b.scatter_add(x, y, i),
    "scatter": lambda b, x, y, i: b.scatter(x, i, y, overwrite=False),
}


def scatter_and_addend(program_of, scatter, terms, addend):
    """100 updates for each of 9 cells."""

    def body(b, x, y, z):
        return b.add(z, SCATTERS[scatter](b, x, y, b.constant([k % 9 for k in range(900)], dtype="int32")))

    feeds = {name: a.astype("float32") for name, a in dict(x=terms[:9], y=terms[9:909], z=addend[:9]).items()}
    return program_of(body, **feeds), feeds


@pytest.mark.parametrize("scatter", SCATTERS)
@pytest.mark.parametrize("terms, addend", [(np.rint(A), B), (A, B * 1e5)], ids=["whole_terms", "large_addend"])
def test_a_scatter_may_start_from_a_later_addend(program_of, scatter, terms, addend):
    result = cl.check(*scatter_and_addend(program_of, scatter, terms, addend))
    assert result.verdict == "pass", result.message


@pytest.mark.parametrize("scatter", SCATTERS)
def test_an_addend_does_not_hide_a_lost_update(program_of, scatter):
    (total,) = expect(*scatter_and_addend(program_of, scatter, A, B))
    assert (total.high - total.low).max() < abs(A).min() / 10
