"""The instructions that are only approximate. Each result errs as far as the PTX manual allows.

Its direction is a hash of the operands and the seed. So an instruction is a function, as on a GPU, and one run meets
both directions. A result that is a power of two stays exact, since NVIDIA's own math library relies on that.
"""

import functools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .._operands import Operands
from .._rounding import Exact, canonical, flushed, largest_of, rounded
from .._table import Form, computes, for_each_half, performs
from .._threads import Step, Threads
from .._types import Array, Type, bits_of

#: An odd number near 2**64 over the golden ratio, whose products spread any change over the high bits.
_MIXER = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class Error:
    """The most that the manual allows. A bound may be a function of the last operand."""

    #: Counted in floats, from the correctly rounded result.
    ulps: int = 0
    relative: float | Callable[[Array], Array] = 0
    absolute: float | Callable[[Array], Array] = 0
    #: No result has a greater magnitude.
    ceiling: float = np.inf

    def allowed(self, operand: Array, exact: Array) -> Array:
        relative, absolute = (x(operand) if callable(x) else x for x in (self.relative, self.absolute))
        return absolute + relative * abs(exact)


def _approximates(name: str, types: str, function: Callable[..., Array], error: Error, knows: str = "") -> None:
    """Enters an instruction. `function` is what it approximates, in float64."""

    @performs(name, types, knows)
    def decode(form: Form, operands: Operands) -> Step:
        write, reads = operands.target(0), [operands.source(i, form.type) for i in range(1, len(operands))]

        def step(threads: Threads) -> None:
            of_element = functools.partial(_approximated, function, error, threads.context.seed)
            write(threads, for_each_half(of_element, form)(*(read(threads) for read in reads)))

        return step


def _fast_quotient(a: Array, b: Array) -> Array:
    """`div.approx` multiplies by a reciprocal, which is 0 for a divisor beyond 2**126."""
    return a / np.where(abs(b) > 2.0**126, np.copysign(np.inf, b), b)


def _is_near_1(x: Array) -> Array:
    return (x > 0.5) & (x < 2)


#: The manual gives no bound beyond 100π. Here the second holds on.
_OF_SINE = Error(absolute=lambda x: np.where(abs(x) <= 2 * np.pi, 2**-20.5, 2**-14.7), ceiling=1)
_OF_LOGARITHM = Error(absolute=lambda x: _is_near_1(x) * 2**-22, relative=lambda x: ~_is_near_1(x) * 2**-22)
#: A subnormal is its own result.
_OF_TANH = Error(relative=lambda x: (abs(x) >= 2**-126) * 2**-11, ceiling=1)

_approximates("rcp.approx", "f32", np.reciprocal, Error(ulps=1), knows="ftz")
_approximates("div.approx", "f32", _fast_quotient, Error(ulps=2), knows="ftz")
_approximates("div.full", "f32", np.divide, Error(ulps=2), knows="ftz")
_approximates("sqrt.approx", "f32", np.sqrt, Error(relative=2**-23), knows="ftz")
_approximates("rsqrt.approx", "f32", lambda x: 1 / np.sqrt(x), Error(relative=2**-22.9), knows="ftz")
_approximates("sin.approx", "f32", np.sin, _OF_SINE, knows="ftz")
_approximates("cos.approx", "f32", np.cos, _OF_SINE, knows="ftz")
_approximates("lg2.approx", "f32", np.log2, _OF_LOGARITHM, knows="ftz")
_approximates("ex2.approx", "f32", np.exp2, Error(ulps=2), knows="ftz")
_approximates("ex2.approx", "f16 f16x2", np.exp2, Error(relative=2**-9.9))
_approximates("ex2.approx.ftz", "bf16 bf16x2", np.exp2, Error(relative=2**-7))
_approximates("tanh.approx", "f32", np.tanh, _OF_TANH)
_approximates("tanh.approx", "f16 f16x2", np.tanh, Error(absolute=2**-10.987, ceiling=1))
_approximates("tanh.approx", "bf16 bf16x2", np.tanh, Error(absolute=2**-8, ceiling=1))


def _approximated(function: Callable[..., Array], error: Error, seed: int, form: Form, *operands: Array) -> Array:
    wide = [(flushed(x) if "ftz" in form else x).astype(np.float64) for x in operands]
    exact = function(*wide)
    nearest, grows = rounded(Exact(exact), form.type, "rn"), _coin(wide, seed)
    if error.ulps:
        worst = _stepped(abs(nearest), np.where(grows, error.ulps, -error.ulps), form.type)
    else:
        allowed = error.allowed(wide[-1], exact)
        above = rounded(Exact(np.minimum(abs(exact) + allowed, error.ceiling)), form.type, "rm")
        below = rounded(Exact(np.maximum(abs(exact) - allowed, 0)), form.type, "rp")
        # Among subnormals, no float may lie within a relative bound.
        worst = np.where(grows, np.maximum(above, abs(nearest)), np.minimum(below, abs(nearest)))
    # A quotient is a product with a reciprocal, so it is the divisor that makes it exact.
    is_exact = abs(np.frexp(wide[1] if form.opcode == "div" else exact)[0]) == 0.5
    result = np.where(is_exact | (nearest == 0) | ~np.isfinite(nearest), nearest, np.copysign(worst, nearest))
    return canonical(flushed(result) if "ftz" in form else result)


def _coin(operands: list[Array], seed: int) -> Array:
    """It goes by magnitudes, so an odd function stays odd."""
    mixed = np.array([seed % 2**64], np.uint64) * _MIXER
    for x in operands:
        mixed = (mixed ^ bits_of(abs(x))) * _MIXER
        mixed = (mixed ^ mixed >> 32) * _MIXER
    return mixed >> 63 == 1


def _stepped(magnitude: Array, steps: Array, of: Type) -> Array:
    """So many floats further, but neither to 0 nor to infinity."""
    largest = bits_of(np.array(largest_of(of), of.dtype))
    return np.clip(bits_of(magnitude).astype(np.int64) + steps, 1, largest).astype(largest.dtype).view(of.dtype)


@computes("rcp.approx.ftz rsqrt.approx.ftz", "f64")
def _of_upper_word(form: Form, a: Array) -> Array:
    """A first guess for Newton's method. It reads the upper 32 bits of a float64, and gives as many."""

    def upper(x: Array) -> Array:
        return (bits_of(flushed(x)) >> 32 << 32).view(np.float64)

    result = upper(1 / (upper(a) if form.opcode == "rcp" else np.sqrt(upper(a))))
    return np.where(np.isnan(a) | np.isnan(result), 0x7FFFFFFF << 32, bits_of(result))


#: ptxas expands this one into Newton's method, and the manual gives no bound for it.
computes("rsqrt.approx", "f64")(lambda _, a: 1 / np.sqrt(a))
