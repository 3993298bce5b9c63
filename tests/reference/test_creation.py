"""What the grids cannot show of the creation ops' references."""

import numpy as np
import pytest

import cinn_like as cl
from cinn_like.checking._compare import compare
from cinn_like.reference import expect


def expected(op, *args, **kwargs):
    b = cl.NetBuilder()
    return expect(b.build(getattr(b, op)(*args, **kwargs)), {})[0]


@pytest.mark.parametrize(
    ("value", "dtype", "element"),
    [
        ("9007199254740993", "int64", 2**53 + 1),
        (2**64 - 1, "uint64", 2**64 - 1),
        (300, "int8", 44),
        (-1e9, "float16", -np.inf),
        (10**400, "float32", np.inf),
        (0.1, "float32", 0.10000000149011612),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_filled_value_has_one_right_answer(value, dtype, element):
    result = expected("fill_constant", [1], value, dtype=dtype)

    assert result.value.tolist() == [element]
    assert not result.is_ambiguous.any()


def test_a_float_outside_the_integer_dtype_is_left_out():
    assert expected("constant", [300.0, 300, np.nan], dtype="int8").left_out.tolist() == [True, False, True]


def test_a_fraction_does_not_cost_its_neighbours_their_bits():
    assert expected("constant", [2**53 + 1, 2.5, True], dtype="int64").value.tolist() == [2**53 + 1, 2, 1]


def test_a_string_implies_float64():
    assert expected("fill_constant", [], "7").dtype == np.float64


def test_integer_arange_counts_exactly():
    assert expected("arange", 2**60, 2**60 + 5, 2, "int64").value.tolist() == [2**60, 2**60 + 2, 2**60 + 4]


def test_arange_done_in_float32_is_wrong():
    in_float32 = np.arange(1000, dtype=np.float32) * np.float32(0.1)

    assert compare([in_float32], [expected("arange", 0, 100, 0.1, "float32")]).verdict == "wrong"


@pytest.mark.parametrize(
    ("got", "verdict"),
    [(np.float16([np.nan, 7]), "pass"), (np.float32([0, 0]), "wrong"), (np.float16([[0, 0]]), "wrong")],
)
def test_empty_is_judged_by_dtype_and_shape(got, verdict):
    assert compare([got], [expected("empty", [2], "float16")]).verdict == verdict


def test_what_consumes_empty_is_left_out():
    b = cl.NetBuilder()

    assert expect(b.build(b.scale(b.empty([2]), 2, 1)), {})[0].left_out.all()
