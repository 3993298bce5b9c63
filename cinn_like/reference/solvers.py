"""The solvers whose errors are sampled: what each computes, and how far a backend's rounding moves its operands."""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy

from cinn_like.ir.dtypes import FLOAT64, INT32, Array, DType
from cinn_like.ops import Context
from cinn_like.profiles import Promise
from ._accuracy import is_promised
from ._backward import SOLVERS, Problem, Reach, Solution, Solver
from ._bounded import Bounded, exact
from ._interpreter import reference
from ._matrices import MATRIX, adjoint, for_each, is_moderate, length, reflected, reflectors


def _lapack(name: str, like: Array) -> Any:
    return scipy.linalg.get_lapack_funcs(name, dtype=like.dtype)


def _log_det(divisors: Array, matrix: Array, dtype: DType) -> Array:
    is_usable = is_moderate(abs(divisors), dtype).all(-1) & np.isfinite(matrix).all(MATRIX)
    return np.where(is_usable, np.log(abs(divisors)).sum(-1), np.nan)


def _norm_of_terms(a: Array, b: Array) -> Array:
    """For each element of a @ b, the Euclidean norm of its terms."""
    a, b = abs(a), abs(b)
    rows, columns = a.max(-1, keepdims=True), b.max(-2, keepdims=True)
    squares = np.square(a / np.where(rows > 0, rows, 1)) @ np.square(b / np.where(columns > 0, columns, 1))
    return np.asarray(rows * np.sqrt(squares + np.finfo(FLOAT64).tiny) * columns)


def _roundings(count: Array) -> Array:
    """The reach of a sum of so many terms, in eps times their norm. Each partial sum is rounded, and errors cancel."""
    return np.asarray(1 + np.sqrt(count) / 2)


def _reach_of_elimination(a: Array, lower: Array, upper: Array) -> Array:
    """Each element of a = lower @ upper loses a term for each earlier step. One that loses none is not rounded."""
    count = (np.tril(lower, -1) != 0).astype(np.float32) @ (np.triu(upper, 1) != 0).astype(np.float32)
    return np.asarray((count > 0) * _roundings(count) * np.hypot(abs(a), _norm_of_terms(lower, upper)))


def _lu(a: Array, dtype: DType) -> Solution:
    """As getrf: both factors in one matrix, and the row, counted from 1, that each step swaps with its own."""
    getrf = _lapack("getrf", a)
    factors, pivots = for_each(lambda matrix: getrf(matrix)[:2], a)
    diagonal = np.linalg.diagonal(factors)
    candidates = np.tril(factors[..., : diagonal.shape[-1]], -1)
    if np.iscomplexobj(a):  # BLAS compares complex numbers by the sum of their parts' magnitudes
        candidates = _taxicab(candidates * diagonal[..., None, :]) / _taxicab(diagonal[..., None, :])
    return Solution(factors, _log_det(diagonal, factors, dtype), (pivots + 1).astype(INT32), 1 - abs(candidates))


def _taxicab(z: Array) -> Array:
    return np.asarray(abs(z.real) + abs(z.imag))


def _reach_of_lu(solution: Solution, a: Array) -> Reach:
    factors, steps = solution.matrix, min(a.shape[-2:])
    assert solution.pivots is not None
    rows = _permutation(solution.pivots - 1, a.shape[-2])[..., None]
    lower, upper = reflectors(factors, steps), np.triu(factors[..., :steps, :])
    reach = _reach_of_elimination(np.take_along_axis(a, rows, -2), lower, upper)
    return Reach([np.take_along_axis(reach, rows.argsort(-2), -2)], abs(factors))


def _permutation(pivots: Array, size: int) -> Array:
    """Starts from 0, 1, 2 and so on, and swaps each position in turn with the one that its pivot names."""
    flat = pivots.reshape(-1, pivots.shape[-1])
    order, batch = np.tile(np.arange(size, dtype=INT32), (len(flat), 1)), np.arange(len(flat))
    for step, rows in enumerate(flat.T):
        order[batch, step], order[batch, rows] = order[batch, rows], order[batch, step]
    return order.reshape(*pivots.shape[:-1], size)


@reference("pivots_to_permutation", context=True)
def _pivots_to_permutation(ctx: Context, operands: list[Bounded]) -> Bounded:
    (pivots,), size = operands, ctx.out.shape[-1]
    unknown = pivots.is_ambiguous | (pivots.value < 0) | (pivots.value >= size)
    return exact(_permutation(pivots.value.clip(0, size - 1), size), unknown.any(-1, keepdims=True))


def _cholesky(a: Array, dtype: DType, upper: bool) -> Solution:
    potrf = _lapack("potrf", a)
    factor, info = for_each(lambda matrix: potrf(matrix, lower=not upper), a)
    divisors = np.where(info[..., None] == 0, np.linalg.diagonal(factor) ** 2, np.nan)
    return Solution(factor, _log_det(divisors, factor, dtype))


def _reach_of_cholesky(solution: Solution, a: Array, upper: bool) -> Reach:
    lower = adjoint(solution.matrix) if upper else solution.matrix
    # The elements of the first column count too: the error of a square root is shared by all that is divided by it.
    reach = np.maximum(_reach_of_elimination(a, lower, adjoint(lower)), abs(a))
    return Reach([reach], abs(solution.matrix))


def _system(
    a: Array, left_side: bool, upper: bool, transpose_a: bool, unit_diagonal: bool
) -> tuple[Array, bool, Callable[[Array], Array]]:
    """T, whether it is upper triangular, and what brings the other operand and the result to the form T X = B."""
    triangle = np.triu(a, int(unit_diagonal)) if upper else np.tril(a, -int(unit_diagonal))
    if unit_diagonal:
        triangle = triangle + np.eye(a.shape[-1])
    if transpose_a == left_side:
        triangle, upper = triangle.mT, not upper
    return triangle, upper, (lambda b: b) if left_side else np.matrix_transpose


def _substituted(triangle: Array, b: Array, upper: bool) -> Array:
    trtrs = _lapack("trtrs", b)
    return for_each(lambda *pair: trtrs(*pair, lower=not upper)[:1], triangle, b)[0]


def _triangular_solve(a: Array, b: Array, dtype: DType, **flags: bool) -> Solution:
    triangle, upper, oriented = _system(a, **flags)
    log_det = _log_det(np.linalg.diagonal(triangle), triangle, dtype)
    if flags["unit_diagonal"] and not is_promised(Promise.UNIT_DIAGONAL):
        log_det = np.where((np.linalg.diagonal(a) == 1).all(-1), log_det, np.nan)
    return Solution(oriented(_substituted(triangle, oriented(b), upper)), log_det)


def _reach_of_triangular_solve(solution: Solution, a: Array, b: Array, **flags: bool) -> Reach:
    """A backend may substitute, or invert blocks and multiply by them. Then errors follow the terms of that product."""
    triangle, upper, oriented = _system(a, **flags)
    inverse = _substituted(triangle, np.eye(a.shape[-1], dtype=a.dtype), upper)
    x = abs(oriented(solution.matrix))
    size = np.hypot(x, _norm_of_terms(inverse, oriented(b)))
    in_triangle, in_inverse = (_roundings((each != 0).sum(-1, keepdims=True)) for each in (triangle, inverse))
    of_result = in_inverse * np.hypot(size, _norm_of_terms(inverse, _norm_of_terms(triangle, x)))
    return Reach([None, oriented(in_triangle * _norm_of_terms(triangle, size))], oriented(of_result))


def _tridiagonal_solve(below: Array, diagonal: Array, above: Array, b: Array, dtype: DType, **_: bool) -> Solution:
    """Each diagonal has an element for each row, so the first of `below` and the last of `above` are not read."""
    bands = np.zeros((*diagonal.shape[:-1], 4, diagonal.shape[-1]), b.dtype)
    bands[..., 1, 1:], bands[..., 2, :], bands[..., 3, :-1] = above[..., :-1], diagonal, below[..., 1:]
    gbsv = _lapack("gbsv", b)
    factors, x = for_each(lambda *pair: gbsv(1, 1, *pair)[::2], bands, b)
    return Solution(x, _log_det(factors[..., 2, :], bands, dtype))


def _reach_of_tridiagonal_solve(
    solution: Solution, below: Array, diagonal: Array, above: Array, b: Array, perturbs: bool
) -> Reach:
    """A swap mixes a row with its neighbours. A solver that `perturbs` may move a pivot by eps of the whole matrix."""
    size = abs(diagonal)
    size[..., 1:] += abs(below[..., 1:])
    size[..., :-1] += abs(above[..., :-1])
    size = np.broadcast_to(size.max(-1, keepdims=True), size.shape) if perturbs else size
    mixed = _among_neighbours(size[..., None])[..., 0]
    return Reach([mixed, mixed, mixed, 2 * _among_neighbours(abs(b))], 2 * abs(solution.matrix))


def _among_neighbours(a: Array) -> Array:
    """The largest of each row and those next to it."""
    padded = np.concatenate([a[..., :1, :], a, a[..., -1:, :]], -2)
    return np.asarray(np.maximum(a, np.maximum(padded[..., 2:, :], padded[..., :-2, :])))


def _reflect(packed: Array, taus: Array, c: Array, dtype: DType, left: bool, is_adjoint: bool) -> Solution:
    """Q c or c Q, with Q's adjoint in its place if `is_adjoint`."""
    is_usable = np.asarray(np.isfinite(reflectors(packed, taus.shape[-1])).all(MATRIX) & np.isfinite(taus).all(-1))
    packed, taus = np.where(is_usable[..., None, None], packed, 0), np.where(is_usable[..., None], taus, 0)
    product = reflected(packed, taus, c, is_adjoint) if left else reflected(packed, taus, adjoint(c), not is_adjoint)
    return Solution(product if left else adjoint(product), np.where(is_usable, 0, np.nan))


def _reach_of_reflect(solution: Solution, packed: Array, taus: Array, c: Array, left: bool, **_: bool) -> Reach:
    """A reflector's product with a column errs along its vector. Those that a factorisation gave lengthen nothing."""
    v, oriented = reflectors(packed, taus.shape[-1]), (lambda a: a) if left else np.matrix_transpose
    lengths, taus = length(v), taus[..., None, :]
    growth = np.maximum(abs(1 - taus * lengths**2), 1).prod(-1, keepdims=True)
    carried = length(abs(taus) * lengths * v, -1) * length(oriented(c)) * growth
    size = carried + abs(oriented(c)) + abs(oriented(solution.matrix))
    return Reach([None] * 3, oriented(_roundings(np.array(v.shape[-2])) * size))


def _cholesky_update(r: Array, z: Array, dtype: DType) -> Solution:
    """Rotates z into each row of r in turn. The result is upper triangular, with r's own elements below."""
    r, z = r.copy(), z.copy()
    for k in range(z.shape[-1]):
        row, rest = r[..., k, k:], z[..., k:]
        radius, is_zero = np.hypot(row[..., :1], rest[..., :1]), rest[..., :1] == 0
        cosine, sine = np.where(is_zero, 1, row[..., :1] / radius), np.where(is_zero, 0, rest[..., :1] / radius)
        row[...], rest[...] = cosine * row + sine * rest, cosine * rest - sine * row
    return Solution(r, _log_det(np.linalg.diagonal(r), np.triu(r), dtype))


def _reach_of_cholesky_update(solution: Solution, r: Array, z: Array) -> Reach:
    """Rotations keep the length of each column. An element of r is rotated once, and the k-th of z k times."""
    reach = 2 * length(np.triu(solution.matrix))
    of_z = _roundings(np.arange(z.shape[-1])) * reach[..., 0, :]
    return Reach([np.triu(np.broadcast_to(reach, r.shape)), of_z], np.triu(abs(solution.matrix)))


SOLVERS.update(
    cholesky=Solver(_cholesky, _reach_of_cholesky),
    triangular_solve=Solver(_triangular_solve, _reach_of_triangular_solve),
)


def _sampled(op: str, solver: Solver) -> None:
    """Registers an op that has no bounds but the sampled ones."""

    @reference(op, context=True)
    def expected(ctx: Context, operands: list[Bounded], **attrs: Any) -> list[Bounded]:
        return Problem(op, operands, attrs, ctx.results).expected()

    SOLVERS[op] = solver


@reference("ideal_lu", context=True)
def _ideal_lu(ctx: Context, operands: list[Bounded]) -> list[Bounded]:
    return Problem("lu", operands, {}, ctx.results).ideal()


_sampled("lu", Solver(_lu, _reach_of_lu))
_sampled("complex_cholesky", SOLVERS["cholesky"])
_sampled("complex_triangular_solve", SOLVERS["triangular_solve"])
_sampled("tridiagonal_solve", Solver(_tridiagonal_solve, _reach_of_tridiagonal_solve))
_sampled("reflect", Solver(_reflect, _reach_of_reflect))
_sampled("cholesky_update", Solver(_cholesky_update, _reach_of_cholesky_update))
