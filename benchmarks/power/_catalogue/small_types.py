"""Faults in ops on floats of 8 and 4 bits, and on integers of 4 bits."""

from dataclasses import replace
from math import nan
from typing import Any

import jax.numpy as jnp
from jax import lax

from benchmarks.power._fault import Example, Mutation, Site, Target, Trigger
from benchmarks.power._mutations import AS_SIGNED, SKIPS_LAST, computes, gives, on_operand, on_result
from benchmarks.power._triggers import at, attribute, constant, giving, only, shaped, within
from benchmarks.power._witnesses import values
from cinn_like.testing import tensor


def _cast(source: str, target: str) -> Trigger:
    return replace(only(source) & giving(target), example=Example(source, arguments=dict(dtype=target)))


def _bits(x: Any) -> Any:
    return lax.bitcast_convert_type(x, jnp.uint8)


def _slices_from_even(site: Site) -> Any:
    starts, limits = ((*site[name][:-1], site[name][-1] - 1) for name in ("start_indices", "limit_indices"))
    return site.clean(start_indices=starts, limit_indices=limits)


_CAST = Target("cast", "convert_element_type", dtype="float32").faults(
    (
        on_operand("takes ties away from zero", lambda x: x * (1 + 2**-23)),
        _cast("float32", "float8_e4m3fn").given(values(1.0625, -2.625)),
    ),
    (
        on_operand("rounds twice, by way of float16", lambda x: lax.reduce_precision(x, 8, 10)),
        _cast("float32", "float8_e5m2").given(values(1.125 + 2**-13)),
    ),
    (gives(nan), within(256, 448) & _cast("float8_e4m3fn", "float32")),
    (gives(0), within(0.002, 0.015) & _cast("float32", "float8_e4m3")),
    (gives(-0.0), at(nan) & _cast("float8_e5m2fnuz", "float32")),
    (on_result("extends with zeros", lambda out: out & 15), constant(0) & _cast("int4", "int32")),
    (gives(0.75), at(0.5) & _cast("float4_e2m1fn", "float32")),
)

_ARITHMETIC = [
    *Target("add", "add", "x y").faults(
        (computes("saturates", lambda x, y: jnp.clip(x.astype("int8") + y.astype("int8"), -8, 7)), only("int4")),
    ),
    *Target("max", "max", "x y").faults((AS_SIGNED, only("uint4"))),
    *Target("negative", "neg").faults(
        (
            computes(
                "flips the sign bit of 0, which makes NaN", lambda x: lax.bitcast_convert_type(_bits(x) ^ 128, x.dtype)
            ),
            only("float8_e4m3fnuz").given(values(0)),
        ),
    ),
    *Target("equal", "eq", "x y").faults(
        (
            computes("compares the bits", lambda x, y: _bits(x) == _bits(y)),
            only("float8_e5m2").given(values(0.0, nan), values(-0.0, nan)),
        ),
    ),
]

_MOVING = [
    *Target("slice", "slice", axes=(1,), starts=(3,), ends=(8,)).faults(
        (
            Mutation("starts at a whole byte", _slices_from_even),
            attribute("the last start is odd", lambda s: s.x.ndim and s["start_indices"][-1] % 2) & only("int4"),
        ),
    ),
    *Target("concat", "concatenate", "", xs=(tensor(3, 3), tensor(4, 3))).faults(
        (SKIPS_LAST, shaped("the last byte is half full", lambda s: s.out.size % 2) & only("float4_e2m1fn")),
    ),
]

FAULTS = [*_CAST, *_ARITHMETIC, *_MOVING]
