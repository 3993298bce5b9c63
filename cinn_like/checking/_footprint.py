"""Sums up all the wrong elements of a result, so that a known fault can be held to more than the worst one."""

from typing import NamedTuple

import numpy as np

from cinn_like.ir.dtypes import Array, DType, finfo, is_integral
from ._classify import imprecise_ulps, symptom_of_element
from ._failure import Footprint, Symptom
from ._places import places_text

_MOST_VALUES, _MOST_ELEMENTS = 8, 64
#: Two runs of one fault may differ by this relative error, since another processor adds up in another order.
_LEAST_TOLERANCE, _MOST_TOLERANCE = 1e-3, 0.25
#: What stands for a NaN and for an infinity in a checksum. No finite number comes near them.
_NAN, _INFINITY = 3000.0, 2000.0
#: An integer goes into a checksum as its remainder by this prime, so that its low bits count.
_MODULUS = 1009


class WrongElements(NamedTuple):
    """Flat arrays. Floats are widened."""

    places: Array
    got: Array
    expected: Array
    low: Array
    high: Array
    ulps: Array


def footprint_of(wrong: WrongElements, dtype: DType) -> Footprint:
    got, expected = wrong.got, wrong.expected
    if is_integral(dtype):
        # A bool may hold any byte.
        got = got.view(np.uint8) if dtype.kind == "b" else got
        got = got.astype(np.uint64 if dtype == np.uint64 else np.int64)
        is_near, scale, tolerance = np.zeros(got.size, bool), 1.0, 0.0
        errors = (got % _MODULUS).astype(float)
        symptoms: tuple[Symptom, ...] = (Symptom.WRONG_VALUES,)
    else:
        is_near = _is_near(wrong, dtype)
        sizes = abs(np.r_[got, expected])
        scale = float(min(sizes[np.isfinite(sizes)].max(initial=0), 1)) or 1.0
        tolerance = _tolerance(wrong, dtype, scale)
        errors = _compressed(got, scale) - _compressed(expected, scale)
        symptoms = _symptoms(got[~is_near], expected[~is_near])
    far = got[~is_near]
    values = np.unique(far)
    return Footprint(
        at=places_text(wrong.places),
        far_at=places_text(wrong.places[~is_near]),
        wrong=got.size,
        far=far.size,
        near_ulps=float(min(wrong.ulps[is_near].max(), imprecise_ulps(dtype))) if is_near.any() else None,
        symptoms=symptoms,
        distinct=values.size,
        values=tuple(map(_text, values if values.size <= _MOST_VALUES else _extremes(values))),
        each=tuple(map(_text, far)) if values.size > 1 and far.size <= _MOST_ELEMENTS else (),
        checksums=tuple(round(float(errors @ _weights(wrong.places, turn)), 4) for turn in range(3)),
        scale=scale,
        tolerance=tolerance,
    )


def _is_near(wrong: WrongElements, dtype: DType) -> Array:
    """Which elements are only imprecise. Those may be right on another processor, and others wrong in their place."""
    is_close = (wrong.ulps < imprecise_ulps(dtype)) & (dtype.itemsize > 1)
    beyond = np.maximum(wrong.low - wrong.got, wrong.got - wrong.high)
    is_at_the_edge = (beyond < (wrong.high - wrong.low) / 8) & np.isfinite(wrong.high - wrong.low)
    return np.asarray((wrong.low < wrong.high) & np.isfinite(wrong.got) & (is_close | is_at_the_edge))


def _tolerance(wrong: WrongElements, dtype: DType, scale: float) -> float:
    """A wrong value is taken to be rounded about as much as the right one may be."""
    halves = (_compressed(wrong.high, scale) - _compressed(wrong.low, scale)) / 2
    least = max(_LEAST_TOLERANCE, float(finfo(dtype).eps) if dtype.itemsize > 1 else 0)
    return float(f"{np.clip(np.median(halves), least, _MOST_TOLERANCE):.2g}")


def _compressed(x: Array, scale: float) -> Array:
    """Like a logarithm above `scale`, so that in a sum a huge element does not drown the others."""
    largest = np.finfo(float).max
    finite = np.arcsinh(np.clip(x / scale, -largest, largest).astype(float))
    return np.asarray(np.where(np.isnan(x), _NAN, np.where(np.isinf(x), np.sign(x) * _INFINITY, finite)), float)


def _weights(places: Array, turn: int) -> Array:
    """From 1 to 2 in size and of either sign, by a hash of the position. Stored pins depend on this very hash."""
    mixed = (places.astype(np.uint64) * 3 + (turn + 1)) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ (mixed >> 31)) * np.uint64(0xBF58476D1CE4E5B9)
    uniform = (mixed >> 40) / 2**23 - 1
    return np.asarray(uniform + np.copysign(1, uniform))


def _symptoms(got: Array, expected: Array) -> tuple[Symptom, ...]:
    """The classifier is asked about the least and the largest element of each kind, and not about millions."""
    kinds = np.packbits([np.isnan(got), np.isinf(got), got == 0, np.isnan(expected), np.isinf(expected)], axis=0)[0]
    found = set()
    for kind in np.unique(kinds):
        own = np.flatnonzero(kinds == kind)
        for i in own[[np.argmin(abs(expected[own])), np.argmax(abs(expected[own]))]]:
            found.add(symptom_of_element(float(got[i]), float(expected[i]), None, None))
    return tuple(sorted(found))


def _extremes(values: Array) -> Array:
    """Of sorted values: the least and the largest finite one, and all that are not finite."""
    is_finite = np.isfinite(values)
    return np.sort(np.r_[values[is_finite][[0, -1]], values[~is_finite]])


def _text(value: np.generic) -> str:
    return str(value) if isinstance(value, np.integer) else f"{float(value):.6g}"
