"""Random data for operands: legal for the op, and such that a wrong answer shows."""

from collections.abc import Callable

import numpy as np

from cinn_like.ir import TensorType
from cinn_like.ir.dtypes import BOOL, SIGNED, UNSIGNED, Array, is_float, is_integral

Domain = Callable[[np.random.Generator, TensorType], Array]


def signs(rng: np.random.Generator, x: TensorType) -> Array:
    return np.asarray(rng.integers(0, 2, x.shape, dtype=np.int8) * 2 - 1)


def ordinary(rng: np.random.Generator, x: TensorType) -> Array:
    """Floats of either sign from 1/16 to 8. Integers of every length that the dtype holds."""
    if x.dtype == BOOL:
        return np.asarray(signs(rng, x) > 0)
    if is_float(x.dtype):
        return np.asarray(signs(rng, x) * np.exp2(rng.uniform(-4, 3, x.shape))).astype(x.dtype)
    limits = np.iinfo(x.dtype)
    anywhere = rng.integers(limits.min, limits.max, x.shape, dtype=x.dtype, endpoint=True)
    shortening = rng.integers(0, limits.bits - 1, x.shape, dtype=x.dtype) * (signs(rng, x) > 0)
    return np.asarray(anywhere >> shortening)


def between(low: float, high: float) -> Domain:
    """Uniform floats, or the integers from `low` to `high` inclusive that the dtype holds."""

    def draw(rng: np.random.Generator, x: TensorType) -> Array:
        if is_float(x.dtype):
            return np.asarray(rng.uniform(low, high, x.shape)).astype(x.dtype)
        least, most = (0, 1) if x.dtype == BOOL else (np.iinfo(x.dtype).min, np.iinfo(x.dtype).max)
        first, last = max(int(low), least), min(int(high), most)
        return np.asarray(rng.integers(first, max(first, last), x.shape, dtype=x.dtype, endpoint=True))

    return draw


def positive(rng: np.random.Generator, x: TensorType) -> Array:
    return np.asarray(np.exp2(rng.uniform(-6, 6, x.shape))).astype(x.dtype)


def divisors(rng: np.random.Generator, x: TensorType) -> Array:
    """No integer 0 or -1, whose quotients can be unspecified."""
    data = ordinary(rng, x)
    if is_float(x.dtype):
        return data
    return np.where((data == 0) | ((data == -1) & (x.dtype in SIGNED)), x.dtype.type(3), data)


def terms(rng: np.random.Generator, x: TensorType) -> Array:
    """For sums: floats of either sign from 1/2 to 1, so that no term can be lost unnoticed."""
    if is_integral(x.dtype):
        return ordinary(rng, x)
    return np.asarray(signs(rng, x) * rng.uniform(0.5, 1, x.shape)).astype(x.dtype)


def with_ties(rng: np.random.Generator, x: TensorType) -> Array:
    """Half of the elements come from three values, so that many are equal."""
    few = rng.integers(0, 3, x.shape) - (x.dtype not in (*UNSIGNED, BOOL))
    return np.where(signs(rng, x) > 0, np.asarray(few).astype(x.dtype), ordinary(rng, x))


def with_zeros(share: float) -> Domain:
    """That share of the elements is false, and no other."""

    def draw(rng: np.random.Generator, x: TensorType) -> Array:
        data = ordinary(rng, x)
        true = np.where(data == 0, x.dtype.type(1), data)
        return np.where(rng.random(x.shape) < share, x.dtype.type(0), true)

    return draw
