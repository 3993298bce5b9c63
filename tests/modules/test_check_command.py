"""`cinn-like check`, with the commands that read its report."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from cinn_like.cli import main
from cinn_like.drivers.cuda import has_cuda_plugin

X, Y = np.float32([1, 2, 3]), np.float32([5, 5, 5])


def angle(x):
    z = ((x > 0) != (x > 0)).astype(jnp.float32)
    return jnp.arctan2(z, z)


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(name, fn, *args):
        (tmp_path / name).write_text(jax.jit(fn).lower(*args).as_text(debug_info=True))

    write("minus.mlir", jnp.subtract, X, Y)
    write("half.mlir", jnp.negative, X.astype(jnp.bfloat16))
    write("angle.mlir", angle, X)
    write("coarse.mlir", lambda x: jax.lax.exp(x, accuracy=jax.lax.Tolerance(rtol=0.1)), X)
    (tmp_path / "empty.mlir").write_text("module {}")


def check(*arguments):
    return main(["check", "--backend=cpu", "--jobs=1", *arguments])


def test_each_file_gets_its_verdict_once_also_after_resuming(results, tmp_path):
    assert check("minus.mlir", "./minus.mlir", "coarse.mlir", "--report=run") == 2
    assert check("minus.mlir", "coarse.mlir", "half.mlir", "empty.mlir", "--report=run", "--resume", "--jobs=2") == 2
    verdicts = [(record["id"], record["verdict"]) for record in results(tmp_path / "run")]
    assert verdicts == [
        ("coarse.mlir", "unchecked"),
        ("empty.mlir", "malformed"),
        ("half.mlir", "pass"),
        ("minus.mlir", "pass"),
    ]
    assert "would have been noticed" in (tmp_path / "run/report.html").read_text()


@pytest.mark.parametrize(
    "arrays",
    [dict(arr_0=X, arr_1=Y), dict(arg1=Y, arg0=X), dict(z=X, a=Y), dict(b=Y, arr_0=X), dict(x=X.astype(">f4"), y=Y)],
)
def test_inputs_come_by_number_or_in_the_order_saved(arrays):
    np.savez("in.npz", **arrays)
    np.savez("right.npz", X - Y)
    np.savez_compressed("swapped.npz", Y - X)
    assert [check("minus.mlir", "--inputs=in.npz", f"--outputs={name}.npz") for name in ("right", "swapped")] == [0, 1]


@pytest.mark.parametrize("dtype", [jnp.bfloat16, jnp.float8_e5m2, jnp.float8_e4m3fn])
def test_a_dtype_that_numpy_lacks_survives_a_npz_file(tmp_path, dtype):
    (tmp_path / "narrow.mlir").write_text(jax.jit(jnp.negative).lower(X.astype(dtype)).as_text())
    np.savez("in.npz", X.astype(dtype))
    np.savez("out.npz", (-X).astype(dtype))
    assert [check("narrow.mlir", "--inputs=in.npz", f"--outputs={name}.npz") for name in ("out", "in")] == [0, 1]


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["absent.mlir"], "there is no file absent.mlir"),
        (["."], "is a folder"),
        (["minus.mlir", "--inputs=minus.mlir"], "it is no .npz file"),
        (["minus.mlir", "--inputs=objects.npz"], "Object arrays cannot be loaded"),
        (["minus.mlir", "--inputs=mixed.npz"], "the order of its arrays is unclear: x, arg1"),
    ],
)
def test_a_bad_file_is_named(capsys, arguments, complaint):
    np.savez("objects.npz", np.array([None]))
    np.savez("mixed.npz", x=X, arg1=Y)
    assert check(*arguments) == 2
    assert complaint in "".join(capsys.readouterr())


def test_a_profile_applies_to_the_module_itself(tmp_path, capsys):
    (tmp_path / "argmax.mlir").write_text(jax.jit(jnp.argmax).lower(X).as_text())
    (tmp_path / "mine.toml").write_text('version = 2\nunsupported_dtypes = ["int64", "bfloat16"]')
    assert check("argmax.mlir", "half.mlir", "--profile=mine.toml") == 0
    printed = capsys.readouterr().out
    assert "pass  argmax.mlir" in printed and "unsupported  half.mlir" in printed


@pytest.mark.skipif(not has_cuda_plugin(), reason="needs the extra `offline`")
def test_a_module_is_compiled_for_a_gpu_that_is_not_there(capsys):
    assert main(["check", "--backend=cuda-offline", "minus.mlir"]) == 0
    assert "compiled  minus.mlir" in capsys.readouterr().out


def test_what_jax_and_the_suite_dump_is_read(python, tmp_path):
    script = "import jax, numpy; jax.jit(lambda x: jax.nn.softmax(x @ x))(numpy.eye(3))"
    assert python("-c", script, JAX_DUMP_IR_TO=str(tmp_path / "jax"), JAX_PLATFORMS="cpu").returncode == 0
    assert check(*map(str, tmp_path.glob("jax/*_compile.mlir")), "--dump=ours") == 0
    (folder,) = (tmp_path / "ours").iterdir()
    assert (folder / "optimized.hlo").exists() and check(str(folder / "stablehlo.mlir")) == 0


def test_a_failure_has_a_finding_a_diff_and_a_script(results, tmp_path, capsys):
    if not np.isnan(jax.jit(angle)(X)).any():
        pytest.skip("this jaxlib has no such fault")
    assert check("angle.mlir", "--report=before", "--xla-option=xla_disable_hlo_passes=fusion") == 0
    assert check("angle.mlir", "--report=after") == 1
    (record,) = results(tmp_path / "after")
    assert (tmp_path / "after/findings" / record["finding"]["folder"] / "repro.py").exists()
    assert record["finding"]["cause"] in (tmp_path / "after/report.html").read_text()
    assert main(["diff", "before", "after"]) == 1
    assert main(["repro", "after", "angle.mlir"]) == 0
    assert "wrote repro_angle_mlir.py, which fails here" in capsys.readouterr().out
    assert main(["draft", "after", "--output=mine.toml"]) == 0
    assert check("angle.mlir", "--known-faults=mine.toml") == 0
