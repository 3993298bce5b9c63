"""Reductions, and the statistics that are made of them."""

import math

from cinn_like.ir import Variable, require
from cinn_like.ir.dtypes import BOOL, INDICES, INT32, INT64, DType, is_float, is_integral
from cinn_like.ops import between, checked_axes, checked_axis
from .._arguments import Ints
from .._graph import Graph
from .._mapper import maps
from ._promotion import floating, require_real


def _axes(x: Variable, axis: list[int] | None) -> list[int]:
    """All of them if none is named. A tensor of rank 0 takes 0 and -1."""
    named = checked_axes(axis or [], max(x.rank, 1))
    return list(named if named and x.rank else range(x.rank))


def _count(x: Variable, axes: list[int]) -> int:
    return math.prod(x.shape[a] for a in axes)


def _reduced(x: Variable, axes: list[int], keepdim: bool) -> list[int]:
    return [1 if a in axes else n for a, n in enumerate(x.shape) if keepdim or a not in axes]


@maps("sum")
def sum_(
    g: Graph, x: Variable, axis: Ints | None = None, dtype: DType | bool | None = None, keepdim: bool = False
) -> Variable:
    if isinstance(dtype, bool):  # Torch's order
        return sum_(g, x, axis, keepdim=dtype)
    if dtype is None:
        dtype = INT64 if x.dtype in (BOOL, INT32) else x.dtype
    elif x.size == 0 and dtype != INT64:  # Paddle forgets to convert
        dtype = x.dtype
    if dtype == BOOL:
        return g.reduce_any(g.logical(x), _axes(x, axis), keepdim)
    return g.reduce_sum(x if (x.dtype, dtype) == (BOOL, INT64) else g.to(x, dtype), _axes(x, axis), keepdim)


@maps("prod")
def prod(
    g: Graph, x: Variable, axis: Ints | None = None, keepdim: bool = False, dtype: DType | None = None
) -> Variable:
    if dtype is not None and dtype != x.dtype:
        g.draw(x, between(0.9, 1.1) if is_float(x.dtype) and is_float(dtype) else between(1, 2))
    return g.reduce_prod(g.to(x, dtype), _axes(x, axis), keepdim)


def _truth(name: str) -> None:
    @maps(name)
    def mapper(g: Graph, x: Variable, axis: Ints | None = None, keepdim: bool = False) -> Variable:
        result: Variable = getattr(g, f"reduce_{name}")(g.logical(x), _axes(x, axis), keepdim)
        return result


def _extreme(name: str) -> None:
    @maps(name, synonyms=False)
    def strict(g: Graph, x: Variable, axis: Ints | None = None, keepdim: bool = False) -> Variable:
        result: Variable = getattr(g, f"reduce_{name}")(x, _axes(x, axis), keepdim)
        return result

    @maps(f"a{name}")
    def lenient(g: Graph, x: Variable, axis: Ints | None = None, keepdim: bool = False) -> Variable:
        """Over no elements, this and `position` leave the result uninitialised."""
        axes = _axes(x, axis)
        return strict(g, x, axes, keepdim) if _count(x, axes) else g.empty(_reduced(x, axes, keepdim), x.dtype)

    @maps(f"arg{name}")
    def position(
        g: Graph, x: Variable, axis: int | None = None, keepdim: bool = False, dtype: DType = INT64
    ) -> Variable:
        require(dtype in INDICES, "dtype must be int32 or int64")
        line = g.shaped(x, [x.size]) if axis is None or x.rank == 0 else x
        along = checked_axis(axis or 0, line.rank)
        if line.shape[along]:
            found = g.to(getattr(g, f"arg{name}")(line, along, keepdim), dtype)
        else:
            found = g.empty(_reduced(line, [along], keepdim), dtype)
        return g.shaped(found, [1] * x.rank) if axis is None and keepdim else found


_truth("all")
_truth("any")
_extreme("max")
_extreme("min")


@maps("mean")
def mean(
    g: Graph, x: Variable, axis: Ints | None = None, keepdim: bool = False, *, dtype: DType | None = None
) -> Variable:
    x, axes = g.to(x, dtype), _axes(x, axis)
    if x.dtype == BOOL:
        return g.reduce_any(x, axes, keepdim)
    if is_integral(x.dtype):
        g.draw(x, between(-999, 999))
    total = g.reduce_sum(g.widened(x), axes, keepdim)
    count = max(_count(x, axes), 1) if is_integral(x.dtype) else _count(x, axes)
    # By parts, since a complex quotient by 0 is unspecified and the mean of nothing is NaN.
    return g.to(g.by_parts(lambda part: g.divide(part, g.like(part, count)), total), x.dtype)


@maps("var")
def var(
    g: Graph,
    x: Variable,
    axis: Ints | None = None,
    unbiased: bool | None = None,
    keepdim: bool = False,
    *,
    correction: float = 1,
) -> Variable:
    require_real(x.dtype)
    require(unbiased is None or correction == 1, "unbiased and correction cannot both be given")
    g.draw(x, between(-9, 9))
    wide, axes = g.widened(x), _axes(x, axis)
    freedom = max(_count(x, axes) - (correction if unbiased is None else unbiased), 0)
    if _count(x, axes) == 1 and not freedom:  # 0 / 0, which the reference cannot tell from a rounding error / 0
        return g.filled(_reduced(x, axes, keepdim), math.nan, x.dtype)
    deviation = g.subtract(wide, mean(g, wide, axes, keepdim=True))
    squares = g.to(g.reduce_sum(g.multiply(deviation, deviation), axes, keepdim), floating(wide.dtype))
    return g.to(g.divide(squares, g.like(squares, freedom)), x.dtype)


@maps("std")
def std(g: Graph, x: Variable, axis: Ints | None = None, unbiased: bool = True, keepdim: bool = False) -> Variable:
    return g.sqrt(g.to(var(g, x, axis, unbiased, keepdim), floating(x.dtype)))


@maps("logsumexp")
def logsumexp(g: Graph, x: Variable, axis: Ints | None = None, keepdim: bool = False) -> Variable:
    require(x.rank <= 4, "the rank must be at most 4")
    wide, axes = g.widened(g.to(x, floating(x.dtype))), _axes(x, axis)
    if not _count(x, axes):
        return g.filled(_reduced(x, axes, keepdim), -math.inf, floating(x.dtype))
    peak = g.reduce_max(wide, axes, keepdim=True)
    result = g.add(g.log(g.reduce_sum(g.exp(g.subtract(wide, peak)), axes, keepdim=True)), peak)
    return g.to(result if keepdim or not axes else g.squeeze(result, axes), floating(x.dtype))
