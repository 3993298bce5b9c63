"""`cvt`, between any two types."""

from dataclasses import replace

import numpy as np

from .._operands import Operands
from .._rounding import Exact, canonical, exact_integer, flushed, largest_of, rounded
from .._table import Form, assigning, crossed, performs
from .._threads import Step
from .._types import F32, F64, TYPES, UNSIGNED, Array, Type, bits_of, packed, unpacked
from .floating import ROUNDINGS, clamped

_INTEGERS = "u8 u16 u32 u64 s8 s16 s32 s64"
_FLOATS = "f16 bf16 f32 f64"
_NARROW_PAIRS = "e4m3x2 e5m2x2 e2m1x2"
_E2M1, _UE8M0 = TYPES["e2m1"], TYPES["ue8m0"]

_TO_WHOLE = {"rni": np.rint, "rzi": np.trunc, "rmi": np.floor, "rpi": np.ceil}
_WHOLE = " ".join(_TO_WHOLE)


@performs("cvt", crossed(_INTEGERS, _INTEGERS), knows="sat")
def _integer_to_integer(form: Form, operands: Operands) -> Step:
    to, source = (np.iinfo(each.dtype) for each in form.types)

    def function(x: Array) -> Array:
        kept = np.clip(x, max(to.min, source.min), min(to.max, source.max)) if "sat" in form else x
        return kept.astype(to.dtype)

    return assigning(operands, [form.type], function)


@performs(crossed("cvt", _WHOLE), crossed(_INTEGERS, _FLOATS), knows="ftz sat")
def _float_to_integer(form: Form, operands: Operands) -> Step:
    """It always saturates. A NaN gives 0, or the top bit alone if either type has 64 bits."""
    to, source = form.types
    limits, to_whole = np.iinfo(to.dtype), _TO_WHOLE[form.one_of(_TO_WHOLE)]
    for_nan = np.array(1 << to.bits - 1 if 64 in (to.bits, source.bits) else 0, UNSIGNED[to.size]).view(to.dtype)

    def function(x: Array) -> Array:
        whole = to_whole(_widened(form, x))
        is_high, is_low = whole >= float(limits.max), whole <= float(limits.min)
        result = np.where(np.isnan(whole), for_nan, whole.astype(to.dtype))
        return np.where(is_high, limits.max, np.where(is_low, limits.min, result))

    return assigning(operands, [source], function)


@performs("cvt", crossed(_FLOATS, _INTEGERS), knows=f"{ROUNDINGS} ftz sat")
@performs("cvt", crossed(_FLOATS, _FLOATS), knows=f"{ROUNDINGS} {_WHOLE} ftz sat relu satfinite")
@performs("cvt", "tf32.f32", knows="rna rn rz relu satfinite")
def _to_float(form: Form, operands: Operands) -> Step:
    return assigning(operands, [form.type], lambda x: _converted(form, x))


@performs("cvt", "f16x2.f32 bf16x2.f32", knows="rn rz relu satfinite")
@performs("cvt.rn.satfinite", crossed(_NARROW_PAIRS, "f32"), knows="relu")
@performs("cvt.rz cvt.rp", "ue8m0x2.f32", knows="satfinite")
def _two_to_pair(form: Form, operands: Operands) -> Step:
    """The first source goes to the upper half."""
    of_one = _of_halves(form)
    return assigning(operands, [F32, F32], lambda a, b: _paired(_converted(of_one, b), _converted(of_one, a)))


@performs("cvt.rn", crossed("f16x2", _NARROW_PAIRS), knows="relu")
@performs("cvt.rn", crossed("bf16x2", _NARROW_PAIRS), knows="relu satfinite")
@performs("cvt.rn", "bf16x2.ue8m0x2")
@performs("cvt.rn.satfinite", crossed(_NARROW_PAIRS, "f16x2 bf16x2"), knows="relu")
@performs("cvt.rz cvt.rp", "ue8m0x2.bf16x2", knows="satfinite")
def _pair_to_pair(form: Form, operands: Operands) -> Step:
    of_one = _of_halves(form)

    def function(pair: Array) -> Array:
        halves = [pair & 15, pair >> 4] if of_one.type is _E2M1 else unpacked(pair, 2)
        return _paired(*(_converted(of_one, x.view(of_one.type.dtype)) for x in halves))

    return assigning(operands, [form.type], function)


def _paired(lower: Array, upper: Array) -> Array:
    return bits_of(upper) << 4 | bits_of(lower) if lower.dtype == _E2M1.dtype else packed([lower, upper])


def _of_halves(form: Form) -> Form:
    return replace(form, types=tuple(each.half or each for each in form.types))


def _widened(form: Form, x: Array) -> Array:
    return (flushed(x) if "ftz" in form and form.type is F32 else x).astype(np.float64)


def _converted(form: Form, x: Array) -> Array:
    to: Type = form.types[0]
    if to is F32 and form.type is TYPES["bf16"] and not form.modifiers:  # this is a shift, which keeps a NaN's bits
        return (bits_of(x).astype(np.uint32) << 16).view(np.float32)
    if to is _UE8M0:
        return _scale(form, x.astype(np.float64))
    if to is _E2M1:  # it has no NaN
        x = np.where(np.isnan(x), x.dtype.type(np.inf), x)
    if not form.type.is_float:
        exact = exact_integer(x)
    else:
        wide, whole = _widened(form, x), form.one_of(_TO_WHOLE)
        wide = _TO_WHOLE[whole](wide) if whole else wide
        exact = Exact(np.clip(wide, -largest_of(to), largest_of(to)) if "satfinite" in form else wide)
    result = rounded(exact, to, form.rounding)
    result = clamped(form, flushed(result) if "ftz" in form and to is F32 else result)
    return result if form.type is F64 and to is F32 else canonical(result)


def _scale(form: Form, x: Array) -> Array:
    """The code of a power of two next to the magnitude: 0 for 2**-127, up to 254 for 2**127. 255 is the NaN."""
    fraction, exponent = np.frexp(np.clip(abs(x), 2.0**-127, 2.0**127 if "satfinite" in form else 2.0**128))
    code = exponent + 126 + ((fraction > 0.5) & ("rp" in form))
    return np.where(np.isnan(x), 255, code).astype(np.uint8)
