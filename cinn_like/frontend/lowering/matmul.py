"""Matrix products."""

import math

import jax
from jax import lax

from cinn_like.ir.dtypes import accumulator
from cinn_like.ops import Context
from ..functions import lowering
from ._conversions import broadcast, widened, wrapped


def _product(x: jax.Array, y: jax.Array, transpose_x: bool, transpose_y: bool) -> jax.Array:
    """In float32 for 16-bit floats: the reference demands that accumulator, so the module must ask for it.

    The flags choose the axes to contract, so the backend decides whether anything is transposed.
    """
    batch: tuple[int, ...] = ()
    if x.ndim > 1 and y.ndim > 2:
        batch = lax.broadcast_shapes(x.shape[:-2], y.shape[:-2])
        x, y = broadcast(x, batch + x.shape[-2:]), broadcast(y, batch + y.shape[-2:])
    x_inner = max(x.ndim - (2 if transpose_x else 1), 0)
    y_inner = max(y.ndim - (1 if transpose_y else 2), 0)
    axes = (([x_inner], [y_inner]), (range(len(batch)), range(len(batch))))
    return lax.dot_general(x, y, axes, lax.Precision.HIGHEST, accumulator(x.dtype))


def _flattened(x: jax.Array, row_axes: int) -> jax.Array:
    return lax.reshape(x, (math.prod(x.shape[:row_axes]), math.prod(x.shape[row_axes:])))


@lowering("matmul")
def _matmul(x: jax.Array, y: jax.Array, transpose_x: bool, transpose_y: bool, alpha: float) -> jax.Array:
    product = _product(x, y, transpose_x, transpose_y)
    return (product if alpha == 1 else product * wrapped(alpha, product.dtype)).astype(x.dtype)


@lowering("mul", context=True)
def _mul(
    ctx: Context, x: jax.Array, y: jax.Array, x_num_col_dims: int, y_num_col_dims: int, is_infer: bool
) -> jax.Array:
    product = _product(_flattened(x, x_num_col_dims), _flattened(y, y_num_col_dims), False, is_infer)
    return lax.reshape(product.astype(x.dtype), ctx.out.shape)


@lowering("linear")
def _linear(x: jax.Array, weight: jax.Array, bias: jax.Array | None) -> jax.Array:
    product = _product(x, weight, False, False)
    if bias is None:
        return product.astype(x.dtype)
    return lax.add(product, broadcast(widened(bias), product.shape)).astype(x.dtype)
