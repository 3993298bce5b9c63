"""What cuBLASLt and cuDNN do with a sum of products before they store it."""

import math

from cinn_like.ir import Error, Variable
from cinn_like.ir.dtypes import FLOAT32, INT32, DType, is_complex, is_float, part_dtype
from ._call import Call


def working_dtype(operand: DType) -> DType:
    """The dtype of the sum, its scales and its biases."""
    if is_complex(operand):
        return operand
    return INT32 if not is_float(operand) else FLOAT32 if operand.itemsize < 4 else operand


def scaled(call: Call, x: Variable, real: float, imaginary: float = 0) -> Variable:
    b = call.b
    if (real, imaginary) == (1, 0):
        return x
    if not is_complex(x.dtype):
        return b.multiply(x, call.filled(x, real if is_float(x.dtype) else int(real)))
    parts = (b.fill_constant(x.shape, float(part), dtype=part_dtype(x.dtype)) for part in (real, imaginary))
    return b.multiply(x, b.complex(*parts))


def activated(call: Call, x: Variable, activation: str, slope: float = 0) -> Variable:
    """`activation` is in lower case. `slope` is that of a leaky ReLU."""
    b, zero = call.b, call.filled(x, 0) if activation else x
    match activation:
        case "":
            return x
        case "relu":
            return b.max(x, zero)
        case "relu6":
            return b.min(b.max(x, zero), call.filled(x, 6))
        case "elu":
            return b.select(b.greater_than(x, zero), x, b.expm1(x))
        case "leakyrelu":
            return b.select(b.greater_than(x, zero), x, scaled(call, x, slope))
        case "gelu":  # cuBLASLt has only the approximation by tanh
            inner = b.add(x, scaled(call, b.multiply(b.multiply(x, x), x), 0.044715))
            share = b.add(b.tanh(scaled(call, inner, math.sqrt(2 / math.pi))), call.filled(x, 1))
            return b.multiply(x, scaled(call, share, 0.5))
    raise Error(f"it has the activation {activation}")
