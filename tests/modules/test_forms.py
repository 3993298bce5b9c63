"""Modules in the forms that other tools write.

Each file in `forms` computes `layer`. jax 0.10.2 wrote the two dumps and the VHLO, and the others are written by hand.
"""

import importlib.util
import json
import re
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import cinn_like as cl
from cinn_like.cli import main
from cinn_like.frontend.reading import read

FORMS = {file.name: file for file in sorted(Path(__file__).with_name("forms").iterdir())}
X = np.float32(np.random.default_rng(0).normal(0, 0.4, (4, 3)))
W = np.float32([[1, 0.5], [-2, 0.25], [0.75, -1]])


def layer(x):
    return np.float32(2 * np.tanh(np.float64(x) @ W).T.ravel())


def verdicts(source, inputs, outputs):
    """On the CPU, on the right outputs, and on those with one element a thousandth off."""
    changed = [np.array(x) for x in outputs]
    changed[0].flat[-1] *= 1.001
    results = [cl.check_module(source, inputs, outputs=got, backend="cpu") for got in (None, outputs, changed)]
    return [result.verdict.value for result in results]


@pytest.mark.parametrize("name", FORMS)
def test_each_form_passes_and_a_changed_output_is_wrong(name):
    assert verdicts(FORMS[name].read_text(), [X], [layer(X)]) == ["pass", "pass", "wrong"]


@pytest.mark.parametrize("name", FORMS)
def test_a_backend_is_given_static_stablehlo_with_a_main(name):
    text = read(FORMS[name].read_bytes(), [X.shape]).text
    assert "@main(%arg0: tensor<4x3xf32>" in text
    assert not re.search(r"= \"?(mhlo|vhlo|arith|tensor|shape)\.|dense_resource|\?x|tuple<|xla_shape", text)


def test_any_line_ends_will_do():
    saved = FORMS["by_hand.hlo"].read_bytes().replace(b"\n", b"\r")
    assert cl.check_module(saved, [X], outputs=[layer(X)]).verdict == "pass"


def test_a_module_that_needs_no_change_is_given_as_it_stands():
    text = FORMS["another_name.mlir"].read_text().replace("forward", "main")
    assert read(text).text == read(text.encode()).text == text


@pytest.mark.parametrize(("backend", "names"), [("interpreter", FORMS), ("iree", ["after_optimizations.hlo"])])
def test_other_compilers_take_the_forms_from_files_saved_on_windows(backend, names, results, tmp_path):
    if backend == "iree" and not importlib.util.find_spec("iree"):
        pytest.skip("needs the extra `iree`")
    for name in names:
        (tmp_path / name).write_text(FORMS[name].read_text(), encoding="utf-8-sig", newline="\r\n")
    np.savez(tmp_path / "x.npz", X)
    flags = [f"--backend={backend}", f"--inputs={tmp_path / 'x.npz'}", f"--report={tmp_path / 'run'}", "--jobs=1"]
    assert main(["check", *flags, *(str(tmp_path / name) for name in names)]) == 0
    assert [record["verdict"] for record in results(tmp_path / "run")] == ["pass"] * len(names)


def dumps_of(fn, x, folder, **options):
    jax.jit(fn, donate_argnums=0).lower(x).compile({"xla_dump_to": str(folder), **options})
    return [next(folder.glob(f"*{when}_optimizations.txt")).read_text() for when in ("before", "after")]


def test_what_this_xla_dumps_of_a_longer_program_is_read(tmp_path):
    def fn(x):
        y = jax.lax.fori_loop(0, 3, lambda i, y: jax.lax.erf(y) + i, jax.nn.softmax(x @ x.T))
        factor = jnp.linalg.cholesky(x.T @ x + jnp.eye(3))
        return y.T.ravel() * np.sqrt(np.arange(16, dtype="float32")), *jax.lax.top_k(x, 2), factor, jnp.arcsinh(x)

    for text in dumps_of(fn, X, tmp_path, xla_dump_large_constants=True):
        assert verdicts(text, [X], jax.jit(fn)(X)) == ["pass", "pass", "wrong"]


def test_the_values_that_xlas_parser_makes_up_for_an_elided_constant_are_not_judged(tmp_path):
    def fn(x):
        return x * np.sqrt(np.arange(12, dtype="float32")).reshape(4, 3)

    for text in dumps_of(fn, X, tmp_path):
        for result in (cl.check_module(text, [X], outputs=got, backend="cpu") for got in (None, [fn(X)])):
            assert result.verdict == "unchecked" and "--xla_dump_large_constants" in result.message


@pytest.mark.parametrize(
    ("before", "after", "x", "y"),
    [
        ("u8[2,4]{0,1}", "u16[2,2]{1,0}", np.uint8([[1, 2, 3, 4], [0, 0, 1, 0]]), np.uint16([[1, 2], [259, 4]])),
        ("u16[2]{0}", "u8[2,2]{0,1}", np.uint16([259, 4]), np.uint8([[3, 4], [1, 0]])),
        ("f32[]", "s32[]", np.float32(1), np.int32(0x3F800000)),
    ],
)
def test_a_bitcast_keeps_the_bytes(before, after, x, y):
    text = f"ENTRY e {{\n x = {before} parameter(0)\n ROOT y = {after} bitcast(x)\n}}"
    assert [cl.check_module(text, [x], outputs=[got]).verdict for got in (y, y + 1)] == ["pass", "wrong"]


PRECISE = dict(operand_precision=["HIGHEST", "HIGHEST"], algorithm="ALG_UNSET")
GEMM = """ENTRY e {
  x = f32[4,3] parameter(0)
  w = f32[3,2] parameter(1)
  ROOT y = f32[4,2] custom-call(x, w), custom_call_target="__cublas$gemm", backend_config=%s
}"""


def test_hlo_with_xlas_own_library_calls_is_judged_but_not_compiled_again():
    axes = dict(lhs_contracting_dimensions=["1"], rhs_contracting_dimensions=["0"])
    axes |= dict(lhs_batch_dimensions=[], rhs_batch_dimensions=[])
    config = dict(
        alpha_real=1, alpha_imag=0, beta=0, dot_dimension_numbers=axes, epilogue="DEFAULT", damax_output=False
    )
    text = GEMM % json.dumps(dict(gemm_backend_config=config | dict(precision_config=PRECISE)))
    assert verdicts(text, [X, W], [X @ W]) == ["unchecked", "pass", "wrong"]
    assert "cannot be compiled a second time" in cl.check_module(text, backend="cpu").message
    older = cl.check_module(text.replace('"beta": 0,', ""), [X, W], outputs=[X @ W])
    assert older.verdict == "unchecked" and "its backend config lacks beta" in older.message


def resource(kind, data):
    blob = f'{{-# dialect_resources: {{ builtin: {{ "a b": "0x08000000{data.tobytes().hex()}" }} }} #-}}'
    constant = f'%0 = stablehlo.constant dense_resource<"a b"> : tensor<{kind}>'
    return f"func.func @main() -> tensor<{kind}> {{ {constant} return %0 : tensor<{kind}> }}\n{blob}"


@pytest.mark.parametrize(
    ("kind", "data"),
    [("3xi1", np.array([1, 0, 1], bool)), ("2xcomplex<f32>", np.complex64([1j, 2])), ("2xi64", np.int64([-1, 2**40]))],
)
def test_a_resource_of_any_dtype_keeps_its_values(kind, data):
    found = [cl.check_module(resource(kind, data), outputs=[got]).verdict for got in (data, np.roll(data, 1))]
    assert found == ["pass", "wrong"]


@pytest.fixture(scope="module")
def export():
    def fn(x):
        return (2 * jnp.tanh(x @ W)).T.ravel()

    rows = jax.ShapeDtypeStruct(jax.export.symbolic_shape("2*b, 3"), "float32")
    return jax.export.export(jax.jit(fn), platforms=["cpu"])(rows)


def test_a_symbolic_export_takes_its_shapes_from_the_inputs(export):
    for source, x in ((export.serialize(), X), (export.mlir_module(), X[:2])):
        assert verdicts(source, [x], [layer(x)]) == ["pass", "pass", "wrong"]
    for rows in (0, 3):
        with pytest.raises(cl.Error, match="does not take inputs of these shapes"):
            cl.check_module(export.serialize(), [X[:rows]], backend="cpu")


def test_a_symbolic_export_is_checked_where_a_function_calls_it(export):
    def fn(x):
        return export.call(x), export.call(x[:2])

    right = layer(X), layer(X[:2])
    found = [cl.check_jax(fn, X, outputs=got, backend="cpu").verdict for got in (None, right, (-right[0], right[1]))]
    assert found == ["pass", "pass", "wrong"]


def test_a_shape_that_depends_on_data_is_a_lack_of_ours():
    text = """func.func @main(%n: tensor<1xi32>) -> tensor<?xf32> {
      %0 = stablehlo.dynamic_iota %n, dim = 0 : (tensor<1xi32>) -> tensor<?xf32>
      return %0 : tensor<?xf32>
    }"""
    result = cl.check_module(text, [np.int32([3])], backend="cpu")
    assert result.verdict == "unchecked" and "dynamic" in result.message


def changed(name, old, new):
    text = FORMS[name].read_text()
    assert old in text
    return text.replace(old, new)


@pytest.mark.parametrize(
    ("text", "inputs", "complaint"),
    [
        (FORMS["dynamic.mlir"].read_text(), None, r"argument 0 of @main has a dynamic shape, tensor<\?x3xf32>. Give"),
        (FORMS["dynamic.mlir"].read_text(), [X.T], r"input 0 has the shape \[3, 4\], but @main takes tensor<\?x3xf32>"),
        (FORMS["dynamic.mlir"].read_text(), [X, X], "there are 2 inputs, but @main takes 1"),
        (FORMS["dynamic.mlir"].read_text(), [np.float64(X)], r"input 0 is float64\[4, 3\]"),
        (changed("another_name.mlir", "private ", ""), None, "2 that could be meant: @activation, @forward"),
        (changed("another_name.mlir", "@model", "") * 2, None, "it holds 2 modules"),
        (changed("resources.mlir", '80BF"', '"'), None, "<layer.weight> : tensor<3x2xf32> cannot have 22 bytes"),
        (changed("by_hand.hlo", "tanh(product)", "tanh(nothing)"), None, "cannot parse it as HLO: .*nothing"),
        (changed("by_hand.hlo", "half = f32[4,2]", "half = f32[5,2]"), None, "cannot parse it as HLO"),
    ],
    ids=range(9),
)
def test_a_form_that_cannot_be_converted_is_an_error_that_names_the_cause(text, inputs, complaint):
    with pytest.raises(cl.Error, match=complaint):
        cl.check_module(text, inputs, backend="cpu")


@pytest.mark.parametrize("name", ["__elided__", "absent"])
def test_weights_that_the_file_does_not_hold_are_named(name):
    result = cl.check_module(changed("resources.mlir", "<layer.weight>", f"<{name}>"), backend="cpu")
    assert result.verdict == "unchecked" and "elided" in result.message
