"""StableHLO's dot_general and convolution."""

from math import inf, nan

from cinn_like.testing import (
    COMPLEX,
    FLOATS,
    HALVES,
    NUMBERS,
    ODD_SHAPES,
    SHAPES,
    SMALL_FLOATS,
    SMALL_INTEGERS,
    WIDE_FLOATS,
    OpTest,
    cases,
    declared,
    donated,
    everywhere,
    main,
    one_of,
    planted,
    refusals,
    sharded,
    tensor,
    undeclared,
)

F32 = ["float32"]
PRECISIONS = ["highest", "high", "default"]


def dot(subscripts, dtypes=(None, None), **sizes):
    """From subscripts such as "bik,bkj": b and c are batch axes, k and l are contracted. A size is 5 unless given."""
    parts = subscripts.split(",")
    row = {
        name: tensor(*(sizes.get(axis, 5) for axis in part), dtype=dtype)
        for name, part, dtype in zip("xy", parts, dtypes, strict=True)
    }
    for role, letters in (("contracting", "kl"), ("batch", "bc")):
        for name, part in zip("xy", parts, strict=True):
            axes = tuple(part.index(letter) for letter in letters if letter in part)
            row |= {f"{name}_{role}": axes} if axes or role == "contracting" else {}
    return row


def with_last_axis(x):
    last = tuple(range(x.rank))[-1:]
    return dict(x=x, y=tensor(*x.shape[-1:], 3), x_contracting=last, y_contracting=(0,)[: x.rank])


def image(x):
    """A kernel of 2 on each spatial axis that has room for it."""
    return dict(x=x, w=tensor(3, x.shape[1], *(2 if size > 1 else 1 for size in x.shape[2:])))


def baked(row, *names):
    return row | {name: row[name].constant() for name in names}


ARRANGEMENTS = [
    "ik,kj",
    "ki,kj",
    "ik,jk",
    "ki,jk",
    "k,k",
    "ik,k",
    "k,kj",
    "i,j",
    ",ij",
    "bk,bk",
    "b,b",
    "bik,bkj",
    "ikb,kjb",
    "kbi,jbk",
    "ikl,lkj",
    "kil,jlk",
    "bcik,cbkj",
    "imkb,jbnk",
    "bi,jb",
]
MATRICES = dot("ik,kj", i=9, k=67, j=7)
WIDER = [
    ("float16", "float16", "float32"),
    ("bfloat16", "bfloat16", "float32"),
    ("float32", "float32", "float64"),
    ("int8", "int8", "int16"),
    ("int8", "int8", "int32"),
    ("uint8", "uint8", "int32"),
    ("int32", "int32", "int64"),
    ("int4", "int4", "int8"),
    ("float8_e4m3fn", "float8_e4m3fn", "bfloat16"),
    ("float16", "bfloat16", "float32"),
    ("bfloat16", "float32", "float32"),
    ("uint8", "int8", "int32"),
    ("int4", "int8", "int32"),
    ("float8_e4m3fn", "float8_e5m2", "float32"),
    ("float8_e5m2", "bfloat16", "float32"),
    ("complex64", "complex128", "complex128"),
]

# Every axis has one size, so that only the values can show two that are mixed up.
SQUARE = dict(x=tensor(4, 4, 4, 4), w=tensor(4, 4, 4, 4), paddings=((1, 2), (2, 1)))
PLANE = dict(x=tensor(2, 3, 9, 11), w=tensor(4, 3, 3, 2))
GEOMETRIES = [
    dict(strides=(2, 3)),
    dict(paddings=((1, 0), (2, 3))),
    dict(paddings=((-1, 2), (0, -3))),
    dict(x_dilations=(2, 3)),
    dict(w_dilations=(3, 2)),
    dict(window_reversal=(True, False)),
    dict(window_reversal=(True, True), x_dilations=(2, 2), paddings=((2, 1), (1, 1))),
    dict(strides=(3, 2), paddings=((-2, 1), (3, 0)), x_dilations=(2, 3), w_dilations=(2, 1)),
    dict(w_dilations=(5, 1)),
]
GROUPS = [
    dict(x=tensor(2, 6, 7, 5), w=tensor(4, 3, 2, 2), feature_groups=2),
    dict(x=tensor(2, 6, 7, 5), w=tensor(6, 1, 3, 3), feature_groups=6),
    dict(x=tensor(2, 3, 7, 5), w=tensor(9, 1, 3, 3), feature_groups=3),
    dict(x=tensor(4, 3, 7, 5), w=tensor(6, 3, 2, 2), batch_groups=2),
    dict(x=tensor(3, 2, 7, 5), w=tensor(3, 2, 7, 5), batch_groups=3),
    dict(x=tensor(6, 2, 7), w=tensor(6, 2, 3), batch_groups=3),
]

SPLIT_DOTS = [dot("ik,kj", i=4, k=8, j=12), dot("ki,jk", i=3, k=5, j=7), dot("bik,bkj", b=4, i=2, k=6, j=5)]

#: Windows for which a shard needs elements of its neighbours.
HALOS = [
    dict(paddings=((1, 1),)),
    dict(strides=(2,), paddings=((2, -1),)),
    dict(x_dilations=(2,), paddings=((2, 1),), window_reversal=(True,)),
    dict(w_dilations=(3,), strides=(3,), paddings=((0, 2),)),
]


class TestContractionShape(OpTest):
    products = cases(list(map(with_last_axis, SHAPES + ODD_SHAPES)), ops="dot_general", dtypes=F32)
    convolution = cases([image(x) for x in SHAPES + ODD_SHAPES if x.rank > 1], ops="convolution", dtypes=F32)


class TestContractionDtype(OpTest):
    products = cases([MATRICES], ops="dot_general", dtypes=NUMBERS + COMPLEX)
    small_floats = cases([MATRICES], ops="dot_general", dtypes=declared(SMALL_FLOATS), result_dtype="float32")
    small_integers = cases([MATRICES], ops="dot_general", dtypes=SMALL_INTEGERS, result_dtype="int32")
    convolution = cases([PLANE], ops="convolution", dtypes=FLOATS)
    wider_convolution = cases([PLANE], ops="convolution", dtypes=HALVES, result_dtype="float32")


class TestContractionAttr(OpTest):
    axes = cases(list(map(dot, ARRANGEMENTS)), ops="dot_general", dtypes=["float32", "int32"])
    complex_axes = cases(list(map(dot, ARRANGEMENTS[::2])), ops="dot_general", dtypes=["complex64"])
    ones = cases([dot("bik,bkj", **{axis: 1}) for axis in "bikj"], ops="dot_general", dtypes=F32)
    types = cases(
        [dot("ik,kj", pair, i=9, k=67, j=7) | dict(result_dtype=result) for *pair, result in WIDER],
        ops="dot_general",
        dtypes=F32,
    )
    dot_precision = cases(
        [MATRICES], ops="dot_general", dtypes=["float32", "float64", "complex64"], precision=PRECISIONS
    )
    convolution_precision = cases([PLANE], ops="convolution", dtypes=F32, precision=PRECISIONS)
    layouts = cases(
        [SQUARE],
        ops="convolution",
        dtypes=WIDE_FLOATS,
        dimension_numbers=[
            "b01f_01io->b01f",
            "bf01_oi10->bf01",
            "fb01_io01->fb01",
            "0b1f_1o0i->f10b",
            "01bf_01oi->10bf",
        ],
    )
    geometries = cases([PLANE], GEOMETRIES, ops="convolution", dtypes=WIDE_FLOATS)
    groups = cases(GROUPS, ops="convolution", dtypes=WIDE_FLOATS)
    grouped_geometries = cases(GROUPS[:4], one_of(GEOMETRIES[:8]), ops="convolution", dtypes=F32)
    # cuDNN reverses a kernel on all axes or on none, so on a GPU these go to XLA's own emitter.
    half_reversed = cases(GROUPS[3:5], ops="convolution", dtypes=F32, window_reversal=[(False, True)])
    volumes = cases(
        ops="convolution",
        dtypes=WIDE_FLOATS,
        x=tensor(2, 5, 6, 7, 3),
        w=tensor(2, 3, 2, 3, 4),
        dimension_numbers="b012f_012io->b012f",
        strides=[(), (2, 1, 3)],
    )
    lines = cases(
        ops="convolution", dtypes=F32, x=tensor(2, 3, 33), w=tensor(4, 3, 5), strides=[(), (2,)], x_dilations=[(), (3,)]
    )


class TestContractionValues(OpTest):
    # Above some size a product goes to a library, which has its own layouts and its own tails.
    large = cases(
        [
            dot(subscripts, b=3, i=67, k=131, l=2, j=65)
            for subscripts in ("ik,kj", "ki,jk", "bik,bkj", "kbi,jbk", "ikl,lkj")
        ],
        ops="dot_general",
        dtypes=["float32", "bfloat16", "int32"],
    )
    large_types = cases(
        [dot("ik,kj", pair, i=67, k=259, j=65) | dict(result_dtype=result) for *pair, result in WIDER],
        ops="dot_general",
        dtypes=F32,
    )
    long = cases(
        [dot("k,k", k=65539), dot("ik,k", k=4099), dot("bk,bk", k=4099)],
        ops="dot_general",
        dtypes=["float32", "float16", "int8"],
    )
    special_factors = cases(
        [MATRICES | dict(x=MATRICES["x"].of(data)) for data in (planted(nan, "inside"), planted(inf, "last"))],
        ops="dot_general",
        dtypes=FLOATS,
    )
    large_images = cases(
        ops="convolution",
        dtypes=["float32", "float16"],
        x=tensor(2, 33, 35, 17),
        w=tensor(3, 3, 17, 19),
        dimension_numbers="b01f_01io->b01f",
        strides=[(), (2, 2)],
    )
    special_cells = cases(
        [PLANE | dict(x=PLANE["x"].of(data)) for data in everywhere(nan)], ops="convolution", dtypes=F32
    )


class TestContractionConstant(OpTest):
    products = cases(
        [baked(dot(each), *names) for each in ARRANGEMENTS[::3] for names in ("y", "xy")], ops="dot_general", dtypes=F32
    )
    types = cases(
        [baked(dot("ik,kj", pair), "x", "y") | dict(result_dtype=result) for *pair, result in WIDER],
        ops="dot_general",
        dtypes=F32,
    )
    geometries = cases([baked(PLANE, "x", "w")], GEOMETRIES, ops="convolution", dtypes=F32)
    groups = cases([baked(row, *names) for row in GROUPS for names in ("w", "xw")], ops="convolution", dtypes=F32)


SMALL_PLANE = dict(x=tensor(1, 1, 4, 5), w=tensor(2, 1, 2, 2))


class TestContractionGrad(OpTest):
    products = cases(
        [dot(each, b=2, c=2, i=2, j=3, k=3, l=2) for each in ("ik,kj", "kbi,jbk", "kil,jlk", "i,j")],
        ops="dot_general",
        dtypes=WIDE_FLOATS,
        grad=True,
    )
    wider_dot = cases(
        [dot("ik,kj", i=2, j=3, k=3)], ops="dot_general", dtypes=HALVES, result_dtype="float32", grad=True
    )
    convolution = cases([SMALL_PLANE], GEOMETRIES[:8], ops="convolution", dtypes=F32, grad=True)
    groups = cases(
        [
            dict(x=tensor(1, 4, 5), w=tensor(2, 2, 2), feature_groups=2),
            dict(x=tensor(2, 2, 5), w=tensor(4, 2, 2), batch_groups=2),
        ],
        ops="convolution",
        dtypes=F32,
        grad=True,
    )


class TestContractionSharded(OpTest):
    dots = sharded(cases(SPLIT_DOTS, ops="dot_general"))
    integers = sharded(cases([dot("ik,kj", i=3, k=7, j=4)], ops="dot_general", dtypes=["int8"], result_dtype="int32"))
    convolution = sharded(cases(HALOS, ops="convolution", x=tensor(1, 1, 8), w=tensor(1, 1, 3)))
    uneven = sharded(cases(HALOS, ops="convolution", x=tensor(1, 1, 7), w=tensor(1, 1, 2)))
    wide = sharded(cases(ops="convolution", x=tensor(1, 1, 8), w=tensor(1, 1, 6), paddings=((3, 2),)))
    features = sharded(cases(ops="convolution", x=tensor(3, 4, 1), w=tensor(6, 2, 1), feature_groups=2))
    batches = sharded(cases(ops="convolution", x=tensor(4, 3, 1), w=tensor(6, 3, 1), batch_groups=2))


class TestContractionDonated(OpTest):
    square = donated(cases([dot("ik,kj", i=33, k=33, j=33)], ops="dot_general"))


class TestContractionInvalid(OpTest):
    dot_dtype = refusals("dtype must be one of", [MATRICES], ops="dot_general", dtypes=undeclared)
    convolution_dtype = refusals("dtype must be one of", [PLANE], ops="convolution", dtypes=undeclared)
    sizes = refusals("the same sizes", [MATRICES | dict(y_contracting=(1,))], ops="dot_general")
    twice = refusals("an axis twice", [dot("bk,bk") | dict(x_batch=(1,))], ops="dot_general")
    narrower = refusals("must hold both", [MATRICES], ops="dot_general", dtypes=F32, result_dtype=["float16", "int32"])
    small_result = refusals("another result_dtype", [MATRICES], ops="dot_general", dtypes=["int4"])
    numbers = refusals(
        "dimension_numbers must be like", [PLANE], ops="convolution", dimension_numbers=["NCHW", "bf01_oi01->bf00"]
    )
    features = refusals("feature_groups times", [PLANE], ops="convolution", feature_groups=2)
    both_groups = refusals("one count of groups", [PLANE], ops="convolution", feature_groups=3, batch_groups=2)
    batch = refusals("must divide", [PLANE], ops="convolution", batch_groups=4)
    strides = refusals("each spatial axis needs", [PLANE], ops="convolution", strides=[(1,), (1, 0)])


if __name__ == "__main__":
    main()
