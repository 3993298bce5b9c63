"""Ops that make complex numbers, take them apart, and transform them."""

from collections.abc import Sequence

import jax
from jax import lax

from ..functions import lower_to, lowering

lower_to(lax.complex, lax.real, lax.imag, lax.conj)


@lowering("fft")
def _fft(x: jax.Array, fft_type: str, lengths: Sequence[int]) -> jax.Array:
    result: jax.Array = lax.fft(x, lax.FftType[fft_type], lengths)
    return result
