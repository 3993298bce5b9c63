"""Ops that put the elements along an axis in order.

Except in `sort_general`, NaN of either sign is greater than +inf, and -0 equals +0.
A tensor of rank 0 has no axis to sort along.
"""

from collections.abc import Sequence
from typing import Any

from cinn_like.ir import FusionClass, TensorType, Variable, require
from cinn_like.ir.dtypes import BOOL, INT64, NUMBERS
from ._arguments import Axis, Pairwise, Size
from ._axes import checked_axis
from ._builder import Builder, op
from ._definition import Arguments
from ._domains import with_ties
from ._draw import Draw
from ._reducers import require_one_shape, require_pointwise, variadic


def _draw_sort(d: Draw) -> Arguments:
    operand = d.tensor(min_rank=1)
    return dict(operand=operand, axis=d.axis(operand.rank))


def _draw_top_k(d: Draw) -> Arguments:
    x = d.tensor(min_rank=1)
    return dict(x=x, k=d.size(min_size=1), axis=d.axis(x.rank))


def _draw_sort_general(d: Draw) -> Arguments:
    x, first, second = d.tensor(min_rank=1), *(d.choice(("less_than", "greater_than")) for _ in range(2))
    operands = [x, *(TensorType(d.index_dtype(), x.shape) for _ in range(d.integer(0, 2)))]

    def by_two_keys(b: Any, *inputs: Variable) -> Any:
        (key, next_key), (other, next_other) = inputs[:2], inputs[len(operands) :][:2]
        breaks_tie = b.logical_and(b.equal(key, other), getattr(b, second)(next_key, next_other))
        return b.logical_or(getattr(b, first)(key, other), breaks_tie)

    comparator = by_two_keys if len(operands) > 1 and d.flip() else first
    is_stable = len(operands) > 1 + callable(comparator) or d.flip()
    return dict(operands=operands, axis=d.axis(x.rank), comparator=comparator, is_stable=is_stable)


class SortOps(Builder):
    @op(FusionClass.NonFusible, dtypes=NUMBERS, draw=_draw_sort)
    def sort(self, operand: Variable, axis: Axis, is_ascend: bool) -> TensorType:
        """The values along `axis` in order, ascending if `is_ascend`. NaN is the greatest."""
        checked_axis(axis, operand.rank)
        return operand.type

    @op(FusionClass.NonFusible, dtypes=NUMBERS, draw=_draw_sort, domains={"operand": with_ties}, gives_positions=True)
    def argsort(self, operand: Variable, axis: Axis, is_ascend: bool) -> TensorType:
        """The positions, as int64, of the values that `sort` gives.

        Equal values keep their order in both directions, so descending is not ascending reversed.
        """
        checked_axis(axis, operand.rank)
        return TensorType(INT64, operand.shape)

    @op(FusionClass.NonFusible, dtypes=NUMBERS, draw=_draw_top_k, gives_positions=True)
    def top_k(self, x: Variable, k: Size, axis: Axis, largest: bool) -> list[TensorType]:
        """[values, int64 positions] of the first `k` of the stable sort along `axis`, descending if `largest`.

        `k` is at least 1, and is clamped to the size of the axis. NaN is the greatest.
        """
        axis = checked_axis(axis, x.rank)
        require(k >= 1, "k must be at least 1")
        shape = (*x.shape[:axis], min(k, x.shape[axis]), *x.shape[axis + 1 :])
        return [TensorType(x.dtype, shape), TensorType(INT64, shape)]

    @variadic(
        FusionClass.NonFusible, "comparator", "operands", draw=_draw_sort_general, domains={"operands": with_ties}
    )
    def sort_general(
        self, operands: Sequence[Variable], axis: Axis, comparator: Pairwise, is_stable: bool = True
    ) -> list[TensorType]:
        """StableHLO's sort: one or more tensors of one shape and any dtypes, all permuted alike along `axis`.

        The [region](#control-ops) `comparator` takes an element of each operand and then another of each, and says
        whether the first come before the second. The name of a comparison compares the first operand. It must be a
        strict weak order, so a lane in which it reads a NaN is unspecified. So are ties, unless `is_stable`.
        """
        require_one_shape("operands", operands)
        checked_axis(axis, operands[0].rank)
        require_pointwise("comparator", comparator, [BOOL])
        return [x.type for x in operands]
