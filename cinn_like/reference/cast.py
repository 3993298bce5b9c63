"""Ops that change the dtype."""

import functools

import numpy as np

from cinn_like.ir.dtypes import FLOATS, INTEGERS, Array, finfo
from cinn_like.ops import Context
from ._arithmetic import convert
from ._bounded import Bounded, exact
from ._floats import greater, lesser, round_to, ulp
from ._interpreter import reference
from ._pointwise import pointwise

reference("cast")(convert)


@reference("bitcast_convert", context=True)
def _bitcast_convert(ctx: Context, x: Bounded, **_: object) -> Bounded:
    unknown = x.is_ambiguous
    if x.is_float:
        # The bits of a NaN are free, and so can be the sign of a zero.
        unknown = unknown | np.isnan(x.wide) | (np.signbit(x.low) != np.signbit(x.high))
    dtype = ctx.out.dtype
    shape = x.shape if dtype.itemsize == x.dtype.itemsize else ctx.out.shape  # a region of scalars gets whole arrays
    unknown_bytes = np.repeat(unknown.reshape(-1), x.dtype.itemsize).reshape(*shape, dtype.itemsize)
    value = np.ascontiguousarray(x.value).reshape(-1).view(dtype).reshape(shape)
    result = exact(value, unknown_bytes.any(-1))
    is_one_to_one = x.dtype in FLOATS + INTEGERS and result.dtype in FLOATS + INTEGERS and x.shape == result.shape
    return _with_ends(result, x) if is_one_to_one and x.is_float != result.is_float and not x.is_exact else result


def _with_ends(result: Bounded, x: Bounded) -> Bounded:
    """Floats of one sign are in the order of their bits, so the ends of such a range give the ends of the result's."""
    ends = [round_to(end, x.dtype) if x.is_float else end for end in (x.low, x.high)]
    first, last = (exact(end.view(result.dtype)) for end in ends)
    floats = [end if x.is_float else end.view(result.dtype) for end in ends]
    is_ordered = np.isfinite(floats[0]) & np.isfinite(floats[1]) & (np.signbit(floats[0]) == np.signbit(floats[1]))
    is_new = is_ordered & (x.low < x.high) & ~x.poison
    low = np.where(is_new, lesser(first.low, last.low), result.low)
    high = np.where(is_new, greater(first.high, last.high), result.high)
    if x.is_float:
        # Across zero the bits make two runs, which start at those of -0 and of +0. The range holds both.
        is_across = np.signbit(x.low) & ~np.signbit(x.high) & (x.low < x.high) & ~x.poison
        runs = [*(np.array(zero, x.dtype).view(result.dtype) for zero in (-0.0, 0.0)), first.low, last.low]
        low = np.where(is_across, functools.reduce(np.minimum, runs), low)
        high = np.where(is_across, functools.reduce(np.maximum, runs), high)
        is_new = is_new | is_across
    return Bounded(result.value, low, high, result.left_out & ~is_new)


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
