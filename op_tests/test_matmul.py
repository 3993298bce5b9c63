"""Matrix products."""

from math import inf, nan

from cinn_like.testing import (
    CROSS_SPECIALS,
    FLOATS,
    NUMBERS,
    RANK_8,
    SCATTERED,
    SPECIALS,
    OpTest,
    cancelling,
    cases,
    donated,
    f32,
    f64,
    i32,
    main,
    one_of,
    planted,
    refusals,
    repeating,
    sharded,
    sprinkled,
    tensor,
    undeclared,
)

PRODUCTS = ["matmul", "mul"]
F32 = ["float32"]


def pairs(*shapes):
    return [dict(x=tensor(*x), y=tensor(*y)) for x, y in shapes]


def matrices(*sizes):
    return pairs(*(((m, k), (k, n)) for m, k, n in sizes))


def layer(x, out, **operands):
    return dict(x=x, weight=tensor(x.shape[-1], out), bias=tensor(out)) | operands


def as_layers(rows):
    return [layer(row["x"], row["y"].shape[-1], weight=row["y"]) for row in rows]


#: Rows, inner size and columns: all ones, each in turn 1, past 1024 and 0.
SIZES = [(1, 1, 1), (1, 33, 9), (37, 1, 11), (9, 33, 1), (2048, 3, 5), (3, 2048, 5), (3, 5, 2048)]
EMPTY_SIZES = [(0, 3, 4), (4, 0, 3), (3, 4, 0)]

LARGE = matrices((129, 67, 131), (3, 4099, 5), (257, 5, 259), (1, 32771, 2), (2, 65539, 1), (1025, 33, 9))
ONE_BAD_ELEMENT = [
    dict(x=tensor(3, 33).of(planted(nan, "last")), y=tensor(33, 5)),
    dict(x=tensor(3, 1025), y=tensor(1025, 5).of(planted(inf, "first"))),
    dict(x=tensor(3, 4099).of(planted(nan, "inside")), y=tensor(4099, 2)),
    dict(x=tensor(67, 65).of(planted(-inf, "last")), y=tensor(65, 67).of(planted(nan, "first"))),
]
SPRINKLED = [dict(x=tensor(67, 3).of(sprinkled(0.2)), y=tensor(3, 35).of(sprinkled(0.2)))]

#: Each result is small and whole, and no term is 0.
EXACT = [
    dict(x=tensor(2, 1024).of(cancelling()), y=tensor(1024, 3).of(repeating(1, -1, 2))),
    dict(x=tensor(1, 131072).of(repeating(1)), y=tensor(131072, 2).of(cancelling(0))),
    dict(x=tensor(9, 4099).of(cancelling()), y=tensor(4099, 9).of(repeating(1, -1, 2))),
]


class TestMatmulShape(OpTest):
    two_matrices = cases(matrices(*SIZES, *EMPTY_SIZES), ops="matmul")
    flat = cases(matrices(*SIZES[::2], *EMPTY_SIZES), ops="mul", dtypes=F32)
    vectors = cases(
        pairs(((1024,), (1024,)), ((0,), (0,)), ((37, 11), (11,)), ((11,), (11, 37)), ((5,), (3, 5, 4))), ops="matmul"
    )
    batches = cases(
        pairs(
            ((16, 33, 17), (16, 17, 9)),
            ((16, 8, 4, 2), (16, 8, 2, 3)),
            ((16, 8, 4, 2, 1), (16, 8, 4, 1, 3)),
            ((1, 1, 1, 1), (1, 1, 1, 1)),
            ((1025, 2, 3), (1025, 3, 2)),
            ((0, 3, 4), (0, 4, 2)),
            ((4, 0, 3), (4, 3, 2)),
            ((4, 3, 0), (4, 0, 2)),
        ),
        ops="matmul",
        dtypes=F32,
    )
    flattened = cases(
        pairs(
            ((6, 1, 10), (10, 3, 2)), ((16, 8, 4, 2), (64, 3)), ((16, 8, 4, 2, 1), (64, 2, 1, 3)), ((4, 0, 3), (0, 2))
        ),
        ops="mul",
        dtypes=F32,
    )
    layers = cases(as_layers(matrices(*SIZES[::2])), ops="linear")
    layer_ranks = cases(
        [layer(x, 5) for x in (tensor(1024), tensor(6, 1, 10), tensor(16, 8, 4, 2), tensor(16, 8, 4, 2, 1))],
        ops="linear",
    )
    empty_layers = cases(
        [layer(tensor(*x), out) for x, out in [((4,), 0), ((0, 4), 5), ((2, 0, 4), 5), ((2, 3, 4), 0)]], ops="linear"
    )
    no_inputs = cases(ops="linear", x=[tensor(0), tensor(2, 3, 0)], weight=tensor(0, 5), bias=[tensor(5), None])
    whole_tiles = cases(matrices((64, 64, 64), (128, 256, 128)), ops=PRODUCTS, dtypes=["float32", "bfloat16"])


class TestMatmulBroadcast(OpTest):
    batches = cases(
        pairs(
            ((4, 5, 6), (6, 3)),
            ((5, 6), (4, 6, 3)),
            ((4, 5, 6), (6,)),
            ((4, 5, 6), (1, 6, 3)),
            ((1, 5, 6), (4, 6, 3)),
            ((2, 1, 4, 4), (3, 4, 4)),
            ((0, 1, 2, 3), (1, 4, 3, 2)),
        ),
        ops="matmul",
        dtypes=F32,
    )


class TestMatmulDtype(OpTest):
    batches = cases(ops="matmul", dtypes=NUMBERS, x=tensor(2, 5, 67), y=tensor(2, 67, 35))
    flattened = cases(ops="mul", dtypes=NUMBERS, x=tensor(5, 67), y=tensor(67, 5, 7))
    layers = cases([layer(tensor(5, 67), 35)], ops="linear", dtypes=FLOATS)


class TestMatmulAttr(OpTest):
    transposes = cases(
        pairs(((5, 5), (5, 5)), ((3, 4, 4), (3, 4, 4))),
        ops="matmul",
        dtypes=F32,
        transpose_x=[False, True],
        transpose_y=[False, True],
    )
    oblong = cases(ops="matmul", x=tensor(67, 33), y=tensor(2, 35, 67), transpose_x=True, transpose_y=True)
    vector_flags = cases(
        pairs(((4,), (4, 4)), ((2, 4, 4), (4,))), ops="matmul", dtypes=F32, transpose_x=True, transpose_y=True
    )
    alpha = cases(ops="matmul", x=f32(5, 9), y=f32(9, 7), dtypes=F32, alpha=[0.0, 1.0, -1.0])
    fractional_alpha = cases(ops="matmul", dtypes=FLOATS, x=tensor(5, 9), y=tensor(9, 7), alpha=0.3)
    whole_alpha = cases(
        ops="matmul",
        dtypes=["int8", "uint32", "int64"],
        x=tensor(5, 9),
        y=tensor(9, 7),
        alpha=one_of([-3.0, 2**53 + 1]),
    )
    col_dims = cases(
        [dict(x_num_col_dims=1, y_num_col_dims=2), dict(x_num_col_dims=2, y_num_col_dims=1)],
        ops="mul",
        x=tensor(3, 3, 3),
        y=tensor(3, 3, 3),
        is_infer=False,
    )
    is_infer = cases(
        [dict(x_num_col_dims=n, y_num_col_dims=n) for n in (1, 2)],
        ops="mul",
        x=tensor(5, 3, 4),
        y=tensor(2, 3, 4),
        is_infer=True,
    )
    no_bias = cases(ops="linear", dtypes=FLOATS, x=tensor(5, 9), weight=tensor(9, 9))


class TestMatmulValues(OpTest):
    large = cases(one_of(LARGE), ops="matmul", dtypes=NUMBERS)
    large_flat = cases(one_of(LARGE), ops="mul", dtypes=[*FLOATS, "int8", "int64"])
    large_layers = cases(one_of(as_layers(LARGE)), ops="linear", dtypes=FLOATS)
    exact = cases(one_of(EXACT), ops="matmul", dtypes=FLOATS)
    exact_flat = cases(one_of(EXACT), ops="mul", dtypes=FLOATS)
    exact_layers = cases(one_of(as_layers(EXACT)), ops="linear", dtypes=FLOATS, bias=None)
    one_bad_element = cases(one_of(ONE_BAD_ELEMENT), ops=PRODUCTS, dtypes=FLOATS)
    one_bad_in_layer = cases(one_of(as_layers(ONE_BAD_ELEMENT)), ops="linear", dtypes=FLOATS)
    special = cases(SPRINKLED, ops="matmul", dtypes=NUMBERS)
    special_flat = cases(SPRINKLED, ops="mul", dtypes=[*FLOATS, "int32", "uint64"])
    special_layers = cases(as_layers(SPRINKLED), ops="linear", dtypes=FLOATS, bias=tensor(35).of(SPECIALS))
    every_pair = cases(
        ops="matmul",
        dtypes=["float32", "int64"],
        x=tensor(1024, 1, 1).of(SPECIALS),
        y=tensor(1024, 1, 1).of(CROSS_SPECIALS),
    )
    every_magnitude = cases(ops="matmul", dtypes=FLOATS, x=tensor(1025, 2).of(SCATTERED), y=tensor(2, 3))
    rank_8 = cases(ops="matmul", dtypes=F32, x=RANK_8, y=tensor(3, 2, 1, 3, 1, 5, 2))
    rank_8_flat = cases(ops="mul", dtypes=F32, x=RANK_8, y=tensor(20, 3), x_num_col_dims=5)
    rank_8_layer = cases([layer(RANK_8, 3)], ops="linear")
    each_in_float32 = cases(LARGE + ONE_BAD_ELEMENT, ops="matmul", dtypes=F32)
    each_large_flat = cases(LARGE, ops="mul", dtypes=F32)
    each_large_layer = cases(as_layers(LARGE), ops="linear", dtypes=F32)


class TestMatmulConstant(OpTest):
    either = cases(
        [dict(x=tensor(5, 9).constant(), y=tensor(9, 7)), dict(x=tensor(5, 9), y=tensor(9, 7).constant())],
        ops="matmul",
        dtypes=F32,
    )
    both = cases(ops="matmul", dtypes=["bfloat16", "int8"], x=tensor(5, 33).constant(), y=tensor(33, 7).constant())
    parameters = cases(ops="linear", x=tensor(5, 9), weight=tensor(9, 7).constant(), bias=tensor(7).constant())
    flat = cases(ops="mul", dtypes=F32, x=tensor(5, 9), y=tensor(9, 7).constant())


class TestMatmulGrad(OpTest):
    batches = cases(pairs(((2, 1, 2, 3), (3, 3, 2)), ((4,), (4, 3))), ops="matmul", dtypes=F32, grad=True)
    flags = cases(
        ops="matmul",
        dtypes=["float64"],
        x=f64(4, 3),
        y=f64(2, 4),
        transpose_x=True,
        transpose_y=True,
        alpha=-0.5,
        grad=True,
    )
    empty = cases(matrices((2, 0, 3)), ops=PRODUCTS, dtypes=F32, grad=True)
    flattened = cases(ops="mul", dtypes=F32, x=f32(2, 2, 3), y=f32(6, 2), grad=True)
    is_infer = cases(ops="mul", dtypes=["float64"], x=f64(2, 3), y=f64(4, 3), is_infer=True, grad=True)
    layers = cases([layer(tensor(2, 2, 3), 4)], ops="linear", dtypes=["float32", "float64"], grad=True)
    empty_layers = cases([layer(tensor(0, 3), 2), layer(tensor(2, 0), 3)], ops="linear", dtypes=F32, grad=True)


class TestMatmulSharded(OpTest):
    halves = sharded(cases(ops="matmul", dtypes=["bfloat16"], x=tensor(4, 66), y=tensor(66, 7)))
    linear = sharded(cases(ops="linear", x=tensor(6, 5), weight=tensor(5, 8), bias=tensor(8)))
    gradient = sharded(cases(ops="matmul", x=tensor(4, 7), y=tensor(7, 6), grad=True))


class TestMatmulDonated(OpTest):
    linear = donated(cases(ops="linear", x=tensor(33, 33), weight=tensor(33, 33), bias=tensor(33)))


class TestMatmulInvalid(OpTest):
    dtype = refusals("dtype must be one of", matrices((2, 3, 4)), ops=PRODUCTS, dtypes=undeclared)
    layer_dtype = refusals("dtype must be one of", [layer(tensor(2, 3), 4)], ops="linear", dtypes=undeclared)
    mixed = refusals("share one dtype", ops="matmul", x=f32(2, 3), y=f64(3, 4))
    scalar = refusals("rank 1 or more", ops="matmul", x=tensor(), y=tensor(3))
    inner = refusals("inner sizes must be equal", ops=PRODUCTS, x=tensor(2, 3), y=tensor(1, 4))
    batch = refusals("do not broadcast", ops="matmul", x=tensor(2, 3, 3), y=tensor(0, 3, 3))
    alpha = refusals("alpha must be whole", ops="matmul", x=i32(3), y=i32(3), alpha=0.5)
    x_split = refusals("x_num_col_dims must be", ops="mul", x=tensor(3, 3), y=tensor(3, 3), x_num_col_dims=2)
    y_split = refusals("y_num_col_dims must be", ops="mul", x=tensor(3, 3), y=tensor(3, 3), y_num_col_dims=0)
    scalar_layer = refusals("rank 1 or more", ops="linear", x=tensor(), weight=tensor(1, 1))
    weight = refusals("weight must have rank 2", ops="linear", x=tensor(3), weight=tensor(3))
    empty_inner = refusals("inner sizes must be equal", ops="linear", x=tensor(3, 0), weight=tensor(4, 5))
    bias = refusals("bias must have the shape", [layer(tensor(0, 4), 5, bias=tensor(1))], ops="linear")


if __name__ == "__main__":
    main()
