import itertools

import numpy as np

from ..kernels import run
from .checking import check_each
from .syntax import for_syntax
from .values import edges, rows

COUNTS = (0, 1, 15, 16, 17, 31, 32, 33, 63, 64, 65, 256, 2**16, 2**31, 2**32 - 1)


@for_syntax("(and|or|xor|not)(.pred|.b16|.b32|.b64)", "cnot(.b16|.b32|.b64)")
def test_logic(spellings):
    def operands(spelling):
        sources = spelling.types * (1 if spelling.endswith(f"not.{spelling.type}") else 2)
        return spelling.types, sources, rows(*sources)

    def model(spelling, a, b=0):
        return {"and": a & b, "or": a | b, "xor": a ^ b, "not": ~a, "cnot": a == 0}[spelling.opcode]

    check_each(spellings, operands, model)


@for_syntax("lop3.b32")
def test_a_function_of_the_three_constants_is_its_table(spellings):
    """That is how the manual defines the table. Each bit of a word must obey it, so the bytes are also turned."""
    x = np.array([[(byte * 0x01010101 << i | byte >> 8 - i) % 2**32 for byte in (0xF0, 0xCC, 0xAA)] for i in range(8)])
    steps = [f"{spellings[0]} %r3, %r0, %r1, %r2, {i}; st.global.b32 [%my_y+{4 * i}], %r3;" for i in range(256)]
    loads = [f"ld.global.b32 %r{i}, [%my_x+{8 * i}];" for i in range(3)]
    found = run("".join(loads + steps), block=8, x=x, y=np.zeros((8, 256), np.uint32)).y
    assert found.tolist() == [[(x * 0x01010101 << i | x >> 8 - i) % 2**32 for x in range(256)] for i in range(8)]


@for_syntax("(shl|shr)(.b16|.b32|.b64)", "shr(.u16|.u32|.u64|.s16|.s32|.s64)")
def test_a_shift_does_not_wrap_its_count(spellings):
    def model(spelling, a, count):
        return a << min(count, 99) if spelling.opcode == "shl" else a >> count

    check_each(spellings, lambda x: (x.types, [x.type, "u32"], list(itertools.product(edges(x.type), COUNTS))), model)


@for_syntax("shf(.l|.r)(.clamp|.wrap).b32")
def test_funnel_shifts(spellings):
    def model(spelling, low, high, count):
        count = count % 32 if spelling.has("wrap") else min(count, 32)
        return high << count | low >> 32 - count if spelling.has("l") else high << 32 - count | low >> count

    found = [(*two, count) for two in rows("b32", "b32")[::7] for count in COUNTS]
    check_each(spellings, lambda _: (["b32"], ["b32"] * 3, found), model)
