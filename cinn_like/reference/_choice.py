"""Picks each element from one of two tensors, by a condition that may be in doubt."""

import numpy as np

from ._bounded import Bounded, moved
from ._floats import greater, lesser


def chosen(condition: Bounded, if_true: Bounded, if_false: Bounded) -> Bounded:
    """The three broadcast. A side that cannot be taken is ignored, whatever it holds."""
    picked = moved(lambda a, b: np.where(condition.value, a, b), if_true, if_false).leaving_out(condition.left_out)
    if not (either := condition.low != condition.high).any():
        return picked
    low = np.where(either, lesser(if_true.low, if_false.low), picked.low)
    high = np.where(either, greater(if_true.high, if_false.high), picked.high)
    no_range_holds_both = if_true.left_out | if_false.left_out | (np.isnan(if_true.low) != np.isnan(if_false.low))
    return Bounded(picked.value, low, high, picked.left_out | (either & no_range_holds_both))


def or_else(x: Bounded, other: Bounded) -> Bounded:
    """x, with its range extended to hold the other's. No range holds both NaN and a number."""
    left_out = x.left_out | other.left_out | (np.isnan(x.low) != np.isnan(other.low))
    return Bounded(x.value, lesser(x.low, other.low), greater(x.high, other.high), left_out)
