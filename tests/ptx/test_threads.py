"""Registers that some threads have not set."""

import numpy as np
import pytest

from cinn_like.ptx import FILLERS, Hazard
from .kernels import Unset, run
from .watching import only, watched

Y = Unset(np.zeros(32, np.uint32))
LOW = "setp.lt.u32 %p0, %id, 5;"


@pytest.mark.parametrize("filler", FILLERS)
@pytest.mark.parametrize(
    ("setting", "count"),
    [
        ("", 0),
        ("@%p0 mov.u32 %r0, 1;", 5),
        ("@!%p0 bra past; mov.u32 %r0, 1; past:", 5),
        ("@%p0 mov.u32 %r0, 1; setp.eq.u32 %p1, %id, 5; @%p1 mov.u32 %r0, 1;", 6),
    ],
)
def test_the_threads_that_have_not_set_a_register_get_filler(setting, count, filler):
    ran = watched(f"{LOW} {setting}\nst.global.u32 [%my_y], %r0;", filler, y=Y)

    assert only(ran.reads, Hazard.UNINITIALIZED, ran, "st.global") == "reads %r0, which is not set"
    assert ran.y.tolist() == [1] * count + [filler * 0x01010101] * (32 - count)


@pytest.mark.parametrize(
    "body",
    [
        "@%p0 mov.u32 %r0, 1; @!%p0 mov.u32 %r0, 2; st.global.u32 [%my_y], %r0;",
        "mov.u32 %r0, 2; @%p0 mov.u32 %r0, 1; st.global.u32 [%my_y], %r0;",
        "@%p0 bra low; mov.u32 %r0, 2; bra join; low: mov.u32 %r0, 1; join: st.global.u32 [%my_y], %r0;",
        "@%p0 mov.u32 %r0, 1; st.global.u32 [%my_y], 2; @%p0 st.global.u32 [%my_y], %r0;",
        """mov.u32 %r0, 2; @!%p0 bra join; add.cc.u32 %r0, 0xFFFFFFFF, 1; addc.u32 %r0, 0, 0;
        join: st.global.u32 [%my_y], %r0;""",
    ],
)
def test_a_register_need_only_be_set_in_the_threads_that_read_it(body):
    assert run(f"{LOW} {body}", y=Y).y.tolist() == [1] * 5 + [2] * 27


def test_a_function_neither_sees_nor_changes_the_registers_of_its_caller():
    function = """.func f() { .reg .b32 %r<2>; .reg .pred %p<1>;
        mov.u32 %r1, %r0; // here
        setp.eq.u32 %p0, %tid.x, 0; @%p0 mov.u32 %r0, 9; ret; }"""
    body = f"{LOW} @%p0 mov.u32 %r0, 1; @!%p0 mov.u32 %r0, 2; call.uni f; st.global.u32 [%my_y], %r0;"

    ran = watched(body, before=function, y=Y)

    assert only(ran.reads, Hazard.UNINITIALIZED, ran, "here") == "reads %r0, which is not set"
    assert ran.y.tolist() == [1] * 5 + [2] * 27
