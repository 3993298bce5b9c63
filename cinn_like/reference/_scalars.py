"""Numbers that are given as attributes, converted to a dtype as `cast` would."""

import numpy as np

from cinn_like.ir.dtypes import Array, DType
from cinn_like.ops import Number, literal
from ._arithmetic import convert
from ._bounded import Bounded, exact
from ._floats import round_to


def scalar(value: Number, dtype: DType) -> Bounded:
    return stored(literal(value), dtype)


def stored(literals: Array, dtype: DType) -> Bounded:
    """A constant is stored in its dtype, so unlike the result of a `cast` it has no excess precision."""
    x = convert(exact(literals), dtype)
    if x.is_exact or x.is_complex:
        return x
    low, high = (round_to(end, dtype).astype(end.dtype) for end in (x.low, x.high))
    if np.array_equal(low, high, equal_nan=True):
        return exact(x.value, x.left_out)
    return Bounded(x.value, low, high, x.left_out)
