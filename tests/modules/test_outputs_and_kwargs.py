"""`check_jax` with arguments by name, and with outputs that were worked out elsewhere."""

import collections
import functools
import pickle
import types

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import cinn_like as cl
from cinn_like.checking import _judge
from cinn_like.frontend.reading import read
from cinn_like.frontend.tracing import traced_call

X = np.float32([1, 2, 3])
State = collections.namedtuple("State", "weights key")


def step(state, x):
    key, noise = jax.random.split(state.key)
    weights = state.weights - 0.1 * x * jax.random.uniform(noise, x.shape)
    return State(weights, key), {"loss": jnp.square(weights).sum(), "count": (x > 1).sum(), "nothing": None}


@pytest.fixture(scope="module")
def stepped():
    args = State(X / 7, jax.random.key(0)), X
    return args, jax.jit(step)(*args)


@pytest.fixture
def nothing_runs(monkeypatch):
    monkeypatch.setattr(_judge, "on_each_path", None)


@pytest.mark.usefixtures("nothing_runs")
@pytest.mark.parametrize("fn", [step, jax.jit(step)])
def test_a_pytree_with_a_key_is_judged_leaf_by_leaf(stepped, fn):
    args, (state, metrics) = stepped
    assert cl.check_jax(fn, *args, outputs=(state, metrics)).verdict == "pass"
    for name, outputs in {
        ".key": (state._replace(key=jax.random.key(1)), metrics),
        ".weights": (state._replace(weights=0 * X), metrics),
        "['loss']": (state, metrics | {"loss": metrics["loss"] * 1.001}),
    }.items():
        result = cl.check_jax(fn, *args, outputs=outputs)
        assert result.verdict == "wrong" and name in result.message


def test_a_pytree_that_was_saved_and_loaded_gets_the_same_verdict(stepped):
    args, (state, metrics) = stepped
    plain = State(np.asarray(state.weights), np.asarray(jax.random.key_data(state.key)))
    numbers = collections.OrderedDict(loss=float(metrics["loss"]), count=int(metrics["count"]))
    assert cl.check_jax(step, *args, outputs=[plain, numbers]).verdict == "pass"
    assert cl.check_jax(step, *args, outputs=[plain, numbers | {"count": 2.5}]).verdict == "wrong"


@pytest.mark.parametrize(
    ("outputs", "words"),
    [
        ({"a": X}, r"it lacks outputs\['b'\]\[0\]$"),
        ({"a": X, "b": [X], "c": X}, r"it has outputs\['c'\]$"),
        ([X, X], r"lacks outputs\['a'\], outputs\['b'\]\[0\], and has outputs\[0\], outputs\[1\]"),
        (X, "which is no single array"),
        ({"a": "1", "b": [X]}, r"outputs\['a'\] is a str, and no array"),
    ],
)
def test_another_pytree_is_refused_by_its_paths(outputs, words):
    with pytest.raises(cl.Error, match=words):
        cl.check_jax(lambda x: {"a": x, "b": [-x]}, X, outputs=outputs)


def test_an_array_of_another_dtype_or_shape_is_wrong():
    verdicts = [cl.check_jax(jnp.negative, X, outputs=got).verdict for got in (-X, np.float64(-X), -X[None])]
    assert verdicts == ["pass", "wrong", "wrong"]


def test_the_gradient_of_an_integer_is_an_output_like_any_other():
    fn = jax.grad(lambda x, n: (x * n).sum(), (0, 1), allow_int=True)
    assert cl.check_jax(fn, X, np.int32(2), outputs=fn(X, np.int32(2))).verdict == "pass"


def test_outputs_get_the_precision_of_the_platform_that_gave_them():
    x = np.float32(np.random.default_rng(0).normal(size=(16, 16)))
    rounded = jax.lax.reduce_precision(x, 8, 10)
    results = {name: cl.check_jax(jnp.dot, x, x, outputs=rounded @ rounded, backend=name) for name in (None, "cuda")}
    assert (results[None].verdict, results["cuda"].verdict) == ("wrong", "pass")
    assert cl.check_jax(jnp.dot, x, x, outputs=x @ x, backend="mine").verdict == "pass"


class OnAGpu(np.ndarray):
    def devices(self):
        return [types.SimpleNamespace(platform="gpu", client=types.SimpleNamespace(platform_version="cuda 12090"))]


def test_outputs_that_lie_on_a_gpu_are_a_gpus_unless_another_platform_is_named():
    x = np.float32(np.random.default_rng(0).normal(size=(16, 16)))
    rounded = np.asarray(jax.lax.reduce_precision(x, 8, 10))
    got = (rounded @ rounded).view(OnAGpu)
    assert [cl.check_jax(jnp.dot, x, x, outputs=got, backend=name).verdict for name in (None, "cpu")] == [
        "pass",
        "wrong",
    ]


def test_weights_that_are_closed_over_travel_at_their_own_size():
    weights = np.random.default_rng(0).random((256, 256), "float32")
    module, *_ = traced_call(lambda x: x @ weights, [weights[0]], {}).module_for("cpu")
    assert max(len(module), len(pickle.dumps(read(module, is_run=False)))) < 1.1 * weights.nbytes


def head(x, *, bias, count, timeout=1.0):
    return (x + bias["of"])[:count] * timeout


@pytest.mark.parametrize(
    "fn",
    [head, jax.jit(head, static_argnames="count"), functools.partial(jax.jit(head, static_argnames="count"), count=1)],
)
def test_kwargs_go_to_the_function(fn):
    kwargs = dict(timeout=0.5, count=2, bias={"of": 10 * X})
    assert cl.check_jax(fn, X, kwargs=kwargs, backend="cpu").judged == 2
    verdicts = [cl.check_jax(fn, X, kwargs=kwargs, outputs=np.float32([5.5, y])).verdict for y in (11, 22)]
    assert verdicts == ["pass", "wrong"]


@pytest.mark.parametrize("kwargs", [[1], {0: 1}, "count"])
def test_kwargs_must_have_names(kwargs):
    with pytest.raises(cl.Error, match="kwargs must be a dict"):
        cl.check_jax(head, X, kwargs=kwargs)
