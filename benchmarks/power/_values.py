"""Finds a special value in a traced array."""

from typing import Any

import jax.numpy as jnp
import numpy as np

from cinn_like.ir.dtypes import BOOL, FLOATS, DType

#: A number, or the "largest" or "lowest" of the dtype.
Special = float | str


def is_held_by(dtype: DType, value: Special) -> bool:
    if dtype == BOOL:
        return False
    if dtype in FLOATS or isinstance(value, str):
        return True
    return isinstance(value, int) and np.iinfo(dtype).min <= value <= np.iinfo(dtype).max


def scalar(value: Special, dtype: DType) -> Any:
    if isinstance(value, str):
        limits: Any = jnp.finfo if dtype in FLOATS else jnp.iinfo
        value = limits(dtype).max if value == "largest" else limits(dtype).min
    return jnp.asarray(value, dtype)


def is_value(x: Any, value: Special) -> Any:
    """Here NaN is NaN, and -0 is not 0."""
    wanted = scalar(value, x.dtype)
    if x.dtype not in FLOATS:
        return x == wanted
    return (x != x) if value != value else (x == wanted) & (jnp.signbit(x) == jnp.signbit(wanted))
