"""Complex numbers: their own ops, and their arithmetic and functions."""

import numpy as np

from cinn_like.testing import (
    BROADCASTS,
    COMPLEX,
    CROSS_SPECIALS,
    EVEN,
    LONG,
    PLAIN,
    SHAPES,
    SPECIALS,
    WIDE_FLOATS,
    Data,
    OpTest,
    alike,
    c64,
    cases,
    donated,
    f32,
    main,
    one_of,
    refusals,
    repeating,
    sharded,
    tensor,
    undeclared,
)

PARTS = ["real", "imag", "conj"]
TRIGONOMETRIC = ["sin", "cos", "tan", "sinh", "cosh", "tanh"]
GROWING = ["exp", "expm1", "logistic", *TRIGONOMETRIC]
TAME = ["log", "log1p", "sqrt", "rsqrt", "reciprocal", "abs", "sign", "negative", *(f"a{op}" for op in TRIGONOMETRIC)]
ARITHMETIC = ["add", "subtract", "multiply", "divide"]
OF_TWO = [*ARITHMETIC, "pow", "equal", "not_equal"]


def moduli(name, least, most):
    """Every angle, with binary exponents from `least` to `most`. Those are shares of the dtype's range if below 1."""

    def make(rng, usual):
        low, high = (end * np.finfo(usual.dtype).maxexp if abs(end) < 1 else end for end in (least, most))
        angles = rng.uniform(-np.pi, np.pi, usual.shape)
        return (np.exp2(rng.uniform(low, high, usual.shape)) * np.exp(1j * angles)).astype(usual.dtype)

    return Data(name, make)


TINY, MODERATE, HUGE = moduli("tiny", -0.9, -8), moduli("moderate", -8, 6), moduli("huge", 6, 0.9)
REAL = Data("real", lambda _, x: x.real.astype(x.dtype))


def _half_near_axes(rng, usual):
    """There one part is far smaller than the other, so that the number lies next to a branch cut, on either side."""
    near = (usual.real + 1e-5j * usual.imag) * 1j ** rng.integers(4, size=usual.shape)
    return np.where(rng.random(usual.shape) < 0.5, near, MODERATE.make(rng, usual)).astype(usual.dtype)


MODERATE_OR_NEAR_AXES = Data("moderate_or_near_axes", _half_near_axes)


def spectrum_of(lengths):
    """The half spectrum of a real signal of these sizes, which is all that IRFFT is defined for."""

    def make(_, usual):
        valid = usual.copy()
        # These bins are their own mirror images, so frequency -k of the other axes holds the conjugate of k.
        own_mirrors = [0] if lengths[-1] % 2 else [0, -1]
        bins = mirrored = usual[..., own_mirrors]
        for axis in range(-len(lengths), -1):
            mirrored = mirrored.take(-np.arange(lengths[axis]), axis)
        valid[..., own_mirrors] = bins.real + mirrored.real + 1j * (bins.imag - mirrored.imag)
        return valid

    return Data("", make)


def transforms(*shapes, axes=1):
    """Each kind of transform, over the last `axes` of each shape."""
    return [
        dict(x=x, fft_type=kind, lengths=shape[-axes:])
        for shape in shapes
        for kind, x in [
            ("FFT", c64(*shape)),
            ("IFFT", c64(*shape)),
            ("RFFT", f32(*shape)),
            ("IRFFT", c64(*shape[:-1], shape[-1] // 2 + 1).of(spectrum_of(shape[-axes:]))),
        ]
    ]


class TestComplexShape(OpTest):
    parts = cases(ops=PARTS, x=SHAPES)
    whole = cases(alike("real imag", SHAPES), ops="complex")
    fft = cases(
        [dict(x=x, lengths=x.shape[-1:]) for x in SHAPES if x.rank and x.shape[-1]],
        ops="fft",
        dtypes=["complex64"],
        fft_type="FFT",
    )
    arithmetic = cases(alike("x y", SHAPES), ops="multiply", dtypes=["complex64"])


class TestComplexBroadcast(OpTest):
    arithmetic = cases(one_of(BROADCASTS), ops=OF_TWO, dtypes=COMPLEX)


class TestComplexDtype(OpTest):
    parts = cases(ops=PARTS, dtypes=COMPLEX, x=PLAIN)
    whole = cases(ops="complex", dtypes=WIDE_FLOATS, real=PLAIN, imag=PLAIN)
    fft = cases(ops="fft", dtypes=COMPLEX, x=tensor(5, 34), fft_type=["FFT", "IFFT"], lengths=(34,))
    rfft = cases(ops="fft", dtypes=WIDE_FLOATS, x=tensor(5, 34), fft_type="RFFT", lengths=(34,))
    irfft = cases(
        [dict(x=tensor(5, 34).of(spectrum_of((n,))), fft_type="IRFFT", lengths=(n,)) for n in (66, 67)],
        ops="fft",
        dtypes=COMPLEX,
    )
    functions = cases(ops=GROWING + TAME, dtypes=COMPLEX, x=PLAIN)
    of_two = cases(ops=OF_TWO, dtypes=COMPLEX, x=PLAIN, y=PLAIN)
    sums = cases(ops="reduce_sum", dtypes=COMPLEX, x=PLAIN, axis=[(0,), (1,)])
    products = cases(ops="matmul", dtypes=COMPLEX, x=PLAIN, y=tensor(67, 9))


class TestComplexAttr(OpTest):
    parts = cases(ops=[*PARTS, "negative"], dtypes=COMPLEX, x=tensor(32).of(SPECIALS))
    whole = cases(
        ops="complex", dtypes=WIDE_FLOATS, real=tensor(1024).of(SPECIALS), imag=tensor(1024).of(CROSS_SPECIALS)
    )
    one_axis = cases(transforms((1,), (2,), (3, 16), (2, 3, 15)), ops="fft", dtypes=["complex64"])
    two_axes = cases(transforms((8, 8), (2, 5, 6), (4, 1), axes=2), ops="fft", dtypes=["complex64"])
    three_axes = cases(transforms((4, 4, 4), (2, 3, 4, 5), axes=3), ops="fft", dtypes=["complex64"])


class TestComplexValues(OpTest):
    near_1 = cases(
        ops=GROWING + TAME, dtypes=COMPLEX, x=[tensor(4099).of(TINY), tensor(4099).of(MODERATE_OR_NEAR_AXES)]
    )
    huge = cases(ops=[*TAME, "tan", "tanh"], dtypes=COMPLEX, x=tensor(4099).of(HUGE))
    real_axis = cases(
        ops=["log", "log1p", "sqrt", "rsqrt"], dtypes=COMPLEX, x=[PLAIN.of(REAL), PLAIN.of(REAL).constant()]
    )
    arithmetic = cases(ops=ARITHMETIC, dtypes=COMPLEX, x=[LONG.of(TINY), LONG.of(HUGE)], y=LONG.of(MODERATE))
    quotients = cases(alike("x y", [tensor(4099).of(TINY), tensor(4099).of(HUGE)]), ops="divide", dtypes=COMPLEX)
    special_pairs = cases(
        ops=["add", "subtract", "equal", "not_equal"],
        dtypes=COMPLEX,
        x=tensor(1027).of(SPECIALS),
        y=tensor(1027).of(CROSS_SPECIALS),
    )
    long_sums = cases(ops="reduce_sum", dtypes=COMPLEX, x=tensor(3, 4099), axis=(1,))
    large_products = cases(ops="matmul", dtypes=COMPLEX, x=tensor(2, 65, 129), y=tensor(2, 33, 129), transpose_y=True)
    # A power of two, a prime and a product of small primes each have an algorithm of their own.
    long_transforms = cases(transforms((65536,), (3, 4099), (2310,)), ops="fft", dtypes=["complex64"])
    many_transforms = cases(transforms((4099, 8)), ops="fft", dtypes=["complex64"])


class TestComplexConstant(OpTest):
    functions = cases(ops=PARTS + GROWING + TAME, dtypes=COMPLEX, x=PLAIN.constant())
    of_two = cases(ops=OF_TWO, dtypes=COMPLEX, x=[PLAIN, PLAIN.constant()], y=PLAIN.constant())
    real_numbers = cases(
        ops=["multiply", "divide", "pow"],
        dtypes=["complex64"],
        x=PLAIN,
        y=[tensor().of(repeating(n)).constant() for n in (1, 2, -1, 0.5)],
    )
    whole = cases(ops="complex", real=PLAIN.constant(), imag=[PLAIN, PLAIN.constant()])
    fft = cases(
        [row | dict(x=row["x"].constant()) for row in transforms((3, 6), axes=2)], ops="fft", dtypes=["complex64"]
    )


class TestComplexGrad(OpTest):
    """Gradients are checked between real inputs and real outputs."""

    @cases(alike("real imag", [tensor(5)]), ops="complex", dtypes=WIDE_FLOATS, then=["conj", "exp", "sqrt"], grad=True)
    def test_through(self, b, op, real, imag, then):
        z = getattr(b, then)(op(real, imag))
        return [b.real(z), b.imag(z), b.abs(z)]

    @cases(ops="fft", dtypes=WIDE_FLOATS, x=[tensor(2, 6), tensor(7)], grad=True)
    def test_filter(self, b, op, x):
        spectrum = op(x, "RFFT", x.shape[-1:])
        return op(b.multiply(spectrum, spectrum), "IRFFT", x.shape[-1:])


class TestComplexSharded(OpTest):
    parts = sharded(cases(ops="complex", real=tensor(7), imag=tensor(7)))
    fft = sharded(cases(ops="fft", dtypes=["complex64"], x=tensor(5, 16), fft_type=["FFT", "IFFT"], lengths=(16,)))
    real_fft = sharded(cases(ops="fft", x=EVEN, fft_type="RFFT", lengths=(4, 8)))


class TestComplexDonated(OpTest):
    fft = donated(cases(ops="fft", dtypes=["complex64"], x=tensor(5, 16), fft_type="FFT", lengths=(16,)))


class TestComplexInvalid(OpTest):
    dtype = refusals("dtype must be one of", ops=PARTS, dtypes=undeclared, x=tensor(3))
    whole = refusals("dtype must be one of", alike("real imag", [tensor(3)]), ops="complex", dtypes=undeclared)
    fft = refusals("dtype must be one of", ops="fft", dtypes=undeclared, x=tensor(4), fft_type="RFFT", lengths=(4,))
    order = refusals("dtype must be one of", ops=["less_than", "max"], x=c64(3), y=c64(3))
    shapes = refusals("equal shapes", ops="complex", real=tensor(3), imag=tensor(1))
    kind = refusals("must be real for", ops="fft", x=f32(4), fft_type="FFT", lengths=(4,))
    axes = refusals("1 to 3 entries", ops="fft", x=c64(4), fft_type="FFT", lengths=[(), (4, 4)])
    sizes = refusals("must have the sizes", ops="fft", x=c64(4), fft_type=["FFT", "IRFFT"], lengths=(5,))
    alpha = refusals("alpha must be 1", ops="matmul", x=c64(3), y=c64(3), alpha=2)


if __name__ == "__main__":
    main()
