"""Faults of an emitter, of Triton or of LLVM. Each rewrites a line or two of PTX."""

import functools
import re
from collections.abc import Callable, Iterator

from benchmarks.planted._fault import ANYWHERE, CASTS, PRODUCTS, REDUCTIONS, SCATTERS, Compiled, Edit, Fault

_R = r"%\w+"
_OPERAND = r"[-%\w]+"
_GUARD = rf"(?:@!?{_R}\s+)?"
_INTEGER = r"[bsu](?:16|32|64)"
_FLOAT = r"b?f(?:16|32|64)"


def _rewriting(
    name: str, pattern: str, replacement: str | Callable[[re.Match[str]], str], where: str = ANYWHERE
) -> Fault:
    """The pattern starts at a statement, and a space in it stands for any white space."""
    statement = re.compile(r"(?<=\t)" + pattern.replace(" ", r"\s*"))

    def rewrite(compiled: Compiled, file: int, found: re.Match[str]) -> None:
        new = found.expand(replacement) if isinstance(replacement, str) else replacement(found)
        compiled.ptx[file] = found.string[: found.start()] + new + found.string[found.end() :]

    def places(compiled: Compiled) -> Iterator[Edit]:
        for file, text in enumerate(compiled.ptx):
            yield from (functools.partial(rewrite, compiled, file, found) for found in statement.finditer(text))

    return Fault(name, places, where)


def _number(change: Callable[[int], int]) -> Callable[[re.Match[str]], str]:
    """For a pattern whose second and last group is a number."""
    return lambda found: f"{found[1]}{change(int(found[2]))}"


def _one_further(found: re.Match[str]) -> str:
    """The access stays aligned."""
    size = int(found["count"] or 1) * int(found["bits"]) // 8
    return f"{found['head']}+{int(found['offset'] or 0) + size}]"


def _access(opcode: str) -> str:
    spelling = rf"{opcode}(?:\.nc)?(?:\.v(?P<count>\d))?\.[bsuf](?P<bits>\d+)"
    return rf"(?P<head>{_GUARD}{spelling}[^;[]*\[ {_R})(?: \+ (?P<offset>-?\d+))? \]"


def _plain_addition(found: re.Match[str]) -> str:
    guard, kind, old, address, addend = found.groups()
    bits = kind[1:]
    return (
        f"{{ .reg .b{bits} %sum; {guard}ld.global.b{bits} {old}, {address}; "
        f"{guard}add.{kind} %sum, {old}, {addend}; {guard}st.global.b{bits} {address}, %sum; }}"
    )


def _without_back_edges(compiled: Compiled) -> Iterator[Edit]:
    for file, text in enumerate(compiled.ptx):
        for found in re.finditer(rf"@!?{_R}\s+bra\s+([$\w]+);", text):
            if f"{found[1]}:" in text[: found.start()]:
                yield functools.partial(compiled.ptx.__setitem__, file, text[: found.start()] + text[found.end() :])


_SYNCHRONIZATION = [
    _rewriting("a lost barrier", r"bar\.sync 0;", ""),
    _rewriting("a warp's barrier for a block's", r"bar\.sync 0;", "bar.warp.sync -1;", REDUCTIONS),
    _rewriting("a lost wait for cp.async", r"cp\.async\.wait_group \d+;", "", PRODUCTS),
    _rewriting("a wait for too few copies", r"(cp\.async\.wait_group )(\d+)", _number(lambda n: n + 1), PRODUCTS),
    _rewriting("a lost wait for wgmma", r"wgmma\.wait_group\.sync\.aligned \d+;", "", PRODUCTS),
    _rewriting(
        "an atomic addition made plain",
        rf"({_GUARD})atom[.\w]*\.global[.\w]*\.add\.([suf](?:32|64)) ({_R}), (\[[^]]*\]), ({_OPERAND});",
        _plain_addition,
        SCATTERS,
    ),
    _rewriting("a swap that is never tried again", rf"(atom[.\w]*\.cas[^@]*)@!?{_R} bra [$\w]+;", r"\1", SCATTERS),
    _rewriting("an atomic minimum for a maximum", r"(atom[.\w]*)\.max", r"\1.min", SCATTERS),
]

_ADDRESSES = [
    _rewriting("a load one element further", _access(r"ld\.global"), _one_further),
    _rewriting("a store one element further", _access(r"st\.global"), _one_further),
    _rewriting("a shared load one element further", _access(r"ld\.shared"), _one_further, REDUCTIONS),
    _rewriting("a doubled stride", rf"(mul\.wide\.{_INTEGER} {_R}, {_R}, )(\d+)", _number(lambda n: 2 * n)),
    _rewriting("a row one element too long", rf"(mad\.lo\.s32 {_R}, {_R}, )(\d+)", _number(lambda n: n + 1)),
    _rewriting("a lost block index", rf"(mov\.u32 {_R}, )%ctaid\.x", r"\g<1>0"),
    _rewriting("a shift by one bit more", rf"(shl\.b32 {_R}, {_R}, )(\d+)", _number(lambda n: n + 1)),
    _rewriting("a mask one bit short", rf"(and\.b32 {_R}, {_R}, )(3|7|15|31|63|127)(?=;)", _number(lambda n: n >> 1)),
    _rewriting("the low half of a product for the high", r"mul\.hi\.", "mul.lo."),
    _rewriting("ldmatrix without its transposition", r"(ldmatrix[.\w]*)\.trans", r"\1", PRODUCTS),
]

_CONTROL = [
    _rewriting("a lost bounds check", rf"(setp\.gt\.u\d+ ({_R}), {_R}, \d+; )@\2 bra [$\w]+;", r"\1"),
    _rewriting("a bound one too high", rf"(setp\.gt\.u\d+ {_R}, {_R}, )(\d+)", _number(lambda n: n + 1)),
    _rewriting("a bound one too low", rf"(setp\.gt\.u\d+ {_R}, {_R}, )([1-9]\d*)", _number(lambda n: n - 1)),
    _rewriting("a store without its mask", rf"@{_R} (st\.global)", r"\1", PRODUCTS),
    _rewriting("a load without its mask", rf"@{_R} (ld\.global)", r"\1", PRODUCTS),
    _rewriting("an inverted branch", rf"@({_R} bra)", r"@!\1"),
    _rewriting("a select's operands swapped", rf"(selp\.\w+ {_R}, )({_OPERAND}), (?!\2,)({_OPERAND})", r"\1\3, \2"),
    _rewriting("a lost store", rf"{_GUARD}st\.global[^;]*;", ""),
    _rewriting("a register that is never zeroed", rf"mov\.[bu](?:32|64) {_R}, (?:0|0x0|0f0+|0d0+);", "", REDUCTIONS),
    Fault("a loop that is left after one trip", _without_back_edges, REDUCTIONS),
    _rewriting("a counter that stands still", rf"(add\.s\d+ ({_R}), \2, )-?\d+;", r"\g<1>0;", REDUCTIONS),
]

_ARITHMETIC = [
    _rewriting("a strict comparison that admits equality", rf"(setp\.[lg])t(\.{_FLOAT})", r"\1e\2"),
    _rewriting("a comparison that forgets NaN", r"(setp\.(?:eq|ne|lt|le|gt|ge))u\.", r"\1."),
    _rewriting("a signed comparison made unsigned", r"(setp\.[lg][te])\.s(\d+)", r"\1.u\2"),
    _rewriting("a signed minimum or maximum made unsigned", r"(min|max)\.s(\d+)", r"\1.u\2"),
    _rewriting("an arithmetic shift made logical", r"shr\.s", "shr.u"),
    _rewriting("a lost sign extension", r"(cvt\.s\d+|ld\.global(?:\.nc)?)\.s(8|16|32)", r"\1.u\2", CASTS),
    _rewriting("a minimum or maximum that drops NaN", r"(min|max)\.NaN", r"\1"),
    _rewriting("a cast to an integer that rounds", r"cvt\.rzi\.([su])", r"cvt.rni.\1", CASTS),
    _rewriting("a narrowing cast that truncates", r"cvt\.rn\.(b?f16\.f32|f32\.f64)", r"cvt.rz.\1", CASTS),
    _rewriting("an addition that truncates", r"add\.rn\.f(32|64)", r"add.rz.f\1"),
    _rewriting("a product that flushes subnormals", r"mul\.rn\.f32", "mul.rn.ftz.f32"),
    _rewriting("a difference turned around", rf"(sub[.\w]* {_R}, )({_OPERAND}), ({_OPERAND})", r"\1\3, \2"),
    _rewriting("an fma without its addend", rf"fma(\.rn\.{_FLOAT} {_R}, {_OPERAND}, {_OPERAND}), {_OPERAND}", r"mul\1"),
    _rewriting(
        "a constant that is off by 2**-11",
        rf"((?:add|mul|fma)\.rn\.f32 {_R}, {_R}, 0f)(\w{{8}})",
        lambda found: f"{found[1]}{int(found[2], 16) ^ 1 << 12:08X}",
    ),
    _rewriting("a vector's elements swapped", rf"(st\.global\.v\d[^;{{]*\{{ )({_R}), (?!\2\b)({_R})", r"\1\3, \2"),
    _rewriting(
        "a shuffle over half the distance",
        rf"(shfl\.sync\.(?:down|bfly)\.b32 {_R}, {_R}, )(\d+)",
        _number(lambda n: n // 2),
        REDUCTIONS,
    ),
    _rewriting("a shuffle up for one down", r"shfl\.sync\.down([^;]*), 31, -1", r"shfl.sync.up\1, 0, -1", REDUCTIONS),
    _rewriting(
        "an mma's fragments swapped", rf"(mma\.sync[^}}]*\}}, \{{ )({_R}), (?!\2\b)({_R})", r"\1\3, \2", PRODUCTS
    ),
]

FAULTS = [*_SYNCHRONIZATION, *_ADDRESSES, *_CONTROL, *_ARITHMETIC]
