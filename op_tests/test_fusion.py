"""Several ops in one jit. Values are checked as ever, and for CUDA the kernels are counted against the plan."""

import functools

from cinn_like.testing import (
    FLOATS,
    HALVES,
    INTEGERS,
    TIES,
    Data,
    OpTest,
    cases,
    f32,
    main,
    one_of,
    sprinkled,
    tensor,
    uniform,
)

fused = functools.partial(cases, dtypes=["float32"], count_kernels=True)

#: Of 65543 terms that may each be rounded to bfloat16, a sum that cancels could be anything.
POSITIVE = Data("", lambda _, usual: abs(usual))


def beside(b, x, role, shape, dtype=None):
    """A further input, for an op that is applied to x."""
    return b.create_input(dtype or x.dtype, shape, f"{role}_{x.name}")


def last_index(b, x):
    return b.constant([(7 * i + 3) % x.shape[-1] for i in range(x.shape[-1] + 2)], dtype="int32")


#: Ops as links of a chain: each takes one tensor and gives one.
LINKS = {
    "tanh": lambda b, x: b.tanh(x),
    "relu": lambda b, x: b.relu(x),
    "abs": lambda b, x: b.abs(x),
    "scale": lambda b, x: b.scale(x, 3, -1),
    "cast": lambda b, x: b.cast(x, "float32" if x.dtype == "float16" else "float16"),
    "reshape": lambda b, x: b.reshape(x, x.shape[::-1]),
    "expand_dims": lambda b, x: b.expand_dims(x, [1]),
    "add": lambda b, x: b.add(x, beside(b, x, "bias", x.shape[-1:])),
    "multiply": lambda b, x: b.multiply(x, beside(b, x, "factor", (3, *[1] * x.rank))),
    "broadcast_to": lambda b, x: b.broadcast_to(x, (*x.shape, 3), range(x.rank)),
    "repeat": lambda b, x: b.repeat(x, 2, -1),
    "transpose": lambda b, x: b.transpose(x, [*range(1, x.rank), 0][: x.rank]),
    "reverse": lambda b, x: b.reverse(x, [-1]),
    "slice": lambda b, x: b.slice(x, [-1], [1], [x.shape[-1]], strides=[2]),
    "pad": lambda b, x: b.pad(x, [1] * x.rank, [0] * x.rank, [0] * (x.rank - 1) + [1], value=2),
    "concat": lambda b, x: b.concat([beside(b, x, "head", (*x.shape[:-1], 3)), x], -1),
    "gather": lambda b, x: b.gather(x, last_index(b, x), -1),
    "reduce_sum": lambda b, x: b.reduce_sum(x, [-1][: x.rank]),
    "reduce_max": lambda b, x: b.reduce_max(x, [0]),
    "softmax": lambda b, x: b.softmax(x),
    "reduce_window": lambda b, x: b.reduce_window(x, "sum", [1] * (x.rank - 1) + [2]),
    "matmul": lambda b, x: b.matmul(x, beside(b, x, "weight", (x.shape[-1], 9))),
    "sort": lambda b, x: b.sort(x, -1, True),
}

#: ElementWise, Broadcast, Injective, Reduction, OutFusible, NonFusible.
ONE_OF_EACH_CLASS = ["tanh", "add", "transpose", "reduce_sum", "reduce_window", "sort"]
MOVES = ["reshape", "broadcast_to", "repeat", "transpose", "reverse", "slice", "pad", "concat", "gather"]

BLOCK = tensor(5, 6, 67)
ROWS = tensor(33, 67)


def through(b, x, *links):
    return functools.reduce(lambda y, link: LINKS[link](b, y), links, x)


def chain(self, b, op, x, then):
    return through(b, x, op.__name__, *then.split())


def mean(b, x, axis):
    return b.scale(b.reduce_sum(x, [axis], keepdim=True), 1 / x.shape[axis])


def softmax(b, x, axis):
    powers = b.exp(b.subtract(x, b.reduce_max(x, [axis], keepdim=True)))
    return b.divide(powers, b.reduce_sum(powers, [axis], keepdim=True))


def layer_norm(b, x, axis):
    centred = b.subtract(x, mean(b, x, axis))
    normal = b.multiply(centred, b.rsqrt(b.scale(mean(b, b.multiply(centred, centred), axis), bias=1e-5)))
    return through(b, b.multiply(normal, beside(b, x, "gain", x.shape[-1:])), "add")


def rms_norm(b, x, axis):
    return b.multiply(x, b.rsqrt(b.scale(mean(b, b.multiply(x, x), axis), bias=1e-6)))


def log_softmax(b, x, axis):
    shifted = b.subtract(x, b.reduce_max(x, [axis], keepdim=True))
    return b.subtract(shifted, b.log(b.reduce_sum(b.exp(shifted), [axis], keepdim=True)))


NORMALISERS = {function.__name__: function for function in (softmax, log_softmax, layer_norm, rms_norm)}


def normalised(self, b, op, x, making, axis):
    return NORMALISERS[making](b, x, axis)


class TestFusionShape(OpTest):
    pairs = fused(ops=ONE_OF_EACH_CLASS, x=BLOCK, then=ONE_OF_EACH_CLASS)(chain)
    out_of_a_library = fused(ops="matmul", x=BLOCK, then=[*ONE_OF_EACH_CLASS, "matmul"])(chain)
    into_a_library = fused(ops=ONE_OF_EACH_CLASS, x=BLOCK, then="matmul")(chain)
    every_pair = fused(ops=list(LINKS), x=tensor(4, 10, 35), then=list(LINKS), full_only=True)(chain)

    ladder = fused(
        ops="tanh",
        x=[
            *[tensor(), tensor(1), tensor(1025), tensor(1, 1, 1), tensor(64, 1, 33), tensor(130, 257)],
            *[tensor(2, 3, 4, 5), tensor(3, 2, 1, 5, 4), tensor(0, 3), tensor(3, 0, 2), tensor(3, 0)],
        ],
        then="add transpose scale reduce_sum abs",
    )(chain)
    moved_between = fused(ops="tanh", x=ROWS, then=[f"{move} add reduce_sum" for move in MOVES])(chain)
    moved_twice = fused(ops=MOVES, x=BLOCK, then=one_of(f"scale {move}" for move in MOVES))(chain)
    axis_of_1_between = fused(
        ops=["add", "transpose", "reduce_sum"],
        x=[tensor(33, 1, 67), tensor(1, 67, 1)],
        then=["expand_dims transpose relu", "expand_dims reduce_max"],
    )(chain)

    @fused(ops="subtract", x=tensor(67, 67), via=["tanh", "transpose", "reverse", "reduce_sum", "sort"])
    def test_shared_operand(self, b, op, x, via):
        return op(x, through(b, x, via))

    @fused(
        ops="subtract",
        x=tensor(67, 67),
        left=["relu", "transpose", "reduce_sum"],
        right=["add", "reverse", "reduce_max", "sort"],
    )
    def test_diamond(self, b, op, x, left, right):
        top = b.tanh(x)
        return op(through(b, top, left), through(b, top, right))

    @fused(ops="tanh", x=ROWS, then=ONE_OF_EACH_CLASS)
    def test_also_returned(self, b, op, x, then):
        return [shared := op(x), through(b, shared, then)]

    @fused(
        ops="tanh",
        x=ROWS,
        to=["relu scale", "relu scale cast", "add transpose", "slice pad", "reduce_sum reduce_max", "cast reduce_sum"],
    )
    def test_fanning_out(self, b, op, x, to):
        shared = op(x)
        return [through(b, shared, link) for link in to.split()]

    @fused(ops="reduce_sum", x=[ROWS, tensor(1025, 33)], axis=[0, 1])
    def test_two_moments(self, b, op, x, axis):
        return [op(x, [axis]), op(b.multiply(x, x), [axis])]

    # Each size and axis takes another of the GPU's reduction emitters.
    @fused(
        [
            dict(x=tensor(*shape).of(POSITIVE) if 65543 in shape else tensor(*shape), axis=axis)
            for shape, axis in [
                *[((130, 4), (1,)), ((33, 1024), (1,)), ((3, 4099), (1,)), ((2, 65543), (1,)), ((65543,), ())],
                *[((1024, 33), (0,)), ((4099, 4), (0,)), ((6, 130, 35), (1,)), ((6, 35, 130), (0, 2))],
            ]
        ],
        ops="reduce_sum",
    )
    def test_between_casts(self, b, op, x, axis):
        return b.cast(op(b.cast(b.cast(x, "bfloat16"), "float32"), axis), "bfloat16")

    from_parts = fused(
        [dict(x=ROWS, axis=1), dict(x=tensor(4, 2048), axis=1), dict(x=BLOCK, axis=1)],
        ops="reduce_sum",
        making=list(NORMALISERS),
    )(normalised)


class TestFusionDtype(OpTest):
    floats = fused(ops="add", dtypes=FLOATS, x=BLOCK, then=["tanh transpose scale", "relu reduce_sum abs"])(chain)
    pairs = fused(ops=ONE_OF_EACH_CLASS, dtypes=FLOATS, x=BLOCK, then=ONE_OF_EACH_CLASS, full_only=True)(chain)
    integers = fused(
        ops="add", dtypes=INTEGERS, x=BLOCK, then=one_of(["abs transpose scale", "reverse pad reduce_max abs"])
    )(chain)
    from_parts = fused(ops="reduce_sum", dtypes=[*HALVES, "float64"], x=ROWS, making=["softmax", "rms_norm"], axis=1)(
        normalised
    )
    dense = fused(ops="matmul", dtypes=[*FLOATS, "int32"], x=tensor(32, 64), then="add relu")(chain)

    @fused(ops="reduce_sum", dtypes=["float16", "float32", "int8", "bool"], x=ROWS, dtype=["bfloat16", "float64"])
    def test_then_cast(self, b, op, x, dtype):
        return b.cast(op(x, [1]), dtype)

    @fused(ops="less_than", dtypes=["bfloat16", "float64", "uint8", "int64"], x=ROWS, y=tensor(67))
    def test_as_a_mask(self, b, op, x, y):
        mask = op(x, y)
        return b.reduce_max(b.select(mask, x, b.negative(x)), [1])


class TestFusionAttr(OpTest):
    @fused(ops="matmul", x=tensor(48, 48), y=tensor(48, 48), transpose_y=[False, True], then=["relu", "gelu", "tanh"])
    def test_with_bias(self, b, op, x, y, transpose_y, then):
        return getattr(b, then)(through(b, op(x, y, transpose_y=transpose_y, alpha=0.125), "add"))

    @fused(ops="matmul", x=tensor(33, 40), y=tensor(40, 24), alpha=[1.0, -0.5])
    def test_with_residual(self, b, op, x, y, alpha):
        product = op(x, y, alpha=alpha)
        return b.add(product, b.scale(beside(b, x, "residual", product.shape), 2))

    @fused(ops="conv2d", x=tensor(2, 8, 8, 8), w=tensor(8, 8, 3, 8), data_format="NHWC", then=["relu", "relu6"])
    @fused(ops="conv2d", x=tensor(2, 4, 9, 9), w=tensor(8, 4, 3, 3), data_format="NCHW", then=["relu", "sigmoid"])
    def test_with_channel_bias(self, b, op, x, w, data_format, then):
        channels = data_format.index("C")
        y = op(x, w, paddings=[1, 1], data_format=data_format)
        return getattr(b, then)(b.add(y, beside(b, x, "bias", [w.shape[0]]), axis=channels))

    @fused(ops="pool2d", x=tensor(2, 3, 9, 10), pooling_type=["max", "avg"], data_format=["NCHW", "NHWC"])
    def test_then_activation(self, b, op, x, **attrs):
        return through(b, op(x, kernel_size=[2, 3], stride=[2, 1], padding=[1, 1], **attrs), "add", "relu")

    @fused(ops="transpose", x=tensor(34, 3, 35), axis=[(0, 2, 1), (1, 0, 2), (2, 1, 0), (2, 0, 1)], reduced=[0, 2])
    def test_then_reduced(self, b, op, x, axis, reduced):
        return b.abs(b.reduce_sum(op(b.relu(x), axis), [reduced]))

    @fused(ops=["reduce_min", "argmax"], x=BLOCK, axis=one_of([0, 1, 2]), keep=[False, True])
    def test_between_scales(self, b, op, x, axis, keep):
        return b.scale(op(b.scale(x, -2), axis if op.__name__ == "argmax" else [axis], keep), 3)

    @fused(ops="reduce_max", x=ROWS.of(uniform(1, 9)), then=["negative", "exp", "log", "sqrt", "rsqrt"])
    def test_with_epilogue(self, b, op, x, then):
        return getattr(b, then)(op(x, [1]))

    @fused(ops="split", x=tensor(34, 66), axis=[0, 1])
    def test_gated(self, b, op, x, axis):
        gate, value = op(x, [2], axis)
        return b.multiply(b.multiply(gate, b.sigmoid(gate)), value)

    @fused(ops="split", x=tensor(3, 7, 64), axis=-1)
    def test_rotary(self, b, op, x, axis):
        low, high = op(x, [2], axis)
        angle = beside(b, x, "angle", x.shape[1:])
        return b.add(b.multiply(x, b.cos(angle)), b.multiply(b.concat([b.negative(high), low], axis), b.sin(angle)))

    @fused(ops="matmul", x=tensor(2, 17, 16).of(uniform(-1, 1)), causal=[False, True])
    def test_attention(self, b, op, x, causal):
        scores = op(x, beside(b, x, "keys", x.shape), transpose_y=True, alpha=0.25)
        if causal:
            positions = b.arange(0, x.shape[1], 1, "int32")
            visible = b.broadcast_to(b.less_equal(positions, b.expand_dims(positions, [1])), scores.shape)
            scores = b.select(visible, scores, b.fill_constant(scores.shape, -1e4, dtype=x.dtype))
        return op(softmax(b, scores, -1), beside(b, x, "values", x.shape))


class TestFusionValues(OpTest):
    specials = fused(
        ops=["relu", "abs"],
        x=ROWS.of(sprinkled(0.01)),
        then=["transpose reduce_max", "pad reverse relu", "cast concat sort"],
    )(chain)
    ties = fused(ops="relu", x=ROWS.of(TIES), then=["sort slice", "scale reduce_sum"])(chain)
    large_logits = fused(ops="reduce_sum", x=ROWS.of(uniform(990, 1010)), making=["softmax", "log_softmax"], axis=1)(
        normalised
    )


class TestFusionConstant(OpTest):
    @fused(ops=["multiply", "subtract"], x=ROWS, y=[f32(67).constant(), f32().constant()], then=["reduce_sum", "pad"])
    def test(self, b, op, x, y, then):
        return through(b, op(x, y), then)


class TestFusionGrad(OpTest):
    chains = fused(
        ops="tanh",
        x=tensor(4, 7),
        then=["add transpose reduce_sum", "pad slice reduce_max", "matmul add relu", "gather reduce_window"],
        grad=True,
    )(chain)
    from_parts = fused(ops="reduce_sum", x=tensor(3, 7), making=list(NORMALISERS), axis=1, grad=True)(normalised)


if __name__ == "__main__":
    main()
