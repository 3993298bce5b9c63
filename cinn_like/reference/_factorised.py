"""The operand of a factorisation, and the demands that can be made on its factors.

Each equation may be off by the algorithm's backward error, and by what the operand's own range can do to it.
"""

import functools
from dataclasses import dataclass

import numpy as np

from cinn_like.ir.dtypes import FLOAT64, Array
from ._bounded import Bounded, moved
from ._matrices import MATRIX, adjoint, has_unknown, is_moderate, length, or_identity, reflectors, spectral_error
from ._observed import Residual


@dataclass(frozen=True)
class Factorised:
    """A batch of matrices in float64."""

    matrix: Array
    radius: Array
    #: The matrices on which no demand can be made. The identity stands in for them.
    unusable: Array
    #: The relative backward error.
    error: float

    @classmethod
    def of(cls, x: Bounded, jacobi: bool = False) -> "Factorised":
        largest = abs(x.wide).max(MATRIX, keepdims=True)
        unusable = has_unknown(x, MATRIX) | ~(is_moderate(largest, x.dtype) | (largest == 0))
        return cls(or_identity(x.wide, unusable), x.radius.astype(FLOAT64), unusable, spectral_error(x, jacobi))

    @classmethod
    def hermitian(cls, x: Bounded, lower: bool, jacobi: bool = False) -> "Factorised":
        """LAPACK reads one triangle, and only the real part of the diagonal."""
        is_read = np.tri(x.shape[-1], dtype=bool) if lower else np.tri(x.shape[-1], dtype=bool).T
        mirrored = cls.of(moved(lambda a: np.where(is_read, a, a.mT), x), jacobi)
        matrix = np.where(is_read, mirrored.matrix, mirrored.matrix.conj())
        return cls((matrix + adjoint(matrix)) / 2, mirrored.radius, mirrored.unusable, mirrored.error)

    @functools.cached_property
    def norm(self) -> Array:
        return np.asarray(np.linalg.svdvals(self.matrix)[..., :1, None])

    def residual(self, equation: str, error: Array, allowed: Array, size: Array) -> Residual:
        allowed = np.nan_to_num(allowed, posinf=0)  # it may depend on the factors, which may be anything
        return Residual(equation, error, np.where(self.unusable, np.inf, allowed), np.where(size > 0, size, 1))

    def maps(self, equation: str, vectors: Array, images: Array) -> Residual:
        """Each column of `images` is the matrix times that of `vectors`, which has the length 1."""
        norm, carried = self.norm, length(self.radius @ abs(vectors))
        return self.residual(equation, length(self.matrix @ vectors - images), self.error * norm + carried, norm)

    def is_zero(self, equation: str, difference: Array) -> Residual:
        """For what does not scale with the matrix."""
        return self.residual(equation, abs(difference), np.array(self.error), np.ones(()))

    def is_orthonormal(self, name: str, vectors: Array) -> Residual:
        return self.is_zero(f"{name}^H {name} = I", adjoint(vectors) @ vectors - np.eye(vectors.shape[-1]))

    def never(self, demand: str, is_broken: Array) -> Residual:
        return self.residual(demand, is_broken.astype(FLOAT64), np.zeros(()), np.ones(()))

    def are_reflectors(self, packed: Array, taus: Array) -> Residual:
        lengths, taus = length(reflectors(packed, taus.shape[-1])), taus[..., None, :]
        return self.is_zero("each reflector is unitary", (abs(taus) * lengths) ** 2 / 2 - taus.real)
