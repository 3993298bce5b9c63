"""The data of a program's inputs."""

import enum
import functools

import numpy as np

from cinn_like.ir import TensorType
from cinn_like.ir.dtypes import (
    BOOL,
    Array,
    DType,
    array_of,
    bit_width,
    finfo,
    is_complex,
    is_integral,
    is_unsigned,
    part_dtype,
)
from cinn_like.ops import Domain, ordinary


class DataStyle(enum.Enum):
    #: Small whole numbers. Sums of them are exact in any order, so one lost term shows.
    WHOLE = enum.auto()
    #: Drawn from the op's domain, as in its own cases.
    USUAL = enum.auto()


def data_for(rng: np.random.Generator, x: TensorType, style: DataStyle, domain: Domain | None) -> Array:
    if style is DataStyle.USUAL or x.dtype == BOOL or is_complex(x.dtype):
        return (domain or ordinary)(rng, x)
    largest = (2, 4, 9, 9, 60)[rng.integers(5)]
    numbers = rng.integers(1, largest, x.shape, endpoint=True) * (rng.random(x.shape) > 0.03)
    if x.dtype.kind != "u" and rng.random() < 0.8:
        numbers = np.where(rng.random(x.shape) < 0.5, -numbers, numbers)
    return np.asarray(numbers).astype(x.dtype)


def with_specials(rng: np.random.Generator, data: Array) -> Array:
    """Puts special values in one element, a few, or a third. More NaNs would leave nothing of a sum to check."""
    if data.size == 0 or data.dtype == BOOL:
        return data
    count = (1, 3, 1 + min(data.size // 3, 40))[rng.integers(3)]
    places = rng.integers(data.size, size=count)
    places[0] = (0, data.size - 1, places[0], places[0])[rng.integers(4)]
    result = data.copy()
    result.flat[places] = rng.choice(_specials(data.dtype), count)
    return result


def with_edges(rng: np.random.Generator, x: TensorType, share: float) -> Array:
    """Ordinary data, of which `share` is special values, small whole numbers and the limits of narrower dtypes."""
    data = ordinary(rng, x)
    if x.dtype == BOOL or is_complex(x.dtype):
        return data
    pools = _specials(x.dtype), array_of(range(0 if is_unsigned(x.dtype) else -9, 11), x.dtype), _landmarks(x.dtype)
    for pool, part in zip(pools, (0.5, 0.6, 0.15), strict=True):
        data = np.where(rng.random(x.shape) < share * part, pool[rng.integers(len(pool), size=x.shape)], data)
    return data


@functools.cache
def _landmarks(dtype: DType) -> Array:
    """The values at which a cast to a narrower dtype begins to round or to wrap."""
    whole = [2**bits + step for bits in (7, 8, 11, 15, 16, 24, 31) for step in (-1, 1)]
    numbers = whole if is_integral(dtype) else [*whole, 0.5, 1.5, 2.5, 1 + 2**-8, 1 + 2**-11, 1e-6, 100.7]
    return array_of([sign * number for number in numbers for sign in (1, -1)], dtype)


def notable_number(rng: np.random.Generator, dtype: DType) -> float:
    """What compilers look for in a constant: a neutral element, a power of two, a mask, a dtype's limit."""
    if dtype == BOOL:
        return bool(rng.integers(2))
    if rng.random() < 0.3:
        number: float = rng.choice(_specials(part_dtype(dtype))).item()
        return number
    if not is_integral(dtype):
        return float(rng.choice([0, 1, 1, -1, -1, 2, 2, -2, 3, 0.5, -0.5, 4, 0.1]))
    power = 2 ** int(rng.integers(bit_width(dtype)))
    return int(array_of([(0, 1, -1, 2, 3, 4, -2, 7, power, power, -power, power - 1)[rng.integers(12)]], dtype)[0])


@functools.cache
def _specials(dtype: DType) -> Array:
    if not is_integral(dtype):
        largest, tiny = float(finfo(dtype).max), float(finfo(dtype).tiny)
        ends = [np.nan, np.inf, -np.inf, 0.0, -0.0] * 3 + [np.nan, largest, -largest, tiny]
        return array_of([*ends, 1, -1, 0.5, -2.5], dtype)
    bits = bit_width(dtype)
    top, half = 2 ** (bits - 1), 2 ** (bits // 2)
    return array_of([0, 1, -1, -1, -2, top, top, top - 1, top + 1, half, half - 1, half // 2, bits, bits - 1], dtype)
