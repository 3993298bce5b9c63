"""Stands in for a backend's rounding errors. docs/numerics.md explains the method."""

import zlib

import numpy as np

from cinn_like.ir.dtypes import Array, finfo
from ._bounded import Bounded

#: In eps times the value. One rounding errs by at most 1/2, and the rest is a margin, since 16 walks are few.
_LEAST_REACH = 0.75

#: One walk with this bias is enough to put a bias of the whole reach within 8 standard deviations of the mean.
_BIAS = 0.5


def reach_of(own: Bounded) -> Array:
    """How far one op may move each float. `own` is its result for operands that have single values.

    Those operands may happen to need no rounding where a backend's do, so the reach has a floor.
    """
    info = finfo(own.dtype)
    size = np.maximum(abs(own.wide), float(info.tiny) * (own.wide != 0))
    reach = np.maximum(own.radius, _LEAST_REACH * float(info.eps) * size)
    return np.where(np.isfinite(reach), reach, 0)


class Noise:
    """For each element of the result of one op: uniform on [-1, 1], and in two of the walks with a bias."""

    def __init__(self, op: str, values: Array, rng: np.random.Generator) -> None:
        self._rng = rng
        # An op can err the same way every time, as x * (1/c) does for x / c, so that errors add up over a loop.
        # The second walk's sign depends on the op, in case the biases of different ops cancel in the first.
        outwards = _BIAS * np.sign(values)
        self._biases = {0: outwards, 1: outwards * (-1) ** zlib.crc32(op.encode())}
        bits = values.astype(np.float64).reshape(-1).view(np.uint64)
        positions = np.arange(bits.size, dtype=np.uint64) + rng.integers(2**62, dtype=np.uint64)
        self._keys = _scrambled(bits), _scrambled(positions)
        self._shape = values.shape

    def draw(self, walk: int) -> Array:
        """Equal values may round alike, so that their errors add up. They get equal noise in even walks alone."""
        hashed = self._keys[walk % 2] * (self._rng.integers(2**32, dtype=np.uint32) | 1)
        return np.asarray((hashed.view(np.int32) * 2.0**-31).reshape(self._shape) + self._biases.get(walk, 0))


def _scrambled(bits: Array) -> Array:
    """32 bits each, odd, so that a product with a random odd number is uniform."""
    for _ in range(2):
        bits = (bits ^ (bits >> 32)) * np.uint64(0xD6E8FEB86659FD93)
    return np.asarray((bits >> 32).astype(np.uint32) | 1)
