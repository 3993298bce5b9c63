"""Ops that put the elements along an axis in order.

NaN, of either sign, is greater than +inf, and -0 equals +0. A tensor of rank 0 has no axis to sort along.
"""

from cinn_like.ir import FusionClass, TensorType, Variable, require
from cinn_like.ir.dtypes import INT64, NUMBERS
from ._arguments import Axis, Size
from ._axes import checked_axis
from ._builder import Builder, op
from ._definition import Arguments
from ._domains import with_ties
from ._draw import Draw


def _draw_sort(d: Draw) -> Arguments:
    operand = d.tensor(min_rank=1)
    return dict(operand=operand, axis=d.axis(operand.rank))


def _draw_top_k(d: Draw) -> Arguments:
    x = d.tensor(min_rank=1)
    return dict(x=x, k=d.size(min_size=1), axis=d.axis(x.rank))


class SortOps(Builder):
    @op(FusionClass.NonFusible, dtypes=NUMBERS, draw=_draw_sort)
    def sort(self, operand: Variable, axis: Axis, is_ascend: bool) -> TensorType:
        """The values along `axis` in order, ascending if `is_ascend`. NaN is the greatest."""
        checked_axis(axis, operand.rank)
        return operand.type

    @op(FusionClass.NonFusible, dtypes=NUMBERS, draw=_draw_sort, domains={"operand": with_ties})
    def argsort(self, operand: Variable, axis: Axis, is_ascend: bool) -> TensorType:
        """The positions, as int64, of the values that `sort` gives.

        Equal values keep their order in both directions, so descending is not ascending reversed.
        """
        checked_axis(axis, operand.rank)
        return TensorType(INT64, operand.shape)

    @op(FusionClass.NonFusible, dtypes=NUMBERS, draw=_draw_top_k)
    def top_k(self, x: Variable, k: Size, axis: Axis, largest: bool) -> list[TensorType]:
        """[values, int64 positions] of the first `k` of the stable sort along `axis`, descending if `largest`.

        `k` is at least 1, and is clamped to the size of the axis. NaN is the greatest.
        """
        axis = checked_axis(axis, x.rank)
        require(k >= 1, "k must be at least 1")
        shape = (*x.shape[:axis], min(k, x.shape[axis]), *x.shape[axis + 1 :])
        return [TensorType(x.dtype, shape), TensorType(INT64, shape)]
