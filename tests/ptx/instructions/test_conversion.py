import functools
import math
import random
from fractions import Fraction

import numpy as np
import pytest

from ..kernels import run
from .checking import ANY_NAN, check_each
from .exact import FORMATS, is_negative
from .syntax import for_syntax
from .values import COUNT, as_type, near, rows, width

INTEGERS = "(.u8|.u16|.u32|.u64|.s8|.s16|.s32|.s64)"
FLOATS = "(.f16|.bf16|.f32|.f64)"
MODES = "(.rn|.rz|.rm|.rp)"
WHOLE = "(.rni|.rzi|.rmi|.rpi)"
NARROW = "(.e4m3x2|.e5m2x2|.e2m1x2)"

TO_WHOLE = {"rni": round, "rzi": math.trunc, "rmi": math.floor, "rpi": math.ceil}


def limits(name):
    size = 1 << width(name)
    return (0, size - 1) if name[0] == "u" else (-size // 2, size // 2 - 1)


def clamped(x, name):
    return min(max(x, limits(name)[0]), limits(name)[1])


@functools.cache
def borders(to):
    """Positive numbers at which a conversion's result may change: values of its type, and ties between them."""
    if to == "ue8m0":
        return [Fraction(2) ** i for i in (-128, -127, -126, -1, 0, 1, 126, 127)]
    found = [Fraction(i, 2) for i in range(1, 8)]
    if of := FORMATS.get(to):
        rng = random.Random(0)
        some = [0, 1, 2, of.least_normal - 1, of.one - 1, of.one, of.one + 1, of.largest - 1]
        some += [near(rng, of, rng.randint(0, 62)) % of.sign for _ in range(COUNT // 4)]
        for bits in (min(x, of.largest - 1) for x in some):
            found += [of.value(bits + 1), (Fraction(of.value(bits)) + of.value(bits + 1)) / 2]
        return [*found, (3 * of.value(of.largest) - of.value(of.largest - 1)) / 2]
    return found + [Fraction(2 * limits(to)[1] + i, 2) for i in range(4)]


@functools.cache
def sources_for(to, name):
    """A type's usual rows, and its values at and next to each border."""
    if width(name) <= 8:
        return [(as_type(name, x),) for x in range(1 << width(name))]
    of = FORMATS.get(name)
    signed = [sign * x for x in borders(to) for sign in (1, -1)]
    found = {as_type(name, (of.bits(x) if of else int(x)) + step) for x in signed for step in (-1, 0, 1)}
    return rows(name) + [(x,) for x in sorted(found)]


def operands(spelling):
    to, name = spelling.types
    found = sources_for(to.removesuffix("x2"), name.removesuffix("x2"))
    if to.endswith("x2") and name == "f32":
        return [to], [name, name], [a + b for a, b in zip(found, reversed(found), strict=True)]
    return [to], [name], found


def value_of(spelling, bits):
    name = spelling.type.removesuffix("x2")
    if name == "ue8m0":
        return math.nan if bits == 255 else Fraction(2) ** (bits - 127)
    if of := FORMATS.get(name):
        return of.value(of.flushed(bits) if name == "f32" and spelling.has("ftz") else bits)
    return Fraction(bits) or 0.0


@for_syntax(f"cvt{INTEGERS}{INTEGERS}")
def test_an_integer_is_cut_or_extended(spellings):
    check_each(spellings, operands, lambda _, a: a)


@for_syntax(f"cvt.sat{INTEGERS}{INTEGERS}")
def test_an_integer_saturates(spellings):
    """PTX allows `.sat` only where it can make a difference."""
    narrowing = [x for x in spellings if any(clamped(end, x.types[0]) != end for end in limits(x.type))]
    check_each(narrowing, operands, lambda spelling, a: clamped(a, spelling.types[0]))


@pytest.mark.parametrize(
    ("spelling", "expected"), [("cvt.s8.s32", -128), ("cvt.u8.s32", 128), ("cvt.s16.u32", -128), ("cvt.u16.s8", 0xFF80)]
)
def test_a_result_fills_a_wider_register_by_its_own_sign(spelling, expected):
    body = f"mov.b32 %r0, 0x1FF80; {spelling} %rd0, %r0; st.global.b64 [%y], %rd0;"
    assert run(body, block=1, y=np.zeros(1, np.int64)).y[0] == expected


@for_syntax(f"cvt{WHOLE}{INTEGERS}{FLOATS}", f"cvt{WHOLE}.ftz{{.sat}}(.u8|.s32).f32")
def test_a_float_becomes_the_nearest_integer_in_range(spellings):
    def model(spelling, bits):
        to, x = spelling.types[0], value_of(spelling, bits)
        if isinstance(x, float) and math.isnan(x):
            return 1 << width(to) - 1 if spelling.type == "f64" or width(to) == 64 else 0
        return clamped(x if isinstance(x, float) and x else TO_WHOLE[spelling.words[1]](x), to)

    check_each(spellings, operands, model)


def to_float(spelling, *row):
    name = spelling.types[0].removesuffix("x2")
    if len(row) == 2:
        return to_float(spelling, row[0]) << width(name) | to_float(spelling, row[1])
    to, x = FORMATS[name], value_of(spelling, row[0])
    if (whole := TO_WHOLE.get(spelling.words[1])) and isinstance(x, Fraction):
        x = Fraction(whole(x)) or (-0.0 if is_negative(x) else 0.0)
    bits = to.bits(x, spelling.mode, satfinite=spelling.has("satfinite"))
    bits = to.flushed(bits) if name == "f32" and spelling.has("ftz") else bits
    bits = to.saturated(bits) if spelling.has("sat") else to.rectified(bits) if spelling.has("relu") else bits
    if to.is_nan(bits) and (name in ("f64", "tf32") or spelling.types in (["f32", "f64"], ["f32", "bf16"])):
        return ANY_NAN if name != "tf32" else FORMATS["f32"].nan
    return bits << 13 if name == "tf32" else bits


@for_syntax(
    f"cvt{MODES}{FLOATS}{INTEGERS}",
    "cvt.rn{.ftz}.sat.f32.s32",
    f"cvt{MODES}(.f16.f32|.f16.f64|.f16.bf16|.bf16.f16|.bf16.f32|.bf16.f64|.f32.f64)",
    "cvt(.f32.f16|.f32.bf16|.f64.f16|.f64.bf16|.f64.f32|.f16.f16|.bf16.bf16|.f32.f32|.f64.f64)",
    f"cvt{WHOLE}(.f16.f16|.bf16.bf16|.f32.f32|.ftz.f32.f32|.f64.f64)",
    f"cvt{MODES}(.ftz|.sat|.ftz.sat)(.f16.f32|.f32.f64)",
    "cvt(.ftz|.sat)(.f32.f32|.f64.f32|.f32.f16)",
    "cvt(.ftz.f32.bf16|.sat.f16.f16|.sat.f64.f64)",
    "cvt(.rn|.rz){.relu}{.satfinite}(.f16|.bf16|.tf32|.f16x2|.bf16x2).f32",
    "cvt.rna{.satfinite}.tf32.f32",
    f"cvt.rn.satfinite{{.relu}}{NARROW}(.f32|.f16x2|.bf16x2)",
    f"cvt.rn{{.relu}}.f16x2{NARROW}",
    f"cvt.rn{{.relu}}{{.satfinite}}.bf16x2{NARROW}",
    "cvt.rn.bf16x2.ue8m0x2",
)
def test_a_float_is_rounded_once(spellings):
    check_each(spellings, operands, to_float)


@for_syntax("cvt(.rz|.rp){.satfinite}.ue8m0x2(.f32|.bf16x2)")
def test_a_scale_is_a_power_of_two_next_to_the_magnitude(spellings):
    def model(spelling, *row):
        if len(row) == 2:
            return model(spelling, row[0]) << 8 | model(spelling, row[1])
        if math.isnan(x := float(abs(value_of(spelling, row[0])))):
            return 255
        codes = range(255 if spelling.has("satfinite") else 256)
        if spelling.has("rz"):
            return max([0, *(code for code in codes if 2.0 ** (code - 127) <= x)])
        return min([codes[-1], *(code for code in codes if 2.0 ** (code - 127) >= x)])

    check_each(spellings, operands, model)
