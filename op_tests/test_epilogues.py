"""Products and convolutions with what a GPU compiler folds into them: scales, biases, residuals and activations.

A library applies these in one fixed order, so a compiler must leave any other order alone.
"""

import functools
import math

import numpy as np

from cinn_like.testing import HALVES, Data, OpTest, bf16, cases, f32, main, one_of, sprinkled, tensor, uniform

layers = functools.partial(cases, dtypes=["float32"])


def filled(b, like, number):
    return b.fill_constant(like.shape, number, dtype=like.dtype)


def times(b, y, number):
    return b.multiply(y, filled(b, y, number))


def along(b, y, axes):
    """A further input that varies along these axes of y alone."""
    axes = sorted({axis % y.rank for axis in axes})
    x = b.create_input(y.dtype, [y.shape[axis] for axis in axes], f"beside_{y.name}")
    return b.broadcast_to(x, y.shape, axes)


def gelu(b, y):
    """By tanh, in the very form that `jax.nn.gelu` has."""
    inner = times(b, b.add(y, times(b, b.multiply(b.multiply(y, y), y), 0.044715)), math.sqrt(2 / math.pi))
    return b.multiply(y, times(b, b.add(filled(b, y, 1), b.tanh(inner)), 0.5))


def if_not_positive(b, y, otherwise):
    return b.select(b.greater_than(y, filled(b, y, 0)), y, otherwise)


STEPS = {
    "quarter": lambda b, y: times(b, y, 0.25),
    "minus": lambda b, y: times(b, y, -2),
    "divided": lambda b, y: b.divide(y, filled(b, y, 8)),
    "factor": lambda b, y: b.multiply(y, along(b, y, [])),
    "gain": lambda b, y: b.multiply(y, along(b, y, [-1])),
    "offset": lambda b, y: b.add(y, along(b, y, [])),
    "bias": lambda b, y: b.add(y, along(b, y, [-1])),
    "rowbias": lambda b, y: b.add(y, along(b, y, [-2])),
    "bias0": lambda b, y: b.add(y, along(b, y, [0])),
    "bias1": lambda b, y: b.add(y, along(b, y, [1])),
    "matrix": lambda b, y: b.add(y, along(b, y, [-2, -1])),
    "residual": lambda b, y: b.add(y, along(b, y, range(y.rank))),
    "weighted": lambda b, y: b.add(times(b, along(b, y, range(y.rank)), -3), y),
    "less": lambda b, y: b.subtract(y, along(b, y, range(y.rank))),
    "relu": lambda b, y: b.max(y, filled(b, y, 0)),
    "floor1": lambda b, y: b.max(y, filled(b, y, 1)),
    "relu6": lambda b, y: b.clamp(filled(b, y, 0), y, filled(b, y, 6)),
    "leaky": lambda b, y: if_not_positive(b, y, times(b, y, 0.125)),
    "elu": lambda b, y: if_not_positive(b, y, b.expm1(y)),
    "gelu": gelu,
    "swish": lambda b, y: b.multiply(y, b.logistic(y)),
    "swap": lambda b, y: b.transpose(y, [*range(y.rank - 2), y.rank - 1, y.rank - 2]),
    "flat": lambda b, y: b.reshape(y, [y.size // y.shape[-1], y.shape[-1]]),
    "refold": lambda b, y: b.reshape(y, [*y.shape[:-2], y.shape[-2] * 2, y.shape[-1] // 2]),
    "head": lambda b, y: b.slice(y, [-1], [0], [y.shape[-1] - 3]),
    "tail": lambda b, y: b.slice(y, [-1], [3], [y.shape[-1]]),
    "evens": lambda b, y: b.slice(y, [-1], [0], [y.shape[-1]], strides=[2]),
    "cast": lambda b, y: b.cast(y, "bfloat16" if y.dtype == "float32" else "float32"),
}

OF_PRODUCTS = ["quarter", "minus", "bias", "rowbias", "residual", "weighted", "relu", "gelu"]
OF_CONVOLUTIONS = ["quarter", "minus", "bias1", "residual", "weighted", "relu"]
ACTIVATIONS = ["relu", "relu6", "leaky", "elu"]
IN_BETWEEN = ["swap", "refold", "head", "tail", "evens", "cast"]


def in_turn(*choices):
    """Each way to take one step from each of `choices`."""
    return functools.reduce(lambda done, steps: [f"{first} {step}" for first in done for step in steps], choices)


def after(b, y, then):
    return functools.reduce(lambda z, step: STEPS[step](b, z), then.split(), y)


def dot(b, x, y, **attrs):
    """The last axis of x with the last but one of y. Any axes of y before that are the batch."""
    batch = range(y.rank - 2)
    return b.dot_general(x, y, [x.rank - 1], [max(y.rank - 2, 0)], batch, batch, **attrs)


def product(self, b, op, x, y, then):
    return after(b, dot(b, x, y), then)


def convolution(self, b, op, x, w, then, **attrs):
    return after(b, op(x, w, paddings=[[1, 1]] * (x.rank - 2), **attrs), then)


def matrices(*shapes):
    return [dict(x=tensor(*x).of(SMALL), y=tensor(*y).of(SMALL)) for x, y in shapes]


def small(rng, usual):
    """A sum of a few dozen products of these falls where the activations bend.

    16-bit floats get whole numbers, whose sums are exact. Otherwise rounding could hide a lost bias.
    """
    numbers = uniform(-1, 1).make(rng, usual)
    return np.rint(numbers) if usual.dtype in HALVES else numbers


SMALL = Data("", small)

OBLONG = matrices([(64, 48), (48, 32)])
#: With equal sizes, a bias fits the wrong axis too.
SQUARE = matrices([(32, 32), (32, 32)])
BATCHED = matrices([(16, 16, 16), (16, 16, 16)])
#: cuBLASLt wants multiples of 8 or 16, so XLA pads these, and slices the result.
ODD = matrices([(13, 21), (21, 30)])
FOLDED = matrices([(8, 8, 24), (24, 8)])

IMAGE = [dict(x=tensor(8, 8, 8, 8).of(SMALL), w=tensor(8, 8, 3, 3).of(SMALL))]


class TestEpiloguesShape(OpTest):
    biases = layers(
        [*SQUARE, *BATCHED, *FOLDED, *ODD, *matrices([(1, 32), (32, 32)], [(32, 32), (32, 1)], [(2, 8, 8), (2, 8, 8)])],
        ops="dot_general",
        then=in_turn(["offset", "bias", "rowbias", "bias0", "matrix", "residual"], ["relu"]),
    )(product)
    moved_between = layers(
        [*SQUARE, *BATCHED],
        ops="dot_general",
        then=in_turn(IN_BETWEEN, ["bias", "rowbias", "residual", "relu", "gelu"]),
    )(product)
    moved_afterwards = layers(
        SQUARE, ops="dot_general", then=in_turn(["bias", "rowbias", "residual", "relu"], IN_BETWEEN, ["bias"])
    )(product)
    flattened = layers([*BATCHED, *FOLDED], ops="dot_general", then=in_turn(["flat"], OF_PRODUCTS))(product)
    # XLA splits a long sum with few results into several.
    long_sums = layers(
        matrices([(16, 4099), (4099, 16)], [(2, 4, 8192), (2, 8192, 8)]),
        ops="dot_general",
        then=["quarter", "bias relu"],
    )(product)
    images = layers(
        [
            *IMAGE,
            dict(x=tensor(4, 4, 4).of(SMALL), w=tensor(4, 4, 3).of(SMALL)),
            dict(x=tensor(3, 3, 3, 3, 3).of(SMALL), w=tensor(3, 3, 3, 3, 3).of(SMALL)),
            dict(x=tensor(2, 3, 7, 5).of(SMALL), w=tensor(5, 3, 3, 3).of(SMALL)),
        ],
        ops="convolution",
        then=in_turn(["offset", "bias0", "bias1", "bias", "swap bias", "swap residual"], ["relu"]),
    )(convolution)

    @layers(SQUARE, ops="dot_general", shared=["x", "y", "both"], then=["quarter", "bias", "swap"])
    def test_sharing_an_operand(self, b, op, x, y, shared, then):
        """XLA makes one product of the two."""
        other = b.create_input(x.dtype, x.shape, "other")
        pair = dict(x=(x, other), y=(other, y), both=(y, x))[shared]
        return [after(b, dot(b, x, y), then), dot(b, *pair)]

    @layers(SQUARE, ops="dot_general", then=["bias", "quarter", "residual"], further=["relu", "gelu", "minus", "bias"])
    def test_also_returned(self, b, op, x, y, then, further):
        return [before := after(b, dot(b, x, y), then), after(b, before, further)]

    @layers(SQUARE, ops="dot_general", then=["quarter", "bias", "relu", "swap"])
    def test_sum_of_two(self, b, op, x, y, then):
        return b.add(after(b, dot(b, x, y), then), after(b, dot(b, y, y), then))

    @layers([*SQUARE, *BATCHED], ops="dot_general", first=["minus", "gain", "rowbias", "swap", "relu", "cast cast"])
    def test_with_prologue(self, b, op, x, y, first):
        return [dot(b, after(b, x, first), y), dot(b, x, after(b, y, first))]


class TestEpiloguesDtype(OpTest):
    floats = layers(
        [*SQUARE, *ODD],
        ops="dot_general",
        dtypes=[*HALVES, "float64"],
        then=["bias relu", "rowbias", "quarter residual", "bias gelu", "relu minus", "cast residual", "cast bias"],
    )(product)
    images = layers(
        IMAGE,
        ops="convolution",
        dtypes=[*HALVES, "float64"],
        then=["quarter bias1 residual relu", *in_turn(["bias1"], ACTIVATIONS), "bias1 leaky minus", "bias1 elu bias1"],
    )(convolution)

    @cases(
        [dict(x=tensor(32, 32), y=tensor(32, 32)), dict(x=tensor(13, 21), y=tensor(21, 30))],
        ops="dot_general",
        dtypes=["int8"],
        then=["minus", "bias", "residual", "weighted", "relu"],
    )
    def test_integers(self, b, op, x, y, then):
        return after(b, dot(b, x, y, result_dtype="int32"), then)

    @cases(ops="dot_general", dtypes=["complex64"], x=tensor(16, 16), y=tensor(16, 16), then=["bias", "residual"])
    def test_complex(self, b, op, x, y, then):
        real = b.fill_constant(x.shape, 0.5, dtype="float32")
        return after(b, b.multiply(dot(b, x, y), b.complex(real, times(b, real, -4))), then)

    @cases(
        [*SQUARE, *ODD, *BATCHED],
        ops="dot_general",
        dtypes=["float8_e4m3fn"],
        scaling=["multiply", "divide"],
        then=["quarter", "bias", "rowbias", "residual", "relu", "bias relu"],
    )
    def test_dequantized(self, b, op, x, y, scaling, then):
        return after(b, dequantized_product(b, x, y, scaling, "float32"), then)

    @cases(
        [*SQUARE, *ODD],
        ops="dot_general",
        dtypes=["float8_e4m3fn"],
        wide=["float32", "float16"],
        scaling=["multiply", "divide"],
        then=one_of(["quarter", "bias", "residual", "relu"]),
        with_largest=[False, True],
    )
    def test_quantized_again(self, b, op, x, y, wide, scaling, then, with_largest):
        """A layer as float8 training has it, which keeps the largest magnitude to choose the next scale."""
        total = after(b, dequantized_product(b, x, y, scaling, wide), then)
        limited = b.clamp(filled(b, total, -448), scaled(b, total, scaling), filled(b, total, 448))
        return [b.cast(limited, x.dtype), *([b.reduce_max(b.abs(total))] if with_largest else [])]


def scaled(b, y, scaling):
    """By a number that only the run knows, and that is far from 0."""
    size = b.add(b.abs(b.create_input(y.dtype, [], f"scale_{y.name}")), b.fill_constant([], 0.5, dtype=y.dtype))
    return getattr(b, scaling)(y, b.broadcast_to(size, y.shape, []))


def dequantized_product(b, x, y, scaling, wide):
    return dot(b, *(scaled(b, b.cast(each, wide), scaling) for each in (x, y)))


class TestEpiloguesAttr(OpTest):
    alone = layers(OBLONG, ops="dot_general", then=[step for step in STEPS if step != "flat"])(product)
    pairs = layers(OBLONG, ops="dot_general", then=in_turn(OF_PRODUCTS, OF_PRODUCTS))(product)
    triples = layers(
        SQUARE,
        ops="dot_general",
        then=in_turn(["quarter", "bias", "residual"], ["bias", "residual", "relu"], OF_PRODUCTS),
    )(product)

    image_pairs = layers(IMAGE, ops="convolution", then=in_turn(OF_CONVOLUTIONS, OF_CONVOLUTIONS))(convolution)
    image_triples = layers(
        IMAGE, ops="convolution", then=in_turn(["bias1"], ["quarter", "residual", *ACTIVATIONS], OF_CONVOLUTIONS)
    )(convolution)
    image_windows = layers(
        [dict(strides=(2, 1)), dict(w_dilations=(2, 2)), dict(x_dilations=(2, 2)), dict(window_reversal=(True, True))],
        IMAGE,
        ops="convolution",
        then=["bias1 relu", "quarter residual"],
    )(convolution)
    channels_last = layers(
        IMAGE, ops="convolution", dimension_numbers="b01f_oi01->b01f", then=in_turn(["bias", "bias1"], ACTIVATIONS)
    )(convolution)

    @layers(SQUARE, ops="dot_general", x_contracting=[0, 1], y_contracting=[0, 1], then=["bias relu", "rowbias swap"])
    def test_transposed(self, b, op, x, y, x_contracting, y_contracting, then):
        return after(b, op(x, y, [x_contracting], [y_contracting]), then)


class TestEpiloguesValues(OpTest):
    specials = layers(
        ops="dot_general",
        x=tensor(32, 8).of(sprinkled(0.02)),
        y=tensor(8, 32),
        then=["relu", "bias relu", "residual", "minus"],
    )(product)
    image_specials = layers(
        ops="convolution",
        x=tensor(16, 2, 4, 4).of(sprinkled(0.01)),
        w=tensor(4, 2, 3, 3),
        then=in_turn(["bias1"], ACTIVATIONS),
    )(convolution)


class TestEpiloguesConstant(OpTest):
    @layers(SQUARE, ops="dot_general", z=[f32(32).constant(), f32(32, 32).constant(), bf16(32).constant()], axis=[0, 1])
    def test(self, b, op, x, y, z, axis):
        total = dot(b, x, y)
        known = b.broadcast_to(b.cast(z, total.dtype), total.shape, [axis] if z.rank == 1 else [0, 1])
        return [after(b, b.add(total, known), "relu"), b.multiply(dot(b, y, x), known)]


class TestEpiloguesGrad(OpTest):
    products = layers(
        matrices([(8, 8), (8, 8)]),
        ops="dot_general",
        then=["bias gelu", "quarter bias", "bias minus", "residual"],
        grad=True,
    )(product)
    images = layers(
        ops="convolution",
        x=tensor(2, 2, 4, 4).of(SMALL),
        w=tensor(2, 2, 3, 3).of(SMALL),
        then=["quarter bias1", "bias1 elu", "minus residual"],
        grad=True,
    )(convolution)


if __name__ == "__main__":
    main()
