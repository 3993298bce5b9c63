"""jax.scipy, and the linear algebra of jax.numpy."""

from typing import Any

import jax
import jax.numpy as jnp
from jax.scipy import linalg, ndimage, optimize, signal, sparse, special, stats
from jax.scipy.spatial.transform import Rotation

from .. import Call
from .._data import normal, positive_definite


def solve() -> Call:
    return linalg.solve, normal(16, 16), normal(16, 2)


def complex_solve() -> Call:
    return linalg.solve, normal(8, 8) + 1j * normal(8, 8, seed=1), normal(8) + 0j


def expm() -> Call:
    return linalg.expm, normal(6, 6)


def eigh() -> Call:
    return linalg.eigh, positive_definite(8)


def eigvalsh() -> Call:
    return jnp.linalg.eigvalsh, positive_definite(12)


def spectral_radius() -> Call:
    return lambda a: abs(jnp.linalg.eigvals(a)).max(), normal(6, 6)


def qr() -> Call:
    return lambda a: linalg.qr(a, mode="economic"), normal(12, 5)


def low_rank_svd() -> Call:
    def approximate(a: jax.Array) -> Any:
        u, s, vt = linalg.svd(a, full_matrices=False)
        return u[:, :3] * s[:3] @ vt[:3]

    return approximate, normal(12, 8)


def lstsq() -> Call:
    return jnp.linalg.lstsq, normal(20, 4), normal(20)


def bfgs() -> Call:
    def fit(w: jax.Array, x: jax.Array, y: jax.Array) -> Any:
        found = optimize.minimize(lambda w: jnp.logaddexp(0, -y * (x @ w)).mean() + w @ w / 20, w, method="BFGS")
        return found.x, found.fun

    return fit, jnp.zeros(4), normal(30, 4), jnp.sign(normal(30, 4)[:, 0] + normal(30))


def cg() -> Call:
    return lambda a, b: sparse.linalg.cg(a, b)[0], positive_definite(24), normal(24)


def gmres() -> Call:
    return lambda a, b: sparse.linalg.gmres(a, b)[0], normal(24, 24) / 10 + jnp.eye(24), normal(24)


def normal_distribution() -> Call:
    return lambda x: (special.ndtr(x), special.log_ndtr(x), stats.norm.ppf(special.expit(x))), 2 * normal(32)


def gammainc() -> Call:
    return special.gammainc, jnp.linspace(0.5, 8, 16), 4 * abs(normal(16))


def betainc() -> Call:
    return special.betainc, jnp.linspace(0.5, 8, 16), 1 + abs(normal(16)), jnp.linspace(0.05, 0.95, 16)


def bessel() -> Call:
    return lambda x: (special.i0e(x), special.i1(x)), 5 * normal(32)


def polygamma() -> Call:
    return lambda x: (special.polygamma(1, x), special.zeta(3.0, x)), jnp.linspace(0.5, 10, 16)


def spectrogram() -> Call:
    return lambda x: abs(signal.stft(x, nperseg=16)[2]) ** 2, normal(128)


def kernel_density() -> Call:
    return lambda data, points: stats.gaussian_kde(data)(points), normal(2, 40), normal(2, 10)


def rotation() -> Call:
    def turn(angles: jax.Array, points: jax.Array) -> Any:
        turned = Rotation.from_euler("zyx", angles)
        return turned.apply(points), turned.inv().as_rotvec()

    return turn, normal(3), normal(8, 3)


def map_coordinates() -> Call:
    return lambda image, at: ndimage.map_coordinates(image, list(at), order=1), normal(8, 8), 3.5 + normal(2, 20)
