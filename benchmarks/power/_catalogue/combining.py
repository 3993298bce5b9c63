"""Faults in ops that combine many elements into one."""

import math
from math import inf, nan
from typing import Any

import jax.numpy as jnp
from jax import lax

from benchmarks.power._fault import Mutation, Site, Target
from benchmarks.power._mutations import (
    AS_SIGNED,
    SKIPS_LAST,
    SKIPS_SEAM,
    SWAPS_LANES,
    drops_last,
    gives,
    keeps_bits,
    misreads,
    off,
    on_operand,
    on_result,
    scaled,
    through,
    with_params,
)
from benchmarks.power._triggers import (
    ALWAYS,
    BACKWARD,
    SPECIAL,
    attribute,
    constant,
    holding,
    large,
    only,
    past,
    rank,
    shaped,
    within,
)
from cinn_like.testing import TIES, planted, repeating, tensor, uniform


def _count(site: Site) -> int:
    """How many elements go into each result of a reduction."""
    return int(site.x.size // site.out.size)


def _last_of_ties(site: Site) -> Any:
    (axis,) = site["axes"]
    return site.x.shape[axis] - 1 - site.clean(jnp.flip(site.x, axis))


_STARTS_AT_0 = on_result("starts from 0", lambda out: jnp.maximum(out, 0))
_LAST_OF_TIES = Mutation("takes the last of ties", _last_of_ties)

_REDUCE = [
    *Target("reduce_sum", "reduce_sum").faults(
        (keeps_bits(14), ALWAYS.given(axis=(0,))),
        (keeps_bits(23), only("float64") & past(4096)),
        (through("int32"), only("int64")),
        (drops_last(0), large("over 50000 terms are summed", lambda s: _count(s) > 50_000, (50_001,))),
        (
            drops_last(0),
            attribute(
                "the axes are not adjacent",
                lambda s: s["axes"] and max(s["axes"]) - min(s["axes"]) >= len(s["axes"]),
                (3, 4, 5),
                axis=(0, 2),
            ),
        ),
        (
            drops_last(0),
            shaped(
                "long columns are summed",
                lambda s: tuple(s["axes"]) == (0,) and s.x.ndim == 2 and s.x.shape[0] > 1024 and s.x.shape[1] > 1,
                (1030, 3),
                axis=(0,),
            ),
        ),
        (misreads(inf, "largest"), holding(inf).given(repeating(inf, "lowest"), x=tensor(2))),
        (drops_last(0), constant(0)),
    ),
    *Target("reduce_prod", "reduce_prod").faults(
        (misreads(nan, 1), holding(nan)),
        (drops_last(1), past(1024)),
        (through("float32"), only("uint32")),
    ),
    *Target("reduce_max", "reduce_max").faults(
        (_STARTS_AT_0, only("int16").given(uniform(-9, -1))),
        (misreads(-inf, "lowest"), SPECIAL.given(repeating(-inf))),
        (drops_last("lowest"), past(10_000).given(planted(99, "last")) & only("float32")),
        (misreads(nan, -inf), only("bfloat16").given(planted(nan, "inside"))),
    ),
    *Target("reduce_min", "reduce_min").faults(
        (AS_SIGNED, only("uint64")),
        (
            misreads(nan, inf),
            large("33 to 4095 elements are reduced", lambda s: 32 < _count(s) < 4096).given(planted(nan, "inside"))
            & only("float32"),
        ),
        (SWAPS_LANES, rank(5).given(axis=(0,))),
    ),
    *Target("reduce_all", "reduce_and").faults((drops_last(1), past(2048).given(repeating(*[1] * 2050, 0)))),
    *Target("reduce_any", "reduce_or").faults((drops_last(0), past(32).given(repeating(*[0] * 34, 1)))),
    *Target("argmax", "argmax", axis=-1).faults(
        (_LAST_OF_TIES, past(4096).given(repeating(1))),
        (misreads(nan, -inf), holding(nan)),
        (
            on_result("keeps 15 bits of a position", lambda out: out % 2**15),
            past(2**15, (60_000,)).given(planted(99, "last")),
        ),
        (through("float32"), only("int32").given(repeating(2**30, 2**30 + 1))),
    ),
    *Target("argmin", "argmin", axis=0).faults(
        (
            _LAST_OF_TIES,
            attribute("the axis is not the last", lambda s: s["axes"][0] < s.x.ndim - 1).given(repeating(1)),
        ),
        (AS_SIGNED, only("uint8")),
    ),
    *Target("softmax", "reduce_max").faults(
        (gives(0), SPECIAL.given(uniform(990, 1000))), (_STARTS_AT_0, SPECIAL.given(uniform(-1000, -990)))
    ),
    *Target("softmax", "exp").faults((keeps_bits(12), ALWAYS), (gives(0), within(-40, -20).given(repeating(-30, 0)))),
    *Target("norm", "sqrt").faults((keeps_bits(23), only("float64")), (off(256), ALWAYS)),
    *Target("elementwise_add_grad", "reduce_sum", "dout x", y=tensor(9)).faults((drops_last(0), only("uint8"))),
]


def _inner(site: Site) -> int:
    return math.prod(site.x.shape[axis] for axis in site["dimension_numbers"][0][0])


_MATMUL = [
    *Target("matmul", "dot_general", x=tensor(5, 7), y=tensor(7, 6)).faults(
        (keeps_bits(10), only("float32")),
        (keeps_bits(10), past(16_384).given(x=tensor(130, 130), y=tensor(130, 6)) & only("float32")),
        (keeps_bits(23), only("float64")),
        (through("float32"), only("int32")),
        (
            drops_last(0),
            large("the inner size is over 2048", lambda s: _inner(s) > 2048, x=tensor(2, 2050), y=tensor(2050, 2)),
        ),
        (SKIPS_LAST, shaped("the inner size is 1", lambda s: _inner(s) == 1, x=tensor(5, 1), y=tensor(1, 6))),
        (
            SKIPS_LAST,
            shaped(
                "all sizes are multiples of 16",
                lambda s: all(n % 16 == 0 for n in s.x.shape + s.y.shape),
                x=tensor(16, 32),
                y=tensor(32, 16),
            ),
        ),
        (drops_last(0), shaped("a matrix meets a vector", lambda s: (s.x.ndim, s.y.ndim) == (2, 1), y=tensor(7))),
        (
            SWAPS_LANES,
            attribute(
                "there are two batch axes",
                lambda s: len(s["dimension_numbers"][1][0]) > 1,
                x=tensor(2, 3, 4, 5),
                y=tensor(2, 3, 5, 4),
            ),
        ),
        (misreads(inf, 0), holding(inf)),
        (keeps_bits(10), constant(1)),
        (scaled(1.01), BACKWARD),
    ),
    *Target("mul", "dot_general", x=tensor(5, 7), y=tensor(7, 6)).faults(
        (keeps_bits(7), only("float16")), (misreads(nan, 0, 1), holding(nan, 1))
    ),
    *Target("linear", "dot_general", x=tensor(5, 7), weight=tensor(7, 6)).faults(
        (keeps_bits(14), ALWAYS),
        (SKIPS_LAST, large("the result is over 256 wide", lambda s: s.out.shape[-1] > 256, weight=tensor(7, 260))),
    ),
]


def _kernel(site: Site) -> tuple[int, ...]:
    return tuple(site.y.shape[axis] for axis in site["dimension_numbers"].rhs_spec[2:])


def _channels(site: Site) -> int:
    return int(site.y.shape[site["dimension_numbers"].rhs_spec[1]])


def _is_uneven(site: Site) -> bool:
    return any(low != high for low, high in site["padding"])


_SWAPS_PADDING = with_params("pads the wrong side", padding=lambda pairs: tuple(pair[::-1] for pair in pairs))
_FLIPS_KERNEL = Mutation("flips the kernel", lambda s: s.clean(s.x, jnp.flip(s.y, s["dimension_numbers"].rhs_spec[2:])))
_IMAGE = (2, 4, 8, 9)

_CONV = [
    *Target("conv2d", "conv_general_dilated", "x", _IMAGE, w=tensor(6, 4, 3, 3)).faults(
        (keeps_bits(10), only("float32")),
        (keeps_bits(23), only("float64")),
        (_SWAPS_PADDING, attribute("the padding is uneven", _is_uneven, paddings=(0, 1, 2, 0))),
        (
            _FLIPS_KERNEL,
            attribute(
                "it is strided and dilated",
                lambda s: max(s["window_strides"]) > 1 < max(s["rhs_dilation"]),
                strides=(2, 2),
                dilations=(2, 2),
            ),
        ),
        (
            SWAPS_LANES,
            attribute(
                "it is grouped and channels come last",
                lambda s: s["feature_group_count"] > 1 and s["dimension_numbers"].lhs_spec[1] == 3,
                (2, 8, 9, 4),
                w=tensor(6, 3, 3, 2),
                groups=2,
                data_format="NHWC",
            ),
        ),
        (
            SKIPS_LAST,
            shaped(
                "the kernel is 1 by 1 and strided",
                lambda s: _kernel(s) == (1, 1) and max(s["window_strides"]) > 1,
                w=tensor(6, 4, 1, 1),
                strides=(2, 2),
            ),
        ),
        (_FLIPS_KERNEL, shaped("the kernel is 7 wide or more", lambda s: max(_kernel(s)) >= 7, w=tensor(6, 4, 7, 7))),
        (
            drops_last(0, 1),
            large("there are over 64 channels", lambda s: _channels(s) > 64, (1, 65, 4, 4), w=tensor(2, 65, 3, 3)),
        ),
        (misreads(nan, 0), holding(nan)),
        (_FLIPS_KERNEL, constant(1)),
        (_FLIPS_KERNEL, BACKWARD.given(x=tensor(1, 1, 4, 4), w=tensor(1, 1, 2, 2))),
    ),
    *Target("depthwise_conv2d", "conv_general_dilated", "x", _IMAGE, w=tensor(4, 1, 3, 3)).faults(
        (
            SWAPS_LANES,
            shaped(
                "each channel has several filters",
                lambda s: s.y.shape[0] > s["feature_group_count"],
                w=tensor(8, 1, 3, 3),
            ),
        ),
        (keeps_bits(4), only("bfloat16")),
        (SKIPS_SEAM, past(20_000, (2, 4, 60, 60))),
    ),
    *Target("conv", "conv_general_dilated", "x", _IMAGE, w=tensor(6, 4, 3, 3)).faults(
        (
            _FLIPS_KERNEL,
            attribute(
                "the input is dilated",
                lambda s: max(s["lhs_dilation"]) > 1,
                (6, 4, 3, 3),
                w=tensor(2, 6, 3, 4),
                strides=(2, 2),
                conv_type="backward_data",
                output_shape=_IMAGE,
            ),
        ),
        (
            SWAPS_LANES,
            attribute(
                "the batch is grouped",
                lambda s: s["batch_group_count"] > 1,
                w=tensor(2, 6, 6, 7),
                groups=2,
                conv_type="backward_filter",
                output_shape=(6, 2, 3, 3),
            ),
        ),
    ),
]


def _pads_with_0(site: Site) -> Any:
    padded = lax.pad(site.x, jnp.zeros((), site.x.dtype), [(low, high, 0) for low, high in site["padding"]])
    return site.clean(padded, padding=((0, 0),) * site.x.ndim)


def _is_padded(site: Site) -> bool:
    return any(max(pair) > 0 for pair in site["padding"])


_MAX_POOL = dict(pooling_type="max", kernel_size=(3, 3))
_POOLED = tensor(2, 4, 6, 7)

_POOL = [
    *Target("pool2d", "reduce_window_max", "x", _IMAGE, **_MAX_POOL).faults(
        (Mutation("pads with 0", _pads_with_0), attribute("it is padded", _is_padded, padding=(1, 1))),
        (misreads(nan, -inf), holding(nan)),
        (keeps_bits(7), only("float16")),
        (
            SWAPS_LANES,
            attribute(
                "the stride exceeds the window",
                lambda s: any(map(int.__gt__, s["window_strides"], s["window_dimensions"])),
                stride=(4, 4),
            ),
        ),
        (SKIPS_LAST, past(40_000, (2, 4, 80, 80))),
    ),
    *Target("pool2d", "reduce_window_sum", "x", _IMAGE, pooling_type="avg", kernel_size=(3, 3)).faults(
        (keeps_bits(14), ALWAYS),
        (_SWAPS_PADDING, attribute("the padding is uneven", _is_uneven, padding=(0, 1, 2, 0))),
        (
            drops_last(0),
            large(
                "a window has over 256 cells",
                lambda s: math.prod(s["window_dimensions"]) > 256,
                (1, 2, 17, 17),
                global_pooling=True,
            ),
        ),
    ),
    *Target("pool2d_grad", "select_and_scatter_add", "x", _IMAGE, y=_POOLED, dy=_POOLED, **_MAX_POOL).faults(
        (with_params("takes the last of ties", select_prim=lambda _: lax.gt_p), SPECIAL.given(TIES)),
        (keeps_bits(23), only("float64")),
        (
            drops_last(0),
            attribute("windows overlap", lambda s: any(map(int.__lt__, s["window_strides"], s["window_dimensions"]))),
        ),
    ),
    *Target("pool2d", "select_and_scatter_add", "x", (1, 1, 4, 4), **_MAX_POOL).faults((drops_last(0), BACKWARD)),
    *Target("reduce_window", "reduce_window_sum", reducer="sum", window=(2, 3)).faults(
        (
            SWAPS_LANES,
            attribute(
                "base and window are dilated",
                lambda s: any(b > 1 < w for b, w in zip(s["base_dilation"], s["window_dilation"], strict=True)),
                base_dilations=(1, 2),
                window_dilations=(1, 3),
            ),
        ),
        (
            _SWAPS_PADDING,
            attribute(
                "a padding is negative",
                lambda s: any(min(pair) < 0 for pair in s["padding"]),
                paddings=((-1, 0), (0, 0)),
            ),
        ),
        (through("int32"), only("int64")),
        (drops_last(0), constant(0)),
    ),
    *Target("reduce_window", "reduce_window_min", reducer="min", window=(2, 3)).faults(
        (through("float32"), only("uint32")),
        (misreads(inf, "largest"), SPECIAL.given(repeating(inf))),
    ),
]

_CHANNEL = tensor(4)
_STATISTICS = dict(scale=_CHANNEL, bias=_CHANNEL, mean=_CHANNEL, variance=_CHANNEL)

_BATCHNORM = [
    *Target("batchnorm", "sub", "x", _IMAGE, **_STATISTICS).faults(
        (keeps_bits(14), ALWAYS),
        (keeps_bits(23), only("float64")),
        (misreads(nan, 0), holding(nan)),
        (SWAPS_LANES, rank(5).given(x=tensor(2, 4, 3, 2, 3))),
    ),
    *Target("batchnorm", "reduce_sum", "x", _IMAGE, is_test=False, **_STATISTICS).faults(
        (drops_last(0), large("a channel has over 1024 elements", lambda s: _count(s) > 1024, (2, 4, 23, 23))),
        (
            drops_last(0),
            attribute(
                "channels come last",
                lambda s: s.x.ndim > 2 and s.x.ndim - 1 not in s["axes"],
                (2, 8, 9, 4),
                data_layout="NHWC",
            ),
        ),
    ),
    *Target(
        "batch_norm_grad", "reduce_sum", "dy x", _IMAGE, scale=_CHANNEL, save_mean=_CHANNEL, save_variance=_CHANNEL
    ).faults(
        (keeps_bits(10), ALWAYS),
        (drops_last(0), shaped("the rank is 2", lambda s: s.x.ndim == 2, (9, 4))),
    ),
]

_IMAGES = [
    *Target("resize", "gather", "x", _IMAGE, out_shape=(5, 12)).faults(
        (keeps_bits(23), only("float64")),
        (on_operand("wraps at the edge", lambda i: jnp.where(i < 0, 2**20, i), 1), SPECIAL),
        (SKIPS_LAST, past(30_000, (1, 2, 130, 130)).given(out_shape=(130, 130), mode="nearest")),
    ),
    *Target("resize", "mul", "x", _IMAGE, out_shape=(5, 12)).faults((keeps_bits(12), ALWAYS)),
    *Target("affine_grid", "dot_general", "theta", (2, 2, 3), out_shape=(2, 1, 5, 6)).faults(
        (keeps_bits(10), only("float32")),
        (
            SWAPS_LANES,
            shaped("the grid has three axes", lambda s: _inner(s) == 4, (2, 3, 4), out_shape=(2, 1, 3, 4, 5)),
        ),
    ),
    *Target("affine_grid", "iota", "theta", (2, 2, 3), out_shape=(2, 1, 5, 6)).faults(
        (on_result("counts in 8 bits", lambda out: out % 2**8), past(2**8, (2, 2, 3)).given(out_shape=(2, 1, 2, 300))),
    ),
]


def _order(site: Site) -> int:
    return int(site.x.shape[-1])


_LINALG = [
    *Target("cholesky", "cholesky", "x", (6, 6)).faults(
        (keeps_bits(10), only("float32")),
        (keeps_bits(23), only("float64")),
        (SKIPS_LAST, large("the order is over 64", lambda s: _order(s) > 64, (65, 65))),
        (SKIPS_LAST, shaped("there are two batch axes", lambda s: s.x.ndim > 3, (2, 3, 4, 4))),
        (on_result("hides a failure", jnp.nan_to_num), SPECIAL.given(repeating(-1))),
    ),
    *Target("triangular_solve", "triangular_solve", "input1 input2", (6, 6)).faults(
        (
            with_params("reads the diagonal", unit_diagonal=lambda _: False),
            attribute(
                "it is unit and on the right",
                lambda s: s["unit_diagonal"] and not s["left_side"],
                unit_diagonal=True,
                left_side=False,
            ),
        ),
        (
            with_params("does not transpose", transpose_a=lambda _: False),
            attribute(
                "it is upper and transposed",
                lambda s: s["transpose_a"] and not s["lower"],
                transpose_a=True,
                upper=True,
            ),
        ),
        (keeps_bits(10), large("the order is over 128", lambda s: _order(s) > 128, (130, 130))),
        (
            SKIPS_LAST,
            shaped(
                "there is one right side",
                lambda s: s["left_side"] and s.y.shape[-1] == 1 < _order(s),
                input2=tensor(6, 1),
            ),
        ),
        (keeps_bits(10), constant(0)),
    ),
    *Target("cond", "svd", "x", (6, 6)).faults(
        (keeps_bits(23), only("float64")),
        (drops_last(0), shaped("x is wide", lambda s: s.x.shape[-2] < s.x.shape[-1], (3, 6))),
    ),
    *Target("lstsq", "svd", "x y", (8, 4)).faults(
        (keeps_bits(10), only("float32")),
        (drops_last(0), large("there are over 100 rows", lambda s: s.x.shape[-2] > 100, (101, 4))),
    ),
]

FAULTS = [*_REDUCE, *_MATMUL, *_CONV, *_POOL, *_BATCHNORM, *_IMAGES, *_LINALG]
