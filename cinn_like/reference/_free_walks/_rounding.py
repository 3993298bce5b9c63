"""How each walk rounds.

A walk's error is a function of the value, as a backend's is, and the result is a number of its dtype. So an iteration
can come to rest, and what is computed twice comes out the same.
"""

import functools
import zlib
from dataclasses import dataclass
from typing import Any

import numpy as np

from cinn_like.ir.dtypes import DTYPES, Array, DType, finfo
from .._floats import round_to

MOST_WALKS = 64

#: How far one rounding reaches, in eps times the value. It errs by at most 1/2, and the rest is a margin.
LEAST_REACH = 0.75

#: The first walk rounds correctly. The second keeps excess precision, and so does not overflow.
NOMINAL, _UNROUNDED = 0, 1

#: These err the same way every time, by so much of an op's reach: the first two for all ops, and the others by op.
_BIASED, _BIAS = range(2, 8), 0.5

#: In these, two copies of one computation round differently, as they do if only one is fused. They are few and quiet,
#: since the checkpointed gradient of a solver counts on its copies to take the same steps.
_IS_DIFFERING = np.isin(np.arange(MOST_WALKS), range(8, 12))

#: How a solver behaves depends on how much noise it meets, so the other walks have from 1/8 to 2 times an op's reach.
#: The louder ones take the decisions that a right backend seldom takes. Any first few span the whole scale.
_LOUDNESS = np.array([0, 0, *[1 / 4] * 10, *(2 * 16 ** -(np.arange(MOST_WALKS - 12) * 0.618034 % 1))])

_MULTIPLIERS = np.random.default_rng(0).integers(2**64, size=MOST_WALKS, dtype=np.uint64) | np.uint64(1)
_MIXER, _HALF = np.uint64(0xD6E8FEB86659FD93), np.uint64(32)


@dataclass(frozen=True, eq=False)
class Walks:
    """Those that are at the same place in the program."""

    numbers: Array

    def __len__(self) -> int:
        return len(self.numbers)

    def of(self, chosen: Array | slice) -> "Walks":
        return Walks(self.numbers[chosen])

    @functools.cached_property
    def is_unrounded(self) -> Array:
        return np.asarray(self.numbers == _UNROUNDED)[:, None]


class Rounding:
    """Of the real results of one node. `salt` tells that node from others."""

    def __init__(self, op: str, dtype: DType, salt: int) -> None:
        self._dtype, self._salt = dtype, np.uint64(salt << 32)
        self._tiny = float(finfo(dtype).tiny) if DTYPES[dtype].may_flush else 0.0
        self._biases = _biases_of(op)
        self._walks: Walks | None = None

    def __call__(self, walks: Walks, value: Array, reach: Array, bias: Any = None) -> Array:
        """Wide `value`, moved by noise and rounded. `bias` takes the place of `reach` in the biased walks' bias."""
        shape = (len(walks), *value.shape[1:])
        value, reach = value.reshape(len(value), -1), reach.reshape(len(reach), -1)
        if walks is not self._walks or self._places.shape[1] != value.shape[1]:
            self._prepare(walks, value.shape[1])
        bits = (value.astype(np.float64, copy=False).view(np.uint64) ^ self._places) * _MIXER
        bits ^= bits >> _HALF
        bits *= self._multipliers
        errors = bits.view(np.int64) * self._loudness * reach
        errors += self._bias * np.copysign(reach if bias is None else bias.reshape(reach.shape), value)
        noisy = np.where(abs(errors) > 0, value + errors, value)  # which keeps an infinity, and the sign of a zero
        result = round_to(noisy, self._dtype).astype(value.dtype)
        result *= abs(result) >= self._flushed_below
        return np.where(walks.is_unrounded, value, result).reshape(shape)

    def _prepare(self, walks: Walks, size: int) -> None:
        numbers, self._walks = walks.numbers[:, None], walks
        # Equal values may round alike wherever they stand. In the odd walks, each place has its own way.
        places = np.arange(size, dtype=np.uint64) * (numbers % 2 == 1) + self._salt * _IS_DIFFERING[numbers]
        self._places = ~places * _MIXER
        self._multipliers, self._bias = _MULTIPLIERS[numbers], self._biases[numbers]
        self._loudness = _LOUDNESS[numbers] * 2.0**-63
        self._flushed_below = np.where(numbers % 4 >= 2, self._tiny, 0)


@functools.cache
def _biases_of(op: str) -> Array:
    """Outwards, inwards, and then by the op's name, in case the biases of different ops cancel."""
    biases, name = np.zeros(MOST_WALKS), zlib.crc32(op.encode())
    biases[_BIASED] = [_BIAS, -_BIAS, *(_BIAS * (-1) ** (name >> bit) for bit in range(len(_BIASED) - 2))]
    return biases
