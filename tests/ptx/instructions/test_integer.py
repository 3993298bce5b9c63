import itertools
import random
from fractions import Fraction

import numpy as np
import pytest

from ..kernels import Unset, run
from .checking import check_each
from .syntax import for_syntax
from .values import any_value, as_type, edges, rows, width

SIGNED = "(.s16|.s32|.s64)"
INTEGERS = "(.u16|.u32|.u64|.s16|.s32|.s64)"
WORDS = "(.u32|.u64|.s32|.s64)"

#: Positions and lengths. Only the low byte of each counts.
PLACES = (0, 1, 5, 31, 32, 33, 63, 64, 255, 0x103)


def product(spelling, a, b):
    return a * b >> width(spelling.type) if spelling.has("hi") else a * b


MODELS = {
    "add": lambda _, a, b: a + b,
    "sub": lambda _, a, b: a - b,
    "neg": lambda _, a: -a,
    "abs": lambda _, a: abs(a),
    "mul": product,
    "mad": lambda spelling, a, b, c: product(spelling, a, b) + c,
    "sad": lambda _, a, b, c: abs(a - b) + c,
    "div": lambda _, a, b: int(Fraction(a, b)) if b else -1,
    "rem": lambda _, a, b: a - b * int(Fraction(a, b)) if b else -1,
    "min": lambda _, a, b: min(a, b),
    "max": lambda _, a, b: max(a, b),
}


@for_syntax(
    f"(add|sub|min|max|div|rem|sad){INTEGERS}",
    "(add|min|max)(.u16x2|.s16x2)",
    "(add|sub).sat.s32",
    "(min|max).relu(.s32|.s16x2)",
    f"(neg|abs){SIGNED}",
    f"(mul|mad)(.lo|.hi){INTEGERS}",
    "(mul|mad).wide(.u16|.u32|.s16|.s32)",
)
def test_arithmetic(spellings):
    def operands(spelling):
        own = spelling.type
        result = f"{own[0]}{2 * width(own)}" if spelling.has("wide") else own
        sources = [own, own, result][: MODELS[spelling.opcode].__code__.co_argcount - 1]
        return [result], sources, rows(*(x.removesuffix("x2") for x in sources))

    def model(spelling, *row):
        result = MODELS[spelling.opcode](spelling, *row)
        if spelling.has("sat"):
            return sorted([-(2**31), result, 2**31 - 1])[1]
        return max(result, 0) if spelling.has("relu") else result

    check_each(spellings, operands, model)


def digits(name, x):
    """The lowest first."""
    return f"{x % 2 ** width(name):0{width(name)}b}"[::-1]


def number(digits):
    return int("".join(digits)[::-1], 2)


@for_syntax("(popc|clz|brev)(.b32|.b64)", f"bfind{{.shiftamt}}{WORDS}")
def test_counting_bits(spellings):
    def model(spelling, a):
        bits = digits(spelling.type, a)
        if spelling.opcode == "bfind":
            top = bits.rfind("0" if a < 0 else "1")
            return len(bits) - 1 - top if spelling.has("shiftamt") and top >= 0 else top
        results = dict(popc=bits.count("1"), clz=len(bits) - len(bits.rstrip("0")), brev=int(bits, 2))
        return results[spelling.opcode]

    check_each(spellings, lambda x: (x.types if x.opcode == "brev" else ["u32"], x.types, rows(x.type)), model)


def extracted(spelling, a, position, length):
    bits, position, length = digits(spelling.type, a), position % 256, length % 256
    fill = bits[min(position + length, len(bits)) - 1] if spelling.type[0] == "s" and length else "0"
    return number(bits[position : position + length].ljust(len(bits), fill))


def with_places(spelling, values, places):
    rng, own = random.Random(0), spelling.type
    found = [
        (*(any_value(rng, own) for _ in range(values)), *x) for x in [*itertools.product(PLACES, repeat=places)] * 4
    ]
    return [own], [own] * values + ["u32"] * places, found


@for_syntax(f"bfe{WORDS}")
def test_extracting_a_field(spellings):
    check_each(spellings, lambda x: with_places(x, 1, 2), extracted)


@for_syntax("bfi(.b32|.b64)")
def test_inserting_a_field(spellings):
    def model(spelling, field, b, position, length):
        field, bits, position = digits(spelling.type, field), digits(spelling.type, b), position % 256
        return number(field[i - position] if 0 <= i - position < length % 256 else x for i, x in enumerate(bits))

    check_each(spellings, lambda x: with_places(x, 2, 2), model)


@for_syntax("szext(.clamp|.wrap)(.u32|.s32)")
def test_extending(spellings):
    def model(spelling, a, length):
        length = length % 32 if spelling.has("wrap") else min(length, 32)
        return length and as_type(f"{spelling.type[0]}{length}", a)

    check_each(spellings, lambda x: with_places(x, 1, 1), model)


@for_syntax("dp4a(.u32|.s32)(.u32|.s32)")
def test_a_dot_product_of_bytes(spellings):
    def model(spelling, a, b, c):
        of_a, of_b = (f"{x[0]}8" for x in spelling.types)
        return c + sum(as_type(of_a, a >> i) * as_type(of_b, b >> i) for i in (0, 8, 16, 24))

    check_each(spellings, lambda _: (["u32"], ["u32"] * 3, rows("u32", "u32", "u32")), model)


@for_syntax(
    f"(add|sub).cc{WORDS}", f"(addc|subc){{.cc}}{WORDS}", f"mad(.lo|.hi).cc{WORDS}", f"madc(.lo|.hi){{.cc}}{WORDS}"
)
@pytest.mark.parametrize("carry", [0, 1])
def test_the_carry_goes_in_and_comes_out(spellings, carry):
    for spelling in spellings:
        own, subtracts = spelling.type, spelling.opcode.startswith("sub")
        size, count = 1 << width(own), 3 if spelling.opcode.startswith("mad") else 2
        found = rows(*[own] * count)
        x = np.array([[value % size for value in row] for row in found], np.uint64)
        sets = f"sub.cc.u32 %r0, 0, {carry};" if subtracts else f"add.cc.u32 %r0, -1, {carry};"
        shows = "subc.u32 %r0, 0, 0; neg.s32 %r0, %r0;" if subtracts else "addc.u32 %r0, 0, 0;"
        loads = "".join(f"ld.global.{own} %v{i}, [%my_x+{8 * i}];" for i in range(count))
        body = f"""
            .reg .{own} %v<4>; {loads}
            {sets} {spelling} %v3, {", ".join(f"%v{i}" for i in range(count))}; {shows}
            st.global.{own} [%my_y], %v3; st.global.u32 [%my_y+8], %r0;
        """
        expected = []
        for *factors, last in found:
            first = (product(spelling, *factors) if count == 3 else factors[0]) % size
            second = last % size + carry * spelling.opcode.endswith("c")
            total = first - second if subtracts else first + second
            expected.append([total % size, int(not 0 <= total < size) if spelling.has("cc") else carry])
        assert run(body, block=len(x), x=x, y=Unset(x[:, :2])).y.tolist() == expected, spelling


def test_a_guarded_sum_leaves_the_carry_of_the_other_threads():
    x = np.array(edges("u32"), np.uint32)
    body = """
        ld.global.u32 %r0, [%my_x]; setp.lt.u32 %p0, %id, 6;
        add.cc.u32 %r1, %r0, %r0; @%p0 add.cc.u32 %r1, %r0, -1; addc.u32 %r1, 0, 0;
        st.global.u32 [%my_x], %r1;
    """
    assert run(body, block=len(x), x=x).x.tolist() == [*(x[:6] > 0), *(x[6:] >= 2**31)]
