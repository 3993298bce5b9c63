"""Loops, branches, and other ops that run a region or pass values through."""

import itertools
import operator

import numpy as np

from cinn_like.testing import (
    EVERY,
    INTEGERS,
    LONG,
    NUMBERS,
    PLAIN,
    SHAPES,
    UNEVEN,
    WIDE_FLOATS,
    OpTest,
    boolean,
    cases,
    donated,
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
    uniform,
)

F32 = ["float32"]
COMPARISONS = dict(
    less_than=operator.lt,
    less_equal=operator.le,
    greater_than=operator.gt,
    greater_equal=operator.ge,
    not_equal=operator.ne,
)
MIRRORED = dict(
    less_than="greater_than",
    less_equal="greater_equal",
    greater_than="less_than",
    greater_equal="less_equal",
    not_equal="not_equal",
)


def at(value):
    return i32().of(repeating(value))


def number(b, value, like):
    return b.fill_constant([], value, dtype=like.dtype)


def turned(b, x):
    return b.reverse(x, [-1]) if x.rank else x


# Regions that suit every dtype, since they only move data.
def first(b, x, y):
    return turned(b, x)


def second(b, x, y):
    return y


def below_3(b, x, y, i):
    return b.less_than(i, number(b, 3, i))


def swapping(b, x, y, i):
    return [turned(b, y), x, b.add(i, number(b, 1, i))]


def delaying(b, carried, row):
    return [row, turned(b, carried)]


# Regions for numbers.
def total(b, x, y):
    return b.add(x, y)


def product(b, x, y):
    return b.multiply(x, y)


def running_sum(b, carried, row):
    return [b.add(carried, row)] * 2


def recurrence(b, state, row, weights):
    return [b.tanh(b.add(b.matmul(state, weights), row)), state]


def counts(starts, steps, distances):
    """Loops that end within three trips, with bounds on, before and between the counter's values."""
    for start, step, distance, compare in itertools.product(starts, steps, distances, COMPARISONS):
        bound = start + distance * (1 if step > 0 else -1)
        goes_on = [COMPARISONS[compare](start + trip * step, bound) for trip in range(4)]
        is_forwards = compare == "not_equal" or compare.startswith("less") == (step > 0)
        if is_forwards and not all(goes_on):
            yield dict(start=start, step=step, bound=bound, compare=compare)


def counted_loop(b, op, x, counter, start, step, bound, compare, bound_first=False):
    """Each trip changes x in a way that shows how many there were, and what the counter was."""

    def cond(b, x, i):
        return (
            getattr(b, MIRRORED[compare])(number(b, bound, i), i)
            if bound_first
            else getattr(b, compare)(i, number(b, bound, i))
        )

    def body(b, x, i):
        advance = b.add(i, number(b, step, i)) if step > 0 else b.subtract(i, number(b, -step, i))
        return [b.add(b.add(x, x), b.cast(i, x.dtype)), advance]

    return op([x, b.fill_constant([], start, dtype=counter)], cond, body)


def scanned(x, trips=3):
    return dict(carry=(x,), xs=(tensor(trips, *x.shape),))


class TestControlShape(OpTest):
    loops = cases(
        [dict(carry=(x, x, at(0))) for x in SHAPES], ops="while_loop", dtypes=F32, cond=below_3, body=swapping
    )
    branches = cases(ops="case", dtypes=F32, index=at(0), branches=(first, second), operands=[(x, x) for x in SHAPES])
    scans = cases(list(map(scanned, SHAPES)), ops="scan", dtypes=F32, body=delaying)
    composites = cases(
        ops="composite", dtypes=F32, operands=[(x, x) for x in SHAPES], decomposition=total, name="my.add"
    )
    barriers = cases(ops="optimization_barrier", dtypes=F32, operands=[(x,) for x in SHAPES])


class TestControlDtype(OpTest):
    loops = cases(
        ops="while_loop", dtypes=EVERY, carry=(PLAIN.of(sprinkled(0.5)), PLAIN, at(0)), cond=below_3, body=swapping
    )
    branches = cases(ops="case", dtypes=EVERY, index=at(0), branches=(first, second), operands=(PLAIN, PLAIN))
    scans = cases([scanned(tensor(67))], ops="scan", dtypes=EVERY, body=delaying)
    composites = cases(ops="composite", dtypes=EVERY, operands=(PLAIN, PLAIN), decomposition=first, name="my.flip")
    barriers = cases(ops="optimization_barrier", dtypes=EVERY, operands=(PLAIN.of(sprinkled(0.5)), i8(3)))


class TestControlAttr(OpTest):
    run_time_trips = cases(
        ops="while_loop", carry=[(PLAIN, PLAIN, at(start)) for start in (-2, 1, 2, 3, 9)], cond=below_3, body=swapping
    )
    indices = cases(
        ops="case",
        dtypes=F32,
        index=[at(index) for index in (0, 1, 2, 3, 4, -1, "lowest", "largest")],
        branches=[(total, product), (total, product, first, second)],
        operands=(PLAIN, PLAIN),
    )
    trips = cases(
        [scanned(tensor(7), trips) for trips in (0, 1, 2, 7)],
        ops="scan",
        dtypes=F32,
        body=running_sum,
        reverse=[False, True],
        unroll=[1, 2, 8],
    )
    names = cases(
        ops="composite", operands=(PLAIN, PLAIN), decomposition=product, name="my.own.product", version=[0, 3]
    )
    several = cases(ops="optimization_barrier", operands=[(PLAIN, PLAIN, i64(), boolean(0)), (PLAIN, i32(), i8(3))])

    @cases(ops="scan", dtypes=["int32"], x=tensor(5), length=[0, 1, 5], reverse=[False, True])
    def test_without_xs(self, b, op, x, length, reverse):
        return op([x], [], lambda b, x: [b.add(x, x), x], length=length, reverse=reverse)

    @cases(ops="scan", dtypes=F32, x=tensor(6, 5), reverse=[False, True])
    def test_without_carry(self, b, op, x, reverse):
        return op([], [x], lambda b, row: [b.exp(row), b.argmax(row, 0)], reverse=reverse)


class TestControlValues(OpTest):
    long_scans = cases(
        [scanned(tensor(3), 1025)], ops="scan", dtypes=["float32", "int8"], body=running_sum, unroll=[1, 7]
    )
    recurrent = cases(
        ops="scan",
        dtypes=WIDE_FLOATS,
        carry=(tensor(2, 5),),
        xs=(tensor(3, 2, 5),),
        body=recurrence,
        operands=(tensor(5, 5).of(uniform(-1, 1)),),
    )
    large_carry = cases(
        ops="while_loop", dtypes=["float32", "int8"], carry=(LONG, LONG, at(0)), cond=below_3, body=swapping
    )

    @cases(ops="while_loop", dtypes=["float32", "int32"], x=tensor(9).of(uniform(2, 9)))
    def test_until_the_data_says(self, b, op, x):
        return op([x], lambda b, x: b.less_than(b.reduce_min(x), number(b, 1000, x)), lambda b, x: b.add(x, x))

    # The buffer is written in place, while each trip also reads what the one before it wrote.
    @cases(
        ops="while_loop",
        dtypes=["float32", "int32"],
        x=tensor(9, 5),
        step=[1, 2],
        offset=[-1, 0, 1],
        start=[at(0), at(0).constant()],
    )
    def test_update_in_place(self, b, op, x, step, offset, start):
        def body(b, x, i):
            column = number(b, 0, i)
            row = b.dynamic_slice(x, [b.add(i, number(b, offset, i)), column], [2, 5])
            return [b.dynamic_update_slice(x, b.add(turned(b, row), row), [i, column]), b.add(i, number(b, step, i))]

        return op([x, start], lambda b, x, i: b.less_than(i, number(b, 9, i)), body)

    # Compilers hoist what does not change, and drop what is not used.
    @cases(
        ops="while_loop",
        dtypes=["float32", "int32"],
        x=tensor(7),
        y=[tensor(7), tensor(7).constant()],
        trips=[0, 1, 3],
        kept=[0, 1],
    )
    def test_invariants(self, b, op, x, y, trips, kept):
        def body(b, x, same, i, y):
            return [b.add(x, b.multiply(same, y)), same, b.add(i, number(b, 1, i))]

        start = b.fill_constant([], 0, dtype="int32")
        return op([x, y, start], lambda b, x, same, i, y: b.less_than(i, number(b, trips, i)), body, [y])[kept]

    @cases(
        ops="while_loop",
        dtypes=["int32"],
        x=tensor(7),
        start=[at(0), at(0).constant()],
        inner=["while_loop", "case", "scan"],
    )
    def test_nested(self, b, op, x, start, inner):
        def body(b, x, y, i):
            nested = dict(
                while_loop=lambda: b.while_loop([x, y, i], below_3, swapping),
                case=lambda: b.case(i, [total, product, first], [x, y]),
                scan=lambda: b.scan([x], [b.broadcast_to(y, [2, 7])], running_sum),
            )
            return [b.add(nested[inner]()[0], y), x, b.add(i, number(b, 1, i))]

        return op([x, b.negative(x), start], below_3, body)

    # What a branch that is not taken would compute must not leak.
    @cases(ops="case", dtypes=F32, index=[at(0), at(1)], x=PLAIN.of(sprinkled(0.3)))
    def test_several_results(self, b, op, index, x):
        return op(
            index,
            [lambda b, x: [x, b.sqrt(x), x], lambda b, x: [b.abs(x), x, b.fill_constant(x.shape, 1, dtype=x.dtype)]],
            [x],
        )


class TestControlConstant(OpTest):
    """A compiler works out how many trips such a loop makes, and may then unroll it or remove it."""

    @cases(
        list(counts([0], [1, 2, 3, -1, -2], range(-1, 5))), ops="while_loop", dtypes=F32, x=tensor(5), counter="int32"
    )
    @cases(
        one_of(counts([9, 100], [1, 2, 3, -1, -2], range(-1, 5))),
        ops="while_loop",
        dtypes=["float32", "int32"],
        x=tensor(5),
        counter=[dtype.name for dtype in NUMBERS],
        bound_first=[False, True],
    )
    @cases(
        list(counts([-3], [2, -3], range(3))),
        ops="while_loop",
        dtypes=F32,
        x=tensor(5),
        counter="int64",
        bound_first=one_of([False, True]),
    )
    def test_counted(self, b, op, **loop):
        return counted_loop(b, op, **loop)

    # The counter ends on its dtype's last value, or the distance to the bound does not fit the dtype.
    @cases(
        [
            dict(counter=dtype.name, start=start, step=step, bound=bound, compare=compare)
            for dtype in INTEGERS
            for low, high in [(np.iinfo(dtype).min, np.iinfo(dtype).max)]
            for start, step, bound, compare in [
                (high - 2, 1, high, "less_than"),
                (low + 2, -1, low, "greater_than"),
                (low, (high - low) // 3, high, "less_than"),
            ]
        ],
        ops="while_loop",
        dtypes=["int64"],
        x=tensor(5),
    )
    def test_counted_to_the_limit(self, b, op, **loop):
        return counted_loop(b, op, **loop)

    # More trips than a byte can count.
    @cases(
        [dict(start=0, step=1, bound=259, compare="less_than")],
        ops="while_loop",
        dtypes=["int32"],
        x=tensor(5),
        counter=["int32", "uint16"],
    )
    def test_counted_far(self, b, op, **loop):
        return counted_loop(b, op, **loop)

    folded_loops = cases(
        ops="while_loop", carry=tuple(x.constant() for x in (PLAIN, PLAIN, at(0))), cond=below_3, body=swapping
    )
    indices = cases(
        ops="case",
        dtypes=F32,
        index=[at(index).constant() for index in (0, 1, 2, 3, -1)],
        branches=[(total, product), (total, product, first)],
        operands=(PLAIN, PLAIN),
    )
    scans = cases(
        ops="scan",
        carry=[(tensor(7),), (tensor(7).constant(),)],
        xs=(tensor(4, 7).constant(),),
        body=running_sum,
        reverse=[False, True],
    )
    composites = cases(
        ops="composite",
        dtypes=WIDE_FLOATS,
        operands=(PLAIN.constant(), PLAIN.constant()),
        decomposition=total,
        name="my.add",
    )
    barriers = cases(ops="optimization_barrier", operands=(PLAIN.constant(), PLAIN))


class TestControlGrad(OpTest):
    branches = cases(
        ops="case",
        dtypes=WIDE_FLOATS,
        index=[at(0), at(1), at(-1)],
        branches=(product, first, total),
        operands=(tensor(5), tensor(5)),
        grad=True,
    )
    scans = cases(
        ops="scan",
        dtypes=WIDE_FLOATS,
        carry=(tensor(3).of(uniform(-1, 1)),),
        xs=(tensor(3, 3).of(uniform(-1, 1)),),
        body=recurrence,
        operands=(tensor(3, 3).of(uniform(-1, 1)),),
        reverse=[False, True],
        unroll=one_of([1, 2]),
        grad=True,
    )
    barriers = cases(ops="optimization_barrier", dtypes=F32, operands=(tensor(3), f64(2)), grad=True)


class TestControlSharded(OpTest):
    loop = sharded(cases(ops="while_loop", carry=(UNEVEN, UNEVEN, at(0)), cond=below_3, body=swapping))
    case = sharded(cases(ops="case", index=at(0), branches=(first, second), operands=(UNEVEN, UNEVEN)))
    scan = sharded(cases([scanned(tensor(6), 5)], ops="scan", body=running_sum, reverse=[False, True]))


class TestControlDonated(OpTest):
    loop = donated(cases(ops="while_loop", carry=(PLAIN, PLAIN, at(0)), cond=below_3, body=swapping))
    case = donated(cases(ops="case", index=[at(0), at(1)], branches=(first, second), operands=(PLAIN, PLAIN)))
    scan = donated(cases([scanned(PLAIN)], ops="scan", body=delaying))


class TestControlInvalid(OpTest):
    no_function = refusals("must be a function or a program", ops="while_loop", carry=(PLAIN,), cond=True, body=first)
    arity = refusals("cannot be called with", ops="while_loop", carry=(PLAIN,), cond=below_3, body=swapping)
    predicate = refusals("one bool of rank 0", ops="while_loop", carry=(PLAIN, PLAIN), cond=first, body=delaying)
    carried = refusals(
        "body must return", ops="while_loop", carry=(PLAIN, tensor(3), at(0)), cond=below_3, body=swapping
    )
    index_dtype = refusals(
        "dtype must be one of", ops="case", index=i64(), branches=(first, second), operands=(PLAIN, PLAIN)
    )
    index_rank = refusals(
        "must have rank 0", ops="case", index=i32(1), branches=(first, second), operands=(PLAIN, PLAIN)
    )
    one_branch = refusals("at least two", ops="case", index=i32(), branches=(first,), operands=(PLAIN, PLAIN))
    branch_types = refusals(
        "each branch must return", ops="case", index=i32(), branches=(first, second), operands=(PLAIN, i8(3))
    )
    lengths = refusals("one number of trips", [scanned(tensor(7))], ops="scan", body=running_sum, length=4)
    scalar_xs = refusals("an axis to scan", ops="scan", carry=(tensor(),), xs=(tensor(),), body=running_sum)
    scan_carry = refusals("must first return", ops="scan", carry=(tensor(3),), xs=(tensor(2, 4),), body=delaying)
    unroll = refusals("unroll must be", [scanned(tensor(7))], ops="scan", body=running_sum, unroll=0)
    name = refusals("joined by dots", ops="composite", operands=(PLAIN, PLAIN), decomposition=total, name="add")
    nothing = refusals("must not be empty", ops="optimization_barrier", operands=())


if __name__ == "__main__":
    main()
