"""Faults in ops on complex numbers, and in Fourier transforms."""

import math
from collections.abc import Callable
from math import inf, nan
from typing import Any

import jax.numpy as jnp
from jax import lax

from benchmarks.power._fault import Example, Kind, Mutation, Site, Target, Trigger
from benchmarks.power._mutations import SWAPS_LANES, computes, off, on_operand, on_result
from benchmarks.power._triggers import SPECIAL, at, attribute, constant, large, only, past, shaped
from benchmarks.power._witnesses import values
from cinn_like.ir.dtypes import COMPLEX

_COMPLEX = Trigger(Kind.DTYPE, "of complex numbers", lambda s: s.x.dtype in COMPLEX, Example("complex64"))


def _where(words: str, mask: Callable[[Any], Any], *numbers: complex, operand: int = 0) -> Trigger:
    """The elements at which the operand is in a part of the plane, as the numbers are."""
    example = Example(data={operand: values(*numbers)})
    return Trigger(Kind.INTERVAL, words, example=example, masks=(lambda s: mask(s.operands[operand]),))


def _norm(z: Any) -> Any:
    return z.real * z.real + z.imag * z.imag


def _textbook_quotient(x: Any, y: Any) -> Any:
    product = x * jnp.conj(y)
    return lax.complex(product.real / _norm(y), product.imag / _norm(y))


def _in_complex64(z: Any) -> Any:
    if z.dtype not in COMPLEX:
        return lax.reduce_precision(z, 11, 23)
    return lax.complex(*(lax.reduce_precision(part, 11, 23) for part in (z.real, z.imag)))


_PARTS = [
    *Target("complex", "complex", "real imag").faults(
        (computes("is x + i * y", lambda _, y: lax.complex(jnp.full_like(y, nan), y)), at(None, inf)),
    ),
    *Target("real", "real").faults((SWAPS_LANES, past(4096))),
    *Target("imag", "imag").faults(
        (on_operand("keeps 23 mantissa bits", _in_complex64), constant(0) & only("complex128"))
    ),
    *Target("conj", "conj").faults(
        (
            computes("subtracts from 0", lambda z: lax.complex(z.real, jnp.where(z.imag == 0, 0, -z.imag))),
            SPECIAL.given(values(1 + 0j)),
        ),
    ),
]

_ARITHMETIC = [
    *Target("multiply", "mul", "x y").faults(
        (on_operand("keeps 23 mantissa bits", _in_complex64, 1), constant(1) & only("complex128"))
    ),
    *Target("divide", "div", "x y").faults(
        (
            computes("squares y, which overflows", _textbook_quotient),
            _where("for |y| over 1e19", lambda z: abs(z) > 1e19, 3e20 + 4e20j, operand=1) & only("complex64"),
        ),
    ),
    *Target("abs", "abs").faults(
        (
            computes("squares x, which underflows", lambda z: jnp.sqrt(_norm(z))),
            _where("for |x| below 1e-19", lambda z: abs(z) < 1e-19, 3e-25 + 4e-25j) & only("complex64"),
        ),
    ),
    *Target("sqrt", "sqrt").faults(
        (
            on_result("takes the other side of its cut", jnp.conj),
            _where("just below the negative axis", lambda z: (z.imag < 0) & (z.imag > 1e-4 * z.real), -4 - 1e-5j)
            & _COMPLEX,
        ),
    ),
    *Target("log1p", "log1p").faults(
        (
            computes("adds 1 first", lambda z: jnp.log(1 + z)),
            _where("for |x| below 0.001", lambda z: abs(z) < 1e-3, 1e-5 + 2e-5j) & _COMPLEX,
        ),
    ),
    *Target("tanh", "tanh").faults(
        (
            computes("is sinh over cosh", lambda z: jnp.sinh(z) / jnp.cosh(z)),
            _where("for real parts beyond 80", lambda z: abs(z.real) > 80, 100 + 1j) & _COMPLEX,
        ),
    ),
    *Target("exp", "exp").faults((off(64), only("complex128"))),
    *Target("equal", "eq", "x y").faults(
        (
            computes("compares only the real parts", lambda x, y: x.real == y.real),
            _COMPLEX.given(values(1 + 2j), values(1 + 3j)),
        ),
    ),
]


def _is(site: Site, fft_type: str) -> bool:
    return bool(site["fft_type"] == lax.FftType[fft_type])


def _has_large_prime_factor(site: Site) -> bool:
    length = site["fft_lengths"][-1]
    return any(length % p == 0 and all(p % q for q in range(2, math.isqrt(p) + 1)) for p in range(17, length + 1))


_FFT = Target("fft", "fft", "x", (3, 8), fft_type="FFT", lengths=(8,)).faults(
    (
        Mutation("divides by the last two lengths only", lambda s: s.clean() * s["fft_lengths"][0]),
        attribute(
            "an inverse has 3 axes",
            lambda s: len(s["fft_lengths"]) == 3 and (_is(s, "IFFT") or _is(s, "IRFFT")),
            (2, 3, 4),
            fft_type="IFFT",
            lengths=(2, 3, 4),
        )
        & _COMPLEX,
    ),
    (
        on_operand("takes the last frequency for real", lambda z: z.at[..., -1].set(z[..., -1].real)),
        shaped(
            "IRFFT has an odd length",
            lambda s: _is(s, "IRFFT") and s["fft_lengths"][-1] % 2,
            (3, 5),
            fft_type="IRFFT",
            lengths=(9,),
        )
        & _COMPLEX,
    ),
    (
        on_result("keeps 23 mantissa bits", _in_complex64),
        shaped("the length has a prime factor over 13", _has_large_prime_factor, (3, 17), lengths=(17,))
        & only("complex128"),
    ),
    (
        off(1024),
        large("the length is over 1024", lambda s: s["fft_lengths"][-1] > 1024, (2048,), lengths=(2048,)) & _COMPLEX,
    ),
)

FAULTS = [*_PARTS, *_ARITHMETIC, *_FFT]
