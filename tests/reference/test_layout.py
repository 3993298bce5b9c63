"""What the layout grids cannot show: the contract's traps, and operands that are in doubt."""

import numpy as np
import pytest

import cinn_like as cl
from cinn_like.reference import Bounded, reference


@pytest.mark.parametrize(
    ("op", "shape", "attribute", "expected"),
    [
        ("reshape", (2, 3, 4), [0, -1], (2, 12)),
        ("reshape", (2, 0), [0, 5], (0, 5)),
        ("squeeze", (1, 0, 1), [], (0,)),
        ("expand_dims", (2, 3), [-1, -4], (1, 2, 3, 1)),
        ("transpose", (2, 3, 4), [-1, 0, 1], (4, 2, 3)),
    ],
)
def test_result_shape(op, shape, attribute, expected):
    b = cl.NetBuilder()

    assert getattr(b, op)(b.create_input("float32", shape, "x"), attribute).shape == expected


def test_one_entry_of_split_is_a_count_and_more_are_sizes():
    b = cl.NetBuilder()
    x = b.create_input("int32", [6], "x")
    program = b.build(*b.split(x, [2]), *b.split(x, [2, 0, -1]))

    parts = cl.evaluate(program, {"x": np.arange(6, dtype="int32")})

    assert [part.tolist() for part in parts] == [[0, 1, 2], [3, 4, 5], [0, 1], [], [2, 3, 4, 5]]


def test_doubt_travels_with_its_element():
    certain = np.array([9])
    x = Bounded(np.array([1, 2, 3]), np.array([0, 2, 3]), np.array([1, 2, 3]), np.array([False, True, False]))

    joined = reference.functions["concat"](xs=[x, Bounded(certain, certain, certain, False)], axis=0)
    y = reference.functions["reverse"](x=joined, axis=[0, -1])

    assert (y.low.tolist(), y.high.tolist()) == ([9, 3, 2, 0], [9, 3, 2, 1])
    assert y.left_out.tolist() == [False, False, True, False]
