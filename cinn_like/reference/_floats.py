"""Facts about float formats: spacing, rounding, and an order that tells -0 from +0."""

from typing import Any

import numpy as np

from cinn_like.ir.dtypes import HALVES, SMALL_FLOATS, Array, DType, finfo, has_value, join_parts, split_parts


def ulp(x: Array, dtype: DType) -> Array:
    """The spacing of `dtype`'s numbers at wide `x`. Finite for every x."""
    info = finfo(dtype)
    _, exponent = np.frexp(np.maximum(abs(x), float(info.tiny)))
    return np.asarray(np.ldexp(x.dtype.type(1), exponent - (1 + info.nmant)))


def round_to(x: Array, dtype: DType) -> Array:
    """Wide `x` rounded once, to nearest even."""
    if dtype in HALVES or dtype in SMALL_FLOATS:
        # A plain `astype` can go by way of float32, and so round twice.
        x = _nearest_step(x, dtype).astype(np.float32)
    return np.asarray(x).astype(dtype)


def _nearest_step(x: Array, dtype: DType) -> Array:
    step = ulp(x, dtype)
    return np.asarray(np.rint(x / step) * step)


def cannot_hold(dtype: DType, x: Array) -> Any:
    """Where wide `x` needs an infinity, a NaN or a sign that a small float lacks. Backends saturate, or give NaN."""
    if has_value(dtype, "inf"):
        return False
    too_low = False if has_value(dtype, "0.0") else x < float(finfo(dtype).tiny)
    too_high = abs(_nearest_step(x, dtype)) > float(finfo(dtype).max)
    return too_low | too_high | (np.isnan(x) & (not has_value(dtype, "nan")))


def lesser(a: Any, b: Any) -> Array:
    """The minimum, with -0 below +0. NaN wins. Complex numbers are taken part by part."""
    if np.iscomplexobj(a):
        return join_parts(lesser(a.real, b.real), lesser(a.imag, b.imag))
    least = np.minimum(a, b)
    return np.where(a == b, np.where(np.signbit(a), a, b), least) if least.dtype.kind == "f" else np.asarray(least)


def greater(a: Any, b: Any) -> Array:
    """The maximum, in the same order."""
    if np.iscomplexobj(a):
        return join_parts(greater(a.real, b.real), greater(a.imag, b.imag))
    most = np.maximum(a, b)
    return np.where(a == b, np.where(np.signbit(a), b, a), most) if most.dtype.kind == "f" else np.asarray(most)


def root_mean_square(values: Array) -> float:
    """Ignores what is not finite, and cannot overflow. 0 if no value is left."""
    sizes = abs(split_parts(values[np.isfinite(values)]).astype(np.float64))
    largest = float(sizes.max(initial=0))
    return largest and largest * float(np.sqrt(np.mean((sizes / largest) ** 2)))
