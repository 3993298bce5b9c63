"""Faults in the special functions."""

from math import inf
from typing import Any

import jax.numpy as jnp
from jax import lax

from benchmarks.power._fault import Example, Kind, Target, Trigger
from benchmarks.power._mutations import computes, gives, keeps_bits, off, on_result, with_params
from benchmarks.power._triggers import ALWAYS, SPECIAL, at, constant, only, within
from benchmarks.power._witnesses import values
from cinn_like.ir.dtypes import FLOATS

_REAL = Trigger(Kind.DTYPE, "of real numbers", lambda s: s.x.dtype in FLOATS)
#: JAX computes a derivative's factors beside the forward pass, so `BACKWARD` does not find them.
_FOR_THE_GRADIENT = Trigger(Kind.BACKWARD, "for the gradient", example=Example(grad=True))


def _adds_a_half(x: Any) -> Any:
    return jnp.copysign(jnp.floor(abs(x) + 0.5), x)


FAULTS = [
    *Target("log1p", "log1p").faults(
        (computes("is x", lambda x: x), within(1e-5, 1e-4) & _REAL),
        (gives("lowest"), at(-1)),
    ),
    *Target("expm1", "expm1").faults(
        (gives(0.0), at(-0.0)),
        (gives(inf), within(88.4, 88.7) & only("float32")),
    ),
    *Target("logistic", "stablehlo.logistic").faults(
        (computes("is exp(x) / (1 + exp(x))", lambda x: jnp.exp(x) / (1 + jnp.exp(x))), at(inf)),
        (computes("goes by way of tanh", lambda x: 0.5 + 0.5 * jnp.tanh(x / 2)), within(-30, -10) & _REAL),
    ),
    *Target("round_away", "round").faults(
        (computes("adds a half and truncates", _adds_a_half), SPECIAL.given(values(0.5 - 2**-25, 2**23 + 1))),
        (
            with_params("takes ties to even", rounding_method=lambda _: lax.RoundingMethod.TO_NEAREST_EVEN),
            constant(0).given(values(0.5, 2.5)),
        ),
    ),
    *Target("erfc", "erfc").faults(
        (off(48), ALWAYS),
        (computes("is 1 - erf(x)", lambda x: 1 - lax.erf(x)), within(4, 8) & only("float64")),
    ),
    *Target("erf_inv", "erf_inv").faults(
        (
            on_result("keeps 23 mantissa bits", lambda out: lax.reduce_precision(out, 11, 23)),
            within(0.999, 1) & only("float64"),
        ),
    ),
    *Target("lgamma", "lgamma").faults((gives(80), at(-3))),
    *Target("lgamma", "digamma").faults((keeps_bits(10), _FOR_THE_GRADIENT)),
    *Target("digamma", "digamma").faults(
        (
            computes("reflects with the wrong sign", lambda x: lax.digamma(1 - x) + jnp.pi / jnp.tan(jnp.pi * x)),
            within(-1, -0.01),
        ),
    ),
    *Target("nextafter", "nextafter", "x y").faults(
        (on_result("steps up whatever y is", abs), (at(0.0) & only("float16")).given(values(0.0), values(-1))),
        (
            computes("steps in float32", lambda x, y: lax.nextafter(x.astype("float32"), y.astype("float32"))),
            only("bfloat16"),
        ),
    ),
]
