"""Named data that a grid can put in place of an operand's usual random data."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from cinn_like.ir import TensorType, dtypes
from cinn_like.ir.dtypes import BOOL, Array, DType
from cinn_like.ops import Domain, between, ordinary, with_ties
from ._names import label

Generator = np.random.Generator


@dataclass(frozen=True)
class Data:
    #: The data's part of a case's name. If it is empty, the case keeps the name that it has with the usual data.
    name: str
    #: Takes the data that the op's domain would have given, and returns an array of its dtype and shape.
    make: Callable[[Generator, Array], Array] = field(compare=False)


def drawn(name: str, domain: Domain) -> Data:
    return Data(name, lambda rng, usual: domain(rng, TensorType(usual.dtype, usual.shape)))


def uniform(low: float, high: float) -> Data:
    return drawn(f"from_{label(low)}_to_{label(high)}", between(low, high))


TIES = drawn("ties", with_ties)


def _extreme(name: str, dtype: DType) -> float:
    if dtype == BOOL:
        return name == "largest"
    if not dtypes.is_integral(dtype):
        return float(getattr(dtypes.finfo(dtype), {"largest": "max", "lowest": "min", "smallest": "tiny"}[name]))
    return {"largest": dtypes.limits_of(dtype)[1], "lowest": dtypes.limits_of(dtype)[0], "smallest": 1}[name]


def _resolved(values: tuple[float | str, ...], dtype: DType) -> Array:
    return dtypes.array_of([_extreme(value, dtype) if isinstance(value, str) else value for value in values], dtype)


def repeating(*values: float | str) -> Data:
    """The values, over and over. A value may be "largest", "lowest" or "smallest" (the least positive normal)."""
    name = ("all_" if len(values) == 1 else "of_") + "_".join(map(label, values))
    return Data(name, lambda _, usual: np.resize(_resolved(values, usual.dtype), usual.shape))


def planted(value: float | str, place: str) -> Data:
    """The usual data, with one element replaced: the "first", the "last" or one "inside"."""

    def make(_: Generator, usual: Array) -> Array:
        data = usual.copy()
        index = {"first": 0, "inside": data.size * 5 // 8, "last": -1}[place]
        data.flat[index] = _resolved((value,), usual.dtype)[0]
        return data

    return Data(f"{label(value)}_{place}", make)


def everywhere(value: float | str) -> list[Data]:
    """`planted` in each place."""
    return [planted(value, place) for place in ("first", "inside", "last")]


def once_a_lane(value: float | str, axis: int, rest: float | None = None) -> Data:
    """A lane is a 1-D slice along `axis`. Each holds the value once, further along from the first lane to the last.

    With as many lanes as a lane is long, every position decides a result. The other elements are `rest`, or as usual.
    """

    def make(_: Generator, usual: Array) -> Array:
        data = usual if rest is None else np.full_like(usual, rest)
        *lanes, length = np.moveaxis(usual, axis, -1).shape
        places = np.linspace(length - 1, 0, math.prod(lanes)).round()[::-1].reshape(*lanes, 1)
        return np.where(np.moveaxis(np.arange(length) == places, -1, axis), _resolved((value,), usual.dtype)[0], data)

    return Data(f"{label(value)}_once_a_lane", make)


def _neighbours(rng: Generator, usual: Array) -> Array:
    bits = np.dtype(f"uint{8 * usual.itemsize}")
    steps = (rng.permutation(usual.size) % 2 ** (8 * usual.itemsize - 4)).astype(bits)
    top = _resolved((1.5 if dtypes.is_float(usual.dtype) else "largest",), usual.dtype)
    return np.asarray((top.view(bits) - steps).view(usual.dtype).reshape(usual.shape))


#: Consecutive numbers of the dtype, shuffled. In any narrower type, many of them are equal.
NEIGHBOURS = Data("neighbours", _neighbours)

_SPECIAL_COUNT = 32


@functools.cache
def special_values(dtype: DType) -> Array:
    if dtypes.is_complex(dtype):
        return dtypes.join_parts(parts := special_values(dtypes.part_dtype(dtype)), np.roll(parts, 5))
    if dtypes.is_integral(dtype):
        bits = dtypes.bit_width(dtype)
        top, half = 2 ** (bits - 1), 2 ** (bits // 2)
        small = [0, 1, -1, 2, -2, 3, -3, 7, -7, 10, bits - 1, bits, bits + 1, 64, 65, 100]
        edges = [top, top + 1, top - 1, top - 2, top // 2, half, half - 1, -half]
        past_narrower_types = [255, 256, 2**24 + 1, 2**31, 2**32, 2**32 + 1, 2**53 + 1, -(2**40) - 3]
        return dtypes.array_of(small + edges + past_narrower_types, dtype)
    info = dtypes.finfo(dtype)
    eps, whole = float(info.eps), 2.0**info.nmant
    both_signs = [0.0, 1, np.inf, float(info.max), float(info.tiny), 0.5, 1.5, 2.5, 2, 3, 100]
    next_to_steps = [1 + eps, 1 - eps / 2, 0.5 - eps / 4, whole - 0.5, whole + 1, -whole - 1]
    others = [np.nan, float(info.smallest_subnormal), 2 * float(info.max) ** 0.5, 0.1]
    return dtypes.array_of([sign * v for v in both_signs for sign in (1, -1)] + next_to_steps + others, dtype)


#: The 32 special values of the dtype, over and over.
SPECIALS = Data("specials", lambda _, usual: np.resize(special_values(usual.dtype), usual.shape))

#: Each special value 32 times. Beside `SPECIALS`, 1024 elements hold every pair.
CROSS_SPECIALS = Data(
    "cross_specials",
    lambda _, usual: np.resize(special_values(usual.dtype).repeat(_SPECIAL_COUNT), usual.shape),
)


def sprinkled(share: float) -> Data:
    """The usual data, with special values in that share of the elements."""

    def make(rng: Generator, usual: Array) -> Array:
        specials = special_values(usual.dtype)[rng.integers(_SPECIAL_COUNT, size=usual.shape)]
        return np.where(rng.random(usual.shape) < share, specials, usual)

    return Data(f"specials_{round(100 * share)}_percent", make)


def _hard_floats(rng: Generator, dtype: DType, count: int) -> Array:
    """Every exponent in turn, and densely the places where implementations change formula or overflow."""
    info, n = dtypes.finfo(dtype), count // 12 + 1
    nudge = 1 + rng.uniform(-1, 1, n) * np.exp2(-rng.uniform(1, info.nmant, n))
    edges = [np.log(float(info.max)), np.log(float(info.max)) + np.log(2), np.log(float(info.tiny))]
    magnitudes = [
        np.ldexp(rng.uniform(1, 2, 3 * n), np.resize(np.arange(info.minexp, info.maxexp), 3 * n)),
        np.exp2(rng.uniform(-14, 14, 2 * n)),
        rng.uniform(0, 1, 2 * n),
        rng.uniform(1, 12, n),
        rng.uniform(0, edges[1], n),
        rng.choice([1, 1, *edges], n) * nudge,
        rng.integers(1, 64, n) * (np.pi / 2) * nudge,
        np.floor(np.exp2(rng.uniform(0, info.nmant + 2, n))) / 2,
    ]
    chosen = rng.permutation(np.concatenate(magnitudes))[:count]
    return dtypes.array_of(chosen * rng.choice([-1, 1], count), dtype)


def _scattered(rng: Generator, usual: Array) -> Array:
    if dtypes.is_complex(usual.dtype):
        return dtypes.join_parts(_scattered(rng, usual.real), _scattered(rng, usual.imag))
    if dtypes.is_float(usual.dtype):
        data = _hard_floats(rng, usual.dtype, usual.size)
    else:
        data = ordinary(rng, TensorType(usual.dtype, (usual.size,)))
    # A kernel treats its first and last elements apart from the rest.
    specials = special_values(usual.dtype)
    if dtypes.is_float(usual.dtype):
        # Subnormals have faults of their own, which would hide others here.
        specials = specials[specials != dtypes.finfo(usual.dtype).smallest_subnormal]
    ends = min(len(specials), usual.size // 2)
    data[:ends] = rng.permutation(specials)[:ends]
    data[data.size - ends :] = rng.permutation(specials)[:ends]
    return data.reshape(usual.shape)


def _every_pattern(dtype: DType) -> Array:
    return np.arange(2 ** dtypes.bit_width(dtype)).astype(f"uint{8 * dtype.itemsize}").view(dtype)


def _sweep(rng: Generator, usual: Array) -> Array:
    if usual.dtype == BOOL or usual.itemsize > 2:
        return _scattered(rng, usual)
    return np.resize(_every_pattern(usual.dtype), usual.shape)


def _cross_sweep(rng: Generator, usual: Array) -> Array:
    if usual.dtype == BOOL or usual.itemsize > 1:
        return _scattered(rng, usual)
    return np.resize(_every_pattern(usual.dtype).repeat(2 ** dtypes.bit_width(usual.dtype)), usual.shape)


#: Numbers of every magnitude, with the special values at both ends.
SCATTERED = Data("scattered", _scattered)

#: Every bit pattern of a dtype of up to 16 bits, given 65536 elements; `SCATTERED` for wider ones.
SWEEP = Data("sweep", _sweep)

#: Beside `SWEEP`, every pair of a dtype of up to 8 bits; `SCATTERED` for wider dtypes.
CROSS_SWEEP = Data("cross_sweep", _cross_sweep)


def cancelling(axis: int = -1) -> Data:
    """Whole numbers, none 0, whose sum along `axis` is small and not 0: every order of adding them is exact."""

    def make(rng: Generator, usual: Array) -> Array:
        *rows, length = np.moveaxis(usual, axis, -1).shape
        pairs = rng.integers(1, 3, (*rows, max(0, length - 15) // 2))
        rest = rng.integers(1, 8, (*rows, length - 2 * pairs.shape[-1]))
        terms = rng.permuted(np.concatenate([pairs, -pairs, rest], -1), axis=-1)
        return np.moveaxis(terms, -1, axis).astype(usual.dtype, order="C")

    return Data("cancelling" if axis == -1 else f"cancelling_{label(axis)}", make)
