"""A box is ticked by the right cases only, and excused by the op's rule only."""

import dataclasses

import pytest

import cinn_like as cl
from cinn_like.coverage._checklist import checklist, checklists
from cinn_like.coverage._probe import RESULT, Probe
from cinn_like.ops import OPS
from cinn_like.testing import BROADCASTS, FLOATS, SHAPES, alike, cases, f32, i8, refusals, tensor, undeclared
from cinn_like.testing.suite import suite_groups


def boxes(op, **grids):
    """The checklist of `op` if these grids, keyed by group, were the whole suite."""
    found = [case for group, grid in grids.items() for case in grid.expand(f"TestMine{group}", full=False)]
    return {f"{box.topic} {box.label}": box for box in checklist(OPS[op], found).boxes}


def ticked(op, topic, **grids):
    return {box.label for box in boxes(op, **grids).values() if box.topic == topic and box.is_ticked}


def obstacles(op):
    return {name: box.obstacle for name, box in boxes(op).items() if box.obstacle}


@pytest.mark.parametrize(
    ("shape", "expected"),
    [
        ((), {"rank 0"}),
        ((1024,), {"rank 1"}),
        ((1025,), {"rank 1", "sizes above 1024"}),
        ((1023, 1), {"rank 2", "sizes below 1024", "sizes an axis of 1"}),
        ((1, 1), {"rank 2", "sizes all ones"}),
        ((0,), {"rank 1", "0-size first"}),
        ((2048, 0, 1), {"rank 3", "0-size middle"}),
        ((2, 0), {"rank 2", "0-size last"}),
    ],
)
def test_a_shape_ticks_just_its_own_boxes(shape, expected):
    found = boxes("exp", Shape=cases(ops="exp", x=tensor(*shape)))
    assert {name for name, box in found.items() if box.is_ticked} == expected


def test_shapes_count_in_the_shape_and_broadcast_groups_only():
    ladder = cases(ops="exp", x=SHAPES)
    assert ticked("exp", "rank", Broadcast=ladder) == set("012345")
    assert not ticked("exp", "rank", Dtype=ladder, Attr=ladder, Values=ladder)


def test_the_shape_of_an_index_ticks_nothing():
    assert ticked("gather", "rank", Shape=cases(ops="gather", x=f32(4, 5), index=i8(3))) == {"2"}


def test_dtypes_count_in_the_dtype_group_only():
    every = cases(ops="exp", dtypes=FLOATS, x=tensor(3))
    assert ticked("exp", "dtype", Dtype=cases(ops="exp", x=f32(3)), Shape=every, Values=every) == {"float32"}


def test_an_index_has_dtype_boxes_of_its_own():
    found = boxes("gather", Dtype=cases(ops="gather", x=f32(4), index=i8(3)))
    assert found["dtype index: int8"].is_ticked
    assert found["dtype index: uint8"].is_open
    assert found["dtype int8"].is_open


def test_any_valid_case_ticks_an_attribute_and_defaults_count():
    valid = cases(ops="softmax", x=f32(3), data_format="NHWC")
    invalid = refusals("out of range", ops="softmax", x=f32(), mode="accurate")
    assert ticked("softmax", "attribute", Values=valid, Invalid=invalid) == {"mode='fast'", "data_format='NHWC'"}


def test_each_operand_must_really_be_stretched():
    assert not ticked("add", "broadcast", Broadcast=cases(alike("x y", SHAPES), ops="add"))
    assert ticked("add", "broadcast", Broadcast=cases(ops="add", x=f32(4, 5), y=f32(4, 1))) == {"y stretched"}
    assert ticked("add", "broadcast", Broadcast=cases(BROADCASTS, ops="add")) == {"x stretched", "y stretched"}


def test_an_undeclared_dtype_must_be_refused_for_its_dtype():
    grid = refusals("dtype must be one of", ops="reduce_max", dtypes=undeclared, x=tensor(3))
    assert ticked("reduce_max", "refused", Invalid=grid) == {"bool"}
    misspelt = refusals("unexpected keyword", ops="reduce_max", dtypes=undeclared, x=tensor(3), dtype="bool")
    assert not ticked("reduce_max", "refused", Invalid=misspelt)


def test_a_case_that_cannot_be_built_is_named():
    with pytest.raises(cl.Error, match=r"TestMineShape\.test_exp__i8_3 cannot be built"):
        boxes("exp", Shape=cases(ops="exp", x=i8(3)))


def test_an_obstacle_is_the_refusal_of_the_rule():
    assert obstacles("add") == {}
    assert "out of range for rank 0" in obstacles("argmax")["rank 0"]
    assert obstacles("bitcast_convert")["attribute dtype=bool"] == "dtype must not be bool, complex or of 4 bits"


def test_a_stricter_rule_excuses_more():
    def exp(self, x: cl.Variable):
        if x.rank == 5:
            raise cl.Error("five is too many")
        return x.type

    found = checklist(dataclasses.replace(OPS["exp"], rule=exp), []).boxes
    assert [(box.label, box.obstacle) for box in found if box.topic == "rank" and not box.is_open] == [
        ("5", "five is too many")
    ]


def test_a_rule_that_wants_square_matrices_is_offered_them():
    assert obstacles("cholesky").keys() == {"rank 0", "rank 1", "broadcast of an operand"}


@pytest.mark.parametrize(
    ("op", "operands"),
    [
        ("elementwise_add_grad", ["x", "y"]),
        ("matmul", ["x", "y"]),
        ("triangular_solve", ["input1", "input2"]),
        ("broadcast_to", ["x"]),
        ("broadcast_tensors", ["inputs"]),
        ("select", []),
        ("gather", []),
        ("slice", []),
        ("slice_assign", []),
        ("dynamic_update_slice", []),
        ("depthwise_conv2d", []),
    ],
)
def test_the_rule_shows_which_operands_broadcast(op, operands):
    probe = Probe(OPS[op])
    assert list(filter(probe.can_broadcast, probe.operands)) == operands


@pytest.mark.parametrize(("op", "role"), [("add", "x"), ("batchnorm", "x"), ("concat", "xs"), ("empty", RESULT)])
def test_the_draw_shows_whose_shape_counts(op, role):
    assert Probe(OPS[op]).main_role == role


def test_deleting_every_case_would_open_every_ticked_box():
    """So no excuse is a false one. This also puts every offer to every draw, which must build a call or refuse."""
    for real in checklists(OPS.values(), suite_groups()):
        bare = boxes(real.op.name)
        excused = [box for box in real.boxes if box.is_ticked and not bare[f"{box.topic} {box.label}"].is_open]
        assert not excused, real.op.name
