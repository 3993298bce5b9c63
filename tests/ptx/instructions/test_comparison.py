import functools
import math
import operator

import numpy as np

from ..kernels import run
from .checking import check_each
from .exact import FORMATS
from .syntax import for_syntax
from .values import rows

ORDERED = ".eq|.ne|.lt|.le|.gt|.ge"
OF_FLOATS = f"({ORDERED}|.equ|.neu|.ltu|.leu|.gtu|.geu|.num|.nan)"
COMBINED = "(.and|.or|.xor)"

#: The outcomes for which each test holds: less, equal, greater, or unordered.
OUTCOMES = dict(eq="=", ne="<>", lt="<", le="<=", gt=">", ge=">=", lo="<", ls="<=", hi=">", hs=">=", num="<=>", nan="?")
OUTCOMES |= {f"{name}u": OUTCOMES[name] + "?" for name in ("eq", "ne", "lt", "le", "gt", "ge")}
COMBINATIONS = {"and": operator.and_, "or": operator.or_, "xor": operator.xor}


@functools.cache
def outcome(name, flushes, a, b):
    if of := FORMATS.get(name.removesuffix("x2")):
        a, b = (float(of.value(of.flushed(x) if flushes else x)) for x in (a, b))
        if math.isnan(a) or math.isnan(b):
            return "?"
    return "<" if a < b else ">" if a > b else "="


def holds(spelling, a, b, *c, is_negated=False):
    result = (outcome(spelling.type, spelling.has("ftz"), a, b) in OUTCOMES[spelling.words[1]]) != is_negated
    return COMBINATIONS[spelling.words[2]](result, *c) if c else result


def sources_and_rows(spelling):
    sources = [spelling.type] * 2 + ["pred"] * bool(spelling.choice(COMBINATIONS))
    return sources, rows(*(x.removesuffix("x2") for x in sources))


@for_syntax(
    "setp(.eq|.ne)(.b16|.b32|.b64)",
    f"setp({ORDERED})(.s16|.s32|.s64)",
    f"setp({ORDERED}|.lo|.ls|.hi|.hs)(.u16|.u32|.u64)",
    f"setp{OF_FLOATS}(.f32|.ftz.f32|.f64)",
    f"setp(.lt|.neu){COMBINED}.f32",
    f"setp.ge{COMBINED}.s32",
)
def test_a_test_and_its_negation(spellings):
    def model(spelling, *row):
        return holds(spelling, *row), holds(spelling, *row, is_negated=True)

    check_each(spellings, lambda x: (["pred", "pred"], *sources_and_rows(x)), model)


@for_syntax(
    f"setp{OF_FLOATS}(.f16|.bf16|.f16x2|.bf16x2)",
    "setp(.eq|.gtu).ftz(.f16|.f16x2)",
    f"setp.le{COMBINED}(.bf16|.f16x2)",
)
def test_halves_have_a_predicate_each(spellings):
    check_each(spellings, lambda x: (["pred"] * (2 if x.endswith("x2") else 1), *sources_and_rows(x)), holds)


@for_syntax(
    "set.ne(.u32|.s32|.f32|.f16|.bf16)(.b16|.b32|.b64|.u16|.u32|.u64|.s16|.s32|.s64|.f32|.f64)",
    "set.ltu(.u16|.s16|.u32|.s32)(.f16|.bf16)",
    "set.ge(.u32|.s32)(.f16x2|.bf16x2)",
    "set.gt(.f16.f16|.bf16.f16|.f16x2.f16x2|.bf16x2.bf16x2)",
    f"set{OF_FLOATS}.ftz.u32.f32",
    "set(.lo|.ls|.hi|.hs).s32.u32",
    f"set.le{COMBINED}(.f32.s32|.u32.f16x2)",
)
def test_true_is_one_in_a_float_and_all_ones_in_an_integer(spellings):
    def model(spelling, *row):
        to = FORMATS.get(spelling.types[0].removesuffix("x2"))
        return holds(spelling, *row) * (to.one if to else -1)

    check_each(spellings, lambda x: (x.types[:1], *sources_and_rows(x)), model)


@for_syntax("selp(.b16|.b32|.b64|.u16|.u32|.u64|.s16|.s32|.s64|.f32|.f64)")
def test_a_selection_keeps_every_bit(spellings):
    def operands(spelling):
        return spelling.types, [*spelling.types * 2, "pred"], rows(*spelling.types * 2, "pred")

    check_each(spellings, operands, lambda _, a, b, c: a if c else b)


def test_a_predicate_can_be_negated_as_a_source():
    body = """
        setp.lt.u32 %p0, %id, 2; setp.ne.and.u32 %p1, %id, 3, !%p0;
        selp.b32 %r0, 1, 0, %p1; st.global.b32 [%my_y], %r0;
    """
    assert run(body, block=5, y=np.zeros(5, np.int32)).y.tolist() == [0, 0, 1, 0, 1]
