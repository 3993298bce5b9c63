"""Ops that put the elements along an axis in order."""

import math

import jax
from jax import lax

from cinn_like.ir import Region
from cinn_like.ir.dtypes import is_integral
from cinn_like.ops import Context
from ..functions import lowering, position_dtype
from ._stablehlo import Body, emit


def _sorted_with_positions(x: jax.Array, axis: int, ascending: bool) -> list[jax.Array]:
    pair = [x, lax.broadcasted_iota(position_dtype(), x.shape, axis)]
    if ascending:
        return list(lax.sort(pair, axis, is_stable=True))
    # Reversing before and after keeps equal values in their original order.
    return [lax.rev(a, [axis]) for a in lax.sort([lax.rev(a, [axis]) for a in pair], axis, is_stable=True)]


def _with_one_zero_and_nan(x: jax.Array) -> jax.Array:
    """`lax.top_k` goes by the bits: it puts +0 above -0, and a negative NaN last."""
    if is_integral(x.dtype):
        return x
    plus_zero = x - lax.stop_gradient(x)  # unlike a constant, it passes the gradient on
    return lax.select(lax.ne(x, x), lax.full_like(x, math.nan), lax.select(x == 0, plus_zero, x))


@lowering("sort")
def _sort(operand: jax.Array, axis: int, is_ascend: bool) -> jax.Array:
    ascending = lax.sort(operand, axis)
    return ascending if is_ascend else lax.rev(ascending, [axis % operand.ndim])


@lowering("argsort")
def _argsort(operand: jax.Array, axis: int, is_ascend: bool) -> jax.Array:
    return _sorted_with_positions(operand, axis % operand.ndim, is_ascend)[1]


@lowering("top_k")
def _top_k(x: jax.Array, k: int, axis: int, largest: bool) -> list[jax.Array]:
    k, axis = min(k, x.shape[axis]), axis % x.ndim
    if not largest:
        return [lax.slice_in_dim(a, 0, k, axis=axis) for a in _sorted_with_positions(x, axis, ascending=True)]
    values, positions = lax.top_k(_with_one_zero_and_nan(x), k, axis=axis)
    return [values, positions.astype(position_dtype())]


@lowering("sort_general", context=True)
def _sort_general(
    ctx: Context, operands: list[jax.Array], axis: int, comparator: Region, is_stable: bool
) -> list[jax.Array]:
    # StableHLO's comparator takes the two elements of each operand side by side.
    pairs = tuple(x.type for x in comparator.inputs[: len(operands)] for _ in range(2))
    body = Body(lambda *values: ctx.call(comparator, values[::2] + values[1::2]), pairs)
    return emit("sort", operands, ctx.results, body, dimension=axis % ctx.out.rank, is_stable=is_stable)
