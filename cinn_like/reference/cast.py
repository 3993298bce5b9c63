"""Ops that change the dtype."""

import numpy as np

from cinn_like.ir.dtypes import Array, finfo
from cinn_like.ops import Context
from ._arithmetic import convert
from ._bounded import Bounded, exact
from ._floats import round_to, ulp
from ._interpreter import reference
from ._pointwise import pointwise

reference("cast")(convert)


@reference("bitcast_convert", context=True)
def _bitcast_convert(ctx: Context, x: Bounded, **_: object) -> Bounded:
    unknown = x.is_ambiguous
    if x.is_float:
        # The bits of a NaN are free, and so can be the sign of a zero.
        unknown = unknown | np.isnan(x.wide) | (np.signbit(x.low) != np.signbit(x.high))
    unknown_bytes = np.repeat(unknown.reshape(-1), x.dtype.itemsize).reshape(*ctx.out.shape, ctx.out.dtype.itemsize)
    value = np.ascontiguousarray(x.value).reshape(-1).view(ctx.out.dtype).reshape(ctx.out.shape)
    return exact(value, unknown_bytes.any(-1))


@reference("reduce_precision")
def _reduce_precision(x: Bounded, exponent_bits: int, mantissa_bits: int) -> Bounded:
    info = finfo(x.dtype)

    def reduced(a: Array) -> Array:
        # The operand is rounded to its dtype first, since this op must see no excess precision.
        a = round_to(a, x.dtype).astype(a.dtype)
        step = ulp(a, x.dtype) * 2.0 ** max(info.nmant - mantissa_bits, 0)
        a = np.where(np.isfinite(a), np.rint(a / step) * step, a)
        if exponent_bits >= info.nexp:
            return a
        bias = 2 ** (exponent_bits - 1) - 1
        size = np.where(abs(a) >= 2.0 ** (bias + 1), np.inf, np.where(abs(a) < 2.0 ** (1 - bias), 0, abs(a)))
        return np.asarray(np.copysign(size, a))

    # With no mantissa there is no NaN, and no last bit by which a tie could be even.
    is_open = mantissa_bits == 0 and (np.isnan(x.wide) | (abs(np.frexp(x.wide)[0]) == 0.75) | x.is_ambiguous)
    return pointwise(reduced, x, signed_zero=True).leaving_out(is_open)
