"""Reads what a compiler's class gives for a result. This needs only NumPy, since a reproducer holds a copy of it."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np


def as_result(answer: Any, dtype: np.dtype[Any], shape: Sequence[int]) -> np.ndarray[Any, Any]:
    """An array stays as it is. Bytes are read as the declared type, or as near to it as their number allows."""
    if not isinstance(answer, bytes | bytearray | memoryview):
        return np.asarray(answer)
    data = bytes(answer)
    flat = np.frombuffer(data, np.dtype("uint8") if len(data) % dtype.itemsize else dtype)
    return flat.reshape(shape) if flat.size == math.prod(shape) else flat
