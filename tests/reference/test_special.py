"""The reference's values of special and complex functions, against mpmath's."""

from fractions import Fraction

import mpmath
import numpy as np
import pytest

import cinn_like as cl
from cinn_like.reference import expect

RNG = np.random.default_rng(0)
NEAR_POLES = np.concatenate([-np.arange(4) + side * 2.0**-30 for side in (-1, 1)])

ARGUMENTS = {
    "erfc": (mpmath.erfc, RNG.uniform(-6, 26, 40)),
    "erf_inv": (mpmath.erfinv, np.append(RNG.uniform(-1, 1, 20), [1e-30, 1 - 2.0**-40])),
    "lgamma": (lambda x: mpmath.log(abs(mpmath.gamma(x))), np.append(RNG.uniform(-30, 99, 40), NEAR_POLES)),
    "digamma": (mpmath.digamma, np.append(RNG.uniform(-30, 99, 40), NEAR_POLES)),
}


@pytest.mark.parametrize("op", ARGUMENTS)
def test_the_reference_itself_uses_little_of_a_float64_range(program_of, op):
    function, x = ARGUMENTS[op]
    (result,) = expect(program_of(lambda b, x: getattr(b, op)(x), x=x), {"x": x})
    with mpmath.workdps(50):
        errors = [
            float(abs(function(mpmath.mpf(a)) - y)) for a, y in zip(x.tolist(), result.value.tolist(), strict=True)
        ]
    assert (errors <= result.radius / 3).all()


@pytest.mark.parametrize("op", ["log1p", "expm1", "sinh", "tan", "asin", "acosh", "atanh", "sqrt"])
def test_a_complex_range_is_narrow_and_holds_the_true_value(program_of, op):
    x = np.exp2(RNG.uniform(-60, 3, 30)) * np.exp(1j * RNG.uniform(-3, 3, 30))
    (result,) = expect(program_of(lambda b, x: getattr(b, op)(x), x=x), {"x": x})
    with mpmath.workdps(80):
        true = np.array([complex(getattr(mpmath, op)(mpmath.mpc(z))) for z in x])
    assert not result.left_out.any()
    assert (abs(true - result.value) <= result.radius / 4).all() and (result.radius < 1e-13 * abs(true)).all()


def test_on_a_branch_cut_only_what_every_convention_gives_is_demanded(program_of):
    x = np.array([complex(-4, 0.0), complex(-4, -0.0)], "complex64")
    root, angle = expect(program_of(lambda b, x: [b.sqrt(x), b.asin(x)], x=x), {"x": x})
    assert (root.value[0], root.left_out.tolist(), angle.left_out.tolist()) == (2j, [False, True], [True, True])


def test_fma_rounds_once(program_of):
    x, y = RNG.uniform(1, 2, (2, 50))
    feeds = dict(x=x, y=y, z=-(x * y))
    exact = [float(Fraction(a) * Fraction(b) + Fraction(c)) for a, b, c in zip(*feeds.values(), strict=True)]
    assert cl.evaluate(program_of(lambda b, *xyz: b.fma(*xyz), **feeds), feeds)[0].tolist() == exact


@pytest.mark.parametrize(
    ("dtype", "values", "expected"),
    [
        ("float8_e4m3fn", [17, 19, 464, 465, np.inf], [16, 20, 448, None, None]),
        ("float8_e5m2", [1.125 + 2**-40, 1e9], [1.25, np.inf]),
        ("float8_e8m0fnu", [2.9, 3, 0, -1], [2, 4, None, None]),
        ("float4_e2m1fn", [0.25, 0.75, 5, 7, np.nan], [0, 1, 4, None, None]),
        ("int4", [7.9, -8.9, 8], [7, -8, None]),
    ],
)
def test_a_cast_to_a_small_dtype_rounds_once_and_leaves_out_what_it_cannot_hold(program_of, dtype, values, expected):
    x = np.array(values)
    (result,) = expect(program_of(lambda b, x: b.cast(x, dtype), x=x), {"x": x})
    assert np.where(result.left_out, None, result.value.astype(float)).tolist() == expected
