"""From a tensor's values in the walks to its ranges."""

import numpy as np

from cinn_like.ir.dtypes import Array, DType, is_complex, is_integral, limits_of, part_dtype, split_parts
from .._bounded import Bounded, joined, rounded
from ._walked import Walked, unknown_in

#: A range reaches so many standard deviations from the walks' mean, and so many times as far as the furthest walk.
_DEVIATIONS, _BEYOND_THE_FURTHEST = 8, 2


def spanned(dtype: DType, x: Walked) -> Bounded:
    """Its value is that of the first walk."""
    return _spanned(dtype, x.array, np.asarray(unknown_in(x).any(0)))


def _spanned(dtype: DType, walks: Array, unknown: Array) -> Bounded:
    if is_complex(dtype):
        return joined(_spanned(part_dtype(dtype), split_parts(walks), unknown[..., None]))
    value = walks[0]
    agree = ((walks == value) | ((walks != walks) & (value != value))).all(0)
    numbers = walks.astype(np.float64) if is_integral(dtype) else walks
    mean = numbers.mean(0)
    distances = abs(numbers - mean)
    deviation = np.sqrt(np.square(distances).mean(0))
    radius = np.maximum(_DEVIATIONS * deviation, _BEYOND_THE_FURTHEST * distances.max(0))
    if not is_integral(dtype):
        low, high = (np.where(agree, value, end) for end in (mean - radius, mean + radius))
        return rounded(dtype, value, low, high, unknown | ~(agree | np.isfinite(radius)))
    lowest, highest = limits_of(dtype)
    ends = (np.clip(end, lowest, min(highest, 2**62)) for end in (np.floor(mean - radius), np.ceil(mean + radius)))
    low, high = (np.where(agree, value, end.astype(value.dtype)) for end in ends)
    return Bounded(value.astype(dtype), low, high, unknown | (~agree & (abs(mean) + radius > 2**52)))
