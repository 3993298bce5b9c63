import functools
import math
import random
from fractions import Fraction

from . import exact
from .checking import ANY_NAN, check_each
from .exact import FORMATS
from .syntax import for_syntax
from .values import COUNT, near, rows

MODES = ".rn|.rz|.rm|.rp"

OPERATIONS = {
    "add": exact.add,
    "sub": lambda a, b, mode: exact.add(a, -b, mode),
    "mul": lambda a, b, _: exact.multiply(a, b),
    "fma": lambda a, b, c, mode: exact.add(exact.multiply(a, b), c, mode),
    "mad": lambda a, b, c, mode: exact.add(exact.multiply(a, b), c, mode),
    "div": lambda a, b, _: exact.divide(a, b),
    "rcp": lambda a, _: exact.divide(Fraction(1), a),
    "sqrt": lambda a, _: exact.root(a),
}
ARITIES = dict(fma=3, mad=3, rcp=1, sqrt=1, abs=1, neg=1, testp=1)


def element(spelling):
    return FORMATS[spelling.types[0].removesuffix("x2")]


@functools.cache
def hard_rows(*names):
    """Those of any instruction, and those whose results cancel, underflow, overflow or nearly tie."""
    rng, formats, found = random.Random(0), [FORMATS[x] for x in names], list(rows(*names))
    first, last, places = formats[0], formats[-1], formats[-1].fraction_bits
    for _ in range(COUNT):
        low, high, split = -last.bias - rng.randint(0, places), last.bias, rng.randint(-first.bias, first.bias)
        exponents = [
            (split, split - places, 2 * split - 2 * places),
            (split, low - split, -last.bias),
            (split, split - low, 0),
            (split, high - split, high),
            (0, 0, -rng.randint(places, 5 * places)),
            (0, -places, 0),
        ]
        found += [tuple(near(rng, of, x) for of, x in zip(formats, each, strict=False)) for each in exponents]
        if len(names) == 3:
            a, b = near(rng, first, rng.choice([0, low // 2, high // 2])), near(rng, first, rng.choice([0, low // 2]))
            product = last.bits(exact.multiply(first.value(a), first.value(b)))
            found += [(a, b, (product ^ last.sign) + step) for step in (0, 1)]
    return found


def operands(spelling):
    """In mixed precision, all sources but the last are narrow."""
    result, count = spelling.types[0], ARITIES.get(spelling.opcode, 2)
    sources = [spelling.type] * (count - 1) + [result]
    return [result], sources, hard_rows(*(x.removesuffix("x2") for x in sources))


@functools.cache
def rounded(opcode, mode, narrow, of, row):
    values = [narrow.value(x) for x in row[:-1]] + [of.value(row[-1])]
    return of.bits(OPERATIONS[opcode](*values, mode), mode)


@functools.cache
def arithmetic_of(spelling):
    of, narrow = element(spelling), FORMATS[spelling.type.removesuffix("x2")]
    opcode, mode, ftz = spelling.opcode, spelling.mode, spelling.has("ftz")
    last = of.saturated if spelling.has("sat") else of.rectified if spelling.has("relu") else int

    def model(*row):
        result = rounded(opcode, mode, narrow, of, tuple(map(of.flushed, row)) if ftz else row)
        return any_nan_if_double(of, last(of.flushed(result) if ftz else result))

    return model


def any_nan_if_double(of, bits):
    return ANY_NAN if of is FORMATS["f64"] and of.is_nan(bits) else bits


@for_syntax(
    *(f"{x}{{{MODES}}}{{.ftz}}{{.sat}}.f32" for x in ("add", "sub", "mul")),
    f"(add|sub|mul){{{MODES}}}{{.ftz}}.f32x2",
    f"(add|sub|mul){{{MODES}}}.f64",
    "(add|sub|mul){.rn}{.ftz}{.sat}(.f16|.f16x2)",
    "(add|sub|mul){.rn}(.bf16|.bf16x2)",
    f"(fma|mad)({MODES}){{.ftz}}{{.sat}}.f32",
    f"fma({MODES}){{.ftz}}.f32x2",
    f"(fma|mad)({MODES}).f64",
    "fma.rn{.ftz}{.sat|.relu}(.f16|.f16x2)",
    "fma.rn{.relu}(.bf16|.bf16x2)",
    f"(add|sub|fma)({MODES}){{.sat}}.f32(.f16|.bf16)",
    f"(div|rcp|sqrt)({MODES}){{.ftz}}.f32",
    f"(div|rcp|sqrt)({MODES}).f64",
)
def test_arithmetic_rounds_once(spellings):
    check_each(spellings, operands, lambda spelling, *row: arithmetic_of(spelling)(*row))


def extreme(spelling, *row):
    of = element(spelling)
    values = [of.flushed(x) if spelling.has("ftz") else x for x in row]
    numbers = [x & ~of.sign if spelling.has("abs") else x for x in values if not of.is_nan(x)]
    if not numbers or (spelling.has("NaN") and len(numbers) < len(row)):
        return any_nan_if_double(of, of.nan)
    result = {"min": min, "max": max}[spelling.opcode](numbers, key=lambda x: (float(of.value(x)), x < of.sign))
    return result | (row[0] ^ row[1]) & of.sign if spelling.has("xorsign") else result


def plain_operands(spelling, count=None):
    sources = [spelling.type] * (count or ARITIES.get(spelling.opcode, 2))
    return [spelling.type], sources, rows(*(x.removesuffix("x2") for x in sources))


@for_syntax(
    "(min|max){.ftz}{.NaN}{.xorsign.abs}(.f32|.f16|.f16x2)",
    "(min|max){.NaN}{.xorsign.abs}(.bf16|.bf16x2)",
    "(min|max).f64",
)
def test_extremes_order_the_zeros_and_skip_a_nan(spellings):
    check_each(spellings, plain_operands, extreme)


@for_syntax("(min|max){.ftz}{.NaN}{.abs}.f32")
def test_extremes_of_three(spellings):
    check_each(spellings, lambda spelling: plain_operands(spelling, 3), extreme)


@for_syntax("(abs|neg){.ftz}(.f32|.f16|.f16x2)", "(abs|neg)(.f64|.bf16|.bf16x2)", "copysign(.f32|.f64)")
def test_only_the_sign_changes(spellings):
    def model(spelling, *row):
        of = element(spelling)
        is_negative = {"abs": False, "neg": row[0] < of.sign, "copysign": row[0] >= of.sign}[spelling.opcode]
        return (of.flushed(row[-1]) if spelling.has("ftz") else row[-1]) % of.sign + is_negative * of.sign

    check_each(spellings, plain_operands, model)


@for_syntax("testp(.finite|.infinite|.number|.notanumber|.normal|.subnormal)(.f32|.f64)")
def test_classes(spellings):
    def model(spelling, bits):
        of = element(spelling)
        x, least = abs(of.value(bits)), of.value(of.least_normal)
        classes = dict(finite=x < math.inf, infinite=x == math.inf, number=x == x, notanumber=x != x)
        classes |= dict(normal=x == 0 or least <= x < math.inf, subnormal=0 < x < least)
        return classes[spelling.words[1]]

    check_each(spellings, lambda x: (["pred"], x.types, rows(x.type)), model)
