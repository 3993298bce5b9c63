"""Ops that combine the elements along some axes.

For `reduce_*`, an empty `axis` means every axis, and `keepdim` leaves the reduced axes at size 1.
The keywords `dim` and `keep_dim` mean the same as those two.
"""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, Literal

from cinn_like.ir import FusionClass, Node, TensorType, Variable, require
from cinn_like.ir.dtypes import ALL, BOOL, COMPLEX, FLOATS, INT64, NUMBERS, DType, DTypes
from ._arguments import Axes, Axis
from ._axes import checked_axes, checked_axis
from ._builder import Builder, RuleToMethod, op
from ._definition import Arguments, OnGpu
from ._domains import Domain, factors, ordinary, terms, with_zeros
from ._draw import Draw, draw_axis
from .binary import broadcast_type, draw_pair


def reduced_axes(axis: Sequence[int], rank: int) -> tuple[int, ...]:
    return checked_axes(axis, rank) or tuple(range(rank))


def _reduced(x: Variable, axis: Sequence[int], keepdim: bool, dtype: DType) -> TensorType:
    axes = reduced_axes(axis, x.rank)
    shape = (1 if a in axes else size for a, size in enumerate(x.shape) if keepdim or a not in axes)
    return TensorType(dtype, tuple(shape))


def _extreme(x: Variable, axis: Sequence[int], keepdim: bool, dtype: DType) -> TensorType:
    require(all(x.shape[a] for a in reduced_axes(axis, x.rank)), "cannot reduce an axis of size 0")
    return _reduced(x, axis, keepdim, dtype)


def _draw_axes(d: Draw) -> Arguments:
    x = d.tensor()
    return dict(x=x, axis=d.axes(x.rank))


def _draw_softmax(d: Draw) -> Arguments:
    x = d.tensor(min_rank=1)
    return dict(x=x, axes=d.axes(x.rank, at_least=1))


def _draw_add_grad(d: Draw) -> Arguments:
    pair = draw_pair(d)
    return dict(pair, dout=d.shaped(broadcast_type(**pair).shape))


def _reduction(dtypes: DTypes, domain: Callable[[int], Domain], **traits: Any) -> RuleToMethod:
    """`domain` is given the number of elements that make one result."""

    def domains(node: Node) -> dict[str, Domain]:
        shape = node.inputs[0].shape
        count = math.prod(shape[a] for a in reduced_axes(node.attrs["axis"], len(shape)))
        return {"x": domain(max(count, 1))}

    synonyms = {"dim": "axis", "keep_dim": "keepdim"}
    return op(FusionClass.Reduction, dtypes=dtypes, draw=_draw_axes, domains=domains, synonyms=synonyms, **traits)


def _even_odds(count: int) -> float:
    """How likely each of `count` events must be for none to happen half the time."""
    return float(1 - 0.5 ** (1 / count))


_arg_reduction = functools.partial(op, FusionClass.Reduction, gives_positions=True, on_gpu=OnGpu.ARG_REDUCTION)
_several_reductions = functools.partial(op, FusionClass.Reduction, on_gpu=OnGpu.SEVERAL_REDUCTIONS)


class ReduceOps(Builder):
    @_reduction(ALL + COMPLEX, lambda _: terms, is_plain=True, sums=True)
    def reduce_sum(self, x: Variable, axis: Axes = (), keepdim: bool = False) -> TensorType:
        """Sum along `axis`; 0 over nothing. Integers keep their dtype and wrap, and bool counts into int64."""
        return _reduced(x, axis, keepdim, INT64 if x.dtype == BOOL else x.dtype)

    @_reduction(NUMBERS, factors, regroups=True)
    def reduce_prod(self, x: Variable, axis: Axes = (), keepdim: bool = False) -> TensorType:
        """Product along `axis`; 1 over nothing."""
        return _reduced(x, axis, keepdim, x.dtype)

    @_reduction(NUMBERS, lambda _: ordinary, is_plain=True, never_rounds=True)
    def reduce_max(self, x: Variable, axis: Axes = (), keepdim: bool = False) -> TensorType:
        """Largest value along `axis`, which must not be of size 0. NaN wins."""
        return _extreme(x, axis, keepdim, x.dtype)

    @_reduction(NUMBERS, lambda _: ordinary, never_rounds=True)
    def reduce_min(self, x: Variable, axis: Axes = (), keepdim: bool = False) -> TensorType:
        """Smallest value along `axis`, which must not be of size 0. NaN wins."""
        return _extreme(x, axis, keepdim, x.dtype)

    @_reduction(ALL, lambda count: with_zeros(_even_odds(count)))
    def reduce_all(self, x: Variable, axis: Axes = (), keepdim: bool = False) -> TensorType:
        """Whether every element along `axis` is non-zero; True over nothing."""
        return _reduced(x, axis, keepdim, BOOL)

    @_reduction(ALL, lambda count: with_zeros(1 - _even_odds(count)))
    def reduce_any(self, x: Variable, axis: Axes = (), keepdim: bool = False) -> TensorType:
        """Whether some element along `axis` is non-zero; False over nothing."""
        return _reduced(x, axis, keepdim, BOOL)

    @_arg_reduction(dtypes=NUMBERS, draw=draw_axis, is_plain=True)
    def argmax(self, x: Variable, axis: Axis, keep_dim: bool = False) -> TensorType:
        """Position, as int64, of the first largest value along `axis`. The first NaN wins."""
        return _extreme(x, [axis], keep_dim, INT64)

    @_arg_reduction(dtypes=NUMBERS, draw=draw_axis)
    def argmin(self, x: Variable, axis: Axis, keep_dim: bool = False) -> TensorType:
        """Position, as int64, of the first smallest value along `axis`. The first NaN wins."""
        return _extreme(x, [axis], keep_dim, INT64)

    @_several_reductions(dtypes=FLOATS, draw=_draw_softmax, sums=True)
    def softmax(
        self,
        x: Variable,
        axes: Axes = (-1,),
        mode: Literal["fast", "accurate"] = "fast",
        data_format: Literal["AnyLayout", "NCHW", "NHWC"] = "AnyLayout",
    ) -> TensorType:
        """exp(x - max) over its sum, taken jointly over `axes`. `mode` and `data_format` have no effect."""
        require(checked_axes(axes, x.rank, "axes"), "axes must not be empty")
        return x.type

    @_several_reductions(dtypes=FLOATS, draw=draw_axis, sums=True)
    def norm(self, x: Variable, axis: Axis = -1, epsilon: float = 1e-10) -> TensorType:
        """L2 normalisation: x / sqrt(sum of x * x along `axis` + epsilon)."""
        checked_axis(axis, x.rank)
        return x.type

    @_several_reductions(dtypes=NUMBERS, draw=_draw_add_grad, domains={"dout": terms})
    def elementwise_add_grad(self, dout: Variable, x: Variable, y: Variable, axis: Axis = -1) -> list[TensorType]:
        """[dx, dy] of `add(x, y, axis)`: `dout` summed over the axes along which each was broadcast."""
        added = broadcast_type(x, y, axis)
        require(dout.shape == added.shape, f"dout must have the shape of x + y, {list(added.shape)}")
        return [x.type, y.type]
