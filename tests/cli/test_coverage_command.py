"""`cinn-like coverage`, as a user runs it."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from cinn_like.cli import main
from cinn_like.ops import OPS

ROOT = Path(__file__).parents[2]


def python(*arguments, cwd=ROOT):
    environment = {**os.environ, "PYTHONPATH": str(ROOT)}
    return subprocess.run([sys.executable, *arguments], cwd=cwd, env=environment, capture_output=True, text=True)


def test_the_suite_leaves_no_box_open(capsys):
    status, printed = main(["coverage"]), capsys.readouterr().out
    assert printed.endswith(" 0 open.\n"), printed.rpartition("\n\n")[2]
    assert status == 0
    assert all(f"\n  {op} " in printed for op in OPS)
    assert max(map(len, printed.splitlines())) <= 120


@pytest.mark.parametrize(
    ("form", "ending"), [([], "1 open:\n  atan2: dtype float16\n"), (["--markdown"], "- [ ] dtype: `float16`\n")]
)
def test_deleting_one_dtype_from_one_grid_opens_a_box(tmp_path, form, ending):
    grids = (ROOT / "op_tests/test_binary.py").read_text()
    before, title, after = grids.partition("class TestBinaryDtype")
    (tmp_path / "op_tests").mkdir()
    (tmp_path / "op_tests/__init__.py").touch()
    (tmp_path / "op_tests/test_binary.py").write_text(before + title + after.replace("=FLOATS", "=FLOATS[1:]", 1))
    done = python("-m", "cinn_like.cli", "coverage", "--op=mod,atan2", *form, cwd=tmp_path)
    assert (done.returncode, done.stderr) == (1, "")
    assert ending in done.stdout


def test_it_needs_no_jax():
    script = "import sys; from cinn_like.cli import main; main(['coverage', '--op=add']); print('jax' in sys.modules)"
    assert python("-c", script).stdout.endswith("0 open.\nFalse\n")


def test_markdown_gives_a_block_for_each_op_once(capsys):
    assert main(["coverage", "--op=argmax,elementwise_add", "--op=add", "--markdown"]) == 0
    lines = capsys.readouterr().out.splitlines()
    assert [line for line in lines if line.startswith("#")] == ["### `argmax`", "### `add`"]
    assert lines[2].startswith("Fusion class Reduction")
    assert "- rank: `0` cannot apply: axis 0 is out of range for rank 0" in lines
    assert "- [x] broadcast: `x stretched`, `y stretched`" in lines


def test_it_names_the_apis_that_map_to_an_op(capsys):
    main(["coverage", "--op=cholesky"])
    assert "\n  Paddle     linalg.cholesky\n" in capsys.readouterr().out


def test_an_unknown_op_is_one_line_with_near_names(capsys):
    assert main(["coverage", "--op=add,reduce_summ"]) == 2
    printed = capsys.readouterr()
    assert (printed.out, printed.err.count("\n")) == ("", 1)
    assert "did you mean reduce_sum" in printed.err


def test_the_op_reference_is_up_to_date(capsys):
    assert main(["coverage", "--reference"]) == 0
    is_current = capsys.readouterr().out == (ROOT / "docs/ops.md").read_text(encoding="utf-8")
    assert is_current, "run: cinn-like coverage --reference > docs/ops.md"


@pytest.mark.parametrize("op", OPS)
def test_every_op_is_documented(op):
    assert OPS[op].rule.__doc__
