"""Lineax's linear solvers."""

from typing import Any

import jax
import jax.numpy as jnp
import lineax as lx

from .. import Call
from .._data import normal, positive_definite


def _solving(solver: Any, matrix: jax.Array, tags: Any = ()) -> Call:
    def solve(matrix: jax.Array, vector: jax.Array) -> Any:
        return lx.linear_solve(lx.MatrixLinearOperator(matrix, tags), vector, solver).value

    return solve, matrix, normal(len(matrix))


def lu() -> Call:
    return _solving(lx.AutoLinearSolver(well_posed=True), normal(10, 10))


def least_squares_by_qr() -> Call:
    return _solving(lx.QR(), normal(10, 8))


def least_squares_by_svd() -> Call:
    return _solving(lx.SVD(), normal(6, 10))


def cg() -> Call:
    return _solving(lx.CG(rtol=1e-6, atol=1e-6), positive_definite(20), lx.positive_semidefinite_tag)


def gmres_on_a_jacobian() -> Call:
    def newton_step(y: jax.Array, matrix: jax.Array) -> Any:
        def f(y: jax.Array, matrix: jax.Array) -> jax.Array:
            return matrix @ y + jnp.sin(y) / 2 - 1

        jacobian = lx.JacobianLinearOperator(f, y, args=matrix)
        return y - lx.linear_solve(jacobian, f(y, matrix), lx.GMRES(rtol=1e-5, atol=1e-5)).value

    return newton_step, normal(10), positive_definite(10)


def tridiagonal() -> Call:
    def solve(diagonal: jax.Array, lower: jax.Array, upper: jax.Array, vector: jax.Array) -> Any:
        return lx.linear_solve(lx.TridiagonalLinearOperator(diagonal, lower, upper), vector).value

    return solve, 4 + normal(16) / 4, normal(15), normal(15, seed=1), normal(16, seed=1)


def cholesky_gradient() -> Call:
    solve, matrix, vector = _solving(lx.Cholesky(), positive_definite(8), lx.positive_semidefinite_tag)
    return jax.grad(lambda *system: jnp.sum(solve(*system) ** 2), argnums=(0, 1)), matrix, vector
