"""The bounds here are those of the PTX manual, and the true values are mpmath's."""

import functools
import math
import random
from fractions import Fraction

import mpmath
import pytest

from . import exact
from .checking import check_each, executed
from .exact import FORMATS
from .syntax import Spelling, for_syntax
from .values import COUNT, near, rows, width

F32, F64 = FORMATS["f32"], FORMATS["f64"]
INF, NAN = math.inf, math.nan

FUNCTIONS = {
    "rcp": lambda x: 1 / x,
    "div": lambda a, b: a / b,
    "sqrt": mpmath.sqrt,
    "rsqrt": lambda x: 1 / mpmath.sqrt(x),
    "sin": mpmath.sin,
    "cos": mpmath.cos,
    "lg2": lambda x: mpmath.log(x, 2),
    "ex2": lambda x: 2**x,
    "tanh": mpmath.tanh,
}

#: How many floats a result may lie from the correctly rounded one.
ULPS = {("rcp", "f32"): 1, ("div", "f32"): 2, ("ex2", "f32"): 2}

#: How far a result may lie from the true value y, for an operand x.
DISTANCES = {
    ("sqrt", "f32"): lambda x, y: 2**-23 * y,
    ("rsqrt", "f32"): lambda x, y: 2**-22.9 * y,
    ("sin", "f32"): lambda x, y: 2**-20.5 if abs(x) <= 2 * math.pi else 2**-14.7,
    ("cos", "f32"): lambda x, y: 2**-20.5 if abs(x) <= 2 * math.pi else 2**-14.7,
    ("lg2", "f32"): lambda x, y: 2**-22 if 0.5 < x < 2 else 2**-22 * y,
    ("ex2", "f16"): lambda x, y: 2**-9.9 * y,
    ("ex2", "bf16"): lambda x, y: 2**-7 * y,
    ("tanh", "f32"): lambda x, y: 2**-11 * y,
    ("tanh", "f16"): lambda x, y: 2**-10.987,
    ("tanh", "bf16"): lambda x, y: 2**-8,
}

SCALARS = (
    "(rcp|div|sqrt|rsqrt).approx{.ftz}.f32",
    "div.full{.ftz}.f32",
    "(sin|cos|lg2|ex2).approx{.ftz}.f32",
    "ex2.approx(.f16|.ftz.bf16)",
    "tanh.approx(.f32|.f16|.bf16)",
)


def results(spelling, found, seed=0):
    return executed(spelling, spelling.types, spelling.types * len(found[0]), found, seed)[0]


def values(spelling, *operands):
    """For rows of Python floats."""
    spelling = Spelling(spelling)
    of = FORMATS[spelling.type]
    found = [
        [of.bits(Fraction(x) if x and math.isfinite(x) else float(x)) for x in row]
        for row in zip(*operands, strict=True)
    ]
    return [float(of.value(x)) for x in results(spelling, found)]


def same(found, expected):
    """It tells the zeros apart, and a NaN equals a NaN."""
    return list(map(repr, found)) == [repr(float(x)) for x in expected]


@functools.cache
def samples(opcode, name):
    """Rows whose results are normal numbers, each with the true result."""
    rng, of, found = random.Random(0), FORMATS[name], {}
    exponents = {"sin": (-12, 5), "cos": (-6, 5), "ex2": (-5, 0 if name == "f16" else 3), "tanh": (-6, 0)}
    low, high = exponents.get(opcode, (-50, 50))
    for _ in range(4 * COUNT):
        row = tuple(near(rng, of, rng.choice([0, rng.randint(low, high)])) for _ in range(1 + (opcode == "div")))
        row = (row[0] % of.sign,) if opcode in ("sqrt", "rsqrt", "lg2") else row
        with mpmath.workprec(100):
            sign, digits, exponent, _ = FUNCTIONS[opcode](*(mpmath.mpf(float(of.value(x))) for x in row))._mpf_
        # Exact results have a test of their own.
        if digits > 1 and (opcode != "div" or row[1] % of.least_normal):
            found[row] = (-1) ** sign * int(digits) * Fraction(2) ** exponent
    return found


@for_syntax(*SCALARS)
def test_each_result_is_the_last_float_within_the_bound(spellings):
    for spelling in spellings:
        key, of = (spelling.opcode, spelling.type), FORMATS[spelling.type]
        found, directions = samples(*key), []
        for (row, true), result in zip(found.items(), results(spelling, list(found)), strict=True):
            assert (result >= of.sign) == (true < 0), (spelling, row)
            result, nearest = result % of.sign, of.bits(abs(true))
            directions.append((result > nearest) - (result < nearest))
            if key in ULPS:
                assert abs(result - nearest) == ULPS[key], (spelling, row)
                continue
            allowed = Fraction(DISTANCES[key](of.value(row[0]), abs(true)))
            highest = of.bits(abs(true) + allowed, "rm")
            lowest = of.bits(max(abs(true) - allowed, 0) or 0.0, "rp")
            highest = min(highest, of.one) if spelling.opcode in ("sin", "cos", "tanh") else highest
            assert result in (lowest, highest), (spelling, row)
        assert min(directions.count(1), directions.count(-1)) > len(found) / 8, spelling


@for_syntax(*SCALARS)
def test_the_seed_and_the_operands_alone_pick_the_direction(spellings):
    for spelling in spellings:
        found = list(samples(spelling.opcode, spelling.type))
        first, other = results(spelling, found, seed=5), results(spelling, found, seed=6)
        assert results(spelling, found[::-1], seed=5) == first[::-1]
        assert 0.25 < sum(a != b for a, b in zip(first, other, strict=True)) / len(found) < 0.75, spelling


@for_syntax("ex2.approx(.f16x2|.ftz.bf16x2)", "tanh.approx(.f16x2|.bf16x2)", "(sin|ex2).approx.f32")
def test_halves_guards_and_uniform_operands_change_no_result(spellings):
    for spelling in spellings:
        alone = Spelling(spelling.removesuffix("x2"))
        found = rows(alone.type)
        expected = dict(zip(found, results(alone, found), strict=True))
        check_each([spelling], lambda x, found=found: (x.types, x.types, found), lambda _, *row, of=expected: of[row])


#: For -inf, -0, +0, +inf and NaN.
CORNERS = {
    "rcp": (-0.0, -INF, INF, 0, NAN),
    "sqrt": (NAN, -0.0, 0, INF, NAN),
    "rsqrt": (NAN, -INF, INF, 0, NAN),
    "sin": (NAN, -0.0, 0, NAN, NAN),
    "cos": (NAN, 1, 1, NAN, NAN),
    "lg2": (NAN, -INF, -INF, INF, NAN),
    "ex2": (0, 1, 1, INF, NAN),
    "tanh": (-1, -0.0, 0, 1, NAN),
}


@for_syntax(
    "(rcp|sqrt|rsqrt|sin|cos|lg2|ex2).approx{.ftz}.f32",
    "ex2.approx(.f16|.ftz.bf16)",
    "tanh.approx(.f32|.f16|.bf16)",
    "(rcp.approx.ftz|rsqrt.approx.ftz|rsqrt.approx).f64",
)
def test_corners(spellings):
    for spelling in spellings:
        of, corners = FORMATS[spelling.type], CORNERS[spelling.opcode]
        assert same(values(spelling, [-INF, -0.0, 0.0, INF, NAN]), corners), spelling
        subnormal = of.value(of.least_normal - 1)
        if spelling.has("ftz"):
            assert same(values(spelling, [-subnormal, subnormal]), corners[1:3]), spelling
        if math.isnan(corners[0]) and math.isinf(corners[3]):
            assert same(values(spelling, [-1.5]), [NAN]), spelling
        if width(spelling.type) < 64:
            assert results(spelling, [(of.sign | of.infinity + 1,)]) == [of.nan], spelling


@for_syntax("div(.approx|.full){.ftz}.f32")
def test_quotients_of_zeros_and_infinities_are_those_of_ieee_754(spellings):
    found = [
        row
        for row in rows("f32", "f32")
        if all(x % F32.sign in (0, F32.one, F32.infinity, F32.infinity + 1) for x in row)
    ]
    assert len(found) == 64
    check_each(
        spellings, lambda _: (["f32"], ["f32"] * 2, found), lambda _, *row: F32.bits(exact.divide(*map(F32.value, row)))
    )


@pytest.mark.parametrize(
    ("spelling", "operands", "expected"),
    [
        ("div.approx.f32", ([3, -3, INF], [1.5 * 2**126] * 3), [0, -0.0, NAN]),
        ("div.full.f32", ([3 * 2**100, 2.0**-140], [2**127, 2.0**-149]), [3 * 2**-27, 512]),
        ("div.full.ftz.f32", ([3 * 2**-100, -(2.0**-140)], [2**30, 2**-30]), [0, -0.0]),
        ("rcp.approx.f32", ([0.25, -(2**127), 2.0**-127],), [4, -(2.0**-127), 2**127]),
        ("rcp.approx.ftz.f32", ([-(2**127)],), [-0.0]),
        ("ex2.approx.f32", ([3, -140, -200, 128],), [8, 2.0**-140, 0, INF]),
        ("ex2.approx.ftz.f32", ([-126, -126.5],), [2.0**-126, 0]),
        ("sqrt.approx.f32", ([4, 2.0**-148],), [2, 2.0**-74]),
        ("lg2.approx.f32", ([1, 2, 2.0**-128],), [0, 1, -128]),
        ("tanh.approx.f32", ([0x7FFFFF * 2.0**-149, -12345 * 2.0**-149],), [0x7FFFFF * 2.0**-149, -12345 * 2.0**-149]),
    ],
)
def test_results_that_are_exact(spelling, operands, expected):
    assert same(values(spelling, *operands), expected)


def test_an_error_makes_no_number_zero_or_infinite():
    tiny, largest = 2.0**-149, F32.value(F32.largest)
    divisors = [1 + i * 2**-23 for i in range(1, 40)]
    assert min(values("div.full.f32", [tiny] * 39, divisors)) == tiny
    tops = [F32.value(F32.bits(largest * (1 - Fraction(i, 2**24)), "rz")) for i in range(1, 40)]
    assert max(values("div.full.f32", tops, [1 - i * 2**-24 for i in range(1, 40)])) == largest


@for_syntax("(rcp|rsqrt).approx.ftz.f64")
def test_a_first_guess_uses_and_gives_only_an_upper_word(spellings):
    def model(spelling, a):
        x = F64.value(F64.flushed(a) >> 32 << 32)
        result = F64.bits(exact.divide(Fraction(1), x if spelling.opcode == "rcp" else exact.root(x)))
        return 0x7FFFFFFF << 32 if F64.is_nan(a) or F64.is_nan(result) else F64.flushed(result) >> 32 << 32

    check_each(spellings, lambda x: (x.types, x.types, rows("f64")), model)


@for_syntax("rsqrt.approx.f64")
def test_the_emulated_root_is_within_the_one_ulp_of_cudas_rsqrt(spellings):
    found = samples("rsqrt", "f64")
    for true, result in zip(found.values(), results(spellings[0], list(found)), strict=True):
        assert abs(result - F64.bits(true)) <= 1
