"""Floating-point arithmetic that IEEE 754 defines, on floats of every width and on pairs of them."""

import functools
from collections.abc import Callable
from dataclasses import replace

import ml_dtypes
import numpy as np

from .._operands import Operands
from .._rounding import Exact, canonical, exact_fma, exact_quotient, exact_root, exact_sum, flushed, rounded
from .._table import Form, assigning, computes, crossed, performs
from .._threads import Step
from .._types import F32, F64, Array, bits_of

HALVES = "f16 bf16 f16x2 bf16x2"
FLOATS = f"{HALVES} f32 f64"
ROUNDINGS = "rn rz rm rp"
_WITH_PAIRS = f"{FLOATS} f32x2"


def clamped(form: Form, x: Array) -> Array:
    """`.sat` keeps a result within [0, 1], and makes a NaN 0. `.relu` makes a negative one 0."""
    if "sat" in form:
        return np.where(x > 0, np.minimum(x, x.dtype.type(1)), x.dtype.type(0))
    return np.where(x <= 0, x.dtype.type(0), x) if "relu" in form else x


def arithmetic(function: Callable[..., Array]) -> Callable[..., Array]:
    """Adds what all such instructions share: flushing of operands and result, clamping, and the GPU's one NaN."""

    @functools.wraps(function)
    def finished(form: Form, *operands: Array) -> Array:
        result = flushed(function(form, *map(flushed, operands))) if "ftz" in form else function(form, *operands)
        return canonical(clamped(form, result))

    return finished


def _wide(x: Array) -> Array:
    return x.astype(np.float64, copy=False)


def _is_native(form: Form) -> bool:
    return form.rounding == "rn" and form.type in (F32, F64)


@computes("add sub", _WITH_PAIRS, knows=f"{ROUNDINGS} ftz sat")
@arithmetic
def add(form: Form, a: Array, b: Array) -> Array:
    if _is_native(form):
        return a - b if form.opcode == "sub" else a + b
    total = exact_sum(_wide(a), -_wide(b) if form.opcode == "sub" else _wide(b), form.rounding)
    return rounded(total, form.type, form.rounding)


@computes("mul", _WITH_PAIRS, knows=f"{ROUNDINGS} ftz sat")
@arithmetic
def _multiply(form: Form, a: Array, b: Array) -> Array:
    if _is_native(form):
        return a * b
    # A float64 holds the product of two narrower floats exactly. Adding a zero of its own sign changes no product.
    product = exact_fma(a, b, np.copysign(0, a * b), form.rounding) if form.type is F64 else Exact(_wide(a) * _wide(b))
    return rounded(product, form.type, form.rounding)


@computes("fma", _WITH_PAIRS, knows=f"{ROUNDINGS} ftz sat relu")
@computes("mad", "f32 f64", knows=f"{ROUNDINGS} ftz sat")
@arithmetic
def _fused_multiply_add(form: Form, a: Array, b: Array, c: Array) -> Array:
    mode = form.rounding
    total = exact_fma(a, b, c, mode) if form.type is F64 else exact_sum(_wide(a) * _wide(b), _wide(c), mode)
    return rounded(total, form.type, mode)


@performs("add sub fma", "f32.f16 f32.bf16", knows=f"{ROUNDINGS} sat")
def _in_mixed_precision(form: Form, operands: Operands) -> Step:
    """The last source and the result are float32. The other sources are widened to that."""
    function, of_singles = _fused_multiply_add if form.opcode == "fma" else add, replace(form, types=(F32,))
    sources = [form.type] * (len(operands) - 2) + [F32]
    return assigning(operands, sources, lambda *values: function(of_singles, *(x.astype(np.float32) for x in values)))


@computes(crossed("div", ROUNDINGS), "f32 f64", knows="ftz")
@arithmetic
def _divide(form: Form, a: Array, b: Array) -> Array:
    """The float64 quotient of float32s is never so near a float32, or a tie, that a second rounding could go wrong."""
    quotient = exact_quotient(a, b, form.rounding) if form.type is F64 else Exact(_wide(a) / _wide(b))
    return rounded(quotient, form.type, form.rounding)


@computes(crossed("rcp", ROUNDINGS), "f32 f64", knows="ftz")
def _reciprocal(form: Form, a: Array) -> Array:
    return _divide(form, np.ones(1, a.dtype), a)


@computes(crossed("sqrt", ROUNDINGS), "f32 f64", knows="ftz")
@arithmetic
def _square_root(form: Form, a: Array) -> Array:
    root = exact_root(a, form.rounding) if form.type is F64 else Exact(np.sqrt(_wide(a)))
    return rounded(root, form.type, form.rounding)


def _sign_bit(x: Array) -> int:
    return 1 << 8 * x.itemsize - 1


@computes("abs neg", FLOATS, knows="ftz")
def _change_sign(form: Form, a: Array) -> Array:
    """PTX leaves open which NaN a NaN gives. Here it keeps its payload, as in IEEE 754."""
    bits = bits_of(flushed(a) if "ftz" in form else a)
    return bits ^ _sign_bit(a) if form.opcode == "neg" else bits & _sign_bit(a) - 1


@computes("copysign", "f32 f64")
def _copy_sign(_: Form, sign: Array, magnitude: Array) -> Array:
    return bits_of(sign) & _sign_bit(sign) | bits_of(magnitude) & _sign_bit(sign) - 1


@computes("min max", FLOATS, knows="ftz NaN abs xorsign")
@arithmetic
def extreme(form: Form, *operands: Array) -> Array:
    """Of two operands, or of three. -0 lies below +0. A NaN loses against a number, unless `.NaN` is given."""

    def of_two(a: Array, b: Array) -> Array:
        a_wins = (a < b) | ((a == b) & np.signbit(a)) if form.opcode == "min" else (a > b) | ((a == b) & np.signbit(b))
        return np.where(a_wins | np.isnan(a if "NaN" in form else b), a, b)

    result = functools.reduce(of_two, map(np.abs, operands) if "abs" in form else operands)
    if "xorsign" in form:
        sign = (bits_of(operands[0]) ^ bits_of(operands[1])) & _sign_bit(result)
        result = (bits_of(result) | sign).view(result.dtype)
    return result


_CLASSES: dict[str, Callable[[Array], Array]] = {
    "finite": np.isfinite,
    "infinite": np.isinf,
    "number": lambda a: ~np.isnan(a),
    "notanumber": np.isnan,
    "normal": lambda a: np.isfinite(a) & ~_CLASSES["subnormal"](a),  # PTX counts the zeros as normal
    "subnormal": lambda a: (a != 0) & (abs(a) < ml_dtypes.finfo(a.dtype).tiny),
}

computes(crossed("testp", " ".join(_CLASSES)), "f32 f64")(lambda form, a: _CLASSES[form.one_of(_CLASSES)](a))
