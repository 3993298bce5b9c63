import pytest

from tools.backend_names import violations


@pytest.mark.parametrize(
    ("line", "count"),
    [
        ("is_gpu = environment.platform == 'cuda'", 1),
        ("GPUS = ('cuda', 'rocm')", 2),
        ("files = {'iree': 1}[name]", 1),
        ("name.startswith('cuda-')", 1),
        ("name in BUILT_IN", 1),
        ("name != ALWAYS_THERE", 1),
        ("name or ALWAYS_THERE", 0),
        ("help = 'a platform, such as cpu'", 0),
        ("environment.can(Ability.KERNELS)", 0),
    ],
)
def test_a_backends_name_is_found(tmp_path, line, count):
    (tmp_path / "a.py").write_text(line)
    assert len(list(violations(tmp_path / "a.py"))) == count
