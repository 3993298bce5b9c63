"""LU factorisation with partial pivoting, as a loop of our own ops, since we have no op for it."""

import math

from cinn_like.ir import Variable
from cinn_like.ir.dtypes import INT32
from cinn_like.ops import NetBuilder


def factored(b: NetBuilder, x: Variable) -> list[Variable]:
    """As LAPACK's getrf: both factors in one matrix, and the row, counted from 1, that each step swaps with its own."""
    steps = min(x.shape[-2:])
    finite = b.select(b.is_finite(x), x, b.empty(x.shape, x.dtype))
    carry = [finite, b.fill_constant((*x.shape[:-2], steps), 0, dtype=INT32), b.fill_constant([], 0, dtype=INT32)]
    return b.while_loop(carry, lambda b, _, __, k: b.less_than(k, b.fill_constant([], steps, dtype=INT32)), _step)[:2]


def _step(b: NetBuilder, a: Variable, pivots: Variable, k: Variable) -> list[Variable]:
    zero, one = (b.fill_constant([], number, dtype=INT32) for number in (0, 1))
    rows, columns = b.iota(a.shape, -2, INT32), b.iota(a.shape, -1, INT32)

    def kth(x: Variable, axis: int) -> Variable:
        """Row or column k, in place of every row or column."""
        starts = [k if other == a.rank + axis else zero for other in range(a.rank)]
        sizes = [1 if other == a.rank + axis else size for other, size in enumerate(a.shape)]
        return b.broadcast_to(b.dynamic_slice(x, starts, sizes), a.shape)

    lowest = b.fill_constant(a.shape, -math.inf, dtype=a.dtype)
    sizes = b.select(b.greater_equal(rows, k), b.abs(kth(a, -1)), lowest)
    chosen = b.cast(b.argmax(sizes, -2, keep_dim=True), INT32)
    is_chosen = b.equal(rows, chosen)
    pivot_row = b.broadcast_to(b.reduce_max(b.select(is_chosen, a, lowest), [-2], keepdim=True), a.shape)
    a = b.select(b.equal(rows, k), pivot_row, b.select(is_chosen, kth(a, -2), a))

    pivot = kth(pivot_row, -1)
    factors = b.select(b.logical_not(pivot), b.empty(a.shape, a.dtype), b.divide(kth(a, -1), pivot))
    below = b.select(b.equal(columns, k), factors, b.subtract(a, b.multiply(factors, pivot_row)))
    a = b.select(b.logical_and(b.greater_than(rows, k), b.greater_equal(columns, k)), below, a)

    swapped = b.add(b.reshape(b.slice(chosen, [-1], [0], [1]), (*a.shape[:-2], 1)), one)
    return [a, b.dynamic_update_slice(pivots, swapped, [*[zero] * (a.rank - 2), k]), b.add(k, one)]
