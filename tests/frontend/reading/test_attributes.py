"""No attribute can change what an op means without the reader's noticing."""

import jax
import numpy as np
import pytest
from jax import lax
from jax.extend.mlir import ir

import cinn_like as cl
from cinn_like.frontend.reading import read
from cinn_like.frontend.reading._parsing import parsed
from cinn_like.frontend.reading._values import ops_in
from cinn_like.frontend.tracing import module_of
from cinn_like.worker import Unchecked
from tests.frontend.reading.test_reading import module
from tests.modules.test_sharded_calls import FUNCTIONS, X


def everyday(x):
    top = lax.top_k(jax.nn.softmax(x @ x), 2)
    return top, jax.numpy.linalg.solve(x, x), lax.fori_loop(0, 3, lambda _, y: y.at[0].add(1), x.astype("int32"))


@pytest.mark.parametrize("fn", [everyday, FUNCTIONS["ring"], FUNCTIONS["product"]])
def test_an_unknown_attribute_on_any_op_is_named(fn):
    whole = parsed(module_of(fn, [X], "cpu")[0])
    read(str(whole))
    by_name = {op.name: op for op in ops_in(whole.operation) if len(op.results)}
    assert len(by_name) > 3
    for op in by_name.values():
        op.attributes["of.a_later_release"] = ir.UnitAttr.get(whole.context)
        with pytest.raises(Unchecked, match=r"the attribute of\.a_later_release of "):
            read(str(whole))
        del op.attributes["of.a_later_release"]


def test_an_unknown_attribute_in_the_config_of_a_custom_call_is_named():
    text, inputs = module_of(lax.linalg.cholesky, [np.eye(2, dtype="float32")], "cpu")
    result = cl.check_module(text.replace("{uplo =", "{shift = 1 : i8, uplo ="), inputs, backend="cpu")
    assert result.verdict == "unchecked" and "the attribute shift of custom_call @lapack_spotrf_ffi" in result.message


@pytest.mark.skipif(not hasattr(lax, "dot_general_ext"), reason="this jax has no block scaling")
def test_a_product_with_block_scaling_is_not_judged_as_a_plain_one():
    def product(x, scales):
        return lax.dot_general_ext(x, x, (([1], [0]), ([], [])), lhs_block_scaling=lax.BlockScaling(scales))

    result = cl.check_jax(product, X, X[:, :2], backend="cpu")
    assert result.verdict == "unchecked" and "block_scaling_config" in result.message


def test_a_hint_changes_nothing():
    body = '%r = stablehlo.negate %x {mhlo.frontend_attributes = {mine = "1"}} : tensor<f32>'
    assert cl.check_module(module(body, dict(x="f32"), "f32"), backend="cpu").verdict == "pass"


def test_a_factorisation_in_another_layout_is_not_judged_as_the_usual_one():
    text, inputs = module_of(lambda x: lax.linalg.lu(x)[0], [X], "cpu")
    row_major = text.replace("operand_layouts = [dense<[0, 1]>", "operand_layouts = [dense<[1, 0]>")
    result = cl.check_module(row_major, inputs, backend="cpu")
    assert result.verdict == "unchecked" and "operand_layouts" in result.message


@pytest.mark.parametrize("name", ["exp", "exp2"])
def test_a_function_with_a_tolerance_is_not_held_to_ours(name):
    result = cl.check_jax(lambda x: getattr(lax, name)(x, accuracy=lax.Tolerance(rtol=0.1)), X, backend="cpu")
    assert result.verdict == "unchecked" and "tolerance" in result.message


@pytest.mark.parametrize(
    ("k", "indices", "verdict"),
    [
        (3, [0, 1, 2], "pass"),
        (3, [0, 1, 3], "pass"),
        (3, [1, 0, 2], "wrong"),
        (5, [0, 1, 3, 2, 4], "pass"),
        (5, [0, 1, 3, 2, 3], "wrong"),
        (2, [0, 2], "wrong"),
    ],
)
def test_an_unstable_top_k_may_break_ties_either_way(k, indices, verdict):
    def top_k(is_stable):
        body = f"""%r:2 = "chlo.top_k"(%x) {{k = {k}, is_stable = {is_stable}}}
            : (tensor<5xi32>) -> (tensor<{k}xi32>, tensor<{k}xi32>)"""
        text = module(body, dict(x="5xi32"), f"{k}xi32", f"{k}xi32")
        return cl.check_module(text, [x], outputs=[x[:k], np.int32(indices)]).verdict

    x = np.int32([9, 8, 7, 7, 1])
    assert top_k("false") == verdict
    assert top_k("true") == ("pass" if indices == list(range(k)) else "wrong")
