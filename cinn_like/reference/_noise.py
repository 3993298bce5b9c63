"""Stands in for a backend's rounding errors. docs/numerics.md explains the method."""

import numpy as np

from cinn_like.ir.dtypes import Array, finfo
from ._bounded import Bounded

#: In eps times the value. One rounding errs by at most 1/2, and the rest is a margin, since 16 walks are few.
_LEAST_REACH = 0.75


def reach_of(own: Bounded) -> Array:
    """How far one op may move each float. `own` is its result for operands that have single values.

    Those operands may happen to need no rounding where a backend's do, so the reach has a floor.
    """
    info = finfo(own.dtype)
    size = np.maximum(abs(own.wide), float(info.tiny) * (own.wide != 0))
    reach = np.maximum(own.radius, _LEAST_REACH * float(info.eps) * size)
    return np.where(np.isfinite(reach), reach, 0)


class Noise:
    """Uniform on [-1, 1], for each element of one tensor."""

    def __init__(self, values: Array, rng: np.random.Generator) -> None:
        self._rng = rng
        bits = values.astype(np.float64).reshape(-1).view(np.uint64)
        self._keys = (
            _scrambled(bits),
            _scrambled(np.arange(bits.size, dtype=np.uint64) + rng.integers(2**62, dtype=np.uint64)),
        )
        self._shape = values.shape

    def draw(self, walk: int) -> Array:
        """Equal values may round alike, so that their errors add up, or not. Every other walk takes each view."""
        hashed = self._keys[walk % 2] * (self._rng.integers(2**32, dtype=np.uint32) | 1)
        return (hashed.view(np.int32) * 2.0**-31).reshape(self._shape)


def _scrambled(bits: Array) -> Array:
    """32 bits each, odd, so that a product with a random odd number is uniform."""
    for _ in range(2):
        bits = (bits ^ (bits >> 32)) * np.uint64(0xD6E8FEB86659FD93)
    return np.asarray((bits >> 32).astype(np.uint32) | 1)
