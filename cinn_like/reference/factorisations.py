"""Hermitian eigenvalues and singular values, and the equations that define the factors of orthogonal reductions."""

import numpy as np

from cinn_like.ir.dtypes import Array, finfo
from cinn_like.ops import Context
from ._bounded import Bounded, around, exact, moved
from ._factorised import Factorised
from ._interpreter import reference
from ._matrices import MATRIX, adjoint, in_double, length, reflected, reflectors
from ._observed import Residual, defined_by


def _within_weyls_bound(ctx: Context, a: Factorised, values: Array) -> Bounded:
    """No eigenvalue of a Hermitian matrix, and no singular value, moves further than the perturbation's norm."""
    sums = np.maximum(a.radius.sum(-1).max(-1, keepdims=True), a.radius.sum(-2).max(-1, keepdims=True))
    carried = np.minimum(sums, length(a.radius, MATRIX)[..., 0])
    radius = a.error * abs(values).max(-1, keepdims=True) + carried
    return around(ctx.out.dtype, np.where(a.unusable[..., 0], np.nan, values), radius, a.unusable[..., 0])


@reference("eigenvalues", context=True)
def _eigenvalues(ctx: Context, operands: list[Bounded], lower: bool, jacobi: bool) -> Bounded:
    a = Factorised.hermitian(operands[0], lower, jacobi)
    return _within_weyls_bound(ctx, a, np.linalg.eigvalsh(a.matrix))


@reference("singular_values", context=True)
def _singular_values(ctx: Context, operands: list[Bounded], jacobi: bool) -> Bounded:
    a = Factorised.of(operands[0], jacobi)
    x = _within_weyls_bound(ctx, a, np.linalg.svdvals(a.matrix))
    return Bounded(x.value, np.maximum(x.low, 0), x.high, x.left_out).with_free_zero_sign()


@reference("ideal_eigh", context=True)
def _ideal_eigh(ctx: Context, operands: list[Bounded], lower: bool) -> list[Bounded]:
    """One right decomposition among many, rounded once."""
    a, (of_vectors, of_values) = Factorised.hermitian(operands[0], lower), ctx.results
    values, vectors = np.linalg.eigh(a.matrix)
    return [
        exact(vectors.astype(of_vectors.dtype), a.unusable),
        exact(values.astype(of_values.dtype), a.unusable[..., 0]),
    ]


@reference("ideal_svd", context=True)
def _ideal_svd(ctx: Context, operands: list[Bounded], gives: str) -> list[Bounded]:
    a, (out, *types) = Factorised.of(operands[0]), ctx.results
    is_full = all(x.shape[-1] == x.shape[-2] for x in types)
    u, values, vh = np.linalg.svd(a.matrix, is_full)
    named = {"U": u, "V": adjoint(vh), "V^H": vh}
    matrices = (exact(named[name].astype(x.dtype), a.unusable) for name, x in zip(gives.split(), types, strict=True))
    return [exact(values.astype(out.dtype), a.unusable[..., 0]), *matrices]


@defined_by("eigh")
def _eigh(operands: list[Bounded], seen: list[Array], lower: bool, jacobi: bool) -> list[Residual]:
    a, (vectors, values) = Factorised.hermitian(operands[0], lower, jacobi), map(in_double, seen)
    values = values[..., None, :]
    return [
        a.is_orthonormal("V", vectors),
        a.maps("A V = V diag(w)", vectors, vectors * values),
        a.never("the eigenvalues ascend", np.diff(values) < 0),
    ]


@defined_by("svd")
def _svd(operands: list[Bounded], seen: list[Array], gives: str, jacobi: bool) -> list[Residual]:
    """`gives` names the two matrices that follow the singular values."""
    x, (values, *matrices) = operands[0], map(in_double, seen)
    named = dict(zip(gives.split(), matrices, strict=True))
    u, v = named["U"], named["V"] if "V" in named else adjoint(named["V^H"])
    values, count = values[..., None, :], values.shape[-1]
    if x.shape[-2] >= x.shape[-1]:  # the equation with the square factor on its left says it all
        a = Factorised.of(x, jacobi)
        product = a.maps("A V = U diag(s)", v, u[..., :count] * values)
    else:
        a = Factorised.of(moved(np.matrix_transpose, x), jacobi)
        product = a.maps("U^H A = diag(s) V^H", u.conj(), v[..., :count].conj() * values)
    order = a.never("the singular values descend, and none is negative", np.diff(values, append=0) > 0)
    return [a.is_orthonormal("U", u), a.is_orthonormal("V", v), product, order]


def _householder(equation: str, x: Bounded, packed: Array, taus: Array) -> list[Residual]:
    """Householder's QR is stable column by column, however the columns are scaled."""
    a = Factorised.of(x)
    lengths, product = length(a.matrix), _reflected(packed, taus, np.triu(packed))
    allowed = a.error * lengths + length(a.radius) + x.shape[-2] * float(finfo(x.dtype).tiny)
    return [a.are_reflectors(packed, taus), a.residual(equation, length(product - a.matrix), allowed, lengths)]


def _reflected(packed: Array, taus: Array, c: Array) -> Array:
    """A backend may have given anything, and NumPy's LAPACK raises on what is not finite."""
    is_usable = np.asarray((abs(reflectors(packed, taus.shape[-1])) < 2).all(MATRIX) & (abs(taus) < 4).all(-1))
    product = reflected(np.where(is_usable[..., None, None], packed, 0), np.where(is_usable[..., None], taus, 0), c)
    return np.where(is_usable[..., None, None], product, np.nan)


@defined_by("qr")
def _qr(operands: list[Bounded], seen: list[Array]) -> list[Residual]:
    return _householder("A = Q R", operands[0], *map(in_double, seen))


@defined_by("pivoted_qr")
def _pivoted_qr(operands: list[Bounded], seen: list[Array]) -> list[Residual]:
    """A column for which the second operand is not 0 is moved to the front, whatever its length."""
    (x, is_fixed), (packed, columns, taus) = operands, seen
    a, packed, columns = Factorised.of(x), in_double(packed), columns[..., None, :] - 1
    n, steps = x.shape[-1], min(x.shape[-2:])
    permuted = moved(lambda m: np.take_along_axis(m, columns.clip(0, n - 1), -1), x)

    # At each step, the lengths of what is left of the columns. LAPACK keeps track of them to half of the digits.
    remaining = np.hypot.accumulate(abs(np.triu(packed))[..., steps - 1 :: -1, :], -2)[..., ::-1, :]
    longest = abs(np.linalg.diagonal(packed))[..., None] * (1 + 16 * float(finfo(x.dtype).eps) ** 0.5)
    is_longer = remaining > longest + a.error * remaining[..., :1, :]
    is_free = ~(is_fixed.is_ambiguous | (is_fixed.value != 0)).any(-1)[..., None, None]
    return [
        a.never("the pivots are a permutation", np.sort(columns) != np.arange(n)),
        *_householder("A P = Q R", permuted, packed, in_double(taus)),
        a.never("each pivot is the longest column that is left", is_longer & is_free),
    ]


def _similar(a: Factorised, form: str, reduced: Array, packed: Array, taus: Array) -> list[Residual]:
    """The reflectors of a reduction begin in the second row."""
    q = np.broadcast_to(np.eye(packed.shape[-1]), packed.shape).astype(packed.dtype)
    q[..., 1:, :] = _reflected(packed[..., 1:, :], taus, q[..., 1:, :])
    return [a.are_reflectors(packed[..., 1:, :], taus), a.maps(f"A Q = Q {form}", q, q @ reduced)]


@defined_by("hessenberg")
def _hessenberg(operands: list[Bounded], seen: list[Array]) -> list[Residual]:
    packed, taus = map(in_double, seen)
    return _similar(Factorised.of(operands[0]), "H", np.triu(packed, -1), packed, taus)


@defined_by("tridiagonal")
def _tridiagonal(operands: list[Bounded], seen: list[Array], lower: bool) -> list[Residual]:
    x, (packed, diagonal, beside, taus) = operands[0], map(in_double, seen)
    if not lower:  # the same, with rows and columns reversed
        x, packed = moved(lambda m: np.flip(m, MATRIX), x), np.flip(packed, MATRIX)
        diagonal, beside, taus = (each[..., ::-1] for each in (diagonal, beside, taus))
    a, steps = Factorised.hermitian(x, lower=True), np.arange(x.shape[-1])
    reduced = np.zeros(x.shape)
    reduced[..., steps, steps] = diagonal
    reduced[..., steps[1:], steps[:-1]] = reduced[..., steps[:-1], steps[1:]] = beside
    is_changed = ~x.poison & (abs(packed - x.wide) > x.radius)
    return [
        *_similar(a, "T", reduced, packed, taus),
        a.never("the matrix holds T's diagonals", np.tril(np.triu(packed != reduced, -1))),
        a.never("the other triangle is unchanged", np.triu(is_changed, 1)),
    ]
