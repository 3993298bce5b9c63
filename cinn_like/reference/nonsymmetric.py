"""What defines the eigenvalues, the eigenvectors and the Schur form of a general matrix.

Its eigenvalues come in no set order, and may be very sensitive. So each must be one of a nearby matrix, and together
they must leave none of the true ones out.
"""

import numpy as np
import scipy

from cinn_like.ir.dtypes import COMPLEX128, FLOAT64, Array
from ._bounded import Bounded
from ._factorised import Factorised
from ._matrices import MATRIX, adjoint, for_each, in_double, length
from ._observed import Residual, defined_by

_TINY = float(np.finfo(FLOAT64).tiny)


@defined_by("eig")
def _eig(operands: list[Bounded], seen: list[Array], gives: str) -> list[Residual]:
    """`gives` names what was seen: the values or their real and imag parts, and any left and right vectors."""
    a, named = Factorised.of(operands[0]), dict(zip(gives.split(), map(in_double, seen), strict=True))
    values = (named["values"] if "values" in named else named["real"] + 1j * named["imag"])[..., None, :]
    sides = [side for side in ("left", "right") if side in named]
    scales = _balancing(a.matrix)
    residuals = [_are_all_there(a, scales, values)]
    for side in sides:
        vectors = named[side] if np.iscomplexobj(named[side]) else _unpacked(named[side], values)
        residuals.append(a.is_zero(f"each {side} eigenvector has the length 1", length(vectors) - 1))
        if side == "right":
            residuals.append(_maps("A V = V diag(w)", a, scales, vectors, values))
        else:
            transposed = Factorised(adjoint(a.matrix), a.radius.mT, a.unusable, a.error)
            residuals.append(_maps("U^H A = diag(w) U^H", transposed, 1 / scales, vectors, values.conj()))
    return residuals if sides else [*residuals, _are_eigenvalues(a, scales, values)]


def _unpacked(vectors: Array, values: Array) -> Array:
    """cuSOLVER stores the vectors of a conjugate pair as the real and the imaginary part of the first."""
    is_paired = values.imag != 0
    is_first = is_paired & (is_paired.cumsum(-1) % 2 == 1)
    first = vectors + 1j * np.roll(vectors, -1, -1)
    return np.select([is_first, is_paired], [first, np.roll(first, 1, -1).conj()], vectors)


def _balancing(matrix: Array) -> Array:
    """The diagonal of D, as a column. LAPACK works on D^-1 A D, and its backward error is one of that matrix."""

    def of_one(each: Array) -> list[Array]:
        scales, order = scipy.linalg.matrix_balance(each, separate=True)[1]
        return [scales[np.argsort(order), None]]

    return for_each(of_one, matrix)[0]


def _balanced(a: Factorised, scales: Array) -> Factorised:
    return Factorised(a.matrix * scales.mT / scales, a.radius * scales.mT / scales, a.unusable, a.error)


def _distance(a: Factorised) -> Array:
    """How far the matrix whose exact eigenvalues a backend gives may be from this one."""
    return np.asarray(a.error * a.norm + length(a.radius, MATRIX))


def _maps(equation: str, a: Factorised, scales: Array, vectors: Array, values: Array) -> Residual:
    balanced = _balanced(a, scales).norm * scales.max(-2, keepdims=True) * length(vectors / scales)
    allowed = a.error * np.maximum(a.norm, balanced) + length(a.radius @ abs(vectors))
    return a.residual(equation, length(a.matrix @ vectors - vectors * values), allowed, a.norm)


def _are_eigenvalues(a: Factorised, scales: Array, values: Array) -> Residual:
    """The least singular value of A - w I is the distance to the nearest matrix that has the eigenvalue w."""
    candidates = [a] if (scales == 1).all() else [a, _balanced(a, scales)]
    shares = (
        for_each(_least_singular_values, x.matrix, values)[0] / np.maximum(_distance(x), _TINY) for x in candidates
    )
    return a.residual("A - w I is singular", np.minimum.reduce(list(shares)) * _distance(a), _distance(a), a.norm)


def _least_singular_values(matrix: Array, values: Array) -> list[Array]:
    """By inverse iteration on the Schur form, which soon comes near them from above."""
    triangle, n = scipy.linalg.schur(matrix, "complex")[0], len(matrix)
    start, found = np.random.default_rng(0).standard_normal(n), np.full(values.shape, np.nan)
    for position in np.flatnonzero(np.isfinite(values)):
        shifted, x = np.asfortranarray(triangle - values[0, position] * np.eye(n)), start.astype(COMPLEX128)
        for trans in (0, 2, 0, 2):
            x = scipy.linalg.blas.ztrsv(shifted, x / scipy.linalg.blas.dznrm2(x), trans=trans)
        found[0, position] = np.nan_to_num(1 / scipy.linalg.blas.dznrm2(x))  # NaN comes of a division by 0
    return [found]


def _are_all_there(a: Factorised, scales: Array, values: Array) -> Residual:
    """By Bauer and Fike, disks around the eigenvalues hold those of any nearby matrix, and k that touch hold k.

    The radius is n times the distance to that matrix, times the eigenvalue's condition number.
    """

    def are_missing(matrix: Array, scales: Array, found: Array, distances: Array) -> list[bool]:
        true, left, right = scipy.linalg.eig(matrix, left=True)
        lengths = [length(left) * length(right), length(left * scales) * length(right / scales)]
        radii = len(matrix) * (distances.T * np.concatenate(lengths)).max(0) / abs((left.conj() * right).sum(0))
        radii = np.nan_to_num(radii, nan=np.inf)
        touch = abs(true - true[:, None]) <= radii + radii[:, None]
        groups = scipy.sparse.csgraph.connected_components(touch)[1]
        holds = abs(found.T - true) <= radii
        return [not holds.any(-1).all() or sorted(groups[holds.argmax(-1)]) != sorted(groups)]

    distances = np.concatenate([_distance(a), _distance(_balanced(a, scales))], -1)
    (is_broken,) = for_each(are_missing, a.matrix, scales, values, distances)
    return a.never("each eigenvalue is there, as often as it occurs", is_broken[..., None, None])


@defined_by("schur")
def _schur(operands: list[Bounded], seen: list[Array]) -> list[Residual]:
    a, (t, *vectors) = Factorised.of(operands[0]), map(in_double, seen)
    is_filled = np.tril(t, -1) != 0
    if not np.iscomplexobj(t):  # a pair of complex eigenvalues takes a block of two rows
        diagonal, below, above = (np.linalg.diagonal(t, offset=offset) for offset in (0, -1, 1))
        is_block = (np.diff(diagonal) == 0) & (np.sign(below) * np.sign(above) < 0)
        is_block[..., 1:] &= below[..., :-1] == 0
        steps = np.arange(t.shape[-1] - 1)
        is_filled[..., steps + 1, steps] &= ~is_block
    form = a.never("T is triangular, but for the standard blocks of complex pairs", is_filled)
    if vectors:
        (z,) = vectors
        return [form, a.is_orthonormal("Z", z), a.maps("A Z = Z T", z, z @ t)]
    # Without Z, only what a unitary similarity keeps can be checked.
    t, unscaled = np.where(np.isfinite(t).all(MATRIX, keepdims=True), t, 0), np.ones((t.shape[-1], 1))
    values, change = np.linalg.eigvals(t)[..., None, :], np.linalg.svdvals(t) - np.linalg.svdvals(a.matrix)
    return [
        form,
        a.residual("T has the singular values of A", abs(change)[..., None, :], _distance(a), a.norm),
        _are_eigenvalues(a, unscaled, values),
        _are_all_there(a, unscaled, values),
    ]
