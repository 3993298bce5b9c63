import numpy as np
import pytest

import cinn_like as cl
from cinn_like.generate.rewrites import Kind, Pattern, Variant, calls_only, misses_of, patterns
from cinn_like.ir.dtypes import FLOAT32, INT32
from cinn_like.ops import OPS

INT8, UINT8 = np.dtype("int8"), np.dtype("uint8")


def filled(text, dtype=FLOAT32, *misses):
    return Variant(Pattern("mine", "mine", text), dtype, misses).alone()


def nodes(text, *misses):
    return filled(text, INT32, *misses)[0].program.nodes


def test_a_name_that_is_used_twice_is_one_value_unless_it_is_to_part():
    difference, total = nodes("(x - y) + y")
    assert total.inputs == (difference.outputs[0], difference.inputs[1])
    difference, total = nodes("(x - y) + y", "y_apart")
    assert total.inputs[1] not in difference.inputs


def test_attributes_follow_from_each_other_and_from_the_shapes():
    pad, cut = nodes("slice(pad(x, l, h), l, l + shape(x))")
    assert cut.outputs[0].shape == pad.inputs[0].shape != pad.outputs[0].shape


@pytest.mark.parametrize(
    ("miss", "holds"),
    [
        ("pad_low_negative", lambda pad, *_: min(pad.attrs["low"]) < 0),
        ("pad_interior", lambda pad, *_: max(pad.attrs["interior"]) > 0),
        ("pad_then_scaled", lambda pad, between, *_: between.op == "multiply"),
        ("rank_3", lambda pad, *_: pad.inputs[0].rank == 3),
        ("axis_unit", lambda pad, *_: 1 in pad.inputs[0].shape),
    ],
)
def test_a_near_miss_breaks_what_it_names(miss, holds):
    assert holds(*nodes("slice(pad(x))", miss))
    assert not holds(*nodes("slice(pad(x))"))


def test_a_second_user_is_a_second_result():
    assert [len(filled("slice(pad(x))", INT32, *misses)[0].program.outputs) for misses in ([], ["pad_shared"])] == [
        1,
        2,
    ]


@pytest.mark.parametrize(("miss", "number"), [("c_lowest", -128), ("c_highest", 127), ("c_zero", 0)])
def test_a_number_is_a_constant_that_goes_to_its_types_limits(miss, number):
    job, _ = filled("x * c", INT8, miss)
    (constant,) = job.constants
    assert np.all(job.feeds[constant] == number)


def test_a_near_miss_that_does_not_come_up_is_refused():
    assert misses_of(Pattern("mine", "mine", "-x + y"), FLOAT32)["add_swapped"] == Kind.OP
    with pytest.raises(cl.Error, match="did not come up"):
        filled("-x + y", FLOAT32, "pad_interior")


@pytest.mark.parametrize("place", [0, -1])
def test_an_axis_that_a_drawn_shape_lacks_is_a_refusal(place):
    with pytest.raises(cl.Error, match="no such entry"):
        filled(f"y = -x[()]; y + shape(y)[{place}]")


@pytest.mark.parametrize(
    ("text", "dtype", "is_wrong"),
    [
        ("x * 0 => 0", INT32, False),
        ("x * 0 => 0", FLOAT32, True),
        ("x / 4 => x >> 2", INT32, True),
        ("x >= 0 => x == x", UINT8, False),
        ("x * 0", FLOAT32, None),
    ],
)
def test_the_data_shows_where_a_rewrite_would_be_wrong(text, dtype, is_wrong):
    job, found = filled(text, dtype)
    assert found.is_counterexample is is_wrong
    assert len(job.program.nodes) == 1


def test_what_a_body_uses_from_outside_becomes_an_operand():
    (loop,) = nodes("while_loop([x, 0], lambda x, i: i < c, lambda x, i: (x + y, i + 1))[0]")
    assert [len(loop.operands[role]) for role in ("carry", "operands")] == [2, 1]


@pytest.mark.parametrize(
    ("text", "ops"),
    [
        ("slice(x[2 * n], 0, shape(x) - 1) * c", {"slice", "multiply"}),
        ("take(typed(x, u8), i) @ y", {"gather_general", "dot_general"}),
        ("extreme(x, -c)", {"min"}),
    ],
)
def test_the_text_tells_which_ops_a_pattern_needs(text, ops):
    pattern = Pattern("mine", "mine", text)
    assert calls_only(pattern, ops)
    assert not any(calls_only(pattern, ops - {op}) for op in ops)


def test_every_pattern_calls_ops_that_exist():
    assert [name for name, pattern in patterns().items() if not calls_only(pattern, OPS)] == []
