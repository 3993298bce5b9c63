import numpy as np

from ..kernels import Unset, run


def test_a_kernel_reads_and_writes_its_arrays():
    x = np.arange(64, dtype=np.int32) * 3
    body = "ld.global.b32 %r0, [%my_x]; add.s32 %r0, %r0, %id; st.global.b32 [%my_y], %r0;"
    assert run(body, grid=2, x=x, y=Unset(x)).y.tolist() == list(range(0, 256, 4))
