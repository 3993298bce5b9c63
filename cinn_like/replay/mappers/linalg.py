"""Factorisations and solvers, and the affine grid."""

from typing import Any, Literal

from cinn_like.ir import Variable, require
from cinn_like.ir.dtypes import INT64
from cinn_like.ops import broadcast_shape
from .._arguments import Ints
from .._graph import Graph
from .._mapper import maps


@maps("linalg.cholesky")
def cholesky(g: Graph, x: Variable, upper: bool = False) -> Variable:
    return g.cholesky(x, upper)


@maps("linalg.cond")
def cond(g: Graph, x: Variable, p: Any = None) -> Variable:
    return g.cond(x, p)


@maps("linalg.triangular_solve")
def triangular_solve(
    g: Graph, x: Variable, y: Variable, upper: bool = True, transpose: bool = False, unitriangular: bool = False
) -> Variable:
    require(min(x.rank, y.rank) >= 2, "x and y must have rank 2 or more")
    require(x.shape[-1] == x.shape[-2], "the matrices of x must be square")
    if x.shape[-1] != y.shape[-2] and 0 in (x.size, y.size):
        return g.empty(broadcast_shape(x.shape[:-2], y.shape[:-2]) + y.shape[-2:], x.dtype)
    return g.triangular_solve(x, y, True, upper, transpose, unitriangular)


@maps("linalg.lstsq")
def lstsq(
    g: Graph,
    x: Variable,
    y: Variable,
    rcond: float | None = None,
    driver: Literal[None, "gels", "gelsy", "gelsd", "gelss"] = None,
) -> list[Variable]:
    """The drivers agree on a matrix of full rank, but each leaves other results empty."""
    solution, residuals, rank, singular_values = g.lstsq(x, y, None if driver == "gels" else rcond)
    is_empty = 0 in (x.size, y.size)
    return [
        solution,
        g.empty([0], x.dtype) if driver in (None, "gelsy") else residuals,
        g.empty([0], INT64) if is_empty or driver == "gels" else rank,
        g.empty([0], x.dtype) if is_empty or driver not in ("gelsd", "gelss") else singular_values,
    ]


@maps("nn.functional.affine_grid")
def affine_grid(g: Graph, theta: Variable, out_shape: Ints, align_corners: bool = True) -> Variable:
    require(theta.rank == 3, "theta must have rank 3")
    require(len(out_shape) in (4, 5), "out_shape must have 4 or 5 entries")
    batch, rows, columns = theta.shape
    require(rows in (2, 3) and columns in (3, 4), "the matrices of theta must have 2 or 3 rows, and 3 or 4 columns")
    n = len(out_shape) - 2
    if (rows, columns) != (n, n + 1):  # Paddle reads the first entries of each matrix, whatever its shape
        require(rows * columns >= n * (n + 1), f"a grid of {n} axes needs {n * (n + 1)} entries in each matrix")
        entries = g.slice(g.reshape(theta, [batch, rows * columns]), [1], [0], [n * (n + 1)])
        theta = g.reshape(entries, [batch, n, n + 1])
    return g.affine_grid(theta, [batch, *out_shape[1:]], align_corners)
