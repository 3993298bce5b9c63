"""A user's profile decides how its backend may multiply, on each way to a verdict."""

import numpy as np
import pytest
from ml_dtypes import bfloat16

from cinn_like.profiles import load_profile

CLASS = """
from ml_dtypes import bfloat16
from cinn_like.drivers.interpreter import Interpreter

class Coarse:
    name, version, expand_chlo = "coarse", "1", True

    def compile(self, module):
        run = Interpreter().compile(module)
        return lambda arrays: run([each.astype(bfloat16).astype(each.dtype) for each in arrays])
"""
PROFILE = 'version = 3\n[[arithmetic]]\nbackend = "coarse"\ndefault_precision = "bfloat16"\n'
FLAGS = ["--backend=coarse:Coarse", "--case=TestContractionAttr.test_dot_general__f32_9x67*precision_*", "--jobs=1"]
ONLY_DEFAULT = dict(default="pass", high="wrong", highest="wrong")


@pytest.fixture(autouse=True)
def files(tmp_path):
    (tmp_path / "coarse.py").write_text(CLASS)
    (tmp_path / "coarse.toml").write_text(PROFILE)


def by_precision(records):
    return {record["id"].rpartition("_")[2]: record["verdict"] for record in records}


def test_a_class_gets_it_and_a_drafted_profile_keeps_it(python, results, tmp_path):
    python("-m", "op_tests.test_contraction", *FLAGS[:2], "--profile=coarse.toml", "--report=run", cwd=tmp_path)
    assert by_precision(results(tmp_path / "run")) == ONLY_DEFAULT

    python("-m", "cinn_like.cli", "draft", "run", "--budgets=next.toml", cwd=tmp_path)
    assert load_profile(tmp_path / "next.toml").arithmetic == load_profile(tmp_path / "coarse.toml").arithmetic
    assert "[[arithmetic]]" in (tmp_path / "next.toml").read_text()


def test_so_do_the_answers_to_exported_cases(python, results, tmp_path):
    python("-m", "cinn_like.cli", "export", "cases", *FLAGS, "--profile=coarse.toml", cwd=tmp_path)
    for module in tmp_path.glob("cases/**/module.mlir"):
        x, y = (np.fromfile(module.with_name(f"input{i}.bin"), "float32").astype(bfloat16) for i in range(2))
        product = x.reshape(9, 67).astype("float32") @ y.reshape(67, 7).astype("float32")
        product.tofile(module.with_name("output0.bin"))
    python("-m", "cinn_like.cli", "judge", "cases", "--jobs=1", "--report=run", cwd=tmp_path)
    assert by_precision(results(tmp_path / "run")) == ONLY_DEFAULT
