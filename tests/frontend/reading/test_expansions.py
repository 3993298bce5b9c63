"""What jax writes out as a polynomial is read as its function, and that range holds whatever the ops may give."""

import dataclasses
import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.scipy import special

import cinn_like as cl
from cinn_like.checking import expectation_of
from cinn_like.frontend.reading import _jobs, read
from cinn_like.ir import nodes_in
from cinn_like.ir.dtypes import HALVES, finfo
from cinn_like.ops import Interpreter
from cinn_like.reference import expect_input, reference
from cinn_like.reference._floats import round_to

pytestmark = pytest.mark.skipif(jax.__version_info__ < (0, 12, 2), reason="this jax leaves these functions to XLA")


def slope_of(function):
    return lambda x: jax.jvp(function, (x,), (jnp.ones_like(x),))[1]


WIDE = ["float32", "float64"]
FUNCTIONS = {
    "erfc": (lax.erfc, [*WIDE, "bfloat16", "float16"]),
    "precise_erfc": (lambda x: lax.erfc(x, accuracy=lax.AccuracyMode.HIGHEST), [*WIDE, "bfloat16", "float16"]),
    "ndtr": (special.ndtr, WIDE),
    "slope_of_erf": (slope_of(lax.erf), WIDE),
    "slope_of_ndtr": (slope_of(special.ndtr), WIDE),
    **{name: (lambda x, name=name: getattr(lax, name)(x), WIDE) for name in ("sinpi", "cospi", "tanpi", "log2p1")},
    "digamma": (lax.digamma, ["float32"]),
    "lgamma": (lax.lgamma, ["float32"]),
}


#: A platform, and whether the module is exported. It must then do without the newest ops and JAX's own kernels.
TARGETS = [("cpu", False), ("cpu", True), ("cuda", False), ("tpu", False)]


def text_of(function, x, platform="cpu", is_exported=False):
    with jax.enable_x64(True):
        if is_exported:
            return jax.export.export(jax.jit(function), platforms=[platform])(x).mlir_module()
        return jax.jit(function).trace(x).lower(lowering_platforms=(platform,)).as_text()


@functools.cache
def domain(dtype):
    """Every 16-bit float; or the sizes at which the functions change, a few of all others, and the special values."""
    dtype, rng = np.dtype(dtype), np.random.default_rng(0)
    if dtype in HALVES:
        return np.arange(2**16, dtype=np.uint16).view(dtype)[::7]
    info, reach = finfo(dtype), 17 if dtype == np.float32 else 41
    sizes = [
        rng.uniform(0, 2, 250),
        rng.uniform(0, reach, 250),
        np.exp2(rng.uniform(info.minexp, info.maxexp - 1, 100)),
    ]
    x = np.concatenate([*sizes, [0, 0.5, 1, 1.5, 2, 16, 1024, 2**20, info.max, np.inf, np.nan]]).astype(dtype)
    return np.concatenate([x, -x])


@dataclasses.dataclass(frozen=True)
class AtTheLimits(Interpreter):
    """A backend whose every op errs as far as it may: up, down, or each element either way."""

    upwards: float = 0.5
    rng: np.random.Generator = dataclasses.field(default_factory=lambda: np.random.default_rng(0))

    def results(self, node, values, chained):
        (y,) = super().results(node, values, chained)
        if not y.is_float or y.is_exact:
            return [y]
        is_up = self.rng.random(y.shape) < self.upwards
        end = round_to(np.where(is_up, y.high, y.low), y.dtype)
        is_inside = (y.low <= end) & (end <= y.high) & np.isfinite(end) & (y.value != 0)
        return [expect_input(np.where(is_inside, end, y.value))]


def as_written(text, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(_jobs, "rewritten", lambda program, _: program)
        return read(text).program


@pytest.mark.parametrize(
    ("name", "dtype"), [(name, dtype) for name, (_, dtypes) in FUNCTIONS.items() for dtype in dtypes]
)
def test_the_function_holds_whatever_the_written_ops_may_give(name, dtype, monkeypatch):
    x = domain(dtype)
    with np.errstate(invalid="ignore"):
        is_ordinary = (abs(x) < 50) & (x % 0.5 > 1e-3) & (x % 0.5 < 0.499)
    targets = [(platform, True) for platform in ("cpu", "cuda", "tpu")] if "gamma" in name else TARGETS
    texts = (text_of(FUNCTIONS[name][0], x, *target) for target in targets)
    for written, text in {as_written(text, monkeypatch): text for text in texts}.items():
        job = read(text)
        job = dataclasses.replace(job, feeds={**job.feeds, "arg0": x})
        inputs = {name: expect_input(feed) for name, feed in job.feeds.items()}
        assert len(job.program.nodes) <= 20 < len(written.nodes), "jax has changed its formula, or we our reading"
        expectation = expectation_of(job)
        assert not expectation.results[0].left_out[is_ordinary].any()
        for upwards in (0, 0.5, 1):
            with np.errstate(all="ignore"):
                (y,) = AtTheLimits(reference, upwards=upwards).run(written, inputs)
            assert not expectation.failures_in([y.value])


@pytest.mark.parametrize("name", [name for name in FUNCTIONS if "gamma" not in name])
def test_xla_passes_and_a_small_error_does_not(name):
    function, x = FUNCTIONS[name][0], np.linspace(-3, 3, 1001, dtype=np.float32)
    y = np.asarray(jax.jit(function)(x))
    verdicts = [cl.check_module(text_of(function, x), [x], outputs=[y * np.float32(by)]).verdict for by in (1, 1.00002)]
    assert verdicts == ["pass", "wrong"]


def test_an_edited_polynomial_is_judged_as_written():
    x = np.linspace(-3, 3, 64, dtype=np.float32)
    text = text_of(lax.erfc, x)
    edited = text.replace("dense<0.564175904>", "dense<0.764175904>")
    assert edited != text and "erfc" not in {node.op for node in read(edited).program.nodes}
    assert cl.check_module(edited, [x], backend="cpu").verdict == "pass"
    assert cl.check_module(edited, [x], outputs=[np.asarray(lax.erfc(x))]).verdict == "wrong"


def test_an_expansion_is_found_in_a_loop_and_for_a_scalar():
    text = text_of(lambda x: lax.fori_loop(0, 3, lambda _, y: lax.erfc(y), x), np.float32(1))
    ops = {node.op for node in nodes_in(read(text).program)}
    assert "erfc" in ops and "fma" not in ops


def test_the_gradient_of_exact_gelu_is_judged_where_its_argument_may_be_zero():
    def loss(x, w):
        return jax.nn.gelu(x @ w, approximate=False).sum()

    result = cl.check_jax(jax.grad(loss), np.float32([0.7, 0.7]), np.float32([[0.3, 0.5], [-0.3, 0.2]]), backend="cpu")
    assert (result.verdict, result.left_out) == ("pass", 0)
