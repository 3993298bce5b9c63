"""Which launches a GPU accepts, and what one may do before the last has ended."""

import numpy as np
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


LOAD, STORE, WAIT = "ld.global.b32 %r0, [%my_x];", "st.global.b32 [%my_x], %id;", "griddepcontrol.wait;"


@pytest.mark.parametrize(
    ("body", "start", "is_written", "races"),
    [
        (LOAD + WAIT, 0, True, True),
        (STORE, 0, False, True),
        (LOAD, 0, False, False),
        (STORE, 128, True, False),
        (WAIT + LOAD + STORE, 0, True, False),
    ],
)
def test_a_dependent_launch_must_wait_before_it_shares_a_buffer(body, start, is_written, races):
    sanitizer, earlier = ptx.Sanitizer(), ptx.Buffer("earlier", start, 128, is_written)
    run(body, sanitizer=sanitizer, settings=dict(still_in_use=[earlier]), x=np.zeros(32, "int32"))
    assert ["no `griddepcontrol.wait`" in str(fault) for fault in sanitizer.faults] == [True] * races
