import inspect
import json
import pickle

import numpy as np
import pytest

import cinn_like as cl
from cinn_like.ops import OPS, WrongDType, reason_for, verify


@pytest.fixture
def b():
    return cl.NetBuilder("test")


@pytest.fixture
def x(b):
    return b.create_input("float32", [2, 3], "x")


def test_a_variable_tells_its_name_shape_and_dtype(x):
    assert (x.name, x.shape, x.dtype) == ("x", (2, 3), np.dtype("float32"))


def test_a_refusal_names_the_op_the_operand_and_the_rule(b):
    with pytest.raises(ValueError, match=r"sqrt\(x=%n: i32\[3\]\): x is int32, but its dtype must be one of float16"):
        b.sqrt(b.create_input("int32", [3], "n"))


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda b, x: b.create_input("int8", [1], "x"), "duplicate name"),
        (lambda b, x: b.create_input("int8", [-1], "y"), "negative size"),
        (lambda b, x: b.create_input("int8", [1.5], "y"), "shape must be a list"),
        (lambda b, x: b.create_input("int", [1], "y"), "is no dtype"),
        (lambda b, x: b.add(x, 1.0), "add: y must be a variable"),
        (lambda b, x: b.add(x, cl.NetBuilder().create_input("float32", [2, 3], "x")), "add: y .* another builder"),
        (lambda b, x: b.reduce_sum(x, [0], keepdim="yes"), "keepdim must be True or False"),
        (lambda b, x: b.reduce_sum(x, axes=[0]), "unexpected keyword argument 'axes'"),
        (lambda b, x: b.reduce_sum(x, axis=[0], dim=[0]), "two names"),
        (lambda b, x: b.split(x, [2**64]), "does not fit 64 bits"),
        (lambda b, x: b.arange(0, 1e300, 1, "float32"), "fewer than 2"),
        (lambda b, x: b.build(), "at least one output"),
        (lambda b, x: b.build([x]), "must be a variable"),
        (lambda b, x: cl.NetBuilder().build(x), "another builder"),
    ],
)
def test_misuse_is_refused(b, x, call, cause):
    with pytest.raises(cl.Error, match=cause):
        call(b, x)


def test_only_the_two_elementwise_aliases_change_their_name(b, x):
    program = b.build(b.remainder(b.mod(b.elementwise_mul(b.elementwise_add(x, x), x), x), x))
    assert [node.op for node in program.nodes] == ["add", "multiply", "mod", "remainder"]


def test_a_program_holds_only_the_nodes_that_it_needs(b, x):
    b.exp(x)
    assert [node.op for node in b.build(b.relu(x)).nodes] == ["relu"]


def test_an_attribute_is_copied(b, x):
    axis = [np.array(0)]
    y = b.reduce_sum(x, axis)
    axis.append(1)
    assert b.build(y).nodes[0].attrs["axis"] == (0,)


def test_every_op_is_a_documented_method():
    assert len(OPS) >= 174
    assert [name for name in OPS if not inspect.getdoc(getattr(cl.NetBuilder, name))] == []


def test_a_refusal_gives_its_reason_apart_from_the_call_even_from_inside_a_region():
    b = cl.NetBuilder()
    x = b.create_input("int32", [2], "x")
    with pytest.raises(cl.Error, match=r"^composite: in decomposition: sqrt\(x=.*\): x is int32") as refusal:
        b.composite([x], lambda b, x: b.sqrt(x), "my.root")
    for error in (refusal.value, pickle.loads(pickle.dumps(refusal.value))):
        reason = reason_for(error)
        assert str(error) == str(refusal.value) and str(reason).startswith("x is int32, but")
        assert isinstance(reason, WrongDType) and reason.operand == "x"


def test_a_stored_region_cannot_be_the_name_of_an_op():
    b = cl.NetBuilder()
    stored = json.loads(b.build(*b.reduce([b.create_input("int32", [2], "x")], [0], "add", [0])).to_json())
    stored["nodes"][0]["attrs"]["body"] = "add"
    with pytest.raises(cl.Error, match="in body: it must be a region"):
        verify(cl.Program.from_json(json.dumps(stored)))
