"""Random tensors. Statistics need a large sample, so only the Shape group has small ones."""

from math import inf

from cinn_like.testing import (
    DTYPE,
    FLOATS,
    INDICES,
    RANK_8,
    SHAPES,
    UNSIGNED,
    OpTest,
    cases,
    main,
    one_of,
    refusals,
    sharded,
    undeclared,
)

OF_FLOATS = ["gaussian_random", "uniform_random"]
LADDER = [x.shape for x in SHAPES if x.shape not in [(1,), (128, 64, 32), (37, 11)]]
SAMPLE = (129, 257)
SEEDS = [1, -(2**40) - 3]


def ranges(*pairs):
    return [dict(min=low, max=high) for low, high in pairs]


ALGORITHMS = ["DEFAULT", "THREE_FRY", "PHILOX"]


class TestRandomShape(OpTest):
    floats = cases(ops=OF_FLOATS, shape=LADDER)
    integers = cases(ops="randint", shape=LADDER, max=1000)
    narrow_integers = cases(ops="randint", shape=LADDER, max=1000, dtype="int32")
    bits = cases(ops="rng_bit_generator", dtypes=["uint32"], shape=LADDER, algorithm=one_of(ALGORITHMS))


class TestRandomDtype(OpTest):
    floats = cases(ops=OF_FLOATS, dtypes=FLOATS, shape=(65539,), dtype=DTYPE)
    integers = cases(ops="randint", dtypes=INDICES, shape=(65539,), min=-50, max=50, dtype=DTYPE)
    bits = cases(ops="rng_bit_generator", dtypes=UNSIGNED, shape=(65539,), algorithm=ALGORITHMS, dtype=DTYPE)


class TestRandomAttr(OpTest):
    moments = cases(
        [dict(mean=2.0, std=3.0), dict(mean=-5.0, std=0.25), dict(mean=0.1, std=0.0)],
        ops="gaussian_random",
        shape=SAMPLE,
        dtype=DTYPE,
    )
    intervals = cases(ranges((0.0, 1.0), (-5.5, -0.1), (0.1, 0.1)), ops="uniform_random", shape=SAMPLE, dtype=DTYPE)
    diagonals = cases(
        [
            dict(shape=(65, 65), diag_num=65, diag_step=65, diag_val=7.3),
            dict(shape=(4, 5, 6), diag_num=3, diag_step=0, diag_val=-inf),
            dict(shape=(), diag_num=1),
        ],
        ops="uniform_random",
        dtype=DTYPE,
    )
    spans = cases(ranges((0, 2), (-7, -4), (5, 6)), ops="randint", shape=SAMPLE, dtype=DTYPE)
    float_seeds = cases(ops=OF_FLOATS, shape=(4099,), seed=SEEDS)
    integer_seeds = cases(ops="randint", shape=(4099,), max=10, seed=SEEDS)
    bit_seeds = cases(
        ops="rng_bit_generator", dtypes=["uint32"], shape=(4099,), seed=SEEDS, algorithm=one_of(ALGORITHMS)
    )
    next_state = cases(
        ops="rng_bit_generator",
        dtypes=["uint32", "uint64"],
        shape=(2, 4099),
        algorithm=ALGORITHMS,
        dtype=DTYPE,
        in_two_calls=True,
    )


class TestRandomValues(OpTest):
    rank_8 = cases(ops=OF_FLOATS, shape=RANK_8.shape)
    integer_rank_8 = cases(ops="randint", shape=RANK_8.shape, max=100)
    scales = cases(
        one_of([dict(mean=1000.0, std=100.0), dict(mean=0.0, std=1e-3)]),
        ops="gaussian_random",
        dtypes=FLOATS,
        shape=SAMPLE,
        dtype=DTYPE,
    )
    only_in_float64 = cases(
        [dict(mean=1e200, std=1e199), dict(mean=1.0, std=1e-10)], ops="gaussian_random", shape=SAMPLE, dtype="float64"
    )
    rounding_up_to_max = cases(ops="uniform_random", dtypes=FLOATS, shape=SAMPLE, min=100.1, max=102.0, dtype=DTYPE)
    widest = cases(
        one_of(dict(min=-top, max=top, dtype=dtype) for top, dtype in [(3e38, "float32"), (1e308, "float64")]),
        ops="uniform_random",
        shape=SAMPLE,
    )
    int32_extremes = cases(
        ranges((-(2**31), 2**31), (-(2**31), 2**30), (2**31 - 3, 2**31)), ops="randint", shape=SAMPLE, dtype="int32"
    )
    int64_extremes = cases(
        ranges((-(2**63), 2**63), (-(2**63), 2**62), (2**63 - 2**32 + 1, 2**63)), ops="randint", shape=SAMPLE
    )


class TestRandomSharded(OpTest):
    uniform = sharded(cases(ops="uniform_random", shape=(63, 64), seed=7))
    bits = sharded(cases(ops="rng_bit_generator", dtypes=["uint32"], shape=(4099,), seed=7))


class TestRandomInvalid(OpTest):
    float_dtype = refusals("dtype must be one of", ops=OF_FLOATS, dtypes=undeclared, shape=(3,), dtype=DTYPE)
    integer_dtype = refusals("dtype must be one of", ops="randint", dtypes=undeclared, shape=(3,), max=5, dtype=DTYPE)
    size = refusals("negative size", ops=[*OF_FLOATS, "randint"], shape=(2, -1))
    seed = refusals("does not fit 64 bits", ops="gaussian_random", shape=(3,), seed=2**63)
    std = refusals("must not be negative", ops="gaussian_random", shape=(3,), std=-1.0)
    infinite = refusals("must be finite", ops="uniform_random", shape=(3,), max=inf)
    backwards = refusals("not be above max", ops="uniform_random", shape=(3,), min=2.0, max=1.0)
    long_diagonal = refusals("outside the 9 elements", ops="uniform_random", shape=(3, 3), diag_num=4, diag_step=2)
    negative_diagonal = refusals("must not be negative", ops="uniform_random", shape=(3, 3), diag_num=-1)
    defaults = refusals("max must be above min", ops="randint", shape=(3,))
    too_wide = refusals("must fit int32", ops="randint", shape=(3,), max=2**31 + 1, dtype="int32")
    bits_dtype = refusals("dtype must be one of", ops="rng_bit_generator", dtypes=undeclared, shape=(3,), dtype=DTYPE)
    no_halves = refusals("needs an axis", ops="rng_bit_generator", shape=(), in_two_calls=True)


if __name__ == "__main__":
    main()
