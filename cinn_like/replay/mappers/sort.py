"""Sorting. A tensor of rank 0 counts as a list of one."""

from cinn_like.ir import Variable, require
from cinn_like.ir.dtypes import INT64
from cinn_like.ops import checked_axis
from .._graph import Graph
from .._mapper import maps


@maps("sort", synonyms=False)
def sort(g: Graph, x: Variable, axis: int = -1, descending: bool = False, stable: bool = False) -> Variable:
    return g.shaped(g.sort(g.shaped(x, x.shape or [1]), axis, not descending), x.shape)


@maps("argsort")
def argsort(g: Graph, x: Variable, axis: int = -1, descending: bool = False, stable: bool = False) -> Variable:
    return g.shaped(g.argsort(g.shaped(x, x.shape or [1]), axis, not descending), x.shape)


@maps("topk")
def topk(
    g: Graph, x: Variable, k: int, axis: int | None = None, largest: bool = True, sorted: bool = True
) -> list[Variable]:
    line = g.shaped(x, x.shape or [1])
    along = checked_axis(-1 if axis is None else axis, line.rank)
    if k > line.shape[along]:
        require(x.size == 0, f"k must be at most the size of the axis, {line.shape[along]}")
        return [g.empty([*x.shape[:along], k, *x.shape[along + 1 :]], dtype) for dtype in (x.dtype, INT64)]
    return [found if x.rank else g.reshape(found, []) for found in g.top_k(line, k, along, largest)]
