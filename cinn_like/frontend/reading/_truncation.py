"""Recognises a float whose last bits are cleared, as JAX and XLA do to split a number or to cut it to TF32."""

import functools

from cinn_like.ir import Node, Variable
from cinn_like.ir.dtypes import FLOATS, DType, bit_width, finfo
from cinn_like.ops import NetBuilder
from ._rewriting import Formula, Producers, at_end_of


def truncation(last: Node, producers: Producers) -> tuple[Formula, Variable] | None:
    """No range of integers holds just the bits of floats on both sides of 0, so the sign is taken off first."""
    x = at_end_of("bitcast_convert bitwise_and bitcast_convert", last, producers)
    if x is None or x.dtype not in FLOATS or x.type != last.outputs[0].type or x.shape != last.inputs[0].shape:
        return None
    operands = (producers.get(each) for each in producers[last.inputs[0]].inputs)
    if (mask := next((each for each in operands if each and each.op == "fill_constant"), None)) is None:
        return None
    cleared = ~mask.attrs["value"] % 2 ** bit_width(x.dtype)
    if cleared & (cleared + 1) or cleared.bit_length() > finfo(x.dtype).nmant:
        return None
    return functools.partial(_truncated, mask.attrs["value"], last.inputs[0].dtype), x


def _truncated(mask: int, integer: DType, b: NetBuilder, x: Variable) -> Variable:
    bits = b.bitwise_and(b.bitcast_convert(b.abs(x), integer), b.fill_constant(x.shape, mask, dtype=integer))
    size, zero = b.bitcast_convert(bits, x.dtype), b.fill_constant(x.shape, 0, dtype=x.dtype)
    return b.select(b.less_than(x, zero), b.negative(size), b.select(b.equal(x, zero), x, size))
