"""Reads what a driver gives for a module's results. This needs only NumPy, since a reproducer holds a copy of it."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np


def results_of(answers: Any, declared: Sequence[tuple[Any, Sequence[int]]]) -> list[np.ndarray[Any, Any]]:
    """`declared` has the dtype and shape of each result. Too many or too few answers stay so, to be found wrong."""
    if not isinstance(answers, list | tuple):
        raise TypeError(f"the results must come as a list, not as a {type(answers).__name__}")
    results = [
        as_result(answer, np.dtype(dtype), shape) for answer, (dtype, shape) in zip(answers, declared, strict=False)
    ]
    return [*results, *map(np.asarray, answers[len(results) :])]


def as_result(answer: Any, dtype: np.dtype[Any], shape: Sequence[int]) -> np.ndarray[Any, Any]:
    """An array stays as it is. Bytes are read as the declared type, or as near to it as their number allows."""
    if not isinstance(answer, bytes | bytearray | memoryview):
        return np.asarray(answer)
    data = bytes(answer)
    flat = np.frombuffer(data, np.dtype("uint8") if len(data) % dtype.itemsize else dtype)
    return flat.reshape(shape) if flat.size == math.prod(shape) else flat
