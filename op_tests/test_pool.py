"""Ops that combine the elements in each of many windows."""

from math import inf, nan

from cinn_like.testing import (
    FLOATS,
    INTEGERS,
    NEIGHBOURS,
    NUMBERS,
    PLAIN,
    RANK_8,
    SHAPES,
    TIES,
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
    uniform,
)

POOLS = ["pool2d", "pool2d_grad"]
KINDS = ["max", "avg"]
EXTREMES = ["max", "min"]
REDUCERS = ["sum", *EXTREMES]
SINGLE = ["float32"]

#: Below zero, so that padding which is taken for a zero wins a max.
IMAGE = tensor(2, 3, 8, 7).of(uniform(-8, -1))
OVERLAPPING = dict(kernel_size=(3, 3), stride=(2, 2), padding=(1, 1))
WHOLE = dict(kernel_size=(1, 1), global_pooling=True)

IMAGES = [
    dict(x=tensor(1, 1, 1, 1), kernel_size=(1, 1)),
    dict(x=tensor(16, 8, 4, 2), kernel_size=(2, 2), stride=(2, 2)),
    dict(x=tensor(2, 1, 37, 11), kernel_size=(5, 3), stride=(3, 1)),
    dict(x=tensor(1, 1, 3, 2048), kernel_size=(2, 33), stride=(1, 16)),
    dict(x=tensor(1, 1024, 3, 2), kernel_size=(4, 2), padding=(1, 0), data_format="NHWC"),
]
NO_IMAGES = [
    dict(x=tensor(0, 3, 4, 5)),
    dict(x=tensor(2, 0, 4, 5), adaptive=True),
    dict(x=tensor(2, 4, 5, 0), data_format="NHWC"),
]
POOLINGS = [
    dict(kernel_size=(3,), stride=(2,), data_format="AnyLayout"),
    dict(kernel_size=(3, 4), padding=(2, 0, 1, 3), exclusive=False),
    dict(kernel_size=(2, 3), stride=(3, 2), padding=(1, 1), data_format="NHWC"),
    dict(kernel_size=(3, 2), stride=(2, 2), padding=(2, 1), padding_algorithm="VALID", ceil_mode=True),
    dict(kernel_size=(3, 4), stride=(2, 1), padding_algorithm="SAME"),
    dict(kernel_size=(2, 2), padding=(1, 1), global_pooling=True, adaptive=True),
    dict(kernel_size=(3, 9), stride=(2, 2), adaptive=True),
]
WINDOWS = [
    dict(window=(2, 3), strides=(3, 2)),
    dict(window=(3, 2), paddings=((4, 0), (1, 3))),
    dict(window=(2, 3), paddings=((-2, 1), (1, -3))),
    dict(window=(3, 2), base_dilations=(2, 3)),
    dict(window=(3, 2), window_dilations=(2, 3)),
    dict(window=(2, 3), strides=(2, 3), paddings=((-1, 2), (3, -2)), base_dilations=(3, 2), window_dilations=(2, 3)),
]


def on_image(b, op, x, **attrs):
    """`pool2d`, or `pool2d_grad` with a y and a dy of the shape that it takes."""
    pooled = b.pool2d(x, **attrs)
    if op == b.pool2d:
        return pooled
    y, dy = (b.create_input(pooled.dtype, pooled.shape, name) for name in ("y", "dy"))
    return op(x, y, dy, **attrs)


#: Halos on one side and on both, wider than a shard, and with holes.
SPLIT_WINDOWS = [
    dict(x=tensor(size).of(uniform(-8, -1)), **window)
    for size in (8, 11)
    for window in [
        dict(window=(2,), strides=(2,)),
        dict(window=(3,), paddings=((1, 1),)),
        dict(window=(7,), paddings=((5, -1),)),
        dict(window=(2,), strides=(3,), window_dilations=(3,)),
        dict(window=(3,), strides=(2,), paddings=((1, 2),), base_dilations=(3,)),
    ]
]


class TestPoolShape(OpTest):
    ladder = cases(
        [dict(x=x, window=[min(max(size, 1), 3 - axis % 2) for axis, size in enumerate(x.shape)]) for x in SHAPES],
        ops="reduce_window",
        dtypes=SINGLE,
        reducer=one_of(REDUCERS),
    )
    no_cell_in_any_window = cases(
        [
            dict(x=tensor(3, 4), window=(2, 5)),
            dict(x=tensor(0, 4), window=(2, 2), paddings=((2, 1), (0, 0)), base_dilations=(2, 1)),
            dict(x=tensor(3), window=(2,), paddings=((-4, 4),)),
        ],
        ops="reduce_window",
        dtypes=["int32"],
        reducer=one_of(REDUCERS),
    )

    @cases(IMAGES, ops=POOLS, pooling_type=one_of(KINDS))
    @cases(NO_IMAGES, ops=POOLS, dtypes=SINGLE, pooling_type=one_of(KINDS), kernel_size=(3, 2))
    def test(self, b, op, **arguments):
        return on_image(b, op, **arguments)


class TestPoolDtype(OpTest):
    windows = cases(
        ops="reduce_window", dtypes=NUMBERS, x=PLAIN, reducer=REDUCERS, window=(2, 3), paddings=((0, 0), (3, 1))
    )

    @cases(ops=POOLS, dtypes=FLOATS, x=tensor(2, 3, 5, 67), pooling_type=KINDS, **OVERLAPPING)
    def test(self, b, op, **arguments):
        return on_image(b, op, **arguments)


class TestPoolAttr(OpTest):
    windows = cases(WINDOWS, ops="reduce_window", dtypes=SINGLE, x=tensor(7, 9), reducer=REDUCERS)
    # Compilers know this form of a running total, and rewrite it as a scan.
    running = cases(
        [dict(x=tensor(2, 257), window=(1, 257), paddings=((0, 0), sides)) for sides in [(256, 0), (0, 256)]],
        ops="reduce_window",
        reducer=one_of(REDUCERS),
    )
    upper_case = cases(ops="pool2d", x=f32(1, 2, 4, 4), pooling_type="AVG", kernel_size=(2, 2))

    @cases(POOLINGS, ops=POOLS, dtypes=SINGLE, x=IMAGE, pooling_type=KINDS)
    @cases(ops=POOLS, x=IMAGE, pooling_type="avg", ceil_mode=True, exclusive=[False, True], **OVERLAPPING)
    @cases(ops=POOLS, x=IMAGE, pooling_type=one_of(KINDS), kernel_size=(4, 1), adaptive=True)
    def test(self, b, op, **arguments):
        return on_image(b, op, **arguments)


class TestPoolValues(OpTest):
    specials = cases(
        ops="reduce_window",
        dtypes=FLOATS,
        x=tensor(1025).of(sprinkled(0.4)),
        reducer=REDUCERS,
        window=(2,),
    )
    special_integers = cases(
        ops="reduce_window",
        dtypes=INTEGERS,
        x=one_of(tensor(length).of(sprinkled(0.4)) for length in (4099, 65539)),
        reducer=one_of(REDUCERS),
        window=(3,),
    )
    nan_in_long_window = cases(
        one_of(dict(x=tensor(n).of(planted(nan, place)), window=(n,)) for n, place in [(33, "last"), (4099, "inside")]),
        ops="reduce_window",
        dtypes=FLOATS,
        reducer=EXTREMES,
    )
    identities = cases(
        [dict(x=tensor(33).of(repeating(-inf)), reducer="max"), dict(x=tensor(33).of(repeating(inf)), reducer="min")],
        ops="reduce_window",
        window=(2,),
        dtypes=["float32", "bfloat16"],
    )
    exact_sums = cases(
        ops="reduce_window", dtypes=FLOATS, x=tensor(2, 32771).of(cancelling()), reducer="sum", window=(1, 32771)
    )
    many_windows = cases(
        ops="reduce_window", dtypes=FLOATS, x=tensor(259, 257), reducer=one_of(REDUCERS), window=(3, 2)
    )
    rank_8 = cases(ops="reduce_window", x=RANK_8, reducer=one_of(REDUCERS), window=(1, 2, 1, 2, 2, 1, 2, 3))

    special_pixels = cases(
        ops="pool2d", dtypes=FLOATS, x=tensor(1, 4, 17, 19).of(sprinkled(0.1)), pooling_type=KINDS, **OVERLAPPING
    )
    nan_in_large_window = cases(
        ops="pool2d",
        dtypes=FLOATS,
        x=one_of(tensor(1, 2, *size).of(planted(nan, "inside")) for size in [(31, 33), (64, 65)]),
        pooling_type="max",
        **WHOLE,
    )
    nan_in_large_image = cases(
        ops="pool2d", x=f32(1, 4, 64, 66).of(planted(nan, "inside")), pooling_type="max", kernel_size=(2,), stride=(2,)
    )
    exact_averages = cases(
        ops="pool2d", dtypes=FLOATS, x=tensor(1, 2, 3, 4099).of(cancelling()), pooling_type="avg", **WHOLE
    )
    special_gradients = cases(
        ops="pool2d_grad",
        dtypes=FLOATS,
        x=tensor(1, 4, 17, 19).of(sprinkled(0.1)),
        y=tensor(1, 4, 9, 10),
        dy=tensor(1, 4, 9, 10).of(sprinkled(0.2)),
        pooling_type=KINDS,
        **OVERLAPPING,
    )

    @cases(ops="pool2d_grad", dtypes=FLOATS, x=tensor(2, 2, 9, 8).of(TIES), pooling_type="max", **OVERLAPPING)
    @cases(ops="pool2d_grad", x=f32(1, 2, 9, 8).of(repeating(1)), pooling_type="max", kernel_size=(4, 3), adaptive=True)
    @cases(
        ops="pool2d_grad",
        dtypes=["float32", "float64"],
        x=tensor(2, 2, 9, 8).of(NEIGHBOURS),
        pooling_type="max",
        **OVERLAPPING,
    )
    @cases(ops="pool2d_grad", x=f32(1, 2, 65, 67).of(TIES), pooling_type="max", **WHOLE)
    @cases(ops=POOLS, x=tensor(1, 2, 5, 6).of(repeating(-inf)), pooling_type="max", **OVERLAPPING)
    @cases(ops=POOLS, dtypes=FLOATS, x=tensor(1, 4, 129, 131), pooling_type=one_of(KINDS), **OVERLAPPING)
    def test(self, b, op, **arguments):
        return on_image(b, op, **arguments)


class TestPoolConstant(OpTest):
    windows = cases(
        WINDOWS[-1:], ops="reduce_window", dtypes=["int8"], x=tensor(7, 9).constant(), reducer=["sum", "max"]
    )
    every_cell = cases(
        ops="reduce_window",
        dtypes=SINGLE,
        x=tensor(7, 9).constant(),
        reducer=REDUCERS,
        window=(2, 2),
        paddings=((1, 1), (1, 1)),
    )

    @cases(ops=POOLS, dtypes=SINGLE, x=tensor(1, 2, 5, 6).of(TIES).constant(), pooling_type=KINDS, **OVERLAPPING)
    def test(self, b, op, **arguments):
        return on_image(b, op, **arguments)


class TestPoolGrad(OpTest):
    windows = cases(
        [
            dict(WINDOWS[-1], x=f32(4, 6), reducer="sum"),
            dict(x=f32(5, 6), reducer="min", window=(2, 2), paddings=((-1, 1), (1, -1)), window_dilations=(2, 3)),
            dict(x=f32(4, 6), reducer="max", window=(2, 3), paddings=((1, 0), (0, 2)), base_dilations=(1, 2)),
            dict(x=f64(4, 6), reducer="min", window=(2, 3), strides=(1, 2)),
            dict(x=f32(0, 6), reducer="max", window=(1, 3)),
            dict(x=f32(), reducer="max", window=()),
        ],
        ops="reduce_window",
        grad=True,
    )

    @cases(ops=POOLS, x=f32(1, 1, 4, 5), pooling_type=KINDS, grad=True, **OVERLAPPING)
    @cases(ops=POOLS, x=f64(1, 1, 4, 5), pooling_type="avg", kernel_size=(3, 2), adaptive=True, grad=True)
    @cases(ops=POOLS, x=f32(0, 2, 4, 5), pooling_type="max", kernel_size=(2, 2), grad=True)
    def test(self, b, op, **arguments):
        return on_image(b, op, **arguments)


LEGAL_POOL = dict(ops="pool2d", x=tensor(1, 2, 4, 4), pooling_type="max", kernel_size=(2, 2))
LEGAL_GRADIENT = LEGAL_POOL | dict(ops="pool2d_grad", y=tensor(1, 2, 3, 3), dy=tensor(1, 2, 3, 3))
LEGAL_WINDOWS = dict(ops="reduce_window", x=tensor(3, 4), reducer="sum", window=(2, 2))


class TestPoolSharded(OpTest):
    windows = sharded(cases(SPLIT_WINDOWS, ops="reduce_window", reducer=one_of(REDUCERS)))

    @sharded
    @cases([OVERLAPPING], ops=POOLS, x=tensor(1, 1, 8, 7).of(uniform(-8, -1)), pooling_type=one_of(KINDS))
    def test_pool(self, b, op, x, **attrs):
        return on_image(b, op, x, **attrs)


class TestPoolDonated(OpTest):
    window = donated(cases(ops="reduce_window", x=PLAIN, reducer="sum", window=(3, 3), paddings=((1, 1), (1, 1))))


class TestPoolInvalid(OpTest):
    dtype = refusals("dtype must be one of", dtypes=undeclared, **LEGAL_POOL)
    rank = refusals("must have rank 4", **LEGAL_POOL | dict(x=tensor(2, 4, 4)))
    kind = refusals("pooling_type must be one of", **LEGAL_POOL | dict(pooling_type="min"))
    kernel = refusals("kernel_size must be one or two", **LEGAL_POOL | dict(kernel_size=[(2, 0), (2, 2, 2)]))
    large_kernel = refusals("must fit", **LEGAL_POOL | dict(kernel_size=(2, 5)))
    stride = refusals("stride must be one or two", stride=(0, 1), **LEGAL_POOL)
    padding = refusals("padding must", padding=[(1,), (0, -1)], **LEGAL_POOL)
    empty_window = refusals(
        "must hold a cell", [dict(padding=(2, 0, 0, 0)), dict(stride=(4, 1), ceil_mode=True)], **LEGAL_POOL
    )
    empty_image = refusals("must hold a cell", **LEGAL_POOL | dict(x=[tensor(1, 2, 0, 4), tensor(1, 2, 4, 0)], **WHOLE))

    gradient_dtype = refusals("dtype must be one of", dtypes=undeclared, **LEGAL_GRADIENT)
    mixed_dtypes = refusals("must share one dtype", **LEGAL_GRADIENT | dict(dy=f64(1, 2, 3, 3)))
    y = refusals("y must have the shape", **LEGAL_GRADIENT | dict(y=tensor(1, 2, 4, 4)))
    dy = refusals("dy must have the shape", **LEGAL_GRADIENT | dict(dy=tensor(1, 2, 3)))

    window_dtype = refusals("dtype must be one of", dtypes=undeclared, **LEGAL_WINDOWS)
    reducer = refusals("reducer must be one of", **LEGAL_WINDOWS | dict(reducer="avg"))
    window_rank = refusals("one entry for each axis", **LEGAL_WINDOWS | dict(window=()))
    step = refusals("at least 1", [dict(strides=(0, 1)), dict(window_dilations=(1, -1))], **LEGAL_WINDOWS)
    pairs = refusals("one [low, high] for each axis", paddings=((1, 1), (1,)), **LEGAL_WINDOWS)
    crop = refusals("must not crop more", paddings=((-2, -2), (0, 0)), **LEGAL_WINDOWS)


if __name__ == "__main__":
    main()
