"""Ops that make complex numbers, take them apart, and transform them."""

from collections.abc import Sequence

import jax
from jax import lax

from ..functions import lowering

lowering("complex")(lambda real, imag: lax.complex(real, imag))
lowering("real")(lambda x: lax.real(x))
lowering("imag")(lambda x: lax.imag(x))
lowering("conj")(lambda x: lax.conj(x))


@lowering("fft")
def _fft(x: jax.Array, fft_type: str, lengths: Sequence[int]) -> jax.Array:
    result: jax.Array = lax.fft(x, lax.FftType[fft_type], lengths)
    return result
