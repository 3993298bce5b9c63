"""Factorisations and solvers. The last two axes hold a matrix, and those before them are a batch.

How far a result may be off follows from the condition of the matrix that was fed. The results of one that is
singular, or too near to that for its dtype, are left out.
"""

import functools
import math
from typing import Literal, TypeAlias

import numpy as np

from cinn_like.ir import FusionClass, Node, Shape, TensorType, Variable, require
from cinn_like.ir.dtypes import INT32, WIDE_FLOATS, Array, DType, finfo
from ._axes import broadcast_shape
from ._builder import Builder, op
from ._definition import Arguments, Domains
from ._domains import Domain, ordinary, signs, terms
from ._draw import Draw

#: The values of `p` that compare singular values, and so need no inverse.
SPECTRAL = (None, 2, -2)

Norm: TypeAlias = Literal[None, 2, -2, "fro", "nuc", 1, -1, math.inf, -math.inf]  # type: ignore[valid-type]

_linalg = functools.partial(op, FusionClass.NonFusible, dtypes=WIDE_FLOATS)


def relative_cutoff(rcond: float | None, shape: Shape, dtype: DType) -> float:
    """What `rcond` of `lstsq` stands for."""
    eps = float(finfo(dtype).eps)
    if rcond is None:
        return max(shape[-2:]) * eps
    return eps if rcond < 0 else float(min(rcond, 1))


def _require_matrix(x: Variable, name: str) -> None:
    require(x.rank >= 2, f"{name} must have rank 2 or more")


def _require_square(x: Variable, name: str) -> None:
    _require_matrix(x, name)
    require(x.shape[-1] == x.shape[-2], f"the matrices of {name} must be square")


def _orthonormal_columns(rng: np.random.Generator, shape: Shape) -> Array:
    q, r = np.linalg.qr(rng.standard_normal(shape))
    return np.asarray(q * np.sign(np.linalg.diagonal(r))[..., None, :])


def _spectra(rng: np.random.Generator, batch: Shape, count: int, condition: float) -> Array:
    """Falling singular values, as a row for each matrix. Each has its own scale, and half to all of `condition`."""
    spread = condition * rng.uniform(0.5, 1, (*batch, 1, 1))
    return np.asarray(np.exp2(rng.uniform(0, 3, spread.shape)) * spread ** -np.linspace(0, 1, count))


def conditioned(condition: float, rank: int | None = None) -> Domain:
    """Dense matrices whose singular values lie within a factor `condition`, except that those past `rank` are 0."""

    def draw(rng: np.random.Generator, x: TensorType) -> Array:
        batch, count = x.shape[:-2], min(x.shape[-2:]) if rank is None else rank
        left, right = (_orthonormal_columns(rng, (*batch, size, count)) for size in x.shape[-2:])
        return np.asarray(left * _spectra(rng, batch, count, condition) @ right.mT, x.dtype)

    return draw


def positive_definite(condition: float, upper: bool = False) -> Domain:
    """One triangle of matrices whose eigenvalues lie within a factor `condition`. The other holds garbage."""

    def draw(rng: np.random.Generator, x: TensorType) -> Array:
        basis, n = _orthonormal_columns(rng, x.shape), x.shape[-1]
        lower = np.where(np.tri(n), basis * _spectra(rng, x.shape[:-2], n, condition) @ basis.mT, ordinary(rng, x))
        return np.ascontiguousarray(lower.mT if upper else lower, x.dtype)

    return draw


def _triangular_system(node: Node) -> Domains:
    def dominated_by_diagonal(rng: np.random.Generator, x: TensorType) -> Array:
        """So the condition does not grow with the size. What must not be read holds garbage."""
        n = x.shape[-1]
        diagonal = signs(rng, x) * rng.uniform(1, 3, x.shape)
        lower = np.where(np.tri(n, k=-1), terms(rng, x) / np.maximum(np.arange(n), 1)[:, None], ordinary(rng, x))
        lower = np.where(np.eye(n), diagonal, lower)
        return np.ascontiguousarray(lower.mT if node.attrs["upper"] else lower, x.dtype)

    return {"input1": dominated_by_diagonal, "input2": terms}


def _draw_matrix(d: Draw) -> Arguments:
    """An offered shape must not be changed, so a minimum size is what makes square matrices likely."""
    return dict(x=d.tensor(min_rank=2, min_size=d.choice((0, 0, 2, 3, 5, 8))))


def _draw_triangular_solve(d: Draw) -> Arguments:
    a, left_side = _draw_matrix(d)["x"], d.flip()
    batch = d.broadcastable((d.size(), *(d.size() if size == 1 else size for size in a.shape[:-2])))
    matrix = (*a.shape[-1:], d.size())
    return dict(input1=a, input2=d.shaped(batch + (matrix if left_side else matrix[::-1])), left_side=left_side)


def _draw_lstsq(d: Draw) -> Arguments:
    x = d.tensor(min_rank=2)
    return dict(x=x, y=d.shaped((*x.shape[:-1], d.size())), rcond=d.choice((None, None, 0.0, -1.0, 1e-3, 0.7)))


class LinalgOps(Builder):
    @_linalg(draw=_draw_matrix, domains=lambda node: {"x": positive_definite(4, node.attrs["upper"])}, sums=True)
    def cholesky(self, x: Variable, upper: bool = False) -> TensorType:
        """Lower triangular L with x = L @ L.T or, if `upper`, U with x = U.T @ U. The other triangle is zero.

        Only that same triangle of x is read. The result of a matrix that is not positive definite holds NaN.
        """
        _require_square(x, "x")
        return x.type

    @_linalg(draw=_draw_triangular_solve, domains=_triangular_system, sums=True)
    def triangular_solve(
        self,
        input1: Variable,
        input2: Variable,
        left_side: bool = True,
        upper: bool = False,
        transpose_a: bool = False,
        unit_diagonal: bool = False,
    ) -> TensorType:
        """X with A @ X = `input2`, or with X @ A = `input2` if not `left_side`. Batch axes broadcast.

        A is the lower or `upper` triangle of `input1`, which is transposed afterwards if `transpose_a`.
        `unit_diagonal` takes its diagonal as ones. A singular A gives inf or NaN.
        """
        _require_square(input1, "input1")
        _require_matrix(input2, "input2")
        n, axis, lines = input1.shape[-1], *((-2, "rows") if left_side else (-1, "columns"))
        require(input2.shape[axis] == n, f"input2 must have as many {lines} as input1, {n}")
        return TensorType(input1.dtype, broadcast_shape(input1.shape[:-2], input2.shape[:-2]) + input2.shape[-2:])

    @_linalg(draw=_draw_matrix, domains={"x": conditioned(4)})
    def cond(self, x: Variable, p: Norm = None) -> TensorType:
        """The condition number of each matrix: 0 for an empty one, and inf, NaN or huge for a singular one.

        `p` of None or 2 gives the largest singular value over the smallest, and -2 the inverse of that.
        "fro", "nuc", 1, -1, inf and -inf give norm(x) * norm(inverse of x) in that matrix norm, for square x only.
        """
        (_require_matrix if p in SPECTRAL else _require_square)(x, "x")
        return TensorType(x.dtype, x.shape[:-2])

    @_linalg(draw=_draw_lstsq, domains={"x": conditioned(4), "y": terms})
    def lstsq(self, x: Variable, y: Variable, rcond: float | None = None) -> list[TensorType]:
        """[solution, residuals, rank, singular_values] of least squares, for x (..., m, n) and y (..., m, k).

        Singular values up to `rcond` times the largest count as zero. None means max(m, n) * eps, and a negative
        number eps. `solution` (..., n, k) is the minimiser of least norm. `residuals` (..., k) is each column's
        squared error if m > n, whatever the rank, and has shape (0,) otherwise. `rank` is int32.
        `singular_values` (..., min(m, n)) descend.
        """
        _require_matrix(x, "x")
        _require_matrix(y, "y")
        require(x.shape[:-1] == y.shape[:-1], "x and y must have the same batch axes and number of rows")
        require(rcond == rcond, "rcond must not be NaN")
        batch, (m, n), k = x.shape[:-2], x.shape[-2:], y.shape[-1]
        return [
            TensorType(x.dtype, (*batch, n, k)),
            TensorType(x.dtype, (*batch, k) if m > n else (0,)),
            TensorType(INT32, batch),
            TensorType(x.dtype, (*batch, min(m, n))),
        ]
