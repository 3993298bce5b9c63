"""Running sums and products."""

from cinn_like.ir import Variable, require
from cinn_like.ir.dtypes import INT64, DType, is_integral
from cinn_like.ops import between
from .._graph import Graph
from .._mapper import maps


def _along(g: Graph, op: str, x: Variable, axis: int | None) -> Variable:
    """Without an axis, x is flattened. A tensor of rank 0 counts as a list of one."""
    shape = (x.size,) if axis is None else x.shape
    return g.shaped(getattr(g, op)(g.shaped(x, shape or [1]), axis or 0), shape)


@maps("cumsum")
def cumsum(g: Graph, x: Variable, axis: int | None = None, dtype: DType | None = None) -> Variable:
    return _along(g, "cumsum", g.to(x, INT64 if dtype is None and x.dtype.kind in "iu" else dtype), axis)


@maps("cumprod")
def cumprod(g: Graph, x: Variable, dim: int | None = None, *, dtype: DType | None = None) -> Variable:
    require(x.rank or not dim, "dim must be 0 for a tensor of rank 0")
    if dtype is not None and dtype != x.dtype:
        g.draw(x, between(1, 2) if is_integral(x.dtype) or is_integral(dtype) else between(0.9, 1.1))
    return _along(g, "cumprod", g.to(x, dtype), dim)
