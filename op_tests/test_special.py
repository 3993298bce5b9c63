"""Functions that real programs use."""

import ml_dtypes

from cinn_like.testing import (
    CROSS_SPECIALS,
    EVERY,
    FLOATS,
    LONG,
    PLAIN,
    RANK_8,
    SCATTERED,
    SHAPES,
    SHORT_LENGTHS,
    SPECIALS,
    SWEEP,
    WIDE_FLOATS,
    Data,
    OpTest,
    alike,
    cases,
    declared,
    main,
    one_of,
    refusals,
    repeating,
    sharded,
    sprinkled,
    tensor,
    undeclared,
)

OF_ONE = ["log1p", "expm1", "logistic", "round_away", "erfc", "erf_inv", "lgamma", "digamma"]
SMOOTH = [op for op in OF_ONE if op != "round_away"]

#: Negative arguments take another formula.
BETWEEN_POLES = Data("between_poles", lambda rng, x: (rng.uniform(-40, 3, x.shape)).astype(x.dtype))
#: The product of two, less 1, shows whether the product was rounded.
NEAR_1 = Data(
    "near_1", lambda rng, x: (1 + rng.integers(-99, 99, x.shape) * float(ml_dtypes.finfo(x.dtype).eps)).astype(x.dtype)
)


class TestSpecialShape(OpTest):
    of_one = cases(ops=OF_ONE, x=SHAPES)
    nextafter = cases(alike("x y", SHAPES), ops="nextafter")
    fma = cases(alike("x y z", SHAPES), ops="fma")


class TestSpecialDtype(OpTest):
    of_one = cases(ops=OF_ONE, dtypes=declared(EVERY), x=PLAIN)
    nextafter = cases(ops="nextafter", dtypes=FLOATS, x=PLAIN, y=PLAIN)
    fma = cases(ops="fma", dtypes=FLOATS, x=PLAIN, y=PLAIN, z=PLAIN)


class TestSpecialAttr(OpTest):
    special_operands = cases(ops=OF_ONE, x=tensor(32).of(SPECIALS))
    nextafter = cases(ops="nextafter", x=tensor(32).of(SPECIALS), y=tensor(32))
    fma = cases(ops="fma", x=tensor(32).of(SPECIALS), y=tensor(32), z=tensor(32))


class TestSpecialValues(OpTest):
    sweep = cases(ops=OF_ONE, dtypes=FLOATS, x=LONG.of(SWEEP))
    other_kernels = cases(ops=OF_ONE, x=one_of(x.of(SCATTERED) for x in [RANK_8, *map(tensor, SHORT_LENGTHS)]))
    reflection = cases(ops=["lgamma", "digamma"], dtypes=WIDE_FLOATS, x=tensor(4099).of(BETWEEN_POLES))
    special_pairs = cases(
        ops="nextafter", dtypes=FLOATS, x=tensor(1027).of(SPECIALS), y=tensor(1027).of(CROSS_SPECIALS)
    )
    every_neighbour = cases(ops="nextafter", dtypes=FLOATS, x=LONG.of(SWEEP), y=LONG.of(SPECIALS))
    special_triples = cases(
        ops="fma",
        dtypes=FLOATS,
        x=tensor(4099).of(SPECIALS),
        y=tensor(4099).of(CROSS_SPECIALS),
        z=tensor(4099).of(sprinkled(0.5)),
    )
    one_rounding = cases(ops="fma", dtypes=FLOATS, x=PLAIN.of(NEAR_1), y=PLAIN.of(NEAR_1), z=PLAIN.of(repeating(-1)))


class TestSpecialConstant(OpTest):
    folded = cases(ops=OF_ONE, dtypes=WIDE_FLOATS, x=tensor(1025).of(SCATTERED).constant())
    nextafter = cases(ops="nextafter", x=PLAIN.constant(), y=[PLAIN, PLAIN.constant()])
    fma = cases(
        ops="fma", x=PLAIN.of(NEAR_1).constant(), y=PLAIN.of(NEAR_1).constant(), z=PLAIN.of(repeating(-1)).constant()
    )


class TestSpecialGrad(OpTest):
    of_one = cases(ops=OF_ONE, dtypes=WIDE_FLOATS, x=tensor(3, 7), grad=True)
    fma = cases(alike("x y z", [tensor(7)]), ops="fma", dtypes=WIDE_FLOATS, grad=True)


class TestSpecialSharded(OpTest):
    fma = sharded(cases(alike("x y z", [tensor(7)]), ops="fma"))
    lgamma = sharded(cases(ops="lgamma", x=tensor(7)))


class TestSpecialInvalid(OpTest):
    dtype = refusals("dtype must be one of", ops=OF_ONE, dtypes=undeclared, x=tensor(3))
    dtype_of_two = refusals("dtype must be one of", alike("x y", [tensor(3)]), ops="nextafter", dtypes=undeclared)
    dtype_of_three = refusals("dtype must be one of", alike("x y z", [tensor(3)]), ops="fma", dtypes=undeclared)
    two_shapes = refusals("equal shapes", ops="nextafter", x=tensor(3), y=tensor(1))
    three_shapes = refusals("equal shapes", ops="fma", x=tensor(3), y=tensor(3), z=tensor())


if __name__ == "__main__":
    main()
