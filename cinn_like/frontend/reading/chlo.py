"""The ops of CHLO that we have no op for."""

import dataclasses
import functools
import math

from cinn_like.ir import Variable
from cinn_like.ir.dtypes import accumulator, as_dtype, bit_width, is_unsigned
from ._call import READINGS, Call, Results, reads
from ._scope import Computed

#: Each of these has a twin in CHLO whose operands broadcast.
_BROADCASTING = """
    add and atan2 compare complex divide maximum minimum multiply or power remainder select shift_left
    shift_right_arithmetic shift_right_logical subtract xor chlo.next_after chlo.polygamma chlo.zeta
"""


def _broadcasting(plain: str, call: Call) -> Results:
    """The operand of lower rank lies along the `broadcast_dimensions`, or else along the last axes."""
    shape, given = call.out.shape, call.array("broadcast_dimensions")

    def whole(x: Variable) -> Variable:
        axes = given if len(given) == x.rank < len(shape) else range(len(shape) - x.rank, len(shape))
        return x if x.shape == shape else call.b.broadcast_in_dim(x, shape, axes)

    values = [Computed(call.scope, whole(x)) for x in call.operands]
    return READINGS[plain if "." in plain else f"stablehlo.{plain}"](dataclasses.replace(call, values=[*values]))


for _plain in _BROADCASTING.split():
    _knows = "broadcast_dimensions comparison_direction compare_type"
    reads(f"chlo.broadcast_{_plain.removeprefix('chlo.')}", knows=_knows)(functools.partial(_broadcasting, _plain))

reads("chlo.constant_like", knows="value")(lambda call: call.filled(call.out, call.attributes["value"].value))
reads("chlo.is_pos_inf")(lambda call: call.b.equal(call.x, call.filled(call.x, math.inf)))
reads("chlo.is_neg_inf")(lambda call: call.b.equal(call.x, call.filled(call.x, -math.inf)))
reads("chlo.bessel_i1e")(lambda call: call.unlisted("bessel_i1e", call.operands, call.results))
reads("chlo.zeta")(lambda call: call.unlisted("zeta", call.operands, call.results))


@reads("chlo.polygamma")
def _polygamma(call: Call) -> Variable:
    """(-1)^(n + 1) * n! * zeta(n + 1, x), and the digamma function for n = 0."""
    b = call.b
    n, x = (call.converted(each, accumulator(each.dtype)) for each in call.operands)
    zero, one, two = (call.filled(x, number) for number in (0, 1, 2))
    # Unlike a sum, `nextafter` and `ceil` leave no doubt that n + 1 is whole.
    order = b.ceil(b.nextafter(b.max(n, one), call.filled(x, math.inf)))
    size = b.multiply(b.exp(b.lgamma(order)), call.unlisted("zeta", [order, x], [x.type])[0])
    derivative = b.select(b.equal(b.mod(n, two), zero), b.negative(size), size)
    is_legal = b.logical_and(b.equal(b.floor(n), n), b.greater_equal(n, zero))
    result = b.select(is_legal, b.select(b.equal(n, zero), b.digamma(x), derivative), call.filled(x, math.nan))
    return call.converted(result, call.out.dtype)


@reads("chlo.mulhi", "mhlo.mulhi")
def _mulhi(call: Call) -> Variable:
    """The upper half of a product of integers, by long multiplication, since no dtype holds that of 64-bit ones."""
    b, dtype, half = call.b, call.out.dtype, bit_width(call.out.dtype) // 2
    x, y = (call.converted(each, as_dtype(f"uint{2 * half}")) for each in call.operands)

    def upper(z: Variable) -> Variable:
        return b.logical_right_shift(z, call.filled(z, half))

    def lower(z: Variable) -> Variable:
        return b.bitwise_and(z, call.filled(z, 2**half - 1))

    first = b.add(b.multiply(upper(x), lower(y)), upper(b.multiply(lower(x), lower(y))))
    second = b.add(b.multiply(lower(x), upper(y)), lower(first))
    result = call.converted(b.add(b.multiply(upper(x), upper(y)), b.add(upper(first), upper(second))), dtype)
    if not is_unsigned(dtype):  # a negative factor was taken for one that is larger by 2 to the width
        zero = call.filled(result, 0)
        for factor, other in (call.operands, call.operands[::-1]):
            result = b.subtract(result, b.select(b.less_than(factor, zero), other, zero))
    return result
