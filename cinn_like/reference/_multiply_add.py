"""A product and a sum that a backend may or may not fuse."""

import numpy as np

from cinn_like.ir.dtypes import FLOAT32, Array
from . import _arithmetic as arithmetic
from ._bounded import Bounded


def multiply_add(x: Bounded, y: Bounded, z: Bounded, chained: bool = False) -> Bounded:
    """x * y + z."""
    product = arithmetic.multiply(x, y, chained)
    if chained or x.is_integral:
        return arithmetic.add(product, z, chained)
    # A fused product keeps more bits than even the wide dtype has, which shows where the sum cancels.
    may_round = product.is_ambiguous | _is_long(x) | _is_long(y)
    lost = np.finfo(product.low.dtype).eps * (abs(product.wide) + abs(z.wide))
    return arithmetic.basic(np.add, product, z, slack=np.where(may_round, 2 * lost, 0))


def _is_long(x: Bounded) -> Array:
    return np.asarray(x.value != x.value.astype(FLOAT32))
