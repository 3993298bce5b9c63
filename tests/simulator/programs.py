"""Small programs, each of which makes XLA emit one kind of thunk."""

import numpy as np

import cinn_like as cl


def built(body, *shapes, dtype="float32"):
    b = cl.NetBuilder("test")
    outputs = body(b, *(b.create_input(dtype, shape, name) for name, shape in zip("xyz", shapes, strict=False)))
    return b.build(*outputs) if isinstance(outputs, list) else b.build(outputs)


def _tripled_until_100(b, x):
    def is_small(b, x):
        return b.less_than(x, b.fill_constant([], 100, dtype="int32"))

    return b.while_loop([x], is_small, lambda b, x: [b.add(x, b.add(x, x))])


def _branches(b, x, y):
    return b.case(x, [lambda b, y: [b.negative(y)], lambda b, y: [b.add(y, y)], lambda b, y: [b.multiply(y, y)]], [y])


SUM = built(lambda b, x, y: b.add(x, y), [33], [33])
COPY = built(lambda b, x: b.identity(x), [33])
LOOP, LOOP_FEEDS = built(_tripled_until_100, [], dtype="int32"), dict(x=np.int32(2))
SCAN = built(lambda b, x, y: b.scan([x], [y], lambda b, total, row: [b.add(total, row), total]), [3], [5, 3])
BRANCHES = built(_branches, [], [5], dtype="int32")
FFT = built(lambda b, x: b.fft(x, "RFFT", [8]), [2, 8])
ALL_REDUCE = built(lambda b, x: b.all_reduce(x), [4, 6])
#: A block of threads adds up each column, through shared memory.
COLUMN_SUMS = built(lambda b, x: b.reduce_sum(x, [0]), [256, 64])
