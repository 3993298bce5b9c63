"""Gradients at arguments of every exponent. A derivative's formula can overflow where the function does not."""

import numpy as np

from cinn_like.testing import Data, OpTest, alike, cases, f32, f64, main, one_of


def exponents(least, most, signed=True):
    """A number for each binary exponent in that range. A gradient is judged at up to 128 elements."""

    def make(rng, usual):
        sizes = np.ldexp(rng.uniform(1.1, 1.9, usual.shape), np.linspace(least, most, usual.size).round().astype(int))
        return (sizes * (rng.choice([-1, 1], usual.shape) if signed else 1)).astype(usual.dtype)

    return Data(f"exponents_{least}_to_{most}".replace("-", "m"), make)


def spread(least, most, signed=True):
    """Every exponent of float32 in that range, and a sample of the eight times as many of float64."""
    return [
        f32(most - least + 1).of(exponents(least, most, signed)),
        f64(32).of(exponents(8 * least, 8 * most, signed)),
    ]


F32 = ["float32"]
FLAT_FAR_OUT = ["atan", "asinh", "cbrt", "tanh", "erf"]
OF_POSITIVES = ["log", "log2", "log10", "log1p", "sqrt"]
#: At a tiny argument, differences can tell the slope only of a function that is tiny too.
ZERO_AT_0 = ["expm1", "sin", "tan", "asin", "sinh", "atanh", "erf_inv", "gelu"]


class TestExponentsGrad(OpTest):
    small = cases(ops=FLAT_FAR_OUT + ZERO_AT_0, dtypes=F32, x=one_of(spread(-125, -1)), grad=True)
    large = cases(ops=[*FLAT_FAR_OUT, "reciprocal", "sigmoid", "logistic"], dtypes=F32, x=spread(0, 126), grad=True)
    small_positives = cases(ops=OF_POSITIVES, dtypes=F32, x=spread(-125, -1, signed=False), grad=True)
    large_positives = cases(
        ops=[*OF_POSITIVES, "rsqrt", "acosh"], dtypes=F32, x=spread(0, 126, signed=False), grad=True
    )
    # Below these the gradient itself overflows.
    steep = cases(ops=["reciprocal", "rsqrt"], dtypes=F32, x=spread(-62, -1, signed=False), grad=True)
    pairs = cases(
        alike("x y", [f32(41).of(exponents(-120, 120)), f64(41).of(exponents(-960, 960))]),
        ops=["atan2", "divide"],
        dtypes=F32,
        grad=True,
    )


if __name__ == "__main__":
    main()
