"""IEEE 754 in fractions, one value at a time. It shares nothing with the interpreter, nor uses NumPy.

A number is a `Fraction`. What that cannot be is a Python float: a zero, which has a sign, an infinity, or a NaN.
"""

import functools
import math
from dataclasses import dataclass
from fractions import Fraction


@dataclass(frozen=True, eq=False)
class Format:
    exponent_bits: int
    fraction_bits: int
    #: The bits of the largest number, in a format that has no infinity.
    last: int | None = None

    @functools.cached_property
    def bias(self):
        return (1 << self.exponent_bits - 1) - 1

    @functools.cached_property
    def sign(self):
        return 1 << self.exponent_bits + self.fraction_bits

    @functools.cached_property
    def least_normal(self):
        return 1 << self.fraction_bits

    @functools.cached_property
    def one(self):
        return self.bias << self.fraction_bits

    @functools.cached_property
    def infinity(self):
        return self.sign - self.least_normal

    @functools.cached_property
    def largest(self):
        return self.last or self.infinity - 1

    @functools.cached_property
    def nan(self):
        """The one that the manual calls canonical."""
        return self.sign - 1

    def is_nan(self, bits):
        return bits & ~self.sign > (self.last or self.infinity)

    def flushed(self, bits):
        return bits & self.sign if bits & ~self.sign < self.least_normal else bits

    def saturated(self, bits):
        return 0 if bits & self.sign or self.is_nan(bits) else min(bits, self.one)

    def rectified(self, bits):
        return 0 if bits & self.sign else bits

    def value(self, bits):
        return _value(self, bits)

    def bits(self, x, mode="rn", satfinite=False):
        """Of the float that x rounds to."""
        if isinstance(x, float):
            if math.isnan(x):
                return self.nan
            return self.sign * is_negative(x) | (0 if x == 0 else self.largest if satfinite else self.infinity)
        sign, above, below = x.numerator < 0, abs(x.numerator), x.denominator
        exponent = above.bit_length() - below.bit_length()
        exponent -= above << max(-exponent, 0) < below << max(exponent, 0)
        exponent = max(exponent, 1 - self.bias)
        shift = self.fraction_bits - exponent
        above, below = above << max(shift, 0), below << max(-shift, 0)
        whole, rest = divmod(above, below)
        away = mode == ("rm" if sign else "rp")
        if mode in ("rn", "rna"):
            whole += 2 * rest > below or (2 * rest == below and (mode == "rna" or whole % 2 == 1))
        else:
            whole += away and rest > 0
        magnitude = (exponent + self.bias - 1 << self.fraction_bits) + whole
        if magnitude > self.largest:
            magnitude = self.infinity if (away or mode in ("rn", "rna")) and not satfinite else self.largest
        return self.sign * sign | magnitude


FORMATS = {
    "f16": Format(5, 10),
    "bf16": Format(8, 7),
    "tf32": Format(8, 10),
    "f32": Format(8, 23),
    "f64": Format(11, 52),
    "e5m2": Format(5, 2),
    "e4m3": Format(4, 3, last=0x7E),
    "e2m1": Format(2, 1, last=0x7),
}


@functools.cache
def _value(of, bits):
    sign, (exponent, fraction) = -1 if bits & of.sign else 1, divmod(bits & ~of.sign, of.least_normal)
    if bits & ~of.sign > of.largest:
        return math.nan if of.is_nan(bits) else sign * math.inf
    whole = fraction + of.least_normal * (exponent > 0)
    return sign * whole * Fraction(2) ** (max(exponent, 1) - of.bias - of.fraction_bits) or sign * 0.0


def is_negative(x):
    return math.copysign(1, x) < 0 if isinstance(x, float) else x.numerator < 0


def _stand_in(x):
    """Beside a zero, an infinity or a NaN, only a number's sign matters."""
    return x if isinstance(x, float) else -1.0 if is_negative(x) else 1.0


def _are_numbers(*values):
    return not any(isinstance(x, float) for x in values)


def add(a, b, mode):
    if not math.isfinite(_stand_in(a) + _stand_in(b)):
        return _stand_in(a) + _stand_in(b)
    signs = is_negative(a), is_negative(b)
    return (a or 0) + (b or 0) or (-0.0 if all(signs) or (mode == "rm" and any(signs)) else 0.0)


def multiply(a, b):
    return a * b if _are_numbers(a, b) else _stand_in(a) * _stand_in(b)


def divide(a, b):
    return multiply(a, 1 / b if b else math.copysign(math.inf, b))


def root(a):
    """An irrational root gives a fraction far nearer to it than to any float, or to any tie."""
    if a < 0:
        return math.nan
    if not _are_numbers(a):
        return a
    scaled = a.numerator * a.denominator << 256
    whole = math.isqrt(scaled)
    return Fraction(2 * whole + (whole * whole < scaled), a.denominator << 129)
