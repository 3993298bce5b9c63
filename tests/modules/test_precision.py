"""Outputs that came from elsewhere are held to the precision of the target that gave them."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import cinn_like as cl
from cinn_like.frontend.tracing import module_of

RNG = np.random.default_rng(0)
X = RNG.normal(size=(8, 64)).astype("float32")
LAYERS = [(RNG.normal(0, 0.18, (64, 64)).astype("float32"), RNG.normal(0, 0.2, 64).astype("float32")) for _ in range(8)]


def verdict(fn, args, got, backend):
    return cl.check_module(*module_of(fn, args, "cpu"), outputs=[got], backend=backend).verdict


def mlp(layers, x, cut=lambda a: a):
    for w, bias in layers:
        x = jax.nn.relu(cut(x) @ cut(w) + bias)
    return x


def rounded(bits):
    return lambda a: jax.lax.reduce_precision(a, 8, bits)


def truncated_to_tf32(a):
    return (np.asarray(a).view("uint32") >> 13 << 13).view("float32")


@pytest.mark.parametrize(
    ("cut", "backend", "expected"),
    [
        (rounded(10), "cpu", "wrong"),
        (rounded(10), "interpreter", "wrong"),
        (rounded(10), "cuda", "pass"),
        (truncated_to_tf32, "cuda", "pass"),
        (rounded(7), "cuda", "wrong"),
    ],
)
def test_a_deep_network_may_use_tf32_on_a_gpu_alone(cut, backend, expected):
    assert verdict(mlp, (LAYERS, X), mlp(LAYERS, X, cut), backend) == expected


def test_a_tpu_may_use_bfloat16():
    assert verdict(mlp, (LAYERS[:2], X), mlp(LAYERS[:2], X, rounded(7)), "tpu") == "pass"


def test_a_loss_that_is_3_percent_off_is_wrong_for_cuda():
    def loss(w, x, cut=lambda a: a):
        return jnp.square(cut(x) @ cut(w)).mean()

    args = (LAYERS[0][0], X)
    got = loss(*args, truncated_to_tf32)
    assert [verdict(loss, args, got * factor, "cuda") for factor in (1, 1.03)] == ["pass", "wrong"]


@pytest.mark.parametrize("backend", ["iree", "interpreter", "mine"])
def test_a_convolution_that_is_half_a_percent_off_is_wrong_where_no_profile_allows_it(backend):
    def convolved(x, w):
        return jax.lax.conv(x, w, (1, 1), "SAME")

    args = (X.reshape(1, 8, 8, 8), LAYERS[0][0][:4, :32].reshape(4, 8, 2, 2))
    got = convolved(*args)
    assert [verdict(convolved, args, got * factor, backend) for factor in (1, 1.005)] == ["pass", "wrong"]


def test_a_profile_of_your_own_allows_what_your_backend_does(tmp_path):
    (profile := tmp_path / "mine.toml").write_text('version = 3\n[[arithmetic]]\ndefault_precision = "bfloat16"')
    args = (LAYERS[:1], X)
    module, given = module_of(mlp, args, "cpu"), dict(outputs=[mlp(*args, rounded(7))], backend="mine")
    assert [cl.check_module(*module, **given, profile=each).verdict for each in (None, profile)] == ["wrong", "pass"]


def test_a_function_is_checked_under_its_profile_too(tmp_path):
    (profile := tmp_path / "mine.toml").write_text('version = 2\nunsupported_stablehlo_ops = ["dot_general"]')
    assert cl.check_jax(mlp, LAYERS[:1], X, backend="cpu", profile=str(profile)).verdict == "unsupported"


@pytest.mark.parametrize(("profile", "complaint"), [("absent.toml", "cannot read the profile"), (3, "must be a path")])
def test_a_bad_profile_is_named(profile, complaint):
    with pytest.raises(cl.Error, match=complaint):
        cl.check_jax(jnp.sin, X, profile=profile)
