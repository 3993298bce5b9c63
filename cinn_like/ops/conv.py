"""Convolution of images: cross-correlation, so the filter is not flipped, with zero padding.

`data_format` is "NCHW" (or "AnyLayout", the same), with a filter of (O, C / groups, kh, kw), or "NHWC", with a
filter of (O, kh, kw, C / groups). `groups` divides C and O. `strides` and `dilations` are two integers from 1 up.

`paddings` is [h, w], for both sides, or [top, bottom, left, right]. "EXPLICIT" uses it and "VALID" replaces it by 0.
"SAME" pads an axis of size n by max((ceil(n / s) - 1) * s + k - n, 0), the odd cell going at the end, and resets the
dilations to 1. The result's size, (n + pads - d * (k - 1) - 1) // s + 1, must be at least 1.

It is unspecified whether an infinity or a NaN that meets only padding reaches the result.
"""

import functools
import typing
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from cinn_like.ir import FusionClass, Shape, TensorType, Variable, require
from cinn_like.ir.dtypes import FLOATS
from ._arguments import Size, Sizes
from ._builder import Builder, op
from ._definition import Arguments, OnGpu
from ._domains import terms
from ._draw import Draw
from ._windows import DataFormat, PaddingAlgorithm, Pads, spatial_pads

ConvType = Literal["forward", "backward_data", "backward_filter"]


def channels_first(shape: Shape, data_format: DataFormat) -> Shape:
    """The shape of an image or a filter, from the order of `data_format` to that of NCHW."""
    return (shape[0], shape[3], shape[1], shape[2]) if data_format == "NHWC" else shape


def laid_out(shape: Shape, data_format: DataFormat) -> Shape:
    """The inverse of `channels_first`."""
    return (shape[0], shape[2], shape[3], shape[1]) if data_format == "NHWC" else shape


@dataclass(frozen=True)
class Convolution:
    """A forward convolution with its attributes resolved. The shapes have their channels first."""

    image: Shape
    filter: Shape
    result: Shape
    strides: Sequence[int]
    pads: Pads
    dilations: Sequence[int]
    #: 0 for a depthwise convolution of an image without channels.
    groups: int
    data_format: DataFormat


def convolution(
    image: Shape,
    filter: Shape,
    strides: Sequence[int] = (1, 1),
    paddings: Sequence[int] = (0, 0),
    dilations: Sequence[int] = (1, 1),
    groups: int = 1,
    data_format: DataFormat = "NCHW",
    padding_algorithm: PaddingAlgorithm = "EXPLICIT",
    depthwise: bool = False,
) -> Convolution:
    _require_rank_4(image, "the image")
    _require_rank_4(filter, "the filter")
    image, filter = channels_first(image, data_format), channels_first(filter, data_format)
    groups = _checked_groups(image[1], filter, groups, depthwise)
    require(min(filter[2:]) >= 1, "the filter's height and width must be at least 1")
    require(len(strides) == 2 and min(strides) >= 1, "strides must be two integers of at least 1")
    require(len(dilations) == 2 and min(dilations) >= 1, "dilations must be two integers of at least 1")

    pads = spatial_pads(image[2:], filter[2:], strides, paddings, padding_algorithm)
    dilations = (1, 1) if padding_algorithm == "SAME" else dilations
    axes = zip(image[2:], pads, filter[2:], strides, dilations, strict=True)
    sizes = [(n + sum(pad) - d * (k - 1) - 1) // s + 1 for n, pad, k, s, d in axes]
    require(min(sizes) >= 1, "the dilated filter must fit into the padded image")
    return Convolution(image, filter, (image[0], filter[0], *sizes), strides, pads, dilations, groups, data_format)


def _require_rank_4(shape: Shape, name: str) -> None:
    require(len(shape) == 4, f"{name} must have rank 4, but has the shape {list(shape)}")


def _checked_groups(channels: int, filter: Shape, groups: int, depthwise: bool) -> int:
    outputs, inputs = filter[:2]
    if depthwise:
        require(groups in (1, channels), f"groups must be 1 or the number of channels, {channels}")
        require(inputs == 1, "the filter must have 1 input channel")
        is_multiple = outputs % channels == 0 if channels else outputs == 0
        require(is_multiple, f"the filter's output channels must be a multiple of the image's {channels}")
        return channels
    require(groups >= 1, "groups must be at least 1")
    require(channels % groups == outputs % groups == 0, "groups must divide the input and the output channels")
    require(inputs * groups == channels, f"the filter must have {channels // groups} input channels, C / groups")
    return groups


def forward_of(x: Shape, w: Shape, conv_type: ConvType, output_shape: Sequence[int], **attrs: Any) -> Convolution:
    """The forward convolution that a call of `conv` is, or is a gradient of."""
    if conv_type == "forward":
        return convolution(x, w, **attrs)
    wanted = tuple(output_shape)
    require(len(wanted) == 4 and min(wanted) >= 0, f"{conv_type} needs output_shape, the four sizes of the result")
    conv = convolution(wanted, x, **attrs) if conv_type == "backward_data" else convolution(x, wanted, **attrs)
    dy = laid_out(conv.result, conv.data_format)
    require(w == dy, f"w is dy, and must have the shape of the forward result, {list(dy)}")
    return conv


def _draw_groups(d: Draw, channels: int) -> int:
    return d.choice([groups for groups in (1, 1, 2, 3, 4, channels) if groups and channels % groups == 0])


def _draw_kernel(d: Draw, sizes: Shape) -> Shape:
    """Sometimes the kernel covers the whole image, which makes the convolution a matrix product."""
    if d.flip(0.1):
        return tuple(min(max(size, 1), 9) for size in sizes)
    return d.integer(1, 3), d.integer(1, 3)


def _draw_call(d: Draw, first: Literal["image", "filter"] = "image", depthwise: bool = False) -> Arguments:
    """A forward call, built around the shape of the operand `first`."""
    shape, data_format = d.shape(4, 4, min_size=int(d.flip(0.7))), d.choice(typing.get_args(DataFormat))
    _require_rank_4(shape, f"the {first}")
    if first == "image":
        image = channels_first(shape, data_format)
        groups = image[1] if depthwise else _draw_groups(d, image[1])
        inputs = 1 if depthwise else image[1] // groups
        filter: Shape = (groups * min(d.size(), max(3, 40 // max(groups, 1))), inputs, *_draw_kernel(d, image[2:]))
    else:
        filter = channels_first(shape, data_format)
        groups = _draw_groups(d, filter[0])
        # The reference holds the filter at every position, and the image is at least as large.
        require(filter[2] * filter[3] <= 2**10, "the filter is too large")
        image = (d.size(), groups * filter[1], filter[2] + d.size(), filter[3] + d.size())

    dilations = [d.choice([1, 1, 2, 3]) for _ in range(2)]
    paddings = []
    for size, kernel, dilation in zip(image[2:], filter[2:], dilations, strict=True):
        before = d.choice([0, 0, 1, 2, 4])
        paddings += [before, max(d.integer(0, 2), dilation * (kernel - 1) + 1 - size - before)]
    return dict(
        x=d.shaped(laid_out(image, data_format)),
        w=d.shaped(laid_out(filter, data_format)),
        strides=[d.choice([1, 1, 2, 3]) for _ in range(2)],
        paddings=paddings if d.flip() else paddings[1::2],
        dilations=dilations,
        groups=1 if depthwise and d.flip() else groups,
        data_format=data_format,
        padding_algorithm=d.choice(["EXPLICIT", *typing.get_args(PaddingAlgorithm)]),
    )


def _draw_conv(d: Draw) -> Arguments:
    conv_type = d.choice(typing.get_args(ConvType))
    attrs = _draw_call(d, "filter" if conv_type == "backward_data" else "image")
    if conv_type == "forward":
        return dict(attrs, conv_type=conv_type)
    image, filter = attrs.pop("x"), attrs.pop("w")
    dy = d.shaped(laid_out(convolution(image.shape, filter.shape, **attrs).result, attrs["data_format"]))
    given, wanted = (filter, image) if conv_type == "backward_data" else (image, filter)
    return dict(attrs, x=given, w=dy, conv_type=conv_type, output_shape=wanted.shape)


_DOMAINS = {"x": terms, "w": terms}
_convolution = functools.partial(
    op, FusionClass.OutFusible, dtypes=FLOATS, domains=_DOMAINS, on_gpu=OnGpu.LIBRARY_CALL, sums=True
)


class ConvOps(Builder):
    @_convolution(draw=_draw_call, is_plain=True)
    def conv2d(
        self,
        x: Variable,
        w: Variable,
        strides: Sequence[int] = (1, 1),
        paddings: Sequence[int] = (0, 0),
        dilations: Sequence[int] = (1, 1),
        groups: Size = 1,
        data_format: DataFormat = "NCHW",
        padding_algorithm: PaddingAlgorithm = "EXPLICIT",
    ) -> TensorType:
        """The images x, cross-correlated with the filter w.

        w is (O, C / groups, kh, kw) for "NCHW", but (O, kh, kw, C / groups) for "NHWC". "SAME" resets `dilations` to 1.
        """
        conv = convolution(x.shape, w.shape, strides, paddings, dilations, groups, data_format, padding_algorithm)
        return TensorType(x.dtype, laid_out(conv.result, data_format))

    @_convolution(draw=functools.partial(_draw_call, depthwise=True))
    def depthwise_conv2d(
        self,
        x: Variable,
        w: Variable,
        strides: Sequence[int] = (1, 1),
        paddings: Sequence[int] = (0, 0),
        dilations: Sequence[int] = (1, 1),
        groups: Size = 1,
        data_format: DataFormat = "NCHW",
        padding_algorithm: PaddingAlgorithm = "EXPLICIT",
    ) -> TensorType:
        """`conv2d` with one group for each of the C channels of x: w has C * m output channels and 1 input channel.

        `groups` is C, or is left at 1, which also means C.
        """
        conv = convolution(
            x.shape, w.shape, strides, paddings, dilations, groups, data_format, padding_algorithm, depthwise=True
        )
        return TensorType(x.dtype, laid_out(conv.result, data_format))

    @_convolution(draw=_draw_conv)
    def conv(
        self,
        x: Variable,
        w: Variable,
        strides: Sequence[int] = (1, 1),
        paddings: Sequence[int] = (0, 0),
        dilations: Sequence[int] = (1, 1),
        groups: Size = 1,
        conv_type: ConvType = "forward",
        data_format: DataFormat = "NCHW",
        padding_algorithm: PaddingAlgorithm = "EXPLICIT",
        output_shape: Sizes = (),
    ) -> TensorType:
        """`conv2d`, or one of its two gradients.

        For "backward_data" the operands are (filter, dy) and the result is dx. For "backward_filter" they are
        (input, dy) and the result is dw. Both take the forward op's attributes, and need `output_shape`, the full
        shape of the result. "forward" ignores `output_shape`.
        """
        windows = dict(strides=strides, paddings=paddings, dilations=dilations, padding_algorithm=padding_algorithm)
        conv = forward_of(x.shape, w.shape, conv_type, output_shape, groups=groups, data_format=data_format, **windows)
        shape = {"forward": conv.result, "backward_data": conv.image, "backward_filter": conv.filter}[conv_type]
        return TensorType(x.dtype, laid_out(shape, data_format))
