"""Regions in the IR: how they are built, printed, stored and checked."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest

import cinn_like as cl
from cinn_like.checking import lack_for
from cinn_like.drivers import Environment
from cinn_like.ir import Job, job_from_json, job_to_json
from cinn_like.profiles import Profile

DATA = Path(__file__).parents[1] / "data"


def doubling(b, x):
    return b.while_loop(
        [x], lambda b, x: b.less_than(x, b.fill_constant([], 100, dtype="int32")), lambda b, x: b.add(x, x)
    )


@pytest.fixture
def loop(program_of):
    return program_of(doubling, x=np.int32(3))


def test_a_region_is_printed_below_its_node(loop):
    assert str(loop).splitlines()[1:] == [
        "  %1: i32[] = while_loop([%x: i32[]], [])    NonFusible",
        "    cond(%a0: i32[])",
        "      %1: i32[] = fill_constant(shape=[], value=100, name='', dtype=int32, force_cpu=False)    ElementWise",
        "      %2: bool[] = less_than(%a0: i32[], %1: i32[], axis=-1)    Broadcast",
        "      return %2",
        "    body(%a0: i32[])",
        "      %1: i32[] = add(%a0: i32[], %a0: i32[], axis=-1)    Broadcast",
        "      return %1",
        "  return %1",
    ]


def test_every_program_is_written_as_version_2(loop, program_of):
    plain = program_of(lambda b, x: b.abs(x), x=np.int32(3))
    assert [json.loads(program.to_json())["version"] for program in (plain, loop)] == [2, 2]
    assert pickle.loads(pickle.dumps(loop)) == loop


def test_the_version_2_samples_open():
    assert cl.evaluate(cl.Program.from_json((DATA / "program_v2.json").read_bytes()), {"x": np.int32(3)}) == [192]
    job = job_from_json((DATA / "saved_program_v2.json").read_bytes())
    assert [x.tolist() for x in cl.evaluate(job.program, job.feeds)] == [[2 + 4j, -6j], [7, -8, 1]]
    sharded = job_from_json((DATA / "sharded_saved_program_v2.json").read_bytes())
    assert sharded.remarks == ["%x0 is donated", "%x0 is split as {a}", "mesh a=4"]


@pytest.mark.parametrize("dtype", ["complex64", "complex128", "float8_e4m3fnuz", "float4_e2m1fn", "int4"])
@pytest.mark.parametrize("size", [3, 999])
def test_saved_data_of_each_kind_keeps_its_bits(program_of, dtype, size):
    x = (np.random.default_rng(0).uniform(-2, 2, size) * (3 + 1j if "complex" in dtype else 3)).astype(dtype)
    job = Job(program_of(lambda b, x: b.identity(x), x=x), {"x": x})
    assert job_from_json(job_to_json(job)).feeds["x"].tobytes() == x.tobytes()


def test_a_program_can_be_a_region(program_of):
    negation, x = program_of(lambda b, y: b.negative(y), y=np.ones(2)), np.float32([1, 2, 3])
    program = program_of(lambda b, x: b.composite([x], negation, "my.negative"), x=x)
    assert cl.evaluate(program, {"x": x})[0].tolist() == [-1, -2, -3]


def test_a_region_cannot_use_a_variable_from_outside(program_of):
    with pytest.raises(cl.Error, match=r"composite: in decomposition: add: y .* a region sees only its own inputs"):
        program_of(lambda b, x: b.composite([x], lambda inner, y: inner.add(y, x), "my.add"), x=np.ones(2))


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ('"op": "add"', '"op": "atan2"', "dtype must be one of"),
        ('"op": "add"', '"op": "ad"', "there is no op"),
        ('"op": "add"', '"op": []', "`op` must be a string"),
        ('["y", "a0"]', '["y", "x"]', "before it is defined"),
    ],
)
def test_the_nodes_of_a_stored_region_are_checked(loop, old, new, complaint):
    assert old in loop.to_json()
    with pytest.raises(cl.Error, match=complaint):
        cl.evaluate(cl.Program.from_json(loop.to_json().replace(old, new)), {"x": np.int32(3)})


def test_limits_and_profiles_look_inside_regions(loop, program_of):
    lacking = Environment("cpu", "cpu", {}, profile=Profile((np.dtype("bool"),), ("add",)))
    assert lack_for(Job(loop, {}), lacking) == "the backend lacks bool, add"
    large = program_of(
        lambda b, x: b.composite([x], lambda b, x: b.reduce_sum(b.broadcast_to(x, [99])), "my.sum"), x=np.int32(3)
    )
    with pytest.raises(cl.Error, match="above the limit of 50"):
        cl.check(large, max_elements=50)
