"""Shardings and donations: that they reach the backend, and that each check of them can fail."""

import dataclasses

import jax
import numpy as np
import pytest
from jax.sharding import PartitionSpec

import cinn_like as cl
from cinn_like.checking import expectation_of, judge
from cinn_like.checking._buffers import compared_buffers
from cinn_like.drivers import LOWER, Backend, Reading, devices, worker_for
from cinn_like.drivers.devices import _damage, replicas_of, shards_of
from cinn_like.ir import Job, ModuleJob, checked_sharding, job_from_json, job_to_json
from cinn_like.profiles import Accuracy
from cinn_like.triage import ScriptOutcome, reproducer, run_script

X = np.arange(1, 33, dtype="float32").reshape(4, 8) / 7
SQUARE = dict(a=2, b=2)

#: It claims a replicated result, but the second device multiplies by FACTOR.
LYING = """
module attributes {mhlo.num_partitions = 2 : i32} {
  sdy.mesh @mesh = <["a"=2]>
  func.func @main(%x: tensor<4x8xf32> {sdy.sharding = #sdy.sharding<@mesh, [{}, {}]>}) -> tensor<4x8xf32> {
    %r = sdy.manual_computation(%x) in_shardings=[<@mesh, [{}, {}]>] out_shardings=[<@mesh, [{}, {}]>]
        manual_axes={"a"} (%y: tensor<4x8xf32>) {
      %id = stablehlo.partition_id : tensor<ui32>
      %second = stablehlo.convert %id : (tensor<ui32>) -> tensor<i1>
      %factor = stablehlo.constant dense<FACTOR> : tensor<4x8xf32>
      %e = stablehlo.exponential %y : tensor<4x8xf32>
      %other = stablehlo.multiply %e, %factor : tensor<4x8xf32>
      %z = stablehlo.select %second, %other, %e : tensor<i1>, tensor<4x8xf32>
      sdy.return %z : tensor<4x8xf32>
    } : (tensor<4x8xf32>) -> tensor<4x8xf32>
    return %r : tensor<4x8xf32>
  }
}
"""

TAKES_BOTH = """
func.func @main(%x: tensor<4x8xf32> {tf.aliasing_output = 0 : i32}, %y: tensor<4x8xf32>) -> tensor<4x8xf32> {
  %r = stablehlo.add %x, %y : tensor<4x8xf32>
  return %r : tensor<4x8xf32>
}
"""


@pytest.fixture
def worker():
    return worker_for(Backend("cpu"))


@pytest.fixture
def chain():
    b = cl.NetBuilder()
    x = b.create_input("float32", [4, 8], "x")
    middle = b.exp(x)
    return b.build(b.subtract(middle, b.reverse(x, [1]))), middle


def fails_on_its_own(job, result, worker, tmp_path):
    (script := tmp_path / "repro.py").write_text(reproducer(job, result, worker, 60, "").script)
    outcome, output = run_script(script, 60)
    assert outcome is ScriptOutcome.FAILS, output
    return output


def test_inputs_intermediates_and_outputs_are_split_as_asked(chain, worker):
    program, middle = chain
    shardings = {"x": ("a",), middle: PartitionSpec(None, ("b", "a")), program.outputs[0]: ["b", "a"]}
    assert (
        cl.check(program, backend="cpu", mesh=SQUARE, shardings=shardings, donated=["x"], grad=True).verdict == "pass"
    )
    job = Job(program, dict(x=X), sharding=checked_sharding(program, SQUARE, shardings), donated=frozenset("x"))
    signature, *body = worker.call(LOWER, job, timeout=60).partition("@main")[2].splitlines()
    assert '[{"a"}, {}]' in signature and "jax.buffer_donor" in signature
    constraints = [line.partition("@mesh, ")[2].partition(">")[0] for line in body if "sharding_constraint" in line]
    assert constraints == ['[{}, {"b", "a"}]', '[{"b"}, {"a"}]']
    assert job_from_json(job_to_json(job)).remarks == job.remarks


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (dict(mesh=(2, 2)), "mesh must map names of axes to sizes"),
        (dict(mesh=dict(a=0)), "mesh must map"),
        (dict(shardings=dict(x=("a",))), "need a mesh"),
        (dict(mesh=SQUARE, shardings=dict(y=())), "no variable 'y'"),
        (dict(mesh=SQUARE, shardings=dict(x="a")), "must be a tuple"),
        (dict(mesh=SQUARE, shardings=dict(x={"a", "b"})), "must be a tuple"),
        (dict(mesh=SQUARE, shardings=dict(x=("c",))), "'c', which is no axis"),
        (dict(mesh=SQUARE, shardings=dict(x=("a", "a"))), "'a' twice"),
        (dict(mesh=SQUARE, shardings=dict(x=(None, None, "a"))), "has 3 entries"),
        (dict(donated="x"), "must be a list of input names"),
        (dict(donated=["x"], constants=["x"]), "a constant has no buffer"),
    ],
)
def test_a_bad_argument_is_named(chain, arguments, cause):
    with pytest.raises(cl.Error, match=cause):
        cl.check(chain[0], **arguments)


def test_what_cannot_be_tested_is_unsupported(chain, program_of):
    too_many = cl.check(chain[0], backend="cpu", mesh=dict(a=1000))
    assert (too_many.verdict, too_many.message) == ("unsupported", "it needs 1000 devices, and the backend has 256")
    assert cl.check(chain[0], backend="interpreter", mesh=dict(a=2)).verdict == "unsupported"
    assert cl.check(chain[0], backend="interpreter", donated=["x"]).verdict == "unsupported"
    unusable = cl.check(program_of(lambda b, x: b.reduce_sum(x), x=X), backend="cpu", mesh=SQUARE, donated=["x"])
    assert unusable.verdict == "unsupported" and "the size of a result" in unusable.message
    assert cl.check(chain[0], backend="interpreter", mesh=dict(a=1), shardings=dict(x=("a",))).verdict == "unsupported"


@pytest.mark.parametrize(("factor", "symptom"), [("2.0", "wrong-values"), ("1.0000001", "replicas-differ")])
def test_every_replica_is_read(program_of, worker, tmp_path, factor, symptom):
    program, text = program_of(lambda b, x: b.exp(x), x=X), LYING.replace("FACTOR", factor)
    job = ModuleJob(program, dict(x=X), text=text, names_of_results=("",), devices=2)
    result = judge(job, worker, 60)
    assert (result.verdict, result.symptom) == ("wrong", symptom) and result.message.startswith("replica 1: ")
    assert "replica 1 of output" in fails_on_its_own(job, result, worker, tmp_path)


def test_replicas_may_differ_where_the_result_is_unspecified():
    b = cl.NetBuilder()
    expected = expectation_of(Job(b.build(b.empty([4, 8])), {}))
    assert compared_buffers(Reading([X], {(0, 1): -X}), expected, Accuracy()).verdict == "pass"


def test_an_input_that_was_not_donated_must_survive(program_of, worker, tmp_path):
    program = program_of(lambda b, x, y: b.add(x, y), x=X, y=X)
    job = ModuleJob(program, dict(x=X, y=-2 * X), text=TAKES_BOTH, names_of_results=("",), donated=frozenset("x"))
    assert judge(job, worker, 60).verdict == "pass"
    result = judge(job := dataclasses.replace(job, donated=frozenset("y")), worker, 60)
    assert result.symptom == "overwritten" and "argument 0 was not donated" in result.message
    assert result.message in fails_on_its_own(job, result, worker, tmp_path)


def test_results_must_not_share_memory():
    def held():
        return [jax.numpy.asarray(X) + 0], [X]

    assert _damage({}, {"result 0": held(), "result 1": held()}) is None
    assert _damage({}, dict.fromkeys(["result 0", "result 1"], held())) == "result 1 shares its memory with result 0"


def test_the_backend_can_really_reuse_a_donated_buffer(monkeypatch):
    pointers, [device] = [], jax.devices("cpu")[:1]
    monkeypatch.setattr(devices, "_bundled", lambda xs: pointers.append(xs[0].unsafe_buffer_pointer()) or xs[0])
    monkeypatch.setattr(devices, "_damage", lambda _, results: results["result 0"][0][0].unsafe_buffer_pointer())
    executable = devices.ExecutableOnDevices(device.client.compile_and_load(TAKES_BOTH, [device]))
    assert executable.run_on_devices([X, X], [X.shape], [0])[1] == pointers[0]


def test_shards_follow_the_order_of_the_devices_and_may_be_uneven():
    tiles, array = np.array([[[3, 1]], [[0, 2]]]), np.arange(6).reshape(3, 2)
    shards = shards_of(array, tiles)
    assert [shard.tolist() for shard in shards] == [[[4, 5], [0, 0]], [[0, 1], [2, 3]]] * 2
    np.testing.assert_equal(replicas_of(shards, tiles, array.shape), [array, array])
