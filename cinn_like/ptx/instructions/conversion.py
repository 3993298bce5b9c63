"""`cvt`, between any two types."""

import itertools
from dataclasses import replace

import numpy as np

from .._operands import Operands
from .._rounding import Exact, canonical, exact_integer, flushed, largest_of, rounded
from .._table import Form, assigning, performs
from .._threads import Step
from .._types import F32, F64, TYPES, UNSIGNED, Array, Type, bits_of, packed, unpacked
from .floating import ROUNDINGS, clamped

_INTEGERS = [f"{kind}{bits}" for kind in "us" for bits in (8, 16, 32, 64)]
_FLOATS = ["f16", "bf16", "f32", "f64"]

_TO_WHOLE = {"rni": np.rint, "rzi": np.trunc, "rmi": np.floor, "rpi": np.ceil}
_WHOLE = " ".join(_TO_WHOLE)


def _between(results: list[str], sources: list[str]) -> str:
    return " ".join(map(".".join, itertools.product(results, sources)))


@performs("cvt", _between(_INTEGERS, _INTEGERS), knows="sat")
def _integer_to_integer(form: Form, operands: Operands) -> Step:
    to, source = (np.iinfo(each.dtype) for each in form.types)

    def function(x: Array) -> Array:
        kept = np.clip(x, max(to.min, source.min), min(to.max, source.max)) if "sat" in form else x
        return kept.astype(to.dtype)

    return assigning(operands, [form.type], function)


@performs("cvt", _between(_INTEGERS, _FLOATS), knows=f"{_WHOLE} ftz sat")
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


@performs("cvt", _between(_FLOATS, _INTEGERS), knows=f"{ROUNDINGS} ftz sat")
@performs("cvt", _between(_FLOATS, _FLOATS), knows=f"{ROUNDINGS} {_WHOLE} ftz sat relu satfinite")
@performs("cvt", "tf32.f32", knows="rna rn rz relu satfinite")
def _to_float(form: Form, operands: Operands) -> Step:
    return assigning(operands, [form.type], lambda x: _converted(form, x))


@performs("cvt", "f16x2.f32 bf16x2.f32", knows="rn rz relu satfinite")
@performs("cvt.rn.satfinite", "e4m3x2.f32 e5m2x2.f32", knows="relu")
def _two_to_pair(form: Form, operands: Operands) -> Step:
    """The first source goes to the upper half."""
    of_one = _of_halves(form)
    return assigning(operands, [F32, F32], lambda a, b: packed([_converted(of_one, b), _converted(of_one, a)]))


@performs("cvt.rn", "f16x2.e4m3x2 f16x2.e5m2x2", knows="relu")
@performs("cvt.rn.satfinite", "e4m3x2.f16x2 e5m2x2.f16x2", knows="relu")
def _pair_to_pair(form: Form, operands: Operands) -> Step:
    of_one = _of_halves(form)

    def function(pair: Array) -> Array:
        return packed([_converted(of_one, x.view(of_one.type.dtype)) for x in unpacked(pair, 2)])

    return assigning(operands, [form.type], function)


def _of_halves(form: Form) -> Form:
    return replace(form, types=tuple(each.half or each for each in form.types))


def _widened(form: Form, x: Array) -> Array:
    return (flushed(x) if "ftz" in form and form.type is F32 else x).astype(np.float64)


def _converted(form: Form, x: Array) -> Array:
    to: Type = form.types[0]
    if to is F32 and form.type is TYPES["bf16"] and not form.modifiers:  # this is a shift, which keeps a NaN's bits
        return (bits_of(x).astype(np.uint32) << 16).view(np.float32)
    if not form.type.is_float:
        exact = exact_integer(x)
    else:
        wide, whole = _widened(form, x), form.one_of(_TO_WHOLE)
        wide = _TO_WHOLE[whole](wide) if whole else wide
        exact = Exact(np.clip(wide, -largest_of(to), largest_of(to)) if "satfinite" in form else wide)
    result = rounded(exact, to, form.rounding)
    result = clamped(form, flushed(result) if "ftz" in form and to is F32 else result)
    return result if form.type is F64 and to is F32 else canonical(result)
