"""Arrays as text: as numbers that one can read where that is short, and packed where it is not."""

import base64
import math
import zlib
from dataclasses import dataclass
from typing import Any

import numpy as np

from ._errors import require
from ._graph import Shape
from .dtypes import Array, DType, bits_of, is_integral

_MOST_LISTED, _LONGEST_CYCLE, _MOST_EXCEPTIONS = 200, 8, 16


@dataclass(frozen=True)
class Pattern:
    """`values` are repeated to fill the array in row-major order, except at the flat positions in `but`."""

    values: list[Any]
    but: dict[int, Any]

    def filled(self, dtype: DType, shape: Shape) -> Array:
        array = np.resize(np.array(self.values, dtype), shape)
        array.flat[list(self.but)] = np.array(list(self.but.values()), dtype)
        return array


def pattern_of(array: Array) -> Pattern | None:
    """A short pattern that gives the very bits of a real array, if there is one."""
    flat = array.reshape(-1)
    pattern = _cycle(flat)
    if pattern is None and flat.size <= _MOST_LISTED:
        pattern = Pattern(_numbers(flat), {})
    # No literal gives the payload of a NaN.
    return pattern if pattern and pattern.filled(array.dtype, array.shape).tobytes() == array.tobytes() else None


def _cycle(flat: Array) -> Pattern | None:
    bits = bits_of(flat)
    for period in range(1, min(_LONGEST_CYCLE, flat.size // 2) + 1):
        rows = bits[: flat.size - flat.size % period].reshape(-1, period)[: 2 * _MOST_EXCEPTIONS + 1]
        usual = np.sort(rows, axis=0)[len(rows) // 2]
        odd = np.flatnonzero(np.tile(usual, flat.size // period + 1)[: flat.size] != bits)
        if odd.size <= min(_MOST_EXCEPTIONS, flat.size // 8):
            return Pattern(_numbers(usual.view(flat.dtype)), dict(zip(odd.tolist(), _numbers(flat[odd]), strict=True)))
    return None


def _numbers(flat: Array) -> list[Any]:
    """A float has no more digits than its dtype needs."""
    if is_integral(flat.dtype):
        return list(flat.tolist())
    return [math.copysign(float(str(x)), -1 if np.signbit(x) else 1) for x in flat]


def spelled(number: Any) -> str:
    return "-nan" if number != number and math.copysign(1, number) < 0 else str(number)


def packed(array: Array) -> str:
    return base64.b64encode(zlib.compress(array.tobytes())).decode()


def unpacked(text: str, dtype: DType, shape: Shape) -> Array:
    """Inflates no more than the array has room for, however much the text holds."""
    size, stream = math.prod(shape) * dtype.itemsize, zlib.decompressobj()
    data = stream.decompress(base64.b64decode(text), size + 1)
    require(len(data) == size and stream.eof, f"the packed data must be {size} bytes")
    return np.frombuffer(data, dtype).reshape(shape).copy()
