"""Users' sharded and donating functions. JAX gives a process its devices once, so the meshes here are abstract."""

import functools
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.sharding import AbstractMesh, AxisType, NamedSharding
from jax.sharding import PartitionSpec as P

import cinn_like as cl
from cinn_like.frontend.reading import read
from cinn_like.frontend.tracing import module_of

MESH = AbstractMesh((2, 2), ("data", "model"), (AxisType.Auto,) * 2)
X = np.random.default_rng(0).normal(size=(8, 8)).astype("float32")
RING = [(0, 1), (1, 0)]


def split(x, *partition):
    return lax.with_sharding_constraint(x, NamedSharding(MESH, P(*partition)))


def on_each_device(function, out=("data", "model"), **options):
    return jax.shard_map(function, mesh=MESH, in_specs=P("data", "model"), out_specs=P(*out), **options)


def ring(x):
    def step(carry, _):
        total, block = carry
        return (total * 2 + block, lax.ppermute(block, "model", RING)), None

    return lax.psum(lax.scan(step, (x, x), length=3)[0][0], "data")


def uneven_trips(x):
    def body(carry):
        return carry[0] + 1, lax.psum(carry[1], "model") * 0.5 + carry[1]

    return lax.while_loop(lambda carry: carry[0] < 2, body, (lax.axis_index("data"), x))[1]


def by_branch(x):
    return lax.cond(lax.axis_index("data") == 1, lambda: lax.pmax(x, "model"), lambda: -x)


def nested(x):
    inner = jax.shard_map(lambda y: y - lax.psum(y, "model"), in_specs=P(None, "model"), out_specs=P(None, "model"))
    outer = functools.partial(jax.shard_map, mesh=MESH, in_specs=P("data"), out_specs=P("data"), axis_names={"data"})
    return outer(lambda y: inner(y - lax.psum(y, "data")))(x)


FUNCTIONS = dict(
    product=lambda x: split(jnp.tanh(split(x, "data", "model") @ split(x.T, "model")), None, "data"),
    halves=lambda x: split(x.astype("bfloat16"), None, ("data", "model")) @ x.astype("bfloat16"),
    all_reduce=on_each_device(lambda x: lax.pmean(x.sum(), ("data", "model")), out=()),
    all_gather=on_each_device(lambda x: lax.all_gather(x, ("model", "data"), axis=1, tiled=True)),
    reduce_scatter=on_each_device(lambda x: lax.psum_scatter(x, "data", scatter_dimension=1, tiled=True)),
    all_to_all=on_each_device(lambda x: lax.all_to_all(x, "model", 0, 1, tiled=True)),
    index=on_each_device(lambda x: x * lax.axis_index("data") + lax.axis_index("model"), out=(("model", "data"),)),
    one_way=on_each_device(lambda x: lax.ppermute(x, "data", RING[:1])),
    ring=on_each_device(ring, out=(None, "model")),
    uneven_trips=on_each_device(uneven_trips, check_vma=False),
    by_branch=on_each_device(by_branch, check_vma=False),
    nested=nested,
    complex_sum=on_each_device(lambda x: lax.psum(x * (1 + 2j), "data")),
    gradient=jax.grad(lambda x: on_each_device(lambda y: lax.psum(jnp.sin(y), "model"), out=("data",))(x).sum()),
)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_sharded_function_is_judged_sharply(name):
    result = cl.check_jax(FUNCTIONS[name], X, backend="cpu")
    assert result.verdict == "pass", result.message
    assert not result.left_out and result.width < (0.1 if name == "halves" else 1e-4)


def test_the_reference_tells_the_groups_of_a_collective_apart():
    text, inputs = module_of(on_each_device(lambda x: lax.psum(x, "model")), [X], "cpu")
    along_rows, along_columns = np.tile(X[:, :4] + X[:, 4:], (1, 2)), np.tile(X[:4] + X[4:], (2, 1))
    assert cl.check_module(text, inputs, outputs=[along_rows]).verdict == "pass"
    assert cl.check_module(text, inputs, outputs=[along_columns]).verdict == "wrong"


def test_a_false_claim_that_replicas_are_equal_is_not_the_backends_fault():
    result = cl.check_jax(on_each_device(lambda x: x, out=("data",), check_vma=False), X, backend="cpu")
    assert result.verdict == "inconclusive" and "A `shard_map` claims" in result.message


def test_a_jitted_function_keeps_its_donations_and_shardings():
    rows = NamedSharding(MESH, P("data"))
    step = jax.jit(lambda rate, w, x: w - rate * x, in_shardings=rows, static_argnums=0, donate_argnums=2)
    job = read(module_of(step, [0.1, X, X], "cpu")[0])
    assert (job.donated_positions, job.devices) == ([1], 4)
    assert job.sharding.mesh == {"data": 2, "model": 2} and job.sharding.text_of("arg0") == "{data,-}"
    assert "sdy.sharding" in job.text.partition("@main")[2].partition("->")[0]
    assert read(module_of(functools.partial(step, 0.1), [X, X], "cpu")[0]).donated_positions == [1]
    assert cl.check_jax(step, 0.1, X, X, backend="cpu").verdict == "pass"


def test_each_of_eight_devices_may_round_its_part_of_a_sum():
    row = NamedSharding(AbstractMesh((8,), ("all",), (AxisType.Auto,)), P(None, "all"))
    x = abs(np.random.default_rng(0).normal(size=(256, 8))).astype("float16")
    assert cl.check_jax(lambda x: lax.with_sharding_constraint(x, row) @ x.T, x, backend="cpu").verdict == "pass"


def test_a_collective_over_one_device_changes_nothing():
    assert cl.check_jax(jax.pmap(lambda x: lax.psum(x, "i"), "i"), X[:1], backend="cpu").verdict == "pass"


@pytest.mark.parametrize("note", ['mhlo.layout_mode = "{0,1}"', 'mhlo.memory_kind = "pinned_host"'])
def test_an_argument_that_cannot_be_passed_as_it_asks_is_unchecked(note):
    text = f"func.func @main(%x: tensor<8x8xf32> {{{note}}}) -> tensor<8x8xf32> {{ return %x : tensor<8x8xf32> }}"
    result = cl.check_module(text, [X], backend="cpu")
    assert result.verdict == "unchecked" and note in result.message


def test_an_exported_program_is_read_too():
    exported = jax.export.export(jax.jit(FUNCTIONS["ring"]), platforms=["cpu"])(X)
    assert cl.check_module(bytes(exported.serialize()), [X], backend="cpu").verdict == "pass"


ON_TWO_DEVICES = """
import jax, numpy as np
jax.config.update("jax_num_cpu_devices", 2)
columns = jax.NamedSharding(jax.sharding.Mesh(np.array(jax.devices("cpu")), "model"), jax.P(None, "model"))
"""


@pytest.fixture
def plain_jax(python):
    """The truth of an expression, with no cinn_like. Our own `pass` must never be the reason to skip a test."""

    def holds(expression):
        done = python("-c", f"{ON_TWO_DEVICES}print({expression})")
        assert done.returncode == 0, done.stderr
        return done.stdout.split() == ["True"]

    return holds


def test_a_fault_of_the_partitioner_is_cut_down_with_its_sharding(plain_jax):
    def row_maxima(x):
        return split(jnp.exp(x), None, "model").max(1) + 1

    maxima = "jax.jit(lambda x: x.max(1), in_shardings=columns)(np.where(np.eye(8), np.nan, 1))"
    if plain_jax(f"np.isnan({maxima}).all()"):
        pytest.skip("this XLA keeps a NaN in a split maximum")
    result = cl.check_jax(row_maxima, np.where(np.eye(8), np.nan, X).astype("float32"), backend="cpu")
    assert result.verdict == "wrong" and [node.op for node in result.shrunk.nodes] == ["reduce_max"]
    assert "mesh model=2" in result.message and "devices=2)" in result.script


UNCOUNTED = (Path(__file__).parents[1] / "data" / "split_without_a_partition_count.mlir").read_text()


def test_a_module_is_partitioned_by_its_shardings_alone(plain_jax):
    arrays = np.arange(8, dtype="float32").reshape(2, 4), np.full((2, 1), -1, "float32")
    assert cl.check_module(UNCOUNTED, [*arrays, np.int32(1)], backend="cpu").verdict == "pass"
    update = "lambda x, start: jax.lax.dynamic_update_slice(x, np.ones((2, 1), 'f'), (0, start))"
    updated = f"jax.jit({update}, in_shardings=(columns, None), out_shardings=columns)(np.zeros((2, 4)), 9)"
    if plain_jax(f"np.any({updated})"):
        pytest.skip("this XLA clamps the start of a split update")
    result = cl.check_module(UNCOUNTED, [*arrays, np.int32(9)], backend="cpu")
    assert result.verdict == "wrong" and "devices=2)" in result.script


@pytest.mark.parametrize(
    ("argument", "op", "devices"),
    [
        ('mhlo.sharding = "{replicated}"', "", 1),
        ('mhlo.sharding = "{devices=[2,1,2]0,1,2,3 last_tile_dim_replicate}"', "", 4),
        (r'mhlo.sharding = "\08\03\1A\02\01\02\22\02\00\01"', "", 2),
        ('sdy.sharding = #sdy.sharding<mesh<["a"=2, "b"=4]>, [{"a"}, {}]>', "", 8),
        ("", 'mhlo.sharding = "{devices=[4,1]<=[4]}"', 4),
        ("", 'mhlo.sharding = "{maximal device=2}"', 3),
    ],
)
def test_the_devices_are_counted_from_each_form_of_sharding(argument, op, devices):
    text = f"""func.func @main(%x: tensor<8x8xf32> {{{argument}}}) -> tensor<8x8xf32> {{
        %y = stablehlo.negate %x {{{op}}} : tensor<8x8xf32>
        return %y : tensor<8x8xf32>
    }}"""
    assert read(text).devices == devices
    assert cl.check_module(text, [X], backend="cpu").verdict == "pass"
