"""Ops of one operand."""

import numpy as np

from cinn_like.testing import (
    ALL,
    BITS,
    EVEN,
    FLOATS,
    INTEGERS,
    LONG,
    LONG_LENGTHS,
    NUMBERS,
    ODD_SHAPES,
    PLAIN,
    RANK_8,
    SCATTERED,
    SHAPES,
    SHORT_LENGTHS,
    SPECIALS,
    SWEEP,
    UNEVEN,
    Data,
    OpTest,
    bf16,
    cases,
    declared,
    donated,
    f16,
    f32,
    f64,
    main,
    one_of,
    refusals,
    sharded,
    tensor,
    undeclared,
)

#: In 16 bits, the gradient at a very small or large argument has too wide a range to tell a wrong one.
#: Only `acosh`, whose data is all above 1, needs arguments beyond 1. At 1 itself, `floor` has a step.
MODERATE = Data("", lambda _, x: (np.sign(x) * np.clip(abs(x), 0.6, 2 if x.min() > 1 else 0.95)).astype(x.dtype))

ROOTS_AND_LOGS = ["exp", "log", "log2", "log10", "sqrt", "rsqrt", "cbrt", "reciprocal"]
CIRCULAR = ["sin", "cos", "tan", "asin", "acos", "atan"]
HYPERBOLIC = ["sinh", "cosh", "tanh", "asinh", "acosh", "atanh"]
OF_FLOATS = [*ROOTS_AND_LOGS, *CIRCULAR, *HYPERBOLIC, "erf", "sigmoid", "gelu"]
ROUNDING = ["floor", "ceil", "trunc", "round"]
OF_NUMBERS = [*ROUNDING, "relu", "abs", "negative", "sign", "is_nan", "is_inf", "is_finite"]
OF_ANYTHING = ["identity", "logical_not"]
BIT_COUNTS = ["clz", "popc"]
OF_BITS = ["bitwise_not", *BIT_COUNTS]
UNARY = [*OF_FLOATS, *OF_NUMBERS, *OF_ANYTHING, *OF_BITS]
DIFFERENTIABLE = [*OF_FLOATS, *ROUNDING, "relu", "abs", "negative", "sign", "identity"]


class TestUnaryShape(OpTest):
    ladder = cases(ops=UNARY, x=SHAPES)
    odd = cases(ops=[op for op in UNARY if op not in OF_BITS], dtypes=["float32"], x=ODD_SHAPES)
    odd_bits = cases(ops=OF_BITS, dtypes=["int32"], x=ODD_SHAPES)


class TestUnaryDtype(OpTest):
    floats = cases(ops=OF_FLOATS, dtypes=FLOATS, x=PLAIN)
    numbers = cases(ops=OF_NUMBERS, dtypes=NUMBERS, x=PLAIN)
    anything = cases(ops=OF_ANYTHING, dtypes=ALL, x=PLAIN)
    bits = cases(ops="bitwise_not", dtypes=BITS, x=PLAIN)
    integers = cases(ops=BIT_COUNTS, dtypes=INTEGERS, x=PLAIN)


class TestUnaryAttr(OpTest):
    special_operands = cases(ops=UNARY, x=tensor(32).of(SPECIALS))


class TestUnaryValues(OpTest):
    sweep = cases(ops=UNARY, dtypes=declared(), x=LONG.of(SWEEP))
    other_kernels = cases(
        ops=UNARY,
        x=one_of(x.of(SCATTERED) for x in [RANK_8, *map(tensor, SHORT_LENGTHS + LONG_LENGTHS)]),
    )


class TestUnaryConstant(OpTest):
    """XLA may fold these while it compiles, with other code than its kernels."""

    folded = cases(ops=UNARY, dtypes=declared(("float32", "int32")), x=tensor(1025).of(SCATTERED).constant())
    other_floats = cases(
        ops=[*OF_FLOATS, *OF_NUMBERS],
        dtypes=["float32"],
        x=one_of(x(1025).of(SCATTERED).constant() for x in (f16, bf16, f64)),
    )
    other_widths = cases(ops=OF_BITS, dtypes=INTEGERS, x=tensor(1025).of(SCATTERED).constant())


class TestUnaryGrad(OpTest):
    smooth = cases(ops=DIFFERENTIABLE, dtypes=["float32", "float64"], x=tensor(3, 7), grad=True)
    halves = cases(ops=DIFFERENTIABLE, x=one_of([f16(3, 3).of(MODERATE), bf16(3, 3).of(MODERATE)]), grad=True)
    empty = cases(ops=DIFFERENTIABLE, x=f32(3, 0), grad=True)


class TestUnarySharded(OpTest):
    each = sharded(cases(ops=["identity", "log"], x=[EVEN, UNEVEN]))


class TestUnaryDonated(OpTest):
    each = donated(cases(ops=["identity", "exp"], x=PLAIN))


class TestUnaryInvalid(OpTest):
    dtype = refusals("dtype must be one of", ops=UNARY, dtypes=undeclared, x=tensor(3))


if __name__ == "__main__":
    main()
