"""What a GPU compiler gives a kernel or a library of its own, at the sizes on either side of where it does so."""

import functools

from cinn_like.testing import (
    HALVES,
    SCATTERED,
    TIES,
    Data,
    OpTest,
    cases,
    i32,
    main,
    one_of,
    sprinkled,
    tensor,
    uniform,
)
from .test_contraction import dot
from .test_fusion import NORMALISERS, POSITIVE, beside, softmax, through

sized = functools.partial(cases, dtypes=["float32"])

BOTH = [False, True]


def rows_below(count):
    return Data(f"below_{count}", lambda rng, usual: rng.integers(0, count, usual.shape).astype(usual.dtype))


def normalised(self, b, op, x, making, axis, then=""):
    return through(b, NORMALISERS[making](b, x, axis), *then.split())


def attention(self, b, op, x, keys, mask):
    """x is (batch, heads, queries, features). Keys with fewer heads are shared by a group of them."""
    values = beside(b, x, "values", keys.shape)
    keys, values = (b.repeat(each, x.shape[1] // keys.shape[1], 1) for each in (keys, values))
    scores = op(x, keys, transpose_y=True, alpha=x.shape[-1] ** -0.5)
    if mask == "added":
        scores = b.add(scores, beside(b, x, "mask", scores.shape[-2:]))
    if mask == "causal":
        is_visible = b.less_equal(b.iota(scores.shape, -1, "int32"), b.iota(scores.shape, -2, "int32"))
        scores = b.select(is_visible, scores, b.fill_constant(scores.shape, -1e4, dtype=x.dtype))
    return b.transpose(op(softmax(b, scores, -1), values), [0, 2, 1, 3])


def heads(queries, keys):
    return dict(x=tensor(*queries).of(uniform(-1, 1)), keys=tensor(*keys).of(uniform(-1, 1)))


#: With so many rows, XLA leaves the inner axis whole, and an H100's autotuner tries a pipelined loop of `wgmma`.
#: No size is a multiple of a tile's, and each allows copies of 16 bytes.
TALL = dict(i=1040, k=144, j=16)


class TestKernelsShape(OpTest):
    # Whether a factor's inner axis is its fastest decides how Triton lays it out in shared memory.
    tall_products = cases(
        [dot(subscripts, **TALL) for subscripts in ("ik,jk", "ki,kj", "ki,jk")], ops="dot_general", dtypes=["bfloat16"]
    )
    # Only where no tile is partial along k does a `wgmma` stay in flight while the next is begun.
    whole_steps = cases([dot("ik,kj", i=1024, k=256, j=32)], ops="dot_general", dtypes=["float16"])
    # Triton takes a whole row at once, rounded up to a power of 2.
    normalisations = sized(
        ops="reduce_sum",
        x=[tensor(3, 127), tensor(130, 128), tensor(2, 5, 1025), tensor(1, 8191)],
        making=list(NORMALISERS),
        axis=-1,
        then=one_of(["cast", "transpose", "reshape add", "slice", "softmax"]),
    )(normalised)
    attentions = sized(
        [
            heads((2, 4, 32, 16), (2, 4, 32, 16)),
            heads((1, 4, 17, 8), (1, 2, 33, 8)),
            heads((2, 2, 1, 64), (2, 1, 129, 64)),
        ],
        ops="matmul",
        mask=["none", "added", "causal"],
    )(attention)

    # A long reduction is padded with its init and done in two steps, and one over several axes is split.
    @sized(
        [
            dict(x=tensor(*shape).of(POSITIVE), axis=axis)
            for shape, axis in [
                *[((8193,), (0,)), ((2, 16411), (1,)), ((4097, 3), (0,)), ((16411, 2), (0,))],
                *[((9, 5, 1031), (0, 2)), ((67, 3, 67, 2), (0, 2)), ((3, 4099, 5), (1,))],
            ]
        ],
        ops=["reduce_sum", "reduce_min", "reduce_max"],
    )
    def test_tree(self, b, op, x, axis):
        """Every element is positive for a minimum and negative for a maximum, so padding with 0 would show."""
        return op(b.scale(x, -1 if op.__name__ == "reduce_max" else 1, 0), axis)

    @sized(ops=["argmax", "argmin"], x=[tensor(2, 16411).of(TIES), tensor(8209, 3).of(TIES)], axis=[0, 1])
    def test_tree_with_positions(self, b, op, x, axis):
        return op(x, axis)

    few_of_many = sized(
        ops="top_k", x=[tensor(3, 1023), tensor(3, 1024), tensor(2, 2, 2049)], k=[1, 16, 17], axis=-1, largest=True
    )

    @sized(ops="argsort", x=[tensor(3, 2048), tensor(2048, 3)], axis=[0, 1], is_ascend=BOTH)
    def test_then_the_first(self, b, op, x, axis, is_ascend):
        """XLA makes a top-k of it."""
        return [b.slice(whole, [axis], [0], [2]) for whole in (b.sort(x, axis, is_ascend), op(x, axis, is_ascend))]

    # On an H100, CUB takes one row of over 22000 keys, or many rows of over 4096.
    long_sorts = sized(ops=["sort", "argsort"], operand=[tensor(22000), tensor(22001)], axis=-1, is_ascend=BOTH)
    many_sorts = cases(
        ops="sort", dtypes=["uint8"], operand=[tensor(9, 1301), tensor(1301, 9)], axis=[0, 1], is_ascend=True
    )

    @sized(
        [
            dict(x=tensor(rows, *rest), updates=tensor(count, *rest), index=i32(count).of(rows_below(rows)))
            for rows, count, rest in [(3, 4099, ()), (5, 1025, (33,)), (1025, 67, (4,)), (7, 130, (2, 128))]
        ],
        ops="scatter_add",
        is_sorted=BOTH,
    )
    def test_colliding(self, b, op, x, updates, index, is_sorted):
        return b.relu(op(b.abs(x), b.scale(updates, 2), b.sort(index, 0, True) if is_sorted else index, 0))


class TestKernelsDtype(OpTest):
    tall_products = cases([dot("ik,kj", **TALL)], ops="dot_general", dtypes=[*HALVES, "float32", "float64"])
    tall_in_tf32 = cases([dot("ik,kj", **TALL)], ops="dot_general", dtypes=["float32"], precision="default")
    tall_integers = cases([dot("ik,jk", **TALL)], ops="dot_general", dtypes=["int8"], result_dtype="int32")
    tall_float8 = cases([dot("ik,jk", **TALL)], ops="dot_general", dtypes=["float8_e4m3fn"], result_dtype="float32")
    normalisations = sized(ops="reduce_sum", dtypes=HALVES, x=tensor(5, 256), making=list(NORMALISERS), axis=-1)(
        normalised
    )
    attentions = sized([heads((1, 2, 16, 16), (1, 2, 16, 16))], ops="matmul", dtypes=HALVES, mask="causal")(attention)
    # CUB sorts bits, so each kind of key is turned into an unsigned integer and back.
    long_keys = cases(
        ops="sort_general",
        dtypes=["int8", "uint16", "float16", "int32", "float32"],
        operands=(tensor(22003).of(TIES), i32(22003)),
        axis=0,
        comparator=["less_than", "greater_than"],
    )


class TestKernelsValues(OpTest):
    masked_rows = sized(ops="reduce_sum", x=tensor(33, 130).of(sprinkled(0.002)), making="softmax", axis=-1)(normalised)
    long_sorts = cases(
        ops=["sort", "argsort"], dtypes=HALVES, operand=tensor(1031).of(SCATTERED), axis=0, is_ascend=one_of(BOTH)
    )


if __name__ == "__main__":
    main()
