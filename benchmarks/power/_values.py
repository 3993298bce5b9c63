"""Finds a special value in a traced array."""

from typing import Any

import jax.numpy as jnp
import numpy as np

from cinn_like.ir.dtypes import BOOL, FLOATS, SMALL_FLOATS, DType, is_complex, is_float, is_integral, limits_of

#: A number, or the "largest" or "lowest" of the dtype.
Special = float | str


def is_held_by(dtype: DType, value: Special) -> bool:
    if dtype == BOOL or is_complex(dtype):
        return False
    if dtype in SMALL_FLOATS and not isinstance(value, str):
        with np.errstate(all="ignore"):
            return str(float(np.float32(value).astype(dtype))) == str(float(value))
    if dtype in FLOATS or isinstance(value, str):
        return True
    return isinstance(value, int) and limits_of(dtype)[0] <= value <= limits_of(dtype)[1]


def scalar(value: Special, dtype: DType) -> Any:
    if isinstance(value, str):
        limits: Any = jnp.iinfo if is_integral(dtype) else jnp.finfo
        value = limits(dtype).max if value == "largest" else limits(dtype).min
    return jnp.asarray(value, dtype)


def is_value(x: Any, value: Special) -> Any:
    """Here NaN is NaN, and -0 is not 0."""
    wanted = scalar(value, x.dtype)
    if not is_float(x.dtype):
        return x == wanted
    if x.dtype in SMALL_FLOATS:
        x, wanted = x.astype(jnp.float32), wanted.astype(jnp.float32)
    return (x != x) if value != value else (x == wanted) & (jnp.signbit(x) == jnp.signbit(wanted))
