"""Logic and shifts."""

import numpy as np

from .._table import Form, computes
from .._types import U32, Array, packed
from .integer import INTEGERS

BITS = "b16 b32 b64"

computes("and", f"pred {BITS}")(lambda _, a, b: a & b)
computes("or", f"pred {BITS}")(lambda _, a, b: a | b)
computes("xor", f"pred {BITS}")(lambda _, a, b: a ^ b)
computes("not", f"pred {BITS}")(lambda _, a: ~a)
computes("cnot", BITS)(lambda _, a: (a == 0).astype(a.dtype))


@computes("lop3", "b32")
def _look_up(_: Form, a: Array, b: Array, c: Array, table: Array) -> Array:
    """Bit 4a + 2b + c of the table is the result for those three bits."""
    result = np.zeros(1, a.dtype)
    for row in range(8):
        if table[0] >> row & 1:
            result = result | (a if row & 4 else ~a) & (b if row & 2 else ~b) & (c if row & 1 else ~c)
    return result


@computes("shl", BITS, sources=lambda of: [of, U32])
@computes("shr", f"{BITS} {INTEGERS}", sources=lambda of: [of, U32])
def _shift(form: Form, a: Array, count: Array) -> Array:
    """A count of the width or more shifts all bits out, in NumPy as in PTX."""
    count = np.minimum(count, form.type.bits).astype(a.dtype)
    return a << count if form.opcode == "shl" else a >> count


@computes("shf.l shf.r", "b32", knows="clamp wrap")
def _funnel_shift(form: Form, low: Array, high: Array, count: Array) -> Array:
    both, count = packed([low, high]), count & 31 if "wrap" in form else np.minimum(count, 32)
    return (both << count >> 32 if "l" in form else both >> count).astype(np.uint32)
