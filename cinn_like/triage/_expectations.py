"""The reference's ranges in each result's own dtype, as a reproducer stores them."""

import dataclasses

import numpy as np

from cinn_like.ir.dtypes import FLOAT32, SMALL_FLOATS, Array, join_parts
from cinn_like.reference import Bounded


def demands(expected: Bounded) -> dict[str, Array]:
    """`value`; `low` and `high` unless they equal it; and `left_out` if any element is."""
    arrays = dict(zip(("value", "low", "high"), (expected.value, *_narrowed(expected)), strict=True))
    arrays = {name: np.where(expected.left_out, np.zeros((), array.dtype), array) for name, array in arrays.items()}
    if len({array.tobytes() for array in arrays.values()}) == 1:
        arrays = {"value": arrays["value"]}
    return arrays | ({"left_out": np.array(expected.left_out)} if expected.left_out.any() else {})


def _narrowed(x: Bounded) -> tuple[Array, Array]:
    """The first and last number of the tensor's own dtype in each range, which admit the same results as its ends."""
    if x.is_integral:
        return x.low, x.high
    if x.is_complex:
        low, high = (join_parts(end[..., 0], end[..., 1]) for end in _narrowed(x.split))
        return low, high
    if x.dtype in SMALL_FLOATS:  # most have no infinity to step towards
        return _narrowed(dataclasses.replace(x, value=x.value.astype(FLOAT32)))
    with np.errstate(all="ignore"):
        low, high, up = x.low.astype(x.dtype), x.high.astype(x.dtype), np.array(np.inf, x.dtype)
        low = np.where(low.astype(x.low.dtype) < x.low, np.nextafter(low, up), low)
        high = np.where(high.astype(x.low.dtype) > x.high, np.nextafter(high, -up), high)
        # A range that shrinks to a single zero would demand that zero's sign, so it keeps both zeros.
        closed_in = (low == 0) & (high == 0) & (x.low < x.high)
        zero, is_nan = np.zeros((), x.dtype), np.isnan(x.value)
    return np.select([is_nan, closed_in], [x.value, -zero], low), np.select([is_nan, closed_in], [x.value, zero], high)
