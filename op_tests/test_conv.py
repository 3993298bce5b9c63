"""Convolution and its gradients."""

from dataclasses import replace
from math import inf, nan

from cinn_like.ops.conv import convolution, laid_out
from cinn_like.testing import (
    FLOATS,
    SCATTERED,
    OpTest,
    cancelling,
    cases,
    donated,
    f32,
    f64,
    main,
    one_of,
    planted,
    refusals,
    repeating,
    sharded,
    sprinkled,
    tensor,
    undeclared,
)

CONVS = ["conv2d", "depthwise_conv2d", "conv"]
F32 = ["float32"]
ONES = repeating(1)


def call(x, w, **attrs):
    """A forward call. x and w are written with their channels first, whatever the `data_format`."""
    x, w = (replace(operand, shape=laid_out(operand.shape, attrs.get("data_format"))) for operand in (x, w))
    return dict(x=x, w=w, **attrs)


def gradient(conv_type, x, w, dy=None, **attrs):
    """The call of `conv` for a gradient of a forward call. dy holds the data `dy`, or that of the wanted operand."""
    given, wanted = (w, x) if conv_type == "backward_data" else (x, w)
    shape = laid_out(convolution(x.shape, w.shape, **attrs).result, attrs.get("data_format"))
    dy = replace(wanted, shape=shape, data=dy or wanted.data)
    return dict(x=given, w=dy, conv_type=conv_type, output_shape=wanted.shape, **attrs)


def data_gradients(calls):
    return [gradient("backward_data", **forward) for forward in calls]


def filter_gradients(calls):
    return [gradient("backward_filter", **forward) for forward in calls]


def gradients(calls):
    return data_gradients(calls) + filter_gradients(calls)


def depthwise(calls):
    """The same images and windows, with two filters a channel."""
    rows = []
    for forward in calls:
        x, w = forward["x"], forward["w"]
        last = forward.get("data_format") == "NHWC"
        channels, window = (x.shape[3], w.shape[1:3]) if last else (x.shape[1], w.shape[2:])
        shape = laid_out((2 * channels, 1, *window), forward.get("data_format"))
        rows.append(forward | dict(w=replace(w, shape=shape)) | ({"groups": channels} if "groups" in forward else {}))
    return rows


SHAPES = [
    call(tensor(1, 1, 1, 1), tensor(1, 1, 1, 1)),
    call(tensor(16, 8, 4, 2), tensor(5, 8, 1, 1)),
    call(tensor(2, 3, 5, 4), tensor(4, 3, 5, 4)),
    call(tensor(1, 2, 3, 2048), tensor(3, 2, 2, 5)),
    call(tensor(1025, 1, 3, 3), tensor(2, 1, 2, 2)),
    call(tensor(1, 1025, 3, 2), tensor(2, 1025, 2, 2)),
]
EMPTY = [
    call(tensor(0, 3, 4, 4), tensor(2, 3, 2, 2)),
    call(tensor(2, 0, 4, 4), tensor(2, 0, 2, 2)),
    call(tensor(2, 3, 0, 4), tensor(2, 3, 2, 2), paddings=(1, 1)),
    call(tensor(2, 3, 4, 0), tensor(2, 3, 2, 2), paddings=(1, 1)),
]
NO_FILTERS = [call(tensor(2, 3, 4, 4), tensor(0, 3, 2, 2))]

X, W = tensor(2, 4, 8, 7), tensor(6, 4, 3, 2)
PLAIN = [call(tensor(2, 5, 9, 35), tensor(7, 5, 3, 3), paddings=(1, 1))]
WINDOWS = [
    call(X, W, strides=(2, 3)),
    call(X, W, paddings=(2, 0, 1, 3)),
    call(X, W, dilations=(3, 2), data_format="AnyLayout"),
    call(X, W, paddings=(1, 2), padding_algorithm="VALID", data_format="NHWC"),
    call(X, W, strides=(2, 1), dilations=(2, 2), padding_algorithm="SAME"),
    call(X, tensor(6, 2, 3, 2), groups=2, data_format="NCHW", padding_algorithm="EXPLICIT"),
    call(X, tensor(6, 2, 3, 2), strides=(3, 2), paddings=(4, 1), dilations=(2, 3), groups=2, data_format="NHWC"),
]
MORE_WINDOWS = [
    call(X, tensor(6, 4, 1, 1), strides=(2, 2), paddings=(1, 0)),
    call(X, tensor(4, 1, 3, 3), strides=(9, 2), groups=4),
]

LARGE = [
    call(tensor(1, 2, 131, 127), tensor(2, 2, 3, 3), paddings=(1, 1)),
    call(tensor(2, 33, 17, 15), tensor(9, 33, 3, 3), strides=(2, 2), data_format="NHWC"),
    call(tensor(1, 1, 1, 65539), tensor(1, 1, 1, 2)),
    call(tensor(2, 3, 37, 35), tensor(4, 3, 7, 7), strides=(2, 2), padding_algorithm="SAME"),
]
ONE_BAD_ELEMENT = [
    call(tensor(2, 3, 9, 7).of(planted(nan, "inside")), tensor(4, 3, 3, 2), paddings=(1, 1)),
    call(tensor(2, 2, 37, 35).of(planted(inf, "first")), tensor(4, 2, 2, 2), dilations=(2, 2)),
    call(tensor(2, 3, 9, 7), tensor(4, 3, 3, 2).of(planted(-inf, "last")), data_format="NHWC"),
]
SPRINKLED = [call(tensor(3, 3, 9, 11).of(sprinkled(0.05)), tensor(4, 3, 2, 2))]
SPRINKLED_ROWS = [call(tensor(1, 33, 1, 3).of(sprinkled(0.2)), tensor(9, 33, 1, 2).of(sprinkled(0.1)))]

#: Each result is small and whole, and no term is 0.
EXACT = [
    call(tensor(1, 512, 3, 3).of(cancelling(1)), tensor(3, 512, 2, 1).of(ONES)),
    call(tensor(1, 65536, 2, 1).of(ONES), tensor(2, 65536, 2, 1).of(cancelling(1))),
]
EXACT_DEPTHWISE = [call(tensor(1, 2, 2, 4101).of(ONES), tensor(2, 1, 1, 4099).of(cancelling()))]
EXACT_GRADIENTS = [
    gradient("backward_data", tensor(1, 2, 3, 2), tensor(4099, 2, 2, 1).of(cancelling(0)), dy=ONES),
    gradient("backward_filter", tensor(32771, 1, 2, 2).of(cancelling(0)), tensor(2, 1, 2, 1), dy=ONES),
]

SMALL = [
    call(tensor(1, 2, 4, 4), tensor(2, 2, 2, 3), strides=(2, 1), paddings=(1, 0, 0, 1)),
    call(tensor(1, 2, 4, 3), tensor(4, 1, 2, 2), dilations=(2, 1), groups=2, data_format="NHWC"),
]
SMALL_EMPTY = [call(tensor(0, 2, 3, 3), tensor(2, 2, 2, 2))]

SPLIT = [
    call(tensor(2, 4, 8, 1), tensor(6, 4, 3, 1), paddings=(1, 0)),
    call(tensor(1, 1, 7, 10), tensor(1, 1, 2, 3), strides=(2, 3), paddings=(1, 2), dilations=(2, 1)),
]


class TestConvShape(OpTest):
    forward = cases(SHAPES + EMPTY + NO_FILTERS, ops="conv2d")
    per_channel = cases(depthwise(SHAPES + EMPTY), ops="depthwise_conv2d")
    backward = cases(gradients(SHAPES[:1] + SHAPES[3:] + EMPTY + NO_FILTERS), ops="conv", dtypes=F32)


class TestConvDtype(OpTest):
    forward = cases(PLAIN, ops="conv2d", dtypes=FLOATS)
    per_channel = cases(depthwise(PLAIN), ops="depthwise_conv2d", dtypes=FLOATS)
    backward = cases(gradients(PLAIN), ops="conv", dtypes=FLOATS)


class TestConvAttr(OpTest):
    forward = cases(WINDOWS + MORE_WINDOWS, ops="conv2d")
    per_channel = cases(depthwise(WINDOWS), ops="depthwise_conv2d")
    one_filter_a_channel = cases(ops="depthwise_conv2d", x=X, w=tensor(4, 1, 3, 3), paddings=(1, 1))
    named_forward = cases(WINDOWS[-1:], ops="conv", conv_type="forward")
    backward = cases(gradients(WINDOWS) + data_gradients(MORE_WINDOWS), ops="conv")


class TestConvValues(OpTest):
    large = cases(one_of(LARGE), ops="conv2d", dtypes=FLOATS)
    large_per_channel = cases(one_of(depthwise(LARGE)), ops="depthwise_conv2d", dtypes=FLOATS)
    large_backward = cases(one_of(gradients(LARGE)), ops="conv", dtypes=FLOATS)
    exact = cases(one_of(EXACT), ops="conv2d", dtypes=FLOATS)
    exact_per_channel = cases(EXACT_DEPTHWISE, ops="depthwise_conv2d", dtypes=FLOATS)
    exact_backward = cases(EXACT_GRADIENTS, ops="conv", dtypes=FLOATS)
    one_bad_element = cases(one_of(ONE_BAD_ELEMENT), ops="conv2d", dtypes=FLOATS)
    one_bad_channel = cases(one_of(depthwise(ONE_BAD_ELEMENT)), ops="depthwise_conv2d", dtypes=FLOATS)
    one_bad_backward = cases(one_of(gradients(ONE_BAD_ELEMENT)), ops="conv", dtypes=FLOATS)
    special = cases(SPRINKLED, ops="conv2d", dtypes=FLOATS)
    special_per_channel = cases(depthwise(SPRINKLED), ops="depthwise_conv2d", dtypes=FLOATS)
    special_backward = cases(
        one_of(data_gradients(SPRINKLED) + filter_gradients(SPRINKLED_ROWS)), ops="conv", dtypes=FLOATS
    )
    every_magnitude = cases(ops="conv2d", x=tensor(1, 1, 33, 35).of(SCATTERED), w=tensor(2, 1, 1, 2))
    each_in_float32 = cases(LARGE + ONE_BAD_ELEMENT, ops="conv2d", dtypes=F32)
    each_large_per_channel = cases(depthwise(LARGE), ops="depthwise_conv2d", dtypes=F32)


class TestConvConstant(OpTest):
    filter = cases(ops=CONVS[:2], x=tensor(2, 1, 8, 7), w=tensor(3, 1, 3, 2).constant(), paddings=(1, 1))
    both = cases(ops="conv2d", x=X.constant(), w=W.constant(), strides=(2, 1))
    backward = cases(gradients([call(X.constant(), W, strides=(2, 1))]), ops="conv")


class TestConvGrad(OpTest):
    forward = cases(SMALL + SMALL_EMPTY, ops="conv2d", dtypes=F32, grad=True)
    per_channel = cases(depthwise(SMALL + SMALL_EMPTY), ops="depthwise_conv2d", dtypes=F32, grad=True)
    backward = cases(gradients(SMALL[:1]) + data_gradients(SMALL_EMPTY), ops="conv", dtypes=F32, grad=True)
    wide = cases(SMALL[1:], ops=CONVS, dtypes=["float64"], grad=True)


IMAGE, FILTER = tensor(1, 2, 4, 4), tensor(2, 2, 3, 3)


class TestConvSharded(OpTest):
    forward = sharded(cases(SPLIT, ops="conv2d"))
    backward = sharded(cases(gradients(SPLIT), ops="conv"))
    depthwise = sharded(cases(depthwise(SPLIT[:1]), ops="depthwise_conv2d"))


class TestConvDonated(OpTest):
    forward = donated(cases([call(tensor(2, 3, 9, 35), tensor(3, 3, 3, 3), paddings=(1, 1))], ops="conv2d"))


class TestConvInvalid(OpTest):
    dtype = refusals("dtype must be one of", ops=CONVS, dtypes=undeclared, x=tensor(1, 1, 2, 2), w=tensor(1, 1, 1, 1))
    mixed = refusals("share one dtype", ops="conv2d", x=f32(1, 1, 2, 2), w=f64(1, 1, 1, 1))
    image_rank = refusals("image must have rank 4", ops="conv2d", x=tensor(2, 4, 4), w=FILTER)
    filter_rank = refusals("filter must have rank 4", ops="conv2d", x=IMAGE, w=tensor(2, 2, 3))
    strides = refusals("strides must be two", ops="conv2d", x=IMAGE, w=FILTER, strides=[[1], [1, 0]])
    dilations = refusals("dilations must be two", ops="conv2d", x=IMAGE, w=FILTER, dilations=(0, 1))
    paddings = refusals("padding must", ops="conv2d", x=IMAGE, w=FILTER, paddings=[[1, 1, 1], [0, -1]])
    no_groups = refusals("groups must be at least 1", ops="conv2d", x=IMAGE, w=FILTER, groups=0)
    groups = refusals("groups must divide", ops="conv2d", x=IMAGE, w=tensor(3, 1, 3, 3), groups=2)
    channels = refusals("must have 4 input channels", ops="conv2d", x=IMAGE, w=FILTER, data_format="NHWC")
    no_taps = refusals("height and width must be at least 1", ops="conv2d", x=IMAGE, w=tensor(2, 2, 0, 3))
    too_wide = refusals("must fit", ops="conv2d", x=IMAGE, w=FILTER, dilations=(1, 2))
    depthwise_groups = refusals("groups must be 1 or", ops="depthwise_conv2d", x=X, w=tensor(4, 1, 3, 3), groups=2)
    depthwise_inputs = refusals("1 input channel", ops="depthwise_conv2d", x=IMAGE, w=FILTER)
    depthwise_outputs = refusals("must be a multiple", ops="depthwise_conv2d", x=IMAGE, w=tensor(3, 1, 3, 3))
    conv_type = refusals("conv_type must be one of", ops="conv", x=IMAGE, w=FILTER, conv_type="backward")
    no_shape = refusals("needs output_shape", ops="conv", x=FILTER, w=tensor(1, 2, 2, 2), conv_type="backward_data")
    dy = refusals(
        "shape of the forward result",
        ops="conv",
        x=IMAGE,
        w=IMAGE,
        conv_type="backward_filter",
        output_shape=(2, 2, 3, 3),
    )


if __name__ == "__main__":
    main()
