"""Facts about float formats: spacing, rounding, and an order that tells -0 from +0."""

from typing import Any

import numpy as np

from cinn_like.ir.dtypes import FLOAT64, HALVES, Array, DType, finfo, is_integral


def wide_dtype(dtype: DType) -> DType:
    """The dtype in which the reference works: wider than a float, the same as an integer."""
    if is_integral(dtype):
        return dtype
    return np.dtype(np.longdouble) if dtype == FLOAT64 else FLOAT64


def ulp(x: Array, dtype: DType) -> Array:
    """The spacing of `dtype`'s numbers at wide `x`. Finite for every x."""
    info = finfo(dtype)
    _, exponent = np.frexp(np.maximum(abs(x), float(info.tiny)))
    return np.asarray(np.ldexp(x.dtype.type(1), exponent - (1 + info.nmant)))


def round_to(x: Array, dtype: DType) -> Array:
    """Wide `x` rounded once, to nearest even."""
    if dtype in HALVES:
        # A plain `astype` can go by way of float32, and so round twice.
        step = ulp(x, dtype)
        x = (np.rint(x / step) * step).astype(np.float32)
    return np.asarray(x).astype(dtype)


def lesser(a: Any, b: Any) -> Array:
    """The minimum, with -0 below +0. NaN wins."""
    least = np.minimum(a, b)
    return np.where(a == b, np.where(np.signbit(a), a, b), least) if least.dtype.kind == "f" else np.asarray(least)


def greater(a: Any, b: Any) -> Array:
    """The maximum, with +0 above -0. NaN wins."""
    most = np.maximum(a, b)
    return np.where(a == b, np.where(np.signbit(a), b, a), most) if most.dtype.kind == "f" else np.asarray(most)


def root_mean_square(values: Array) -> float:
    """Of the finite values, without overflow. 0 if there are none."""
    sizes = abs(values[np.isfinite(values)].astype(np.float64))
    largest = float(sizes.max(initial=0))
    return largest and largest * float(np.sqrt(np.mean((sizes / largest) ** 2)))
