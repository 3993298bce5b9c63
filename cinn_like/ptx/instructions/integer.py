"""Integer arithmetic. It wraps, as NumPy's does, unless `.sat` is given."""

from collections.abc import Callable

import numpy as np

from .._operands import Operands
from .._table import Form, computes, performs
from .._threads import Step, Threads
from .._types import TYPES, U32, UNSIGNED, Array, Type, bits_of, unpacked

SIGNED = "s16 s32 s64"
INTEGERS = f"u16 u32 u64 {SIGNED}"
_PAIRS = "u16x2 s16x2"
_WORDS = "u32 u64 s32 s64"

#: What `redux` does across a warp, and `red` and `atom` in memory.
REDUCTIONS: dict[str, np.ufunc] = {
    "add": np.add,
    "min": np.minimum,
    "max": np.maximum,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
}

#: The name under which the carry flag lies among the registers.
_CARRY = "CC.CF"


def _doubled(of: Type) -> Type:
    return TYPES[f"{of.name[0]}{2 * of.bits}"]


computes("add", f"{INTEGERS} {_PAIRS}")(lambda _, a, b: a + b)
computes("sub", INTEGERS)(lambda _, a, b: a - b)
computes("neg", SIGNED)(lambda _, a: -a)
computes("abs", SIGNED)(lambda _, a: abs(a))
computes("mul.lo", INTEGERS)(lambda _, a, b: a * b)
computes("mad.lo", INTEGERS)(lambda _, a, b, c: a * b + c)
computes("mul.hi", INTEGERS)(lambda _, a, b: _high_half(a, b))
computes("mad.hi", INTEGERS)(lambda _, a, b, c: _high_half(a, b) + c)
computes("sad", INTEGERS)(lambda _, a, b, c: np.maximum(a, b) - np.minimum(a, b) + c)
computes("popc", "b32 b64")(lambda _, a: np.bitwise_count(a).astype(np.uint32))
computes("clz", "b32 b64")(lambda form, a: form.type.bits - _bit_length(a))


@computes("add.sat sub.sat", "s32")
def _saturating(form: Form, a: Array, b: Array) -> Array:
    wide = b.astype(np.int64)
    return np.clip(a + (wide if form.opcode == "add" else -wide), -(2**31), 2**31 - 1).astype(np.int32)


@computes("mul.wide", "u16 u32 s16 s32")
def _multiply_wide(form: Form, a: Array, b: Array) -> Array:
    return a.astype(_doubled(form.type).dtype) * b


@computes("mad.wide", "u16 u32 s16 s32", sources=lambda of: [of, of, _doubled(of)])
def _multiply_add_wide(form: Form, a: Array, b: Array, c: Array) -> Array:
    return _multiply_wide(form, a, b) + c


def _high_half(a: Array, b: Array) -> Array:
    if a.itemsize < 8:
        return (a.astype(f"{a.dtype.kind}8") * b >> 8 * a.itemsize).astype(a.dtype)
    (a0, a1), (b0, b1) = ((bits_of(x) & 0xFFFFFFFF, bits_of(x) >> 32) for x in (a, b))
    middle = a1 * b0 + (a0 * b0 >> 32)
    high = (a1 * b1 + (middle >> 32) + ((middle & 0xFFFFFFFF) + a0 * b1 >> 32)).view(a.dtype)
    # Read as unsigned, a negative factor is too large by 2**64.
    return high - np.where(a < 0, b, 0) - np.where(b < 0, a, 0)


@computes("div rem", INTEGERS)
def _divide(form: Form, a: Array, b: Array) -> Array:
    """It truncates. PTX leaves the result for a divisor of 0 to the machine, and here it is all ones."""
    remainder = np.fmod(a, b)
    return np.where(b == 0, ~b, remainder if form.opcode == "rem" else (a - remainder) // b)


@computes("min max", f"{INTEGERS} {_PAIRS}")
@computes("min.relu max.relu", "s32 s16x2")
def _extreme(form: Form, a: Array, b: Array) -> Array:
    result = np.minimum(a, b) if form.opcode == "min" else np.maximum(a, b)
    return np.maximum(result, 0) if "relu" in form else result


def _bit_length(a: Array) -> Array:
    for shift in (1, 2, 4, 8, 16, 32):
        a = a | a >> shift
    return np.bitwise_count(a).astype(np.uint32)


@computes("bfind", _WORDS, knows="shiftamt")
def _find_top_bit(form: Form, a: Array) -> Array:
    """The position of the highest bit that differs from the sign, or all ones if there is none."""
    length = _bit_length(bits_of(np.where(a < 0, ~a, a)))
    return np.where((length > 0) & ("shiftamt" in form), form.type.bits - length, length - 1)


@computes("brev", "b32 b64")
def _reverse_bits(_: Form, a: Array) -> Array:
    mirrored_bytes = np.packbits(np.unpackbits(np.ascontiguousarray(a).view(np.uint8)), bitorder="little")
    return mirrored_bytes.view(a.dtype).byteswap()


@computes("bfe", _WORDS, sources=lambda of: [of, U32, U32])
def _extract_field(form: Form, a: Array, position: Array, length: Array) -> Array:
    """A signed field is extended by its own top bit."""
    spare = (form.type.bits - np.minimum(length & 0xFF, form.type.bits)).astype(a.dtype)
    return a >> (position & 0xFF).astype(a.dtype) << spare >> spare


@computes("bfi", "b32 b64", sources=lambda of: [of, of, U32, U32])
def _insert_field(_: Form, field: Array, b: Array, position: Array, length: Array) -> Array:
    position, length = ((x & 0xFF).astype(b.dtype) for x in (position, length))
    mask = ~(~np.zeros(1, b.dtype) << length) << position
    return b & ~mask | field << position & mask


@computes("szext", "u32 s32", knows="clamp wrap", sources=lambda of: [of, U32])
def _extend(form: Form, a: Array, length: Array) -> Array:
    return _extract_field(form, a, np.zeros(1, np.uint32), length & 31 if "wrap" in form else np.minimum(length, 32))


@computes("dp4a", "u32.u32 u32.s32 s32.u32 s32.s32", sources=lambda _: [U32] * 3)
def _dot_of_bytes(form: Form, a: Array, b: Array, total: Array) -> Array:
    def bytes_of(x: Array, of: Type) -> list[Array]:
        return [part.view(f"{of.dtype.kind}1").astype(np.uint32) for part in unpacked(x, 4)]

    for x, y in zip(bytes_of(a, form.types[0]), bytes_of(b, form.types[1]), strict=True):
        total = total + x * y
    return total


@performs("add.cc sub.cc", _WORDS)
@performs("addc subc", _WORDS, knows="cc")
@performs("mad.lo.cc mad.hi.cc", _WORDS)
@performs("madc.lo madc.hi", _WORDS, knows="cc")
def _with_carry(form: Form, operands: Operands) -> Step:
    """Arithmetic on integers of several words. An opcode that ends in c takes the carry, and `.cc` sets it."""
    write, reads = operands.target(0), [operands.source(i, form.type) for i in range(1, len(operands))]
    multiply: Callable[[Array, Array], Array] = _high_half if "hi" in form else np.multiply

    def step(threads: Threads) -> None:
        *factors, last = (read(threads) for read in reads)
        a, b = bits_of(multiply(*factors) if len(factors) == 2 else factors[0]), bits_of(last)
        carry = np.zeros(1, bool)
        if form.opcode.endswith("c"):
            carry = threads.read(operands.statement, _CARRY, carry.dtype)
        if form.opcode.startswith("sub"):
            total, carries = a - b - carry, (a < b) | ((a == b) & carry)
        else:
            total = a + b + carry
            carries = (total < a) | ((total == a) & carry)
        write(threads, total.astype(UNSIGNED[form.type.size]))
        if "cc" in form:
            threads.write(_CARRY, carries)

    return step
