from pathlib import Path

import pytest


@pytest.mark.parametrize(
    ("line", "status"),
    [
        ("from cinn_like.ir import Job", 0),
        ("from cinn_like.fuzz._planner import plans", 0),
        ("from ._planner import plans", 0),
        ("from ..ir._job import Job", 1),
        ("from cinn_like.ir._job import Job", 1),
        ("from cinn_like.ops.conv import _forward", 1),
        ("def late():\n    import cinn_like.ir._job", 1),
    ],
)
def test_only_a_private_import_across_folders_fails(python, tmp_path, line, status):
    (tmp_path / "cinn_like/fuzz").mkdir(parents=True)
    (tmp_path / "cinn_like/fuzz/a.py").write_text(line)
    assert (
        python(Path(__file__).parents[2] / "tools/private_imports.py", "cinn_like", cwd=tmp_path).returncode == status
    )
