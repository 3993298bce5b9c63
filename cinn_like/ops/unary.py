"""Ops of one operand and no attribute.

Complex functions take their principal value. On a branch cut the result is unspecified, except that a logarithm or
a root of a negative number whose imaginary part is +0 is that from above.
"""

from typing import Any

import numpy as np

from cinn_like.ir import FusionClass, TensorType, Variable
from cinn_like.ir.dtypes import (
    ALL,
    BITS,
    BOOL,
    COMPLEX,
    EVERY,
    FLOATS,
    INTEGERS,
    NUMBERS,
    SMALL_INTEGERS,
    SMALL_NUMBERS,
    Array,
    DTypes,
    is_integral,
    part_dtype,
)
from ._builder import Builder, RuleToMethod, op
from ._definition import OnGpu
from ._domains import Domain, between, ordinary, positive, with_ties, with_zeros
from ._draw import draw_alike


def unary(dtypes: DTypes, domain: Domain = ordinary, **traits: Any) -> RuleToMethod:
    return op(FusionClass.ElementWise, dtypes=dtypes, draw=draw_alike("x"), domains={"x": domain}, **traits)


def _some_not_finite(rng: np.random.Generator, x: TensorType) -> Array:
    data = ordinary(rng, x)
    if is_integral(x.dtype):
        return data
    not_finite = np.asarray(rng.choice([np.nan, np.inf, -np.inf], x.shape)).astype(x.dtype)
    return np.where(rng.random(x.shape) < 0.5, not_finite, data)


def _for_gelu(rng: np.random.Generator, x: TensorType) -> Array:
    """Far below 0 the result is smaller than its allowance, so a tensor of a few elements must not lie only there."""
    return (between(-1, 3) if x.size < 16 else ordinary)(rng, x)


class UnaryOps(Builder):
    @unary(FLOATS + COMPLEX, regroups=True, on_gpu=OnGpu.ONE_INSTRUCTION)
    def exp(self, x: Variable) -> TensorType:
        """e to the power x."""
        return x.type

    @unary(FLOATS + COMPLEX, positive, on_gpu=OnGpu.ONE_INSTRUCTION)
    def log(self, x: Variable) -> TensorType:
        """Natural logarithm: -inf at 0, NaN below."""
        return x.type

    @unary(FLOATS, positive)
    def log2(self, x: Variable) -> TensorType:
        """Logarithm to base 2."""
        return x.type

    @unary(FLOATS, positive)
    def log10(self, x: Variable) -> TensorType:
        """Logarithm to base 10."""
        return x.type

    @unary(FLOATS + COMPLEX, positive, regroups=True, infinite_slope_at=(0,), on_gpu=OnGpu.ONE_INSTRUCTION)
    def sqrt(self, x: Variable) -> TensorType:
        """Square root; NaN below 0."""
        return x.type

    @unary(FLOATS + COMPLEX, positive, on_gpu=OnGpu.ONE_INSTRUCTION)
    def rsqrt(self, x: Variable) -> TensorType:
        """1 / sqrt(x)."""
        return x.type

    @unary(FLOATS, infinite_slope_at=(0,))
    def cbrt(self, x: Variable) -> TensorType:
        """Real cube root, so negative for negative x."""
        return x.type

    @unary(FLOATS + COMPLEX, regroups=True)
    def reciprocal(self, x: Variable) -> TensorType:
        """1 / x."""
        return x.type

    @unary(FLOATS)
    def erf(self, x: Variable) -> TensorType:
        """The error function."""
        return x.type

    @unary(FLOATS + COMPLEX)
    def sin(self, x: Variable) -> TensorType:
        """Sine of radians."""
        return x.type

    @unary(FLOATS + COMPLEX)
    def cos(self, x: Variable) -> TensorType:
        """Cosine of radians."""
        return x.type

    @unary(FLOATS + COMPLEX)
    def tan(self, x: Variable) -> TensorType:
        """Tangent of radians."""
        return x.type

    @unary(FLOATS + COMPLEX, between(-1, 1), infinite_slope_at=(-1, 1))
    def asin(self, x: Variable) -> TensorType:
        """Inverse sine; NaN outside [-1, 1]."""
        return x.type

    @unary(FLOATS + COMPLEX, between(-1, 1), infinite_slope_at=(-1, 1))
    def acos(self, x: Variable) -> TensorType:
        """Inverse cosine; NaN outside [-1, 1]."""
        return x.type

    @unary(FLOATS + COMPLEX)
    def atan(self, x: Variable) -> TensorType:
        """Inverse tangent."""
        return x.type

    @unary(FLOATS + COMPLEX)
    def sinh(self, x: Variable) -> TensorType:
        """Hyperbolic sine."""
        return x.type

    @unary(FLOATS + COMPLEX)
    def cosh(self, x: Variable) -> TensorType:
        """Hyperbolic cosine."""
        return x.type

    @unary(FLOATS + COMPLEX, on_gpu=OnGpu.ONE_INSTRUCTION)
    def tanh(self, x: Variable) -> TensorType:
        """Hyperbolic tangent."""
        return x.type

    @unary(FLOATS + COMPLEX)
    def asinh(self, x: Variable) -> TensorType:
        """Inverse hyperbolic sine."""
        return x.type

    @unary(FLOATS + COMPLEX, between(1, 9), infinite_slope_at=(1,))
    def acosh(self, x: Variable) -> TensorType:
        """Inverse hyperbolic cosine; NaN below 1."""
        return x.type

    @unary(FLOATS + COMPLEX, between(-1, 1))
    def atanh(self, x: Variable) -> TensorType:
        """Inverse hyperbolic tangent: infinite at -1 and 1, NaN beyond."""
        return x.type

    @unary(FLOATS)
    def sigmoid(self, x: Variable) -> TensorType:
        """1 / (1 + exp(-x)); 0 or 1 at large magnitudes, never NaN."""
        return x.type

    @unary(FLOATS, _for_gelu)
    def gelu(self, x: Variable) -> TensorType:
        """x/2 * (1 + erf(x / sqrt(2))): the exact form, not the tanh approximation."""
        return x.type

    @unary(NUMBERS)
    def relu(self, x: Variable) -> TensorType:
        """max(x, 0). NaN stays NaN."""
        return x.type

    @unary(NUMBERS)
    def floor(self, x: Variable) -> TensorType:
        """Rounds towards -inf. Integers pass through."""
        return x.type

    @unary(NUMBERS)
    def ceil(self, x: Variable) -> TensorType:
        """Rounds towards +inf. Integers pass through."""
        return x.type

    @unary(NUMBERS)
    def trunc(self, x: Variable) -> TensorType:
        """Rounds towards zero. Integers pass through."""
        return x.type

    @unary(NUMBERS)
    def round(self, x: Variable) -> TensorType:
        """Rounds to the nearest whole number, ties to even. Integers pass through."""
        return x.type

    @unary(NUMBERS + COMPLEX + SMALL_NUMBERS, is_plain=True, on_gpu=OnGpu.ONE_INSTRUCTION, never_rounds=True)
    def abs(self, x: Variable) -> TensorType:
        """Magnitude. The lowest signed integer wraps to itself. That of a complex number is real."""
        return TensorType(part_dtype(x.dtype), x.shape)

    @unary(NUMBERS + COMPLEX + SMALL_NUMBERS, is_plain=True, on_gpu=OnGpu.ONE_INSTRUCTION, never_rounds=True)
    def negative(self, x: Variable) -> TensorType:
        """-x. Integers wrap, unsigned ones too."""
        return x.type

    @unary(NUMBERS + COMPLEX, with_ties)
    def sign(self, x: Variable) -> TensorType:
        """-1, 0 or 1; NaN for NaN. For a complex x, x / abs(x)."""
        return x.type

    @unary(EVERY, never_rounds=True)
    def identity(self, x: Variable) -> TensorType:
        """x itself."""
        return x.type

    @unary(NUMBERS, _some_not_finite)
    def is_nan(self, x: Variable) -> TensorType:
        """Whether x is NaN."""
        return TensorType(BOOL, x.shape)

    @unary(NUMBERS, _some_not_finite)
    def is_inf(self, x: Variable) -> TensorType:
        """Whether x is +inf or -inf."""
        return TensorType(BOOL, x.shape)

    @unary(NUMBERS, _some_not_finite)
    def is_finite(self, x: Variable) -> TensorType:
        """Whether x is neither NaN nor infinite, as integers always are."""
        return TensorType(BOOL, x.shape)

    @unary(ALL, with_zeros(0.5))
    def logical_not(self, x: Variable) -> TensorType:
        """x == 0, so False for NaN."""
        return TensorType(BOOL, x.shape)

    @unary(BITS + SMALL_INTEGERS)
    def bitwise_not(self, x: Variable) -> TensorType:
        """Flips every bit; on bool, logical not."""
        return x.type

    @unary(INTEGERS)
    def clz(self, x: Variable) -> TensorType:
        """Leading zero bits, in two's complement at the dtype's width."""
        return x.type

    @unary(INTEGERS)
    def popc(self, x: Variable) -> TensorType:
        """One bits, in two's complement at the dtype's width."""
        return x.type
