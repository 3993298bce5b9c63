"""Small results, worked out from the ops' definitions."""

import numpy as np
import pytest

import cinn_like as cl

PAIR = np.array([[1, 2], [30, 40]], "int32")
SQUARE = np.array([[[1], [2]], [[30], [40]]], "int32")


@pytest.mark.parametrize(
    ("x", "call", "expected"),
    [
        (PAIR, lambda b, x: b.all_reduce(x), [[31, 42], [31, 42]]),
        (PAIR, lambda b, x: b.all_gather(x, 0), [[1, 2, 30, 40]] * 2),
        (PAIR, lambda b, x: b.reduce_scatter(x, 0), [[31], [42]]),
        (PAIR, lambda b, x: b.all_to_all(x, 0, 0), [[1, 30], [2, 40]]),
        (PAIR, lambda b, x: b.collective_permute(x, [0], [1]), [[0, 0], [1, 2]]),
        (SQUARE, lambda b, x: b.all_reduce(x, "min", [1], 2), [[[1], [1]], [[30], [30]]]),
        (SQUARE, lambda b, x: b.all_gather(x, 0, [1, 0], 2), [[[1, 30, 2, 40]] * 2] * 2),
        (SQUARE, lambda b, x: b.axis_index([2, 3], [1, 0], 2), [[0, 2, 4], [1, 3, 5]]),
    ],
)
def test_each_device_gets_its_part(program_of, x, call, expected):
    assert cl.evaluate(program_of(call, x=x), dict(x=x))[0].tolist() == expected


def test_meshes_of_several_sizes_share_their_devices(program_of):
    x = np.arange(6, dtype="int32").reshape(2, 3)
    program = program_of(lambda b, x: b.all_reduce(b.transpose(b.all_reduce(x), [1, 0])), x=x)
    assert cl.run(program, dict(x=x), backend="cpu")[0].tolist() == [[15, 15]] * 3
