"""Which launches a GPU accepts."""

import pytest

from cinn_like import ptx
from tests.ptx.kernels import run


@pytest.mark.parametrize(
    ("grid", "block"),
    [(2**31, 1), ((1, 65536, 1), 1), ((1, 1, 65536), 1), (1, 1025), (1, (1, 1, 65)), (1, (32, 33, 1))],
)
def test_a_launch_beyond_cudas_limits_fails(grid, block):
    with pytest.raises(ptx.LaunchFailure, match=r"CUDA refuses the grid .* of kernel test"):
        run("", grid=grid, block=block)


@pytest.mark.parametrize(("grid", "block"), [((1, 65535, 1), 1), (1, 1024), (1, (16, 1, 64))])
def test_a_launch_at_the_limits_runs(grid, block):
    with pytest.raises(ptx.Trap):
        run("trap;", grid=grid, block=block)
