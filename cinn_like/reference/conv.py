"""Convolution and its gradients, as matrix products with the cells that each tap of the filter reads."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from cinn_like.ir.dtypes import Array
from cinn_like.ops.conv import Convolution, ConvType, convolution, forward_of
from cinn_like.ops.pool import Window
from ._bounded import Bounded, moved
from ._gpu import may_transform, transformed
from ._interpreter import reference
from ._sums import Step, summed
from ._windows import cells_of


class _Unrolled:
    """A convolution and its gradients, for arrays that have their channels first.

    Within a group, a filter is a matrix of (outputs, inputs * taps), and a result one of (outputs, positions).
    """

    def __init__(self, conv: Convolution) -> None:
        self.conv = conv
        self.batch, self.channels, height, width = conv.image
        self.outputs = conv.filter[0] // max(conv.groups, 1)
        self.taps, self.positions = math.prod(conv.filter[2:]), math.prod(conv.result[2:])
        self.filter_shape = (conv.groups, self.outputs, conv.filter[1] * self.taps)
        self.result_shape = (self.batch, conv.groups, self.outputs, self.positions)

        windows = list(map(Window, conv.filter[2:], conv.strides, conv.pads, (1, 1), conv.dilations))
        #: One cell past the flattened image stands for all the padding.
        self.padding = height * width
        #: The cell that each tap reads at each position.
        self.cells = cells_of((height, width), windows).reshape(self.positions, self.taps).T.reshape(-1)

    def _patches(self, image: Array) -> Array:
        padded = np.pad(image.reshape(self.batch * self.channels, self.padding), [(0, 0), (0, 1)])
        return padded.take(self.cells, 1).reshape(self.batch, self.conv.groups, self.filter_shape[2], self.positions)

    def forward(self, image: Array, filter: Array) -> Array:
        return np.reshape(filter.reshape(self.filter_shape) @ self._patches(image), self.conv.result)

    def backward_filter(self, image: Array, dy: Array) -> Array:
        shares = dy.reshape(self.result_shape) @ self._patches(image).swapaxes(-1, -2)
        return np.reshape(shares.sum(0), self.conv.filter)

    def backward_data(self, dy: Array, filter: Array) -> Array:
        shares = filter.reshape(self.filter_shape).swapaxes(-1, -2) @ dy.reshape(self.result_shape)
        planes = np.zeros((self.batch * self.channels, self.padding + 1), dy.dtype)
        targets = np.arange(len(planes))[:, None] * planes.shape[1] + self.cells
        np.add.at(planes.reshape(-1), targets.reshape(-1), shares.reshape(-1))
        return planes[:, :-1].reshape(self.conv.image)


def convolved(
    add_up: Callable[[Array, Array], Array],
    base: Bounded,
    kernel: Bounded,
    count: int,
    steps: list[Step],
    unusable: Array,
    **accumulation: Any,
) -> Bounded:
    """`kernel` convolved with `base`. `unusable` counts the kernel elements of each result that are not finite.

    A backend may multiply the zeros around and between the cells of `base`, or skip them. That shows where
    they meet a factor that is not finite.
    """
    result = summed(add_up, base, kernel, count=count, steps=steps, **accumulation)
    if not unusable.any():
        return result
    return result.leaving_out(add_up(np.ones(base.shape), is_unusable(kernel).astype(float)) < unusable)


def is_unusable(x: Bounded) -> Array:
    return np.asarray(~np.isfinite(x.wide) | x.poison)


def _convolve_nchw(conv: Convolution, conv_type: ConvType, x: Bounded, w: Bounded) -> Bounded:
    unrolled = _Unrolled(conv)
    spatial = list(zip((2, 3), conv.strides, conv.dilations, strict=True))
    steps: list[Step]
    add_up: Callable[[Array, Array], Array]
    if conv_type == "forward":
        add_up, base, kernel, count = unrolled.forward, x, w, math.prod(conv.filter[1:])
        unusable = is_unusable(w).sum((1, 2, 3)).reshape(-1, 1, 1)
        steps = [[(1, 1), (1, 1)], *([(axis, dilation), (axis, 1)] for axis, _, dilation in spatial)]
    elif conv_type == "backward_filter":
        add_up, base, kernel, count = unrolled.backward_filter, x, w, unrolled.batch * unrolled.positions
        unusable = is_unusable(w).sum((0, 2, 3)).reshape(-1, 1, 1, 1)
        steps = [[(0, 1), (0, 1)], *([(axis, stride), (axis, 1)] for axis, stride, _ in spatial)]
    else:
        add_up, base, kernel, count = unrolled.backward_data, w, x, unrolled.outputs * unrolled.taps
        by_group = is_unusable(x).reshape(conv.groups, unrolled.outputs, *conv.filter[1:])
        unusable = by_group.sum((1, 3, 4)).reshape(-1, 1, 1)
        steps = [[(1, 1), (0, 1)], *([(axis, -dilation), (axis, stride)] for axis, stride, dilation in spatial)]
    direct = convolved(add_up, base, kernel, count, steps, unusable)
    is_direct = not may_transform(conv.filter[2:], conv.strides, conv.dilations)
    return direct if is_direct else transformed(direct, add_up, base, kernel)


def _convolve(conv: Convolution, conv_type: ConvType, x: Bounded, w: Bounded) -> Bounded:
    if conv.data_format != "NHWC":
        return _convolve_nchw(conv, conv_type, x, w)
    x, w = (moved(lambda a: np.moveaxis(a, 3, 1), operand) for operand in (x, w))
    return moved(lambda a: np.moveaxis(a, 1, 3), _convolve_nchw(conv, conv_type, x, w))


@reference("conv2d")
def _conv2d(x: Bounded, w: Bounded, **attrs: Any) -> Bounded:
    return _convolve(convolution(x.shape, w.shape, **attrs), "forward", x, w)


@reference("depthwise_conv2d")
def _depthwise_conv2d(x: Bounded, w: Bounded, **attrs: Any) -> Bounded:
    return _conv2d(x, w, depthwise=True, **attrs)


@reference("conv")
def _conv(x: Bounded, w: Bounded, conv_type: ConvType, **attrs: Any) -> Bounded:
    return _convolve(forward_of(x.shape, w.shape, conv_type, **attrs), conv_type, x, w)
