"""Ops that change the dtype."""

import numpy as np

from cinn_like.ir import TensorType
from cinn_like.reference._arithmetic import convert
from cinn_like.reference._bounded import Bounded, exact
from cinn_like.reference._interpreter import meaning

meaning("cast")(convert)


@meaning("bitcast_convert")
def _bitcast_convert(x: Bounded, out: TensorType, **_: object) -> Bounded:
    unknown = x.in_doubt
    if x.is_float:
        # The bits of a NaN are free, and so can be the sign of a zero.
        unknown = unknown | np.isnan(x.wide) | (np.signbit(x.low) != np.signbit(x.high))
    unknown_bytes = np.repeat(unknown.reshape(-1), x.dtype.itemsize).reshape(*out.shape, out.dtype.itemsize)
    value = np.ascontiguousarray(x.value).reshape(-1).view(out.dtype).reshape(out.shape)
    return exact(value, unknown_bytes.any(-1))
