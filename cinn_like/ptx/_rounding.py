"""Arithmetic that rounds once, to any of PTX's floats and in any of its modes. NumPy only rounds to nearest."""

import functools
import math
from collections.abc import Callable
from fractions import Fraction
from typing import NamedTuple

import ml_dtypes
import numpy as np

from ._types import F32, F64, Array, Type, bits_of

_TF32_FRACTION_BITS = 10

#: Within these magnitudes, the steps of `_two_product` neither overflow nor lose bits to underflow.
_TINY, _HUGE = 2.0**-900, 2.0**990

_TO_INTEGER: dict[str, Callable[[Array], Array]] = {
    "rn": np.rint,
    "rz": np.trunc,
    "rm": np.floor,
    "rp": np.ceil,
    "rna": lambda x: np.trunc(x + np.copysign(0.5, x)),
}


class Exact(NamedTuple):
    """A real number, as far as rounding needs it."""

    #: The nearest float64.
    nearest: Array
    #: It has the sign of the number less `nearest`. None where the two are equal.
    rest: Array | None = None


def rounded(x: Exact, to: Type, mode: str) -> Array:
    if to is F64:
        return x.nearest if mode == "rn" or x.rest is None else _directed(x.nearest, x.rest, mode)
    value = _to_odd(x)
    if mode == "rn" and to is F32:
        return value.astype(np.float32)
    info = ml_dtypes.finfo(to.dtype)
    fraction_bits = _TF32_FRACTION_BITS if to.name == "tf32" else info.nmant
    last_place = np.maximum(np.frexp(value)[1] - 1, info.minexp) - fraction_bits
    result = np.ldexp(_TO_INTEGER[mode](np.ldexp(value, -last_place)), last_place)
    # A mode that rounds a number towards zero never makes it infinite.
    largest = largest_of(to)
    if mode in ("rz", "rm"):
        result = np.where(np.isfinite(value), np.minimum(result, largest), result)
    if mode in ("rz", "rp"):
        result = np.where(np.isfinite(value), np.maximum(result, -largest), result)
    return result.astype(to.dtype)


@functools.cache
def largest_of(of: Type) -> float:
    return math.ldexp(2 - 2.0**-_TF32_FRACTION_BITS, 127) if of.name == "tf32" else float(ml_dtypes.finfo(of.dtype).max)


def flushed(x: Array) -> Array:
    """What `.ftz` does: a subnormal becomes a zero of its sign."""
    bits, sign = bits_of(x), 1 << 8 * x.itemsize - 1
    return np.where(bits & sign - 1 < 1 << ml_dtypes.finfo(x.dtype).nmant, bits & sign, bits).view(x.dtype)


def canonical(x: Array) -> Array:
    """A GPU gives one NaN for floats of up to 32 bits: all ones but the sign. A float64 keeps its payload."""
    if x.itemsize == 8 or not (are_nan := np.isnan(x)).any():
        return x
    return np.where(are_nan, (1 << 8 * x.itemsize - 1) - 1, bits_of(x)).view(x.dtype)


def exact_sum(a: Array, b: Array, mode: str) -> Exact:
    total, rest = _two_sum(a, b)
    if mode != "rn":
        rest = np.where(np.isinf(total) & np.isfinite(a) & np.isfinite(b), -total, rest)
    if mode == "rm":  # in this mode alone, x - x is -0
        total = np.where(total == 0, -(-a - b), total)
    return Exact(total, rest)


def exact_fma(a: Array, b: Array, c: Array, mode: str) -> Exact:
    """Of float64s, whose product has 106 bits. The method is Boldo and Melquiond's."""
    a, b, c = np.broadcast_arrays(a, b, c)
    product, product_rest = _two_product(a, b)
    head, head_rest = _two_sum(c, product)
    total, rest = _two_sum(head, _to_odd(Exact(*_two_sum(head_rest, product_rest))))
    is_usual = (abs(product) > _TINY) & (abs(a) + abs(b) + abs(c) + abs(product) < _HUGE) & (total != 0)
    if is_usual.all():
        return Exact(total, rest)
    are_finite = np.isfinite(a) & np.isfinite(b)
    plain = exact_sum(np.where(are_finite & np.isinf(c), 0, product), c, mode).nearest
    total, rest = np.where(is_usual, total, plain), np.where(is_usual, rest, 0)
    cancels = (head == 0) & (product_rest == 0) & (abs(product) > _TINY)
    hard = np.flatnonzero(~is_usual & ~cancels & are_finite & np.isfinite(c) & (a != 0) & (b != 0))
    for i, operands in zip(hard, zip(a[hard].tolist(), b[hard].tolist(), c[hard].tolist(), strict=True), strict=True):
        total[i], rest[i] = _fma_in_fractions(*operands) or (-0.0 if mode == "rm" else 0.0, 0)
    return Exact(total, rest)


def exact_quotient(a: Array, b: Array, mode: str) -> Exact:
    a, b = np.broadcast_arrays(a, b)
    if mode == "rn":
        return Exact(a / b)
    rest = np.zeros(len(a))
    for i in np.flatnonzero(np.isfinite(a) & np.isfinite(b) & (a != 0) & (b != 0)):
        rest[i] = _nearest(Fraction(a[i]) / Fraction(b[i]))[1]
    return Exact(a / b, rest)


def exact_root(a: Array, mode: str) -> Exact:
    root = np.sqrt(a)
    if mode == "rn":
        return Exact(root)
    rest = np.zeros(len(a))
    for i in np.flatnonzero(np.isfinite(root)):
        rest[i] = _sign(Fraction(a[i]) - Fraction(root[i]) ** 2)
    return Exact(root, rest)


def exact_integer(x: Array) -> Exact:
    if x.itemsize < 8:
        return Exact(x.astype(np.float64))
    return Exact(*_two_sum(np.ldexp((x >> 32).astype(np.float64), 32), (x & 0xFFFFFFFF).astype(np.float64)))


@functools.lru_cache(1 << 12)
def _fma_in_fractions(a: float, b: float, c: float) -> tuple[float, int] | None:
    """None if it is exactly 0, whose sign depends on the mode."""
    exact = Fraction(a) * Fraction(b) + Fraction(c)
    return _nearest(exact) if exact else None


def _nearest(x: Fraction) -> tuple[float, int]:
    try:
        return float(x), _sign(x - Fraction(float(x)))
    except OverflowError:
        return math.inf * _sign(x), -_sign(x)


def _sign(x: Fraction) -> int:
    return (x > 0) - (x < 0)


def _two_sum(a: Array, b: Array) -> tuple[Array, Array]:
    """Knuth's: the rounded sum and its error. The error of an infinite sum is a NaN."""
    total = a + b
    part = total - a
    return total, (a - (total - part)) + (b - part)


def _two_product(a: Array, b: Array) -> tuple[Array, Array]:
    """Dekker's: the rounded product and its error."""

    def halves(x: Array) -> tuple[Array, Array]:
        scaled = x * (2.0**27 + 1)
        high = scaled - (scaled - x)
        return high, x - high

    (a_high, a_low), (b_high, b_low), product = halves(a), halves(b), a * b
    return product, a_high * b_high - product + a_high * b_low + a_low * b_high + a_low * b_low


def _to_odd(x: Exact) -> Array:
    """Of the two float64s around an inexact number, the odd one. A second rounding of that to fewer bits is right."""
    if x.rest is None or not (is_inexact := abs(x.rest) > 0).any():
        return x.nearest
    moves = is_inexact & (bits_of(x.nearest) & 1 == 0)
    is_outwards = np.signbit(x.rest) == np.signbit(x.nearest)
    return (x.nearest.view(np.int64) + moves * (2 * is_outwards - 1)).view(np.float64)


def _directed(nearest: Array, rest: Array, mode: str) -> Array:
    direction = {"rp": 1, "rm": -1, "rz": -np.sign(nearest)}[mode]
    return np.where(np.sign(rest) * direction > 0, np.nextafter(nearest, np.copysign(np.inf, rest)), nearest)
