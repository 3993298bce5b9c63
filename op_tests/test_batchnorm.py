"""Batch normalisation."""

from math import inf, nan

from cinn_like.testing import (
    EMPTY,
    FLOATS,
    HALVES,
    SPECIALS,
    OpTest,
    cancelling,
    cases,
    donated,
    f16,
    f32,
    f64,
    i32,
    main,
    one_of,
    planted,
    refusals,
    repeating,
    sharded,
    sprinkled,
    tensor,
    undeclared,
    uniform,
)

F32 = ["float32"]
BOTH_MODES = [True, False]


def per_channel(names, x, dtype, arguments):
    channels = x.shape[-1 if arguments.get("data_layout") == "NHWC" else 1]
    return dict.fromkeys(names.split(), tensor(channels, dtype=dtype)) | dict(x=x, **arguments)


def forward(*inputs, dtype=None, **arguments):
    """A call for each x. `dtype` is that of the per-channel operands."""
    return [per_channel("scale bias mean variance", x, dtype, arguments) for x in inputs]


def backward(*inputs, dtype=None, **arguments):
    names = "scale save_mean save_variance"
    return [per_channel(names, x, dtype, {"dy": tensor(*x.shape, dtype=x.dtype)} | arguments) for x in inputs]


SHAPES = [
    tensor(37, 11),
    tensor(3, 2048),
    tensor(6, 1, 10),
    tensor(16, 8, 4, 2),
    tensor(16, 8, 4, 2, 1),
    tensor(1, 1, 1, 1),
    *EMPTY,
]
PLAIN = tensor(3, 5, 67)
#: With equal sizes, the wrong axis for the channels still fits.
CUBE = tensor(4, 4, 4, 4)
LARGE = [tensor(4099, 2), tensor(1, 3, 11, 997), tensor(2, 2, 16387)]
ONE_BAD_ELEMENT = [
    tensor(33, 3).of(planted(nan, "last")),
    tensor(1, 3, 4099).of(planted(nan, "inside")),
    tensor(1025, 3).of(planted(inf, "first")),
]
SPRINKLED = tensor(3, 67).of(sprinkled(0.1))


class TestBatchnormShape(OpTest):
    normalised = cases(forward(*SHAPES), ops="batchnorm", is_test=BOTH_MODES)
    gradient = cases(backward(*SHAPES), ops="batch_norm_grad")


class TestBatchnormDtype(OpTest):
    normalised = cases(forward(PLAIN), ops="batchnorm", dtypes=FLOATS, is_test=BOTH_MODES)
    gradient = cases(backward(PLAIN), ops="batch_norm_grad", dtypes=FLOATS)
    mixed = cases(forward(PLAIN, dtype="float32"), ops="batchnorm", dtypes=HALVES, is_test=BOTH_MODES)
    mixed_gradient = cases(backward(PLAIN, dtype="float32"), ops="batch_norm_grad", dtypes=HALVES)


class TestBatchnormAttr(OpTest):
    layout = cases(forward(CUBE), ops="batchnorm", data_layout=["NCHW", "NHWC"], is_test=BOTH_MODES)
    epsilon = cases(forward(PLAIN), ops="batchnorm", epsilon=[0.0, 2.5], is_test=one_of(BOTH_MODES))
    momentum = cases(forward(PLAIN), ops="batchnorm", momentum=[0.0, 1.0], is_test=False)
    gradient_layout = cases(backward(CUBE), ops="batch_norm_grad", data_layout=["NCHW", "NHWC"])
    gradient_epsilon = cases(backward(PLAIN), ops="batch_norm_grad", epsilon=[0.0, 2.5])


class TestBatchnormValues(OpTest):
    large = cases(one_of(forward(*LARGE)), ops="batchnorm", dtypes=FLOATS, is_test=False)
    large_inference = cases(forward(LARGE[-1]), ops="batchnorm")
    large_gradient = cases(one_of(backward(*LARGE)), ops="batch_norm_grad", dtypes=FLOATS)
    exact_mean = cases(forward(tensor(8192, 2).of(cancelling(0))), ops="batchnorm", is_test=False)
    exact_dbias = cases(backward(tensor(8195, 2), dy=tensor(8195, 2).of(cancelling(0))), ops="batch_norm_grad")
    far_from_zero = cases(forward(tensor(33, 5).of(uniform(100, 101))), ops="batchnorm", is_test=False)
    no_spread = cases(forward(tensor(32, 5).of(repeating(3))), ops="batchnorm", is_test=False)
    one_bad_element = cases(one_of(forward(*ONE_BAD_ELEMENT)), ops="batchnorm", dtypes=FLOATS, is_test=False)
    special = cases(forward(tensor(5, 67).of(SPECIALS)), ops="batchnorm", dtypes=FLOATS)
    special_variance = cases(forward(tensor(3, 32), variance=tensor(32).of(SPECIALS)), ops="batchnorm")
    special_gradient = cases(backward(SPRINKLED, dy=SPRINKLED), ops="batch_norm_grad", dtypes=FLOATS)


class TestBatchnormConstant(OpTest):
    frozen = cases(
        [dict.fromkeys(["scale", "bias", "mean", "variance"], tensor(5).constant())],
        ops="batchnorm",
        x=PLAIN,
        is_test=BOTH_MODES,
    )
    saved = cases(
        [dict.fromkeys(["scale", "save_mean", "save_variance"], tensor(5).constant())],
        ops="batch_norm_grad",
        dy=PLAIN,
        x=PLAIN,
    )


class TestBatchnormGrad(OpTest):
    normalised = cases(forward(tensor(3, 2, 4)), ops="batchnorm", dtypes=F32, is_test=BOTH_MODES, grad=True)
    wide = cases(
        forward(tensor(3, 2, 3), data_layout="NHWC"), ops="batchnorm", dtypes=["float64"], is_test=False, grad=True
    )
    empty = cases(forward(tensor(0, 3)), ops="batchnorm", dtypes=F32, grad=True)
    gradient = cases(backward(tensor(3, 2, 2)), ops="batch_norm_grad", dtypes=["float32", "float64"], grad=True)
    empty_gradient = cases(backward(tensor(3, 0)), ops="batch_norm_grad", dtypes=F32, grad=True)


class TestBatchnormSharded(OpTest):
    training = sharded(cases(forward(tensor(5, 4, 6), is_test=False), ops="batchnorm"))
    gradient = sharded(cases(backward(tensor(5, 4)), ops="batch_norm_grad"))


class TestBatchnormDonated(OpTest):
    training = donated(cases(forward(tensor(5, 4, 6), is_test=False), ops="batchnorm"))


class TestBatchnormInvalid(OpTest):
    dtype = refusals("dtype must be one of", forward(tensor(2, 3)), ops="batchnorm", dtypes=undeclared)
    gradient_dtype = refusals("dtype must be one of", backward(tensor(2, 3)), ops="batch_norm_grad", dtypes=undeclared)
    integer_parameter = refusals(
        "dtype must be one of",
        [forward(f32(2, 3), **{name: i32(3)})[0] for name in ("scale", "bias", "mean", "variance")],
        ops="batchnorm",
    )
    integer_saved = refusals(
        "dtype must be one of",
        [backward(f32(2, 3), **{name: i32(3)})[0] for name in ("scale", "save_mean", "save_variance")],
        ops="batch_norm_grad",
    )
    rank = refusals("rank 2 to 5", forward(tensor(3), tensor(1, 1, 1, 1, 1, 3), data_layout="NHWC"), ops="batchnorm")
    channels = refusals("one element a channel", forward(tensor(2, 3), bias=tensor(1)), ops="batchnorm")
    narrower = refusals("must have the dtype of x", forward(f64(2, 3), dtype="float32"), ops="batchnorm")
    mixed = refusals("dtype of scale", forward(f16(2, 3), dtype="float16", mean=f32(3)), ops="batchnorm")
    layout = refusals("data_layout must be one of", forward(tensor(2, 3), data_layout="AnyLayout"), ops="batchnorm")
    dy = refusals("dy must have the shape", backward(tensor(2, 3), dy=tensor(1, 3)), ops="batch_norm_grad")


if __name__ == "__main__":
    main()
