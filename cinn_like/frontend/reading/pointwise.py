"""Ops that work element by element."""

import functools
import math

from cinn_like.ir import Variable, require, results_of
from cinn_like.ir.dtypes import BOOL, FLOATS, bit_width, holds, is_complex, is_float, is_integral, is_unsigned
from ._call import LAYOUTS, Call, reads
from ._scope import Constant, Value

#: Our op for each op of StableHLO or CHLO that means the same.
_SAME = {
    **{name: name for name in ("abs", "add", "atan2", "cbrt", "ceil", "clamp", "complex", "floor", "fma")},
    **{name: name for name in ("is_finite", "log", "log2", "logistic", "multiply", "rsqrt", "sign", "sqrt")},
    **{name: name for name in ("subtract", "tan", "tanh")},
    **{f"chlo.{name}": name for name in ("acos", "acosh", "asin", "asinh", "atan", "atanh", "cosh", "sinh", "tan")},
    **{f"chlo.{name}": name for name in ("conj", "digamma", "erf", "erf_inv", "erfc", "is_inf", "lgamma")},
    **{f"mhlo.{name}": name for name in ("acos", "acosh", "asin", "asinh", "atanh", "cosh", "sinh", "erf")},
    **{f"@mhlo.{name}": name for name in ("erf", "tan")},
    "and": "bitwise_and",
    "chlo.next_after": "nextafter",
    "cosine": "cos",
    "count_leading_zeros": "clz",
    "exponential": "exp",
    "exponential_minus_one": "expm1",
    "log_plus_one": "log1p",
    "negate": "negative",
    "not": "bitwise_not",
    "or": "bitwise_or",
    "popcnt": "popc",
    "round_nearest_afz": "round_away",
    "round_nearest_even": "round",
    "shift_left": "left_shift",
    "shift_right_logical": "logical_right_shift",
    "sine": "sin",
    "xor": "bitwise_xor",
}

_COMPARISONS = dict(EQ="equal", NE="not_equal", LT="less_than", LE="less_equal", GT="greater_than", GE="greater_equal")


def _require_no_tolerance(call: Call) -> None:
    require("TOLERANCE" not in call.words("result_accuracy"), "it has a tolerance of its own, in result_accuracy")


def _same(op: str, call: Call) -> Variable:
    _require_no_tolerance(call)
    result: Variable = getattr(call.b, op)(*call.operands)
    return result


def _kernel_of_jax(op: str, call: Call) -> Variable:
    require(call.layouts("operand") == call.layouts("result"), "its operand_layouts and result_layouts differ")
    return _same(op, call)


def _extreme(call: Call, of_numbers: str, of_bools: str, beats: str) -> Variable:
    """Complex numbers go by their real parts, and then by their imaginary parts. A NaN has no place in that order."""
    if not is_complex(call.out.dtype):
        return _same(of_bools if call.out.dtype == BOOL else of_numbers, call)
    b, (x, y) = call.b, call.operands
    reals, imaginaries = ([part(x), part(y)] for part in (b.real, b.imag))
    wins = b.select(b.equal(reals[0], reals[1]), getattr(b, beats)(*imaginaries), getattr(b, beats)(*reals))
    has_nan = functools.reduce(b.logical_or, map(b.is_nan, reals + imaginaries))
    # Where they are equal but for the sign of a zero, either may be picked.
    bits = [b.bitcast_convert(part, f"int{bit_width(part.dtype)}") for part in reals + imaginaries]
    is_open = b.select(
        b.equal(x, y), b.logical_or(b.not_equal(bits[0], bits[1]), b.not_equal(bits[2], bits[3])), has_nan
    )
    return b.select(b.select(is_open, call.unspecified(wins), wins), x, y)


for _theirs, _ours in _SAME.items():
    reads(_theirs, knows="result_accuracy")(functools.partial(_same, _ours))
for _ours in ("digamma", "lgamma"):
    _targets = (f"@{prefix}{_ours}_ffi" for prefix in ("cpu_", "cu_", "hip_"))
    reads(*_targets, knows=LAYOUTS)(functools.partial(_kernel_of_jax, _ours))

reads("maximum")(lambda call: _extreme(call, "max", "bitwise_or", "greater_than"))
reads("minimum")(lambda call: _extreme(call, "min", "bitwise_and", "less_than"))
reads("real")(lambda call: call.b.real(call.x) if is_complex(call.x.dtype) else call.x)
reads("imag")(lambda call: call.b.imag(call.x) if is_complex(call.x.dtype) else call.filled(call.x, 0))
reads("chlo.square")(lambda call: call.b.multiply(call.x, call.x))
reads("bitcast_convert")(lambda call: call.b.bitcast_convert(call.x, call.out.dtype))


@reads("exp2", knows="result_accuracy")
def _exp2(call: Call) -> Variable:
    _require_no_tolerance(call)
    return call.b.pow(call.filled(call.x, 2), call.x)


@reads("divide")
def _divide(call: Call) -> Variable:
    """Any compiler divides by a constant power of two exactly, which a test of parity relies on."""
    divisor = call.number(1)
    if call.out.dtype in FLOATS and divisor is not None and math.frexp(divisor)[0] == 0.5 and 1 < divisor <= 2**14:
        return call.b.multiply(call.x, call.filled(call.x, 1 / divisor))
    return call.b.divide(call.x, call.operands[1])


@reads("convert")
def _convert(call: Call) -> Variable | Value:
    x, dtype = call.values[0], call.out.dtype
    if call.op.operands[0].type == call.op.results[0].type:
        return x
    # A reduction needs its init as a constant, and XLA widens that with the operand.
    if isinstance(x, Constant) and not x.array.ndim and is_float(x.array.dtype) and holds(dtype, x.array.dtype):
        return Constant(x.array.astype(dtype))
    return call.b.cast(call.x, dtype)


@reads("map", knows="dimensions")
def _map(call: Call) -> Variable:
    """Repeats the region's scalar ops on whole tensors."""
    (body,), b = call.scalar_regions(), call.b
    require(not any(x.rank for x in results_of(body.nodes)), "its region has a value that is no scalar")
    known = dict(zip(body.inputs, call.operands, strict=True))
    for node in body.nodes:
        x = getattr(b, node.op)(**node.map_operands(known.__getitem__), **node.attrs)
        known[node.outputs[0]] = x if node.inputs else b.broadcast_to(x, call.out.shape)
    return known[body.outputs[0]]


@reads("reduce_precision", knows="exponent_bits mantissa_bits")
def _reduce_precision(call: Call) -> Variable:
    return call.b.reduce_precision(call.x, call.integer("exponent_bits"), call.integer("mantissa_bits"))


@reads("select")
def _select(call: Call) -> Variable:
    condition, *choices = call.operands
    whole = condition if condition.shape == call.out.shape else call.b.broadcast_in_dim(condition, call.out.shape, [])
    return call.b.select(whole, *choices)


@reads("shift_right_arithmetic")
def _shift_right_arithmetic(call: Call) -> Variable:
    """It copies the top bit of an unsigned integer too."""
    b, dtype = call.b, call.out.dtype
    if not is_unsigned(dtype):
        return b.right_shift(call.x, call.operands[1])
    x, count = (b.cast(each, dtype.name.removeprefix("u")) for each in call.operands)
    return b.cast(b.right_shift(x, count), dtype)


@reads("power")
def _power(call: Call) -> Variable:
    """The specification leaves an integer's overflow open. XLA makes use of that, and reads six bits of an exponent."""
    power, exponent = _same("pow", call), call.operands[1]
    if not is_integral(power.dtype):
        return power
    return call.b.select(call.b.less_than(exponent, call.filled(exponent, 64)), power, call.unspecified(power))


@reads("remainder")
def _remainder(call: Call) -> Variable:
    """StableHLO's remainder has the sign of x, and our `mod` that of y."""
    b, (x, y) = call.b, call.operands
    if not is_float(x.dtype):
        return b.subtract(x, b.multiply(b.divide(x, y), y))
    size = b.mod(b.abs(x), b.abs(y))
    return b.select(b.less_than(x, call.filled(x, 0)), b.negative(size), size)


@reads("compare", knows="comparison_direction compare_type")
def _compare(call: Call) -> Variable:
    b, (x, y) = call.b, call.operands
    (direction,), is_total = call.words("comparison_direction"), call.words("compare_type") == ["TOTALORDER"]
    if x is y and x.dtype in FLOATS and direction in ("EQ", "NE") and not is_total:
        # x != x tests for a NaN. As a comparison of two ranges, its result would be left open.
        return b.is_nan(x) if direction == "NE" else b.logical_not(b.is_nan(x))
    compare = getattr(b, _COMPARISONS[direction])
    result: Variable = compare(x, y)
    if not is_total:
        return result
    # A total order puts -0 below +0, and orders NaNs by their bits, which no op promises to keep.
    are_zeros = b.logical_and(b.logical_not(x), b.logical_not(y))
    result = b.select(are_zeros, compare(b.sign(call.signed_angle(x)), b.sign(call.signed_angle(y))), result)
    return b.select(b.logical_or(b.is_nan(x), b.is_nan(y)), call.unspecified(result), result)
