import importlib
import re
from collections import defaultdict
from pathlib import Path

import pytest

from cinn_like import ptx
from cinn_like.ptx._table import TABLE, looked_up
from cinn_like.ptx.instructions import matrix, warpgroup
from ..kernels import run


def spellings_under_test():
    """Those that the tests in this folder are given by `for_syntax`."""
    for file in Path(__file__).parent.glob("test_*.py"):
        for test in vars(importlib.import_module(f"{__package__}.{file.stem}")).values():
            for mark in getattr(test, "pytestmark", []):
                if mark.args[:1] == ("spellings",):
                    yield from (spelling for line in mark.args[1] for spelling in line)


def test_every_entry_is_tested_and_every_type_and_modifier_of_each_instruction():
    """Products of matrices have tests of another kind."""
    entries, met = set(), defaultdict(set)
    for form, entry in map(looked_up, spellings_under_test()):
        if entry is not None:
            entries.add((form.opcode, entry))
            met[entry.decode] |= {".".join(each.name for each in form.types), *form.modifiers}
    untested = [
        (".".join([opcode, *sorted(entry.required)]), sorted((entry.types | entry.optional) - met[entry.decode]))
        for opcode, listed in TABLE.items()
        for entry in listed
        if entry.decode.__module__ not in (matrix.__name__, warpgroup.__name__)
        and ((opcode, entry) not in entries or not entry.types | entry.optional <= met[entry.decode])
    ]
    assert not untested


@pytest.mark.parametrize(
    "spelling",
    [
        "tcgen05.fence::before_thread_sync",
        "fma.rn.oob.f16",
        "mad.hi.sat.s32",
        "cvt.rs.f16x2.f32",
        "cvt.rn.satfinite.e2m3x2.f32",
        "cvt.s32.f32",
        "setp.f32",
        "mov.b128",
        "add.s8",
        "add",
        "ld.acquire.gpu.global.b32",
        "ld.shared::cluster.b32",
        "ld.global.L2::cache_hint.b32",
    ],
)
def test_an_unknown_opcode_modifier_or_type_is_named(spelling):
    with pytest.raises(ptx.Unknown, match=f"^the instruction {re.escape(spelling)}$"):
        run(f"{spelling} %r0, %r1, %r2;")


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("mov.u32 %r0, %clock;", "the operand %clock"),
        ("mov.f32 %r0, 1.5;", "the literal 1.5"),
        ("mov.b32 nothing, 1;", "the destination nothing"),
        ("selp.b32 %r0, 1, 2;", "selp.b32 with 3 operands"),
    ],
)
def test_an_unknown_operand_is_named(statement, message):
    with pytest.raises(ptx.Unknown, match=re.escape(message)):
        run(statement)
