"""Windows and convolutions."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from jax.extend.mlir.dialects import stablehlo

from benchmarks.rewrites._catalogue._pads import crops, has_interior, padded_axes
from benchmarks.rewrites._emitting import again
from benchmarks.rewrites._rewrite import Found, ramp, rewrite
from benchmarks.rewrites._values import Value


def _padding(v: Value, count: int) -> list[tuple[int, int]]:
    written = v.attribute("padding")
    return (
        [(0, 0)] * count if written is None or not count else [(low, high) for low, high in np.array(written).tolist()]
    )


def _with_pad(v: Value, pad: Value, axes: Sequence[int]) -> Value:
    """The op `v` on the pad's operand, with the pad's edges along `axes` added to its own."""
    low, high = pad["edge_padding_low"], pad["edge_padding_high"]
    edges = [(own[0] + low[axis], own[1] + high[axis]) for axis, own in zip(axes, _padding(v, len(axes)), strict=True)]
    return again(v, pad.operands[0], padding=edges)


def _are_ones(v: Value, *names: str) -> bool:
    return all(step == 1 for name in names for step in v[name])


def _numbers(convolution: Value) -> Any:
    return stablehlo.ConvDimensionNumbers(convolution.attribute("dimension_numbers"))


@rewrite(
    "a pad is folded into the padding of a window",
    "that its value may not be the init",
    lambda b, x, op: b.reduce_window(b.pad(x, [1], [1]), op, [2]),
    right=[-ramp(4), "sum"],
    wrong=[-ramp(4), "max"],
)
def _(v: Value) -> Found:
    match v:
        case Value("reduce_window", [Value("pad") as pad, _]) if v.shape and _are_ones(v, "base_dilations"):
            if not (crops(pad) or has_interior(pad)):
                yield _with_pad(v, pad, range(len(v.shape)))


@rewrite(
    "two sliding windows are one larger window",
    "that a sum counts their overlap twice",
    lambda b, x, op: b.reduce_window(b.reduce_window(x, op, [2]), op, [3]),
    right=[ramp(6), "max"],
    wrong=[ramp(6), "sum"],
)
def _(v: Value) -> Found:
    match v:
        case Value("reduce_window", [Value("reduce_window", [_, inner_init]) as inner, init]) if init == inner_init:
            is_dense = all(
                _are_ones(each, "window_strides", "base_dilations", "window_dilations") for each in (v, inner)
            )
            if is_dense and v.reducer and v.reducer == inner.reducer and not np.any(_padding(v, len(v.shape))):
                window = [m + n - 1 for m, n in zip(inner["window_dimensions"], v["window_dimensions"], strict=True)]
                yield again(inner, shape=v.shape, window_dimensions=window)


@rewrite(
    "a pad with zeros is folded into the padding of a convolution",
    "that it may crop",
    lambda b, x, w, low: b.convolution(b.pad(x, [0, 0, low], [0, 0, 1]), w, paddings=[[1, 1]]),
    right=[ramp(1, 1, 5), ramp(1, 1, 2), 1],
    wrong=[ramp(1, 1, 5), ramp(1, 1, 2), -1],
)
def _(v: Value) -> Found:
    match v:
        case Value("convolution", [Value("pad", [_, Value(number=0)]) as pad, _]) if _are_ones(v, "lhs_dilation"):
            spatial = _numbers(v).input_spatial_dimensions
            if spatial and padded_axes(pad) <= set(spatial) and not has_interior(pad):
                yield _with_pad(v, pad, spatial)


@rewrite(
    "a slice of a convolution is folded into its padding",
    "to scale the start by the window's stride",
    lambda b, x, w, stride: b.slice(b.convolution(x, w, strides=[stride], paddings=[[2, 2]]), [2], [1], [4]),
    right=[ramp(1, 1, 6), ramp(1, 1, 3), 1],
    wrong=[ramp(1, 1, 6), ramp(1, 1, 3), 2],
)
def _(v: Value) -> Found:
    match v:
        case Value("slice", [Value("convolution") as whole]) if v.type.size and _are_ones(v, "strides"):
            spatial = _numbers(whole).output_spatial_dimensions
            lost = {axis: size - v.shape[axis] for axis, size in enumerate(whole.shape) if size != v.shape[axis]}
            if lost and lost.keys() <= set(spatial):
                starts, strides = v["start_indices"], whole["window_strides"] or [1] * len(spatial)
                edges = [
                    (low - starts[axis], high + starts[axis] - lost.get(axis, 0) * stride)
                    for axis, stride, (low, high) in zip(spatial, strides, _padding(whole, len(spatial)), strict=True)
                ]
                yield again(whole, shape=v.shape, padding=edges)
