"""Faults in dot_general and convolution."""

import math
from typing import Any

import jax.numpy as jnp
from jax import lax

from benchmarks.power._emitted import axis_named
from benchmarks.power._fault import Example, Kind, Mutation, Site, Target, Trigger
from benchmarks.power._mutations import computes, drops_last, keeps_bits, on_operand, on_result, with_params
from benchmarks.power._triggers import BACKWARD, attribute, constant, giving, large, only, shaped
from cinn_like.ir.dtypes import COMPLEX, FLOAT8S, HALVES
from cinn_like.testing import tensor


def _terms(site: Site) -> int:
    return math.prod(site.x.shape[axis] for axis in site["dimension_numbers"][0][0])


def _sorted_contracting(numbers: Any) -> Any:
    return tuple(tuple(sorted(axes)) for axes in numbers[0]), numbers[1]


def _sorting_pairs_other_axes(site: Site) -> bool:
    given, (of_x, of_y) = site["dimension_numbers"][0], _sorted_contracting(site["dimension_numbers"])[0]
    fits = [site.x.shape[axis] for axis in of_x] == [site.y.shape[axis] for axis in of_y]
    return fits and set(zip(*given, strict=True)) != set(zip(of_x, of_y, strict=True))


def _rounded_to_operands(site: Site) -> Any:
    info = jnp.finfo(site.x.dtype)
    return lax.reduce_precision(site.clean(), info.nexp, info.nmant)


_DOT = Target("dot_general", "dot_general", "x y", (9, 9), x_contracting=(1,), y_contracting=(0,)).faults(
    (
        on_result("sums in 16 bits", lambda out: out.astype(jnp.int16)),
        (giving("int32") & only("int8")).given(x=tensor(9, 300), y=tensor(300, 9), result_dtype="int32"),
    ),
    (
        Mutation("rounds to its operands' dtype", _rounded_to_operands),
        Trigger(
            Kind.ATTRIBUTE,
            "when 16-bit floats give a wider result",
            lambda s: s.x.dtype in HALVES and s.out.dtype.itemsize > 2,
            Example("bfloat16"),
        ).given(result_dtype="float32"),
    ),
    (
        Mutation("reads y in the format of x", lambda s: s.clean(s.x, lax.bitcast_convert_type(s.y, s.x.dtype))),
        Trigger(
            Kind.DTYPE,
            "with two float8 types",
            lambda s: s.x.dtype != s.y.dtype and s.x.dtype in FLOAT8S and s.y.dtype in FLOAT8S,
            Example("float8_e4m3fn"),
        ).given(y=tensor(9, 9, dtype="float8_e5m2"), result_dtype="float32"),
    ),
    (
        on_operand("conjugates x", jnp.conj),
        shaped("both are vectors", lambda s: s.x.ndim == s.y.ndim == 1 and _terms(s) > 1, (9,), x_contracting=(0,))
        & Trigger(Kind.DTYPE, "of complex numbers", lambda s: s.x.dtype in COMPLEX, Example("complex64")),
    ),
    (
        with_params("sorts each operand's contracting axes", dimension_numbers=_sorted_contracting),
        attribute("their sizes allow it", _sorting_pairs_other_axes, x_contracting=(0, 1), y_contracting=(1, 0)),
    ),
    (
        drops_last(0),
        large("over 2048 terms are summed", lambda s: _terms(s) > 2048, x=tensor(2, 2051), y=tensor(2051, 3)),
    ),
    (keeps_bits(10), constant(1) & only("float32")),
)


def _interleaved(x: Any, axis: int, groups: int) -> Any:
    """Each group takes every so-manyth element along the axis, and not a run of them."""
    return jnp.take(x, jnp.arange(x.shape[axis]).reshape(-1, groups).T.ravel(), axis)


def _interleaves_batch(site: Site) -> Any:
    return site.clean(_interleaved(site.x, axis_named(site, 0, "b"), site["batch_group_count"]))


def _interleaves_filters(site: Site) -> Any:
    return site.clean(site.x, _interleaved(site.y, axis_named(site, 1, "o"), site["feature_group_count"]))


def _has_several_filters_a_feature(site: Site) -> bool:
    inputs, outputs = (site.y.shape[axis_named(site, 1, name)] for name in "io")
    return bool(inputs == 1 < site["feature_group_count"] < outputs)


_IMAGE = dict(x=tensor(4, 3, 7, 8), w=tensor(4, 3, 3, 2))

_CONVOLUTION = [
    *Target("convolution", "stablehlo.convolution", "", **_IMAGE).faults(
        (
            with_params("reverses the window along every axis", window_reversal=lambda flags: (True,) * len(flags)),
            attribute(
                "it should along some",
                lambda s: len(set(s.params.get("window_reversal", ()))) == 2,
                window_reversal=(True, False),
            ),
        ),
        (
            with_params("crops the other end", padding=lambda pads: tuple(p[::-1] if min(p) < 0 else p for p in pads)),
            attribute(
                "a padding is negative",
                lambda s: any(min(pair) < 0 for pair in s.params.get("padding", ())),
                paddings=((-1, 0), (0, 0)),
            ),
        ),
        (
            Mutation("interleaves the groups of its batch", _interleaves_batch),
            attribute("there are several", lambda s: s["batch_group_count"] > 1 and s.x.size, batch_groups=2),
        ),
        (
            Mutation("interleaves its filters", _interleaves_filters),
            shaped(
                "it is depthwise with several filters a feature",
                _has_several_filters_a_feature,
                w=tensor(6, 1, 3, 2),
                feature_groups=3,
            ),
        ),
        (
            keeps_bits(23),
            only("float64")
            & shaped(
                "there are 3 spatial axes", lambda s: s.x.ndim == 5, x=tensor(1, 2, 4, 4, 4), w=tensor(2, 2, 2, 2, 2)
            ),
        ),
    ),
    *Target("convolution", "rev", "", **_IMAGE).faults((computes("does nothing", lambda x: x), BACKWARD)),
]

FAULTS = [*_DOT, *_CONVOLUTION]
