import math

import numpy as np
import pytest

from cinn_like import ptx
from ..kernels import run
from .syntax import for_syntax

#: Its registers have the same names as its caller's.
FACTORIAL = """
.func (.param .b32 result) factorial(.param .b32 n) {
    .reg .pred %p<1>; .reg .b32 %r<3>;
    ld.param.b32 %r0, [n]; setp.gt.u32 %p0, %r0, 1; @%p0 bra more;
    st.param.b32 [result], 1; ret;
more:
    sub.u32 %r1, %r0, 1;
    .param .b32 less; .param .b32 got;
    st.param.b32 [less], %r1; call (got), factorial, (less); ld.param.b32 %r2, [got];
    mul.lo.u32 %r2, %r2, %r0; st.param.b32 [result], %r2; ret;
}
"""


def calling(spelling="call"):
    """%r1 becomes the factorial of %r0."""
    return f"""{{
        .param .b32 param0; .param .b32 retval0; st.param.b32 [param0], %r0;
        {spelling} (retval0), factorial, (param0); ld.param.b32 %r1, [retval0];
    }}"""


@for_syntax("call{.uni}")
def test_a_function_has_its_own_registers_and_returns_to_each_thread(spellings):
    for spelling in spellings:
        body = f"mov.b32 %r0, %id; {calling(spelling)} st.global.v2.b32 [%my_y], {{%r0, %r1}};"
        found = run(body, block=10, before=FACTORIAL, y=np.zeros((10, 2), np.int32)).y
        assert found.tolist() == [[i, math.factorial(i)] for i in range(10)]


def test_a_call_by_some_threads_leaves_the_others_alone():
    body = f"""
        mov.b32 %r0, %id; mov.b32 %r1, -1; setp.lt.u32 %p0, %id, 3; @%p0 bra done; {calling()}
    done:
        st.global.b32 [%my_y], %r1;
    """
    assert run(body, block=6, before=FACTORIAL, y=np.zeros(6, np.int32)).y.tolist() == [-1, -1, -1, 6, 24, 120]


def test_a_function_needs_no_parameters_and_need_not_set_its_result():
    before = """
        .global .align 4 .b32 calls;
        .func (.param .b32 result) count() { red.global.add.u32 [calls], 1; ret; }
    """
    body = """
        { .param .b32 unused; call (unused), count, (); } bar.sync 0;
        ld.global.b32 %r0, [calls]; st.global.b32 [%my_y], %r0;
    """
    assert set(run(body, before=before, y=np.zeros(32, np.int32)).y) == {32}


@pytest.mark.parametrize(
    ("before", "body", "message"),
    [
        (".extern .func outside();", "call outside, ();", "the function outside"),
        (".func f(.reg .b32 %x) { ret; }", "call f, (%id);", "a call that passes values other than parameters"),
    ],
)
def test_a_call_that_cannot_be_made_is_unknown(before, body, message):
    with pytest.raises(ptx.Unknown, match=message):
        run(body, before=before)


@for_syntax("trap")
def test_a_trap_fails_the_launch_if_a_thread_executes_it(spellings):
    body = f"setp.eq.u32 %p0, %id, 40;\n@%p0 {spellings[0]};"
    run(body, block=40)
    with pytest.raises(ptx.Trap, match=r"kernel test, line \d+, `trap`"):
        run(body, block=41)


@for_syntax(
    "griddepcontrol(.wait|.launch_dependents)",
    "membar(.cta|.gl|.sys)",
    "fence(.sc|.acq_rel|.acquire|.release)(.cta|.cluster|.gpu|.sys)",
    "fence.proxy.async{.global|.shared::cta}",
    "prefetch(.global|.local)(.L1|.L2)",
    "nanosleep.u32",
)
def test_hints_and_fences_change_no_value(spellings):
    operands = {"prefetch": "[%rd0]", "nanosleep": "%r0"}
    lines = "".join(f"{x} {operands.get(x.opcode, '')};" for x in spellings)
    body = f"ld.global.b32 %r0, [%my_x]; mov.b64 %rd0, %my_y; {lines} st.global.b32 [%rd0], %r0;"
    x = np.arange(32, dtype=np.int32)
    assert (run(body, x=x, y=np.zeros_like(x)).y == x).all()
