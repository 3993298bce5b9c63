"""Faults in ops that fill a tensor, with positions, copies or random bits, or that limit each element."""

from math import inf, nan
from typing import Any

import jax.numpy as jnp
from jax import lax

from benchmarks.power._fault import Example, Kind, Mutation, Site, Target, Trigger
from benchmarks.power._mutations import computes, misreads, on_operand, on_result, with_params
from benchmarks.power._triggers import SPECIAL, attribute, giving, holding, large, only
from benchmarks.power._witnesses import values
from cinn_like.ir.dtypes import finfo
from cinn_like.testing import DTYPE, uniform


def _ignores_order(site: Site) -> Any:
    axes = site["broadcast_dimensions"]
    sizes = [size for _, size in sorted(zip(axes, site.x.shape, strict=True))]
    return site.clean(site.x.reshape(sizes), broadcast_dimensions=tuple(sorted(axes)))


def _rounds_ties_away(x: Any) -> Any:
    return jnp.where(jnp.isfinite(x) & (x != 0), lax.nextafter(x, x * inf), x)


def _drops_several_bits(site: Site) -> bool:
    return bool(site["mantissa_bits"] + 1 < finfo(site.x.dtype).nmant)


FAULTS = [
    *Target("iota", "iota", "", shape=(7, 9), axis=0, dtype=DTYPE).faults(
        (
            on_result("counts in bfloat16", lambda out: lax.reduce_precision(out, 5, 7)),
            large("the axis is over 256 long", lambda s: s.out.shape[s["dimension"]] > 256, shape=(300, 2))
            & giving("float16"),
        ),
    ),
    *Target("broadcast_in_dim", "stablehlo.broadcast_in_dim", "x", (3, 4), shape=(4, 5, 3), dimensions=(2, 0)).faults(
        (
            Mutation("reshapes and does not transpose", _ignores_order),
            attribute(
                "the dimensions are not increasing",
                lambda s: list(s["broadcast_dimensions"]) != sorted(s["broadcast_dimensions"]),
            ),
        ),
    ),
    *Target("clamp", "clamp", "min x max").faults(
        (
            computes("lets min win over max", lambda low, x, high: jnp.maximum(jnp.minimum(x, high), low)),
            SPECIAL.given(uniform(2, 3), uniform(-4, 4), uniform(0, 1)),
        ),
        (misreads(nan, inf, 2), holding(nan, 2)),
    ),
    *Target("reduce_precision", "reduce_precision", exponent_bits=5, mantissa_bits=2).faults(
        (
            on_operand("takes ties away from zero", _rounds_ties_away),
            (only("float32") & attribute("it drops several bits", _drops_several_bits)).given(values(1.125, -2.25)),
        ),
        (with_params("keeps its range", exponent_bits=lambda _: 11), only("float64").given(values(1e6, 1e-6))),
    ),
    *Target("rng_bit_generator", "rng_bit_generator", "", shape=(300, 300), dtype=DTYPE).faults(
        (
            Mutation("does not advance its state", lambda s: (s.x, s.clean()[1])),
            attribute(
                "the algorithm is Philox",
                lambda s: s["algorithm"] == lax.RandomAlgorithm.RNG_PHILOX,
                algorithm="PHILOX",
                in_two_calls=True,
                dtype="uint32",
            ),
        ),
        (
            Mutation("fills only 32 bits", lambda s: (s.clean()[0], s.clean()[1] & jnp.uint32(2**32 - 1))),
            Trigger(Kind.DTYPE, "of uint64", lambda s: s["dtype"] == "uint64", Example("uint64")),
        ),
    ),
]
