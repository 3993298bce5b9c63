"""Random data for operands: legal for the op, and such that a wrong answer shows."""

import functools
from collections.abc import Callable

import numpy as np

from cinn_like.ir import TensorType, dtypes
from cinn_like.ir.dtypes import BOOL, SIGNED, SMALL_INTEGERS, Array

Domain = Callable[[np.random.Generator, TensorType], Array]


def signs(rng: np.random.Generator, x: TensorType) -> Array:
    return np.asarray(rng.integers(0, 2, x.shape, dtype=np.int8) * 2 - 1)


def by_parts(domain: Domain) -> Domain:
    """Extends a domain to complex numbers: each part is drawn from it."""

    @functools.wraps(domain)
    def draw(rng: np.random.Generator, x: TensorType) -> Array:
        if not dtypes.is_complex(x.dtype):
            return domain(rng, x)
        return dtypes.join_parts(*(domain(rng, TensorType(dtypes.part_dtype(x.dtype), x.shape)) for _ in range(2)))

    return draw


@by_parts
def ordinary(rng: np.random.Generator, x: TensorType) -> Array:
    """Floats of either sign from 1/16 to 8. Integers of every length that the dtype holds."""
    if x.dtype == BOOL:
        return np.asarray(signs(rng, x) > 0)
    if dtypes.is_float(x.dtype):
        data = np.asarray(signs(rng, x) * np.exp2(rng.uniform(-4, 3, x.shape)))
        return np.asarray(data if dtypes.has_value(x.dtype, "0.0") else abs(data)).astype(x.dtype)
    if x.dtype in SMALL_INTEGERS:
        return np.asarray(rng.integers(16, size=x.shape)).astype(x.dtype)
    limits = np.iinfo(x.dtype)
    anywhere = rng.integers(limits.min, limits.max, x.shape, dtype=x.dtype, endpoint=True)
    shortening = rng.integers(0, limits.bits - 1, x.shape, dtype=x.dtype) * (signs(rng, x) > 0)
    return np.asarray(anywhere >> shortening)


def between(low: float, high: float) -> Domain:
    """Uniform floats, or the integers from `low` to `high` inclusive that the dtype holds."""

    @by_parts
    def draw(rng: np.random.Generator, x: TensorType) -> Array:
        if dtypes.is_float(x.dtype):
            return np.asarray(rng.uniform(low, high, x.shape)).astype(x.dtype)
        least, most = dtypes.limits_of(x.dtype)
        first, last = max(int(low), least), min(int(high), most)
        native = np.int8 if x.dtype in SMALL_INTEGERS else x.dtype
        return np.asarray(rng.integers(first, max(first, last), x.shape, dtype=native, endpoint=True)).astype(x.dtype)

    return draw


def positive(rng: np.random.Generator, x: TensorType) -> Array:
    """Complex numbers lie anywhere, since they have roots and logarithms in all four quadrants."""
    if dtypes.is_complex(x.dtype):
        return ordinary(rng, x)
    return np.asarray(np.exp2(rng.uniform(-6, 6, x.shape))).astype(x.dtype)


def divisors(rng: np.random.Generator, x: TensorType) -> Array:
    """No integer 0 or -1, whose quotients can be unspecified."""
    data = ordinary(rng, x)
    if not dtypes.is_integral(x.dtype):
        return data
    return np.where((data == 0) | ((data == -1) & (x.dtype in SIGNED)), x.dtype.type(3), data)


@by_parts
def terms(rng: np.random.Generator, x: TensorType) -> Array:
    """For sums: floats of either sign from 1/2 to 1, so that no term can be lost unnoticed."""
    if dtypes.is_integral(x.dtype):
        return ordinary(rng, x)
    return np.asarray(signs(rng, x) * rng.uniform(0.5, 1, x.shape)).astype(x.dtype)


def summands(count: int, factors: int = 1) -> Domain:
    """For `count` terms, each a product of so many factors, that may be added up in their own dtype.

    The range of a long 16-bit sum would hold any answer. So its terms are 1, -1 and enough zeros to keep it exact.
    """

    def draw(rng: np.random.Generator, x: TensorType) -> Array:
        if not dtypes.is_float(x.dtype) or x.dtype.itemsize > 2 or count <= 8:
            return terms(rng, x)
        return np.asarray(signs(rng, x) * (rng.random(x.shape) < (128 / count) ** (1 / factors))).astype(x.dtype)

    return draw


def factors(count: int) -> Domain:
    """The product of so many neither overflows nor, for integers, wraps to 0."""

    @by_parts
    def draw(rng: np.random.Generator, x: TensorType) -> Array:
        if dtypes.is_integral(x.dtype):
            return np.asarray(ordinary(rng, x) | (rng.random(x.shape) * count > 1))
        exponents = rng.uniform(-1, 1, x.shape) * min(1, 30 / count)
        return np.asarray(signs(rng, x) * np.exp2(exponents)).astype(x.dtype)

    return draw


@by_parts
def with_ties(rng: np.random.Generator, x: TensorType) -> Array:
    """Half of the elements come from three values, so that many are equal."""
    few = rng.integers(0, 3, x.shape) - (not dtypes.is_unsigned(x.dtype))
    return np.where(signs(rng, x) > 0, np.asarray(few).astype(x.dtype), ordinary(rng, x))


def with_zeros(share: float) -> Domain:
    """That share of the elements is false, and no other."""

    def draw(rng: np.random.Generator, x: TensorType) -> Array:
        data = ordinary(rng, x)
        true = np.where(data == 0, x.dtype.type(1), data)
        return np.where(rng.random(x.shape) < share, x.dtype.type(0), true)

    return draw
