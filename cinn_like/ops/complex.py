"""Ops that make complex numbers, take them apart, and transform them.

The arithmetic and the functions of complex numbers are in the other families: each op there lists its dtypes.
"""

from typing import Literal

from cinn_like.ir import FusionClass, TensorType, Variable, require
from cinn_like.ir.dtypes import COMPLEX, WIDE_FLOATS, complex_dtype, is_complex, part_dtype
from ._arguments import Sizes
from ._builder import Builder, op
from ._definition import Arguments
from ._domains import terms
from ._draw import Draw, draw_alike
from .unary import unary

FftType = Literal["FFT", "IFFT", "RFFT", "IRFFT"]


def _draw_fft(d: Draw) -> Arguments:
    x = d.tensor(min_rank=1, min_size=1)
    lengths = list(x.shape[-d.integer(1, min(x.rank, 3)) :])
    fft_type = d.choice(("FFT", "IFFT", "IRFFT")) if is_complex(x.dtype) else "RFFT"
    if fft_type == "IRFFT" and lengths:
        lengths[-1] = max(2 * lengths[-1] - d.integer(1, 2), 1)
    return dict(x=x, fft_type=fft_type, lengths=lengths)


class ComplexOps(Builder):
    @op(FusionClass.ElementWise, dtypes=WIDE_FLOATS, draw=draw_alike("real", "imag"), never_rounds=True)
    def complex(self, real: Variable, imag: Variable) -> TensorType:
        """The complex number with these parts, which have one shape."""
        require(real.shape == imag.shape, "real and imag must have equal shapes")
        return TensorType(complex_dtype(real.dtype), real.shape)

    @unary(COMPLEX, never_rounds=True)
    def real(self, x: Variable) -> TensorType:
        """The real part."""
        return TensorType(part_dtype(x.dtype), x.shape)

    @unary(COMPLEX, never_rounds=True)
    def imag(self, x: Variable) -> TensorType:
        """The imaginary part."""
        return TensorType(part_dtype(x.dtype), x.shape)

    @unary(COMPLEX)
    def conj(self, x: Variable) -> TensorType:
        """x with its imaginary part negated."""
        return x.type

    @op(FusionClass.NonFusible, dtypes=COMPLEX + WIDE_FLOATS, draw=_draw_fft, domains={"x": terms}, sums=True)
    def fft(self, x: Variable, fft_type: FftType, lengths: Sizes) -> TensorType:
        """StableHLO's fft over the last one to three axes, of the sizes `lengths`. An inverse divides by their product.

        "RFFT" takes a real x, and keeps the first n // 2 + 1 of the n results along the last axis. "IRFFT" takes those,
        and gives the real tensor back.
        """
        require(1 <= len(lengths) <= min(x.rank, 3), "lengths must have 1 to 3 entries, and no more than x has axes")
        require(min(lengths) >= 1, "each of lengths must be at least 1")
        require(is_complex(x.dtype) != (fft_type == "RFFT"), 'x must be real for "RFFT", and complex for the others')
        batch, whole = x.shape[: -len(lengths)], tuple(lengths)
        half = (*whole[:-1], whole[-1] // 2 + 1)
        taken = half if fft_type == "IRFFT" else whole
        require(x.shape == batch + taken, f"the last axes of x must have the sizes {list(taken)}")
        dtype = part_dtype(x.dtype) if fft_type == "IRFFT" else complex_dtype(x.dtype)
        return TensorType(dtype, batch + (half if fft_type == "RFFT" else whole))
