"""The instructions that are only approximate. Each result errs as far as the PTX manual allows.

Its direction is a hash of the operands and the seed. So an instruction is a function, as on a GPU, and one run meets
both directions. A result that is a power of two stays exact, since NVIDIA's own math library relies on that.
"""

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
    """The most that the manual allows. `absolute` and `relative` are functions of the last operand."""

    #: Counted in floats, from the correctly rounded result.
    ulps: int = 0
    relative: Callable[[Array], Array | float] = lambda x: 0
    absolute: Callable[[Array], Array | float] = lambda x: 0


def _is_near_1(x: Array) -> Array:
    return (x > 0.5) & (x < 2)


def _of_sine(x: Array) -> Array:
    """The manual gives no bound beyond 100π."""
    return np.where(abs(x) <= 2 * np.pi, 2**-20.5, 2**-14.7)


def _fast_quotient(a: Array, b: Array) -> Array:
    """`div.approx` multiplies by a reciprocal, which is 0 for a divisor beyond 2**126."""
    return a / np.where(abs(b) > 2.0**126, np.copysign(np.inf, b), b)


#: By the instruction and the type of one element.
APPROXIMATIONS: dict[tuple[str, str], tuple[Callable[..., Array], Error]] = {
    ("rcp.approx", "f32"): (np.reciprocal, Error(ulps=1)),
    ("div.approx", "f32"): (_fast_quotient, Error(ulps=2)),
    ("div.full", "f32"): (np.divide, Error(ulps=2)),
    ("sqrt.approx", "f32"): (np.sqrt, Error(relative=lambda x: 2**-23)),
    ("rsqrt.approx", "f32"): (lambda x: 1 / np.sqrt(x), Error(relative=lambda x: 2**-22.9)),
    ("sin.approx", "f32"): (np.sin, Error(absolute=_of_sine)),
    ("cos.approx", "f32"): (np.cos, Error(absolute=_of_sine)),
    ("lg2.approx", "f32"): (
        np.log2,
        Error(relative=lambda x: ~_is_near_1(x) * 2**-22, absolute=lambda x: _is_near_1(x) * 2**-22),
    ),
    ("ex2.approx", "f32"): (np.exp2, Error(ulps=2)),
    ("ex2.approx", "f16"): (np.exp2, Error(relative=lambda x: 2**-9.9)),
    ("ex2.approx", "bf16"): (np.exp2, Error(relative=lambda x: 2**-7)),
    ("tanh.approx", "f32"): (np.tanh, Error(relative=lambda x: 2**-11)),
    ("tanh.approx", "f16"): (np.tanh, Error(absolute=lambda x: 2**-10.987)),
    ("tanh.approx", "bf16"): (np.tanh, Error(absolute=lambda x: 2**-8)),
}


def _decode(form: Form, operands: Operands) -> Step:
    write, reads = operands.target(0), [operands.source(i, form.type) for i in range(1, len(operands))]

    def step(threads: Threads) -> None:
        def function(of_element: Form, *values: Array) -> Array:
            return _approximated(of_element, values, threads.context.seed)

        write(threads, for_each_half(function, form)(*(read(threads) for read in reads)))

    return step


for _name, _type in APPROXIMATIONS:
    performs(_name, _type if _type == "f32" else f"{_type} {_type}x2", knows="ftz")(_decode)


def _approximated(form: Form, operands: tuple[Array, ...], seed: int) -> Array:
    function, error = APPROXIMATIONS[f"{form.opcode}.{form.one_of(('approx', 'full'))}", form.type.name]
    wide = [(flushed(x) if "ftz" in form else x).astype(np.float64) for x in operands]
    exact = function(*wide)
    nearest = rounded(Exact(exact), form.type, "rn")
    grows = _coin(wide, seed)
    if error.ulps:
        worst = _stepped(abs(nearest), np.where(grows, error.ulps, -error.ulps), form.type)
    else:
        allowed = error.absolute(wide[-1]) + error.relative(wide[-1]) * abs(exact)
        above = rounded(
            Exact(np.minimum(abs(exact) + allowed, 1 if form.opcode in _BOUNDED else np.inf)), form.type, "rm"
        )
        below = rounded(Exact(np.maximum(abs(exact) - allowed, 0)), form.type, "rp")
        # Among subnormals, no float may lie within a relative bound.
        worst = np.where(grows, np.maximum(above, abs(nearest)), np.minimum(below, abs(nearest)))
    # A quotient is a product with a reciprocal, so it is the divisor that makes it exact.
    is_exact = abs(np.frexp(wide[1] if form.opcode == "div" else exact)[0]) == 0.5
    result = np.where(is_exact | (nearest == 0) | ~np.isfinite(nearest), nearest, np.copysign(worst, nearest))
    return canonical(flushed(result) if "ftz" in form else result)


#: Their results never leave [-1, 1].
_BOUNDED = ("sin", "cos", "tanh")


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
