import struct

import numpy as np
import pytest

from cinn_like import ptx
from .kernels import run

TEXT = """\
// A header, with what looks like code: .entry ghost() { ret; }
.version 8.8
.target sm_90a
.extern .func (.param .b32 result) outside(.param .b32 x);
.visible .entry first(
\t.param .u64 .ptr .global .align 16 first_param_0,
\t.param .u64 first_param_1
)
.reqntid 128, 1, 1
{
\t.reg .pred %p<2>;
\t.reg .b32 %r<4>;  // add.s32 %r9, 1, 1; }
\t.loc 1 7 0
$L__BB0_1:
\t.pragma "nounroll";
\t/* two lines;
of comment } */ @!%p1 ld.shared::cta.v2.b32 { %r1, %r2 }, [ %r3 + 8 ];
\tsetp.lt.s32 %p0|%p1, %r1, -1; @%p0 bra $L__BB0_1;
\tcall.uni (retval0),
\toutside,
\t(param0, param1);
end: ret;
}
.file 1 "a//b.py"
.func second() { ret; }
.section .debug_info { .b8 1 }
"""


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_statements_have_their_guard_operands_and_line(line_end):
    module = ptx.parse(TEXT.replace("\n", line_end))
    assert list(module.functions) == ["first", "second"]
    assert module.variables == []
    first = module.functions["first"]
    assert first.parameters == ["first_param_0", "first_param_1"]
    assert first.labels == {"$L__BB0_1": 0, "end": 4}
    assert [(x.line, x.guard, x.spelling, x.operands) for x in first.statements] == [
        (17, "!%p1", "ld.shared::cta.v2.b32", ["{ %r1, %r2 }", "[ %r3 + 8 ]"]),
        (18, None, "setp.lt.s32", ["%p0|%p1", "%r1", "-1"]),
        (18, "%p0", "bra", ["$L__BB0_1"]),
        (19, None, "call.uni", ["(retval0)", "outside", "(param0, param1)"]),
        (22, None, "ret", []),
    ]
    assert str(first.statements[3]) == "line 19, `call.uni (retval0), outside, (param0, param1)`"


@pytest.mark.parametrize(
    ("declaration", "expected"),
    [
        (".global .align 4 .b8 x[4] = {1, 255};", ("global", 4, 4, b"\1\xff\0\0")),
        (".visible .const .align 8 .s16 x[2] = {-2,\n 0x102};", ("const", 8, 4, b"\xfe\xff\2\1")),
        (".global .f32 x = 0f3FC00000;", ("global", 4, 4, struct.pack("<f", 1.5))),
        (".global .align 1 .u8 x[] = {7, 8, 9};", ("global", 1, 3, b"\7\x08\t")),
        (".global .align 8 .u64 x;", ("global", 8, 8, bytes(8))),
        (".extern .shared .align 16 .b8 x[];", ("shared", 16, None, b"")),
    ],
)
def test_variables(declaration, expected):
    (found,) = ptx.parse(declaration).variables
    assert (found.name, found.space, found.alignment, found.size, found.content) == ("x", *expected)


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("s64", "-9223372036854775808", -(2**63)),
        ("u64", "0xFFFFFFFFFFFFFFFEU", -2),
        ("b64", "0b101", 5),
        ("b64", "0dBFF8000000000000", -1.5),
        ("f64", "0D3FF8000000000000", 1.5),
        ("f64", "0f3FC00000", 1.5),
        ("f32", "0d3FF8000000000000", 1.5),
        ("b32", "0f3FC00000", 1.5),
        ("u32", "WARP_SZ", 32),
    ],
)
def test_literals(name, text, expected):
    y = np.zeros(1, f"{'f' if isinstance(expected, float) else 'i'}{int(name[1:]) // 8}")
    body = f".reg .{name} %value; mov.{name} %value, {text}; st.global.{name} [%y], %value;"
    assert run(body, block=1, y=y).y[0] == expected


def test_each_scope_in_braces_gives_a_name_its_own_size():
    body = """
        setp.lt.u32 %p0, %id, 2; mov.b32 %r0, 0;
        { .reg .b16 t; mov.b16 t, -1; { .reg .b32 u<2>; cvt.u32.u16 u1, t; add.u32 %r0, %r0, u1; } }
        { .reg .b64 t; @%p0 mov.b64 t, 0x100000000; @%p0 mov.b64 {_, %r0}, t; }
        st.global.b32 [%my_y], %r0;
    """
    assert run(body, block=3, y=np.zeros(3, np.int32)).y.tolist() == [1, 1, 0xFFFF]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("{ .reg .b32 t; } mov.b32 t, 1;", "the destination t"),
        ("{ .reg .b32 %r1; }", "a declaration of %r1 that hides another"),
        ("{ here: } { here: }", "a second label here"),
        (".reg .b128 %wide;", "the type .b128"),
        ("{", "the end of the function test"),
    ],
)
def test_what_cannot_be_read_is_named(body, message):
    with pytest.raises(ptx.Unknown, match=message):
        run(body)
