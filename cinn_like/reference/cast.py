"""Ops that change the dtype."""

import numpy as np

from cinn_like.ops import Context
from ._arithmetic import convert
from ._bounded import Bounded, exact
from ._interpreter import reference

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
