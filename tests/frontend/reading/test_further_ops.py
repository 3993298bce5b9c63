"""Ops that the builder lacks. XLA's results pass, as do those of the specification, and changed ones fail."""

import jax
import jax.numpy as jnp
import mpmath
import numpy as np
import pytest
from jax import lax
from jax.extend.backend import get_compile_options

import cinn_like as cl

f32 = np.float32
_TYPES = dict(float16="f16", bfloat16="bf16", float32="f32", float64="f64", bool="i1", complex64="complex<f32>")


def normal(seed, *shape, dtype=f32):
    return np.random.default_rng(seed).standard_normal(shape).astype(dtype)


def type_of(x):
    element = _TYPES.get(x.dtype.name) or x.dtype.name.replace("int", "i")
    return f"tensor<{''.join(f'{size}x' for size in x.shape)}{element}>"


def module(op, inputs, results, attributes=""):
    names, types = [f"%x{i}" for i in range(len(inputs))], ", ".join(map(type_of, results))
    parameters = ", ".join(f"{name}: {type_of(x)}" for name, x in zip(names, inputs, strict=True))
    call = f'"{op}"({", ".join(names)}) {{{attributes}}} : ({", ".join(map(type_of, inputs))}) -> ({types})'
    returned = ", ".join(f"%r#{i}" for i in range(len(results)))
    return f"func.func @main({parameters}) -> ({types}) {{\n%r:{len(results)} = {call}\nreturn {returned} : {types}\n}}"


def by_xla(text, inputs):
    device = jax.devices("cpu")[0]
    with jax.enable_x64(True):
        executable = device.client.compile_and_load(text, [device], get_compile_options(1, 1))
        return list(map(np.array, executable.execute(list(map(jnp.asarray, inputs)))))


def assert_judged(text, inputs, *right, error=1e-3):
    """Each of `right` is a list of outputs. A change to any one output of the first must be noticed."""
    for outputs in right:
        result = cl.check_module(text, inputs, outputs=outputs)
        assert result.verdict == "pass", result.message
    for position, y in enumerate(right[0]):
        changed = ~y if y.dtype.kind in "biu" else (y * (1 + error)).astype(y.dtype)
        outputs = [*right[0][:position], changed, *right[0][position + 1 :]]
        assert cl.check_module(text, inputs, outputs=outputs).verdict == "wrong"


def assert_op(op, inputs, results, attributes="", error=1e-3):
    text = module(op, inputs, results, attributes)
    assert_judged(text, inputs, results, by_xla(text, inputs), error=error)


def assert_function(function, *inputs, error=1e-3):
    outputs = list(map(np.asarray, jax.tree.leaves(jax.jit(function)(*inputs))))
    assert_judged(jax.jit(function).lower(*inputs).as_text(), inputs, outputs, error=error)


@pytest.mark.parametrize(("dtype", "error"), [(f32, 1e-3), (np.float16, 0.2)])
def test_batch_norm(dtype, error):
    x, gradient, scale, offset = 1 + normal(0, 4, 3, 5), normal(1, 4, 3, 5), normal(2, 3, 1), normal(3, 3, 1)
    x, gradient, scale, offset = (each.astype(dtype).astype(float) for each in (x, gradient, scale, offset))
    mean, variance = (each(x, (0, 2))[:, None].astype(dtype).astype(float) for each in (np.mean, np.var))
    normalized = (x - mean) / np.sqrt(variance + 0.125)
    y, of_scale, of_offset = normalized * scale + offset, (gradient * normalized).sum((0, 2)), gradient.sum((0, 2))
    of_x = scale / np.sqrt(variance + 0.125) * (gradient - (of_offset[:, None] + normalized * of_scale[:, None]) / 20)
    for op, inputs, results in [
        ("inference", [x, scale, offset, mean, variance], [y]),
        ("training", [x, scale, offset], [y, mean, variance]),
        ("grad", [x, scale, mean, variance, gradient], [of_x, of_scale, of_offset]),
    ]:
        inputs, results = ([each.squeeze().astype(dtype) for each in arrays] for arrays in (inputs, results))
        attributes = "epsilon = 0.125 : f32, feature_index = 1 : i64"
        assert_op(f"stablehlo.batch_norm_{op}", inputs, results, attributes, error)


def by_mpmath(function, *inputs):
    return np.array([float(function(*map(float, each))) for each in zip(*inputs, strict=True)]).astype(inputs[0].dtype)


@pytest.mark.parametrize(("dtype", "error"), [(np.float64, 1e-12), (f32, 1e-4), (np.float16, 0.01)])
def test_special_functions(dtype, error):
    x, n = np.geomspace(0.3, 30, 60).astype(dtype), (np.arange(60) % 4).astype(dtype)
    signed, order = x * (-1) ** n, (n + 1.5).astype(dtype)
    i1e = by_mpmath(lambda x: mpmath.besseli(1, x) * mpmath.exp(-abs(x)), signed)
    assert_op("chlo.bessel_i1e", [signed], [i1e], error=error)
    assert_op("chlo.zeta", [order, x], [by_mpmath(mpmath.zeta, order, x)], error=error)
    assert_op("chlo.polygamma", [n, x], [by_mpmath(lambda n, x: mpmath.polygamma(int(n), x), n, x)], error=error)


def test_special_functions_outside_their_domains():
    assert_op("chlo.zeta", [f32([0.5, 2.5, 2]), f32([1, -1.5, 1])], [f32([np.nan, np.nan, np.pi**2 / 6])])
    assert_op("chlo.polygamma", [f32([-1, 0.5, 1]), f32([1, 1, 1])], [f32([np.nan, np.nan, np.pi**2 / 6])])


@pytest.mark.parametrize("dtype", ["int8", "uint16", "int32", "int64", "uint64"])
def test_mulhi(dtype):
    info = np.iinfo(dtype)
    x, y = np.random.default_rng(0).integers(info.min, info.max, (2, 64), dtype, endpoint=True)
    x[:3], y[:3] = [info.min, info.max, info.min], [info.min, info.max, info.max]
    upper = np.array([a * b >> info.bits for a, b in zip(x.tolist(), y.tolist(), strict=True)], dtype)
    assert_judged(module("chlo.mulhi", [x, y], [upper]), [x, y], [upper])


X, ROW, COLUMN, INFINITIES = normal(0, 2, 3), normal(1, 3), normal(2, 2), f32([np.inf, -np.inf, 1, np.nan])
LESS = "comparison_direction = #chlo<comparison_direction LT>"


@pytest.mark.parametrize(
    ("op", "inputs", "result", "attributes"),
    [
        ("chlo.broadcast_subtract", [X, ROW], X - ROW, ""),
        ("chlo.broadcast_maximum", [X[:, :1], X[:1]], np.maximum(X[:, :1], X[:1]), ""),
        ("chlo.broadcast_divide", [COLUMN, X], COLUMN[:, None] / X, "broadcast_dimensions = array<i64: 0>"),
        ("chlo.broadcast_compare", [X, ROW], X < ROW, LESS),
        ("chlo.broadcast_select", [ROW > 0.5, X, ROW], np.where(ROW > 0.5, X, ROW), ""),
        ("chlo.constant_like", [X], np.full_like(X, 2.5), "value = 2.5 : f32"),
        ("chlo.is_pos_inf", [INFINITIES], np.isposinf(INFINITIES), ""),
        ("chlo.is_neg_inf", [INFINITIES], np.isneginf(INFINITIES), ""),
        ("stablehlo.broadcast", [ROW], np.stack([ROW, ROW]), "broadcast_sizes = array<i64: 2>"),
        ("stablehlo.get_dimension_size", [X], np.array(3, np.int32), "dimension = 1 : i64"),
    ],
)
def test_an_op_that_means_what_numpy_does(op, inputs, result, attributes):
    assert_judged(module(op, inputs, [result], attributes), inputs, [result])


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("x", [normal(0, 200, 2) * 30, normal(1, 1, 3), f32([[-np.inf], [-np.inf], [2], [-np.inf]])])
def test_cumlogsumexp(x, reverse):
    assert_function(lambda x: lax.cumlogsumexp(x, reverse=reverse), x)


#: The real parts have ties.
Z = (np.rint(normal(0, 7, 4)) + 1j * normal(1, 7, 4)).astype(np.complex64)


def test_complex_numbers_are_ordered_by_their_real_parts_first():
    for op, pick in (("maximum", np.maximum), ("minimum", np.minimum)):
        result = pick(Z, Z[::-1])  # XLA's CPU backend looks at the real parts alone
        assert_judged(module(f"stablehlo.{op}", [Z, Z], [result]), [Z, Z[::-1]], [result])


@pytest.mark.parametrize(
    "function", [jnp.max, jnp.min, lax.cummax, lax.cummin, lax.cumprod, lambda z, axis: lax.cumprod(z, axis, True)]
)
def test_a_fold_of_complex_numbers(function):
    assert_function(lambda z: function(z, 0), Z)


def test_a_product_of_no_complex_numbers_is_1():
    assert_function(lambda z: z[:0].prod(0) * z, Z)


def test_a_slice_of_complex_numbers_is_multiplied():
    assert_function(lambda z: z.at[1:-1, ::2].multiply(2 + 1j), Z)


@pytest.mark.parametrize("function", [lax.approx_max_k, lax.approx_min_k])
@pytest.mark.parametrize(("k", "axis", "aggregates"), [(3, 1, True), (1, 0, True), (2, 1, False)])
def test_the_fallback_of_an_approximate_top_k_is_exact(function, k, axis, aggregates):
    assert_function(lambda x: function(x, k, axis, aggregate_to_topk=aggregates), normal(0, 3, 300, 2))


def test_an_approximate_top_k_is_unchecked():
    traced = jax.jit(lambda x: lax.approx_max_k(x, 2)).trace(x := normal(0, 300))
    text, outputs = traced.lower(lowering_platforms=("tpu",)).as_text(), list(map(np.asarray, lax.top_k(x, 2)))
    result = cl.check_module(text, [x], outputs=outputs)
    assert result.verdict == "unchecked" and "it is approximate" in result.message


@pytest.mark.parametrize(
    ("shapes", "dot", "ragged", "group", "sizes"),
    [
        ([(7, 4), (3, 4, 5)], (([1], [1]), ([], [])), 0, [0], [2, 0, 5]),
        ([(2, 7, 4), (3, 2, 4, 5)], (([2], [2]), ([0], [1])), 1, [0], [[2, 0, 5], [1, 3, 3]]),
        ([(4, 7), (7, 5)], (([1], [0]), ([], [])), 1, [], [2, 1, 3]),
        ([(7, 3, 4), (7, 4, 5)], (([2], [1]), ([0], [0])), 0, [], [2, 0, 5]),
    ],
    ids=["rows", "rows of batches", "terms", "batches"],
)
def test_a_ragged_dot_is_what_jax_computes_without_that_op(shapes, dot, ragged, group, sizes):
    inputs = [normal(0, *shapes[0]), normal(1, *shapes[1]), np.int32(sizes)]
    numbers = lax.RaggedDotDimensionNumbers(dot, [ragged], group)
    function = jax.jit(lambda *operands: lax.ragged_dot_general(*operands, numbers, precision="highest"))
    text = function.trace(*inputs).lower(lowering_platforms=("tpu",)).as_text()
    assert "chlo.ragged_dot" in text
    assert_judged(text, inputs, [np.asarray(function(*inputs))])
