"""A product that names an algorithm may be as coarse as the algorithm, and no coarser. NumPy models each one."""

import dataclasses
import itertools

import jax
import jax.numpy as jnp
import ml_dtypes
import numpy as np
import pytest
from jax import lax

import cinn_like as cl
from cinn_like.checking import expectation_of
from cinn_like.frontend.reading import read

F8, BF16 = ml_dtypes.float8_e4m3fn, ml_dtypes.bfloat16


def normal(seed, *shape, dtype=np.float32):
    return np.random.default_rng(seed).standard_normal(shape).astype(dtype)


def text_of(algorithm, x, y, result=np.float32):
    traced = jax.jit(lambda x, y: lax.dot(x, y, precision=algorithm, preferred_element_type=result)).trace(x, y)
    return traced.lower(lowering_platforms=("cuda",)).as_text()


def expected(algorithm, x, y, result=np.float32):
    return expectation_of(dataclasses.replace(read(text_of(algorithm, x, y, result)), feeds=dict(arg0=x, arg1=y)))


def truncated(bits):
    return lambda a: (a.view(np.uint32) & np.uint32(2**32 - 2 ** (23 - bits))).view(np.float32)


def by_way_of(dtype):
    return lambda a: a.astype(dtype).astype(np.float32)


def scaled_to_float8(a):
    scale = np.float32(2 ** np.floor(np.log2(448 / abs(a).max())))
    return by_way_of(F8)(a * scale) / scale


def in_passes(cut, parts, passes):
    """Splits each operand into parts, and adds up the largest of their products."""

    def split(a):
        for _ in range(parts):
            yield (part := cut(a))
            a = a - part

    def product(x, y):
        xs, ys = list(split(x)), list(split(y))
        pairs = sorted(itertools.product(range(parts), repeat=2), key=sum)[:passes]
        return sum(xs[i] @ ys[j] for i, j in reversed(pairs))

    return product


#: For each: how it may be done, and a way that is too coarse.
MODELS = {
    "BF16_BF16_F32": ([in_passes(by_way_of(BF16), 1, 1), in_passes(truncated(7), 1, 1)], in_passes(truncated(4), 1, 1)),
    "F16_F16_F32": ([in_passes(by_way_of(np.float16), 1, 1)], in_passes(by_way_of(BF16), 1, 1)),
    "TF32_TF32_F32": ([in_passes(truncated(10), 1, 1)], in_passes(by_way_of(BF16), 1, 1)),
    "BF16_BF16_F32_X3": (
        [in_passes(truncated(7), 2, 3), in_passes(by_way_of(BF16), 2, 3)],
        in_passes(truncated(10), 1, 1),
    ),
    "BF16_BF16_F32_X6": ([in_passes(truncated(7), 3, 6)], in_passes(truncated(7), 2, 3)),
    "BF16_BF16_F32_X9": ([in_passes(truncated(7), 3, 9)], in_passes(truncated(7), 2, 3)),
    "TF32_TF32_F32_X3": ([in_passes(truncated(10), 2, 3)], in_passes(truncated(7), 2, 3)),
    "F32_F32_F32": ([], in_passes(truncated(7), 2, 3)),
    "F8E4M3FN_F8E4M3FN_F32_X3": ([in_passes(scaled_to_float8, 2, 3)], in_passes(scaled_to_float8, 1, 1)),
    "F8E4M3FN_F8E4M3FN_F32_X4": ([in_passes(scaled_to_float8, 2, 4)], in_passes(scaled_to_float8, 1, 1)),
}


@pytest.mark.parametrize("algorithm", [name for name in MODELS if name in lax.DotAlgorithmPreset.__members__])
def test_an_algorithm_is_held_to_its_own_precision(algorithm):
    x, y, (legal, too_coarse) = normal(0, 48, 24), normal(1, 24, 48), MODELS[algorithm]
    for a, b in [(x, y), (abs(x), abs(y)), (x[:, :1], y[:1]), (np.full_like(x, 1.0077), np.full_like(y, 1.0077))]:
        expectation = expected(algorithm, a, b)
        assert not any(expectation.failures_in([model(a, b)]) for model in [*legal, np.matmul])
    assert expected(algorithm, x, y).failures_in([too_coarse(x, y)])


@pytest.mark.parametrize(("algorithm", "dtype"), [("F16_F16_F", np.float16), ("BF16_BF16_BF", BF16)])
def test_only_an_algorithm_with_a_16_bit_accumulator_may_add_up_in_16_bits(algorithm, dtype):
    x, y = normal(0, 8, 256, dtype=dtype), normal(1, 256, 8, dtype=dtype)
    total = sum(np.outer(column, row) for column, row in zip(x.T, y, strict=True))
    narrow, wide = f"{algorithm}16", f"{algorithm.rpartition('_')[0]}_F32"
    results = [cl.check_module(text_of(each, x, y, dtype), [x, y], outputs=[total]) for each in (narrow, wide)]
    assert results[0].verdict != "wrong" and results[1].verdict == "wrong"


@pytest.mark.parametrize("algorithm", ["ANY_F8_ANY_F8_F32", "ANY_F8_ANY_F8_F32_FAST_ACCUM", "ANY_F8_ANY_F8_ANY"])
def test_float8_operands_are_taken_as_they_are(algorithm):
    x, y = normal(0, 8, 32, dtype=F8), normal(1, 32, 8, dtype=ml_dtypes.float8_e5m2)
    expectation, right = expected(algorithm, x, y), x.astype(np.float32) @ y.astype(np.float32)
    assert not expectation.failures_in([right]) and expectation.failures_in([right * np.float32(1.001)])


def test_attention_in_bfloat16_is_judged():
    q, k, v = (normal(seed, 1, 8, 2, 16, dtype=jnp.bfloat16) for seed in range(3))
    assert cl.check_jax(jax.nn.dot_product_attention, q, k, v, backend="cpu").verdict == "pass"
    zeros = np.zeros_like(q)
    text = jax.jit(jax.nn.dot_product_attention).lower(q, k, v).as_text()
    assert cl.check_module(text, [q, k, v], outputs=[zeros]).verdict == "wrong"


def test_the_op_is_lowered_with_its_algorithm():
    b, x, y = cl.NetBuilder(), normal(0, 2, 3, 4), normal(1, 2, 4, 5)
    inputs = b.create_input("float32", x.shape, "x"), b.create_input("float32", y.shape, "y")
    program = b.build(b.dot_general(*inputs, [2], [1], [0], [0], precision="BF16_BF16_F32_X3"))
    assert cl.check(program, dict(x=x, y=y), backend="cpu").verdict == "pass"
    with pytest.raises(cl.Error, match="the result of F64_F64_F64 must be float64"):
        b.dot_general(*inputs, [2], [1], [0], [0], precision="F64_F64_F64")
