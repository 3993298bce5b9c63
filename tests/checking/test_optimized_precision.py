"""Optimized HLO is worked out with its target's arithmetic. Programs stand in for HLO."""

import numpy as np
import pytest

from cinn_like.checking import expectation_of
from cinn_like.checking._optimized import OptimizedHlo
from cinn_like.drivers import Backend
from cinn_like.ir import Job

CUDA = Backend("cuda").profile.accuracy("cuda", {})

PRODUCTS = dict(
    dot=(lambda b, x, y, **attrs: b.dot_general(x, y, [1], [0], **attrs), [(32, 48), (48, 32)]),
    convolution=(lambda b, x, y, **attrs: b.convolution(x, y, **attrs), [(2, 16, 8, 8), (8, 16, 3, 3)]),
)


@pytest.fixture
def verdict(program_of):
    def judged(original, optimized, shapes, narrows=False):
        rng = np.random.default_rng(0)
        feeds = {name: rng.normal(size=shape).astype("float32") for name, shape in zip("xy", shapes, strict=True)}
        job = Job(program_of(original, **feeds), feeds, narrows=narrows)
        hlo = OptimizedHlo(Job(program_of(optimized, **feeds), {}), job, CUDA)
        return hlo.compared(expectation_of(job, CUDA)).verdict

    return judged


@pytest.mark.parametrize("narrows", [False, True])
@pytest.mark.parametrize("kind", PRODUCTS)
def test_a_product_takes_its_16_bit_operands_as_they_are_stored(verdict, kind, narrows):
    product, shapes = PRODUCTS[kind]

    def in_float32(b, x, y):
        return product(b, x, y, precision="default")

    def in_bfloat16(b, x, y):
        return product(b, b.cast(x, "bfloat16"), b.cast(y, "bfloat16"), result_dtype="float32")

    assert verdict(in_float32, in_bfloat16, shapes, narrows) == "wrong"
    assert verdict(in_bfloat16, in_bfloat16, shapes, narrows) == "pass"
    assert verdict(in_bfloat16, in_float32, shapes, narrows) == "pass"


@pytest.mark.parametrize(("precision", "expected"), [("default", "pass"), ("highest", "wrong")])
def test_the_range_of_a_product_in_hlo_holds_what_tf32_may_give(verdict, precision, expected):
    product, shapes = PRODUCTS["dot"]

    def slightly_off(b, x, y):
        return b.scale(product(b, x, y, precision=precision), 1 + 2**-11)

    assert verdict(product, slightly_off, shapes) == expected
