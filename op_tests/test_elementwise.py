"""Ops that work element by element, and take attributes or several operands of one shape."""

from math import inf, nan

from cinn_like.testing import (
    ALL,
    CROSS_SPECIALS,
    FLOATS,
    HALVES,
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
    TIES,
    UNEVEN,
    OpTest,
    alike,
    boolean,
    cases,
    donated,
    f16,
    f32,
    f64,
    i8,
    i32,
    i64,
    main,
    one_of,
    refusals,
    repeating,
    sharded,
    sprinkled,
    tensor,
    u8,
    u64,
    undeclared,
    uniform,
)

#: Attributes under which each op changes x, in every dtype.
SCALING = dict(ops="scale", scale=3.3, bias=-2.5)
CLIPPING = dict(ops="clip", min=1, max=5)
DROPPING = dict(ops="dropout_infer", dropout_prob=0.3)

TROUBLED = [tensor(n).of(sprinkled(0.3)) for n in SHORT_LENGTHS]
LONG_TROUBLED = [tensor(n).of(sprinkled(0.1)) for n in LONG_LENGTHS]
FIRST_OF_PAIRS, SECOND_OF_PAIRS = tensor(1024).of(SPECIALS), tensor(1024).of(CROSS_SPECIALS)
OFF_THE_KINKS = repeating(-2.5, 0.5, 1.75, 3, 7.5, -0.25, 4.5)
SMALL = [f32(3, 5), f64(7), f32(), f32(0, 3)]


def choices(values):
    return [dict(condition=boolean(*x.shape), true_value=x, false_value=x) for x in values]


def triples(values):
    return [(x, x, x) for x in values]


class TestElementwiseShape(OpTest):
    relu6 = cases(ops="relu6", a=SHAPES)
    relu_grad = cases(alike("dout x", SHAPES), ops="relu_grad")
    scale = cases(**SCALING, x=SHAPES)
    clip = cases(**CLIPPING, x=SHAPES)
    dropout = cases(**DROPPING, x=SHAPES)
    select = cases(choices(SHAPES), ops="select")
    sum = cases(ops="sum", inputs=triples(SHAPES))
    odd_select = cases(choices(ODD_SHAPES), ops="select", dtypes=["float32"])
    odd_clip = cases(**CLIPPING, dtypes=["float32"], x=ODD_SHAPES)


class TestElementwiseDtype(OpTest):
    relu6 = cases(ops="relu6", dtypes=FLOATS, a=PLAIN)
    relu_grad = cases(ops="relu_grad", dtypes=FLOATS, dout=PLAIN, x=PLAIN)
    scale = cases(**SCALING, dtypes=NUMBERS, x=PLAIN)
    clip = cases(**CLIPPING, dtypes=NUMBERS, x=PLAIN)
    dropout = cases(**DROPPING, dtypes=FLOATS, x=PLAIN)
    select = cases(choices([PLAIN]), ops="select", dtypes=ALL)
    sum = cases(ops="sum", dtypes=NUMBERS, inputs=triples([PLAIN]))


class TestElementwiseAttr(OpTest):
    special_gate = cases(ops="relu_grad", dout=tensor(32), x=tensor(32).of(SPECIALS))
    side_not_taken = cases(
        ops="select", condition=boolean(67), true_value=tensor(67), false_value=tensor(67).of(SPECIALS)
    )
    threshold = cases(ops="relu6", a=PLAIN, threshold=[0.1, 1, 2.5, inf])
    threshold_past_float16 = cases(ops="relu6", a=f16(67).of(SPECIALS), threshold=1e5)

    defaults = cases(ops=["scale", "clip", "dropout_infer"], x=PLAIN)
    scale = cases(ops="scale", x=f32(5, 67), scale=[0, 1, -1, 0.1], bias=[0, 1.7], bias_after_scale=[False, True])
    bias_first = cases(**SCALING, dtypes=["float16", "float64", "int8", "uint64"], x=PLAIN, bias_after_scale=False)
    truncated = cases(ops="scale", x=i32(5, 67), scale=[-0.1, -2.5], bias=1.7, bias_after_scale=[False, True])
    wrapped = cases(ops="scale", dtypes=["int8", "uint8", "uint32"], x=PLAIN, scale=-300, bias=1e20)
    all_64_bits = cases(ops="scale", dtypes=["int64", "uint64"], x=PLAIN, scale=2**53 + 1, bias=2**63 + 1)
    scale_past_float16 = cases(ops="scale", x=f16(5, 67).of(uniform(-0.5, 0.5)), scale=1e5)

    one_side = cases([dict(min=2), dict(max=2)], ops="clip", dtypes=["float32", "int32", "uint8"], x=PLAIN)
    bounds = cases(
        [dict(min=2, max=2), dict(min=-0.3, max=0.7), dict(min=-3, max=0), dict(min=-inf, max=inf)],
        ops="clip",
        dtypes=["float32", "bfloat16"],
        x=PLAIN.of(sprinkled(0.3)),
    )
    integer_bounds = cases(
        [
            dict(x=i8(256).of(SWEEP), min=-128, max=127),
            dict(x=i8(256).of(SWEEP), min=-100.0, max=-3.0),
            dict(x=u8(256).of(SWEEP), min=100, max=200),
            dict(x=i64(1025).of(SCATTERED), min=-(2**53) - 1, max=2**53 + 1),
            dict(x=u64(1025).of(SCATTERED), min=2**32 + 1, max=2**63 + 1),
        ],
        ops="clip",
    )

    probability = cases(ops="dropout_infer", x=PLAIN, dropout_prob=[0, 0.999, 1])
    implementation = cases(**DROPPING, x=PLAIN, dropout_implementation=["downgrade_in_infer", "upscale_in_train"])
    count = cases(ops="sum", dtypes=["float32"], inputs=[(PLAIN,) * n for n in (1, 2, 9)])

    @cases(ops="sum", x=PLAIN)
    def test_of_itself(self, b, op, x):
        return op([x, x, x])


class TestElementwiseValues(OpTest):
    relu6 = cases(ops="relu6", dtypes=FLOATS, a=[LONG.of(SWEEP), RANK_8.of(SPECIALS)])
    relu6_lengths = cases(ops="relu6", dtypes=FLOATS, a=one_of(TROUBLED))

    relu_grad = cases(
        [dict(dout=FIRST_OF_PAIRS, x=SECOND_OF_PAIRS), dict(dout=LONG, x=LONG.of(SWEEP))],
        ops="relu_grad",
        dtypes=FLOATS,
    )
    relu_grad_lengths = cases(one_of(alike("dout x", TROUBLED + LONG_TROUBLED)), ops="relu_grad", dtypes=FLOATS)

    scale = cases(**SCALING, dtypes=NUMBERS, x=LONG.of(SWEEP))
    scale_lengths = cases(**SCALING, dtypes=FLOATS, x=one_of(TROUBLED), bias_after_scale=False)
    zero_times_infinity = cases(ops="scale", dtypes=FLOATS, x=tensor(67).of(SPECIALS), scale=0)

    clip = cases(ops="clip", dtypes=NUMBERS, x=LONG.of(SWEEP), min=1, max=100)
    clip_one_side = cases(
        [dict(min=-1), dict(max=1)], ops="clip", dtypes=FLOATS, x=one_of(TROUBLED[::2] + LONG_TROUBLED[1::2])
    )

    dropout = cases(**DROPPING, dtypes=FLOATS, x=[LONG.of(SWEEP), RANK_8.of(SPECIALS)])

    select_pairs = cases(
        ops="select", dtypes=ALL, condition=boolean(1024), true_value=FIRST_OF_PAIRS, false_value=SECOND_OF_PAIRS
    )
    select_lengths = cases(one_of(choices(LONG_TROUBLED[3::2])), ops="select", dtypes=ALL)
    one_sided = cases(
        ops="select",
        dtypes=["float32"],
        condition=[boolean(5, 67).of(repeating(v)) for v in (0, 1)],
        true_value=PLAIN,
        false_value=PLAIN,
    )

    sum_pairs = cases(ops="sum", dtypes=NUMBERS, inputs=(FIRST_OF_PAIRS, SECOND_OF_PAIRS))
    sum_lengths = cases(ops="sum", dtypes=[*FLOATS, "int8", "int64"], inputs=one_of(triples(LONG_TROUBLED[1::2])))
    carried_in_float32 = cases(ops="sum", dtypes=HALVES, inputs=tuple(PLAIN.of(repeating(v)) for v in (2048, 1, -2048)))

    scale_rank_8 = cases(**SCALING, dtypes=["float32"], x=RANK_8)
    clip_rank_8 = cases(**CLIPPING, dtypes=["float32"], x=RANK_8)
    relu_grad_rank_8 = cases(ops="relu_grad", dout=RANK_8, x=RANK_8)
    select_rank_8 = cases(choices([RANK_8]), ops="select", dtypes=["float32"])
    sum_rank_8 = cases(ops="sum", dtypes=["float32"], inputs=triples([RANK_8]))

    @cases(
        ops="select",
        dtypes=FLOATS,
        x=FIRST_OF_PAIRS,
        y=SECOND_OF_PAIRS,
        comparison=one_of(["greater_than", "less_equal", "not_equal"]),
    )
    def test_by_comparison(self, b, op, x, y, comparison):
        """Looks like a maximum or a minimum, but differs from one at NaN."""
        return op(getattr(b, comparison)(x, y), x, y)


class TestElementwiseConstant(OpTest):
    relu6 = cases(ops="relu6", a=PLAIN.of(SPECIALS).constant())
    scale = cases(**SCALING, dtypes=["float32", "int8"], x=PLAIN.of(SPECIALS).constant())
    clip = cases(**CLIPPING, dtypes=["float32", "uint8"], x=PLAIN.of(SPECIALS).constant())
    dropout = cases(**DROPPING, x=PLAIN.of(SPECIALS).constant())
    relu_grad = cases([dict(dout=PLAIN.constant(), x=PLAIN), dict(dout=PLAIN, x=PLAIN.constant())], ops="relu_grad")
    condition = cases(
        ops="select",
        dtypes=["float32"],
        condition=[boolean(5, 67).of(repeating(*values)).constant() for values in ([0], [1], [1, 0, 0])],
        true_value=PLAIN,
        false_value=PLAIN,
    )
    branches = cases(
        ops="select",
        dtypes=["float32", "bool"],
        condition=boolean(5, 67),
        true_value=[PLAIN, PLAIN.of(repeating(1)).constant()],
        false_value=PLAIN.of(repeating(0)).constant(),
    )
    sum = cases(ops="sum", dtypes=["float32", "uint8"], inputs=(PLAIN.constant(), PLAIN, PLAIN.of(TIES).constant()))


class TestElementwiseGrad(OpTest):
    relu6 = cases(ops="relu6", a=[x.of(OFF_THE_KINKS) for x in SMALL], grad=True)
    relu_grad = cases([dict(dout=x, x=x.of(OFF_THE_KINKS)) for x in SMALL], ops="relu_grad", grad=True)
    scale = cases(**SCALING, x=SMALL, bias_after_scale=one_of([False, True]), grad=True)
    clip = cases(**CLIPPING, x=[x.of(OFF_THE_KINKS) for x in SMALL], grad=True)
    clip_one_side = cases([dict(min=1), dict(max=1)], ops="clip", x=f32(7).of(OFF_THE_KINKS), grad=True)
    dropout = cases(**DROPPING, x=SMALL, grad=True)
    select = cases(choices(SMALL), ops="select", grad=True)
    sum = cases(ops="sum", inputs=triples(SMALL), grad=True)


class TestElementwiseSharded(OpTest):
    select = sharded(cases(ops="select", condition=boolean(5, 7), true_value=UNEVEN, false_value=UNEVEN.constant()))


class TestElementwiseDonated(OpTest):
    select = donated(cases(ops="select", condition=boolean(5, 67), true_value=PLAIN, false_value=PLAIN))
    sum = donated(cases(ops="sum", inputs=(PLAIN, PLAIN, PLAIN)))


class TestElementwiseInvalid(OpTest):
    dtype = refusals("dtype must be one of", ops=["scale", "clip", "dropout_infer"], dtypes=undeclared, x=tensor(3))
    relu6_dtype = refusals("dtype must be one of", ops="relu6", dtypes=undeclared, a=tensor(3))
    relu_grad_dtype = refusals("dtype must be one of", ops="relu_grad", dtypes=undeclared, dout=tensor(3), x=tensor(3))
    sum_dtype = refusals("dtype must be one of", ops="sum", dtypes=undeclared, inputs=(tensor(3),))
    condition_dtype = refusals("condition is", ops="select", condition=i8(3), true_value=f32(3), false_value=f32(3))

    mixed_branches = refusals("one dtype", ops="select", condition=boolean(3), true_value=f32(3), false_value=f64(3))
    mixed_terms = refusals("one dtype", ops="sum", inputs=(f32(3), i32(3)))
    mixed_gradient = refusals("one dtype", ops="relu_grad", dout=f32(3), x=f16(3))

    stretched_condition = refusals(
        "equal shapes", ops="select", condition=[boolean(), boolean(1)], true_value=f32(3), false_value=f32(3)
    )
    stretched_branch = refusals(
        "equal shapes", ops="select", condition=boolean(3), true_value=f32(3), false_value=f32()
    )
    stretched_term = refusals("equal shapes", ops="sum", inputs=(f32(2, 3), f32(3)))
    stretched_gradient = refusals("equal shapes", ops="relu_grad", dout=f32(1), x=f32(3))
    no_terms = refusals("must not be empty", ops="sum", inputs=())

    threshold = refusals("above 0", ops="relu6", a=f32(3), threshold=[0, -1, nan])
    scale = refusals("must be finite", [dict(scale=inf), dict(bias=nan)], ops="scale", x=i32(3))
    crossed_bounds = refusals("min must not be above max", ops="clip", x=f32(3), min=2, max=1)
    nan_bound = refusals("must not be NaN", ops="clip", x=f32(3), max=nan)
    integer_bound = refusals("whole number that uint8 holds", ops="clip", x=u8(3), min=[0.5, -1, 256, inf])
    probability = refusals("from 0 to 1", ops="dropout_infer", x=f32(3), dropout_prob=[-0.1, 1.1])
    implementation = refusals("must be one of", ops="dropout_infer", x=f32(3), dropout_implementation="train")


if __name__ == "__main__":
    main()
