"""What the slicing grids cannot show: the contract's traps, and starts that are in doubt."""

import numpy as np
import pytest

import cinn_like as cl
from cinn_like.reference import Bounded, reference
from cinn_like.reference._bounded import exact

dynamic_slice = reference.functions["dynamic_slice"]
dynamic_update_slice = reference.functions["dynamic_update_slice"]


def start(low, high, left_out=False):
    return Bounded(np.array(low), np.array(low), np.array(high), left_out)


@pytest.mark.parametrize(
    ("low", "high", "interior", "expected"),
    [(-1, 1, 1, [9, 2, 9, 3, 9]), (1, -2, 2, [9, 1, 9, 9, 2, 9]), (-4, 3, 0, [9, 9]), (-1, -2, 0, [])],
)
def test_pad_crops_after_spacing_out(low, high, interior, expected):
    b = cl.NetBuilder()
    program = b.build(b.pad(b.create_input("int32", [3], "x"), [low], [high], [interior], 9.7))

    assert cl.evaluate(program, {"x": np.array([1, 2, 3], "int32")})[0].tolist() == expected


@pytest.mark.parametrize(("value", "first"), [(np.int8(-1), 0), (np.int8(127), 127), (np.uint64(2**64 - 1), 298)])
def test_a_start_is_clamped_whatever_its_dtype(value, first):
    y = dynamic_slice(x=exact(np.arange(300)), starts=[exact(value)], sizes=(2,))

    assert y.value.tolist() == [first, first + 1]


def test_either_of_two_starts_passes():
    y = dynamic_slice(x=exact([5.0, 1.0, 7.0, np.nan]), starts=[start(0, 1)], sizes=(3,))

    assert (y.low[:2].tolist(), y.high[:2].tolist()) == ([1, 1], [5, 7])
    assert y.left_out.tolist() == [False, False, True]


def test_doubt_that_the_clamp_removes_is_gone():
    y = dynamic_slice(x=exact([5, 1, 7]), starts=[start(1, 900)], sizes=(2,))

    assert y.value.tolist() == [1, 7]
    assert not y.is_ambiguous.any()


def test_an_update_in_doubt_leaves_the_rest_exact():
    y = dynamic_update_slice(x=exact([1, 2, 3, 4]), update=exact([9]), starts=[start(1, 2)])

    assert (y.low.tolist(), y.high.tolist()) == ([1, 2, 3, 4], [1, 9, 9, 4])


def test_a_block_that_may_lie_anywhere_is_left_out():
    y = dynamic_slice(x=exact(np.arange(100)), starts=[start(0, 0, left_out=True)], sizes=(2,))

    assert y.left_out.all()
