"""What the references of factorisations and solvers share. The last two axes hold a matrix."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from cinn_like.ir.dtypes import COMPLEX128, FLOAT64, Array, DType, finfo
from ._bounded import Bounded

MATRIX = (-2, -1)

#: A matrix that may be perturbed by more than this share of its distance from a singular one is left out.
LARGEST_PERTURBATION = 1 / 8


def backward_error(dtype: DType, n: int) -> float:
    """The relative backward error of elimination: the worst case up to n = 64, and statistical beyond."""
    return 4 * (1 + math.sqrt(n)) * float(finfo(dtype).eps)


def spectral_error(x: Bounded, jacobi: bool = False) -> float:
    """The same for eigenvalues and singular values, relative to the largest.

    LAPACK stops iterating at 5 eps in float32 and 50 in float64. In float64 the reference has that error too.
    Each sweep of Jacobi's method rotates a vector n times, and small rotations all lengthen it.
    """
    eps = float(finfo(x.dtype).eps)
    stopping = 128 if x.dtype in (FLOAT64, COMPLEX128) else 8
    rotations = 2 * min(x.shape[-2:]) if jacobi else 0
    return (stopping + rotations) * eps + 2 * backward_error(x.dtype, max(x.shape[-2:]))


def is_moderate(size: Array, dtype: DType) -> Array:
    """Whether an algorithm can work at this magnitude with no overflow, and no underflow that matters."""
    info = finfo(dtype)
    room = float(info.eps) ** 2
    return np.asarray((size > float(info.tiny) / room) & (size < float(info.max) * room))


def length(a: Array, axis: Any = -2) -> Array:
    """The Euclidean norm of each column, or along `axis`. The squares are summed where they cannot overflow."""
    return np.asarray(np.sqrt(np.square(abs(a), dtype=np.longdouble).sum(axis, keepdims=True)), FLOAT64)


def has_unknown(x: Bounded, axis: Any) -> Array:
    return np.asarray((x.poison | ~np.isfinite(x.wide)).any(axis, keepdims=True))


def in_double(a: Array) -> Array:
    """LAPACK has nothing wider."""
    return np.asarray(a, COMPLEX128 if np.iscomplexobj(a) else FLOAT64)


def or_identity(a: Array, unusable: Array) -> Array:
    """Matrices that NumPy's LAPACK takes without raising."""
    return in_double(np.where(unusable, np.eye(*a.shape[-2:]), a))


def for_each(function: Callable[..., Sequence[Any]], *matrices: Array) -> list[Array]:
    """The results of a function of single matrices, over a batch."""
    batch = np.broadcast_shapes(*(a.shape[:-2] for a in matrices))
    flat = (np.broadcast_to(a, batch + a.shape[-2:]).reshape(-1, *a.shape[-2:]) for a in matrices)
    stacks = map(np.array, zip(*map(function, *flat), strict=True))
    return [stack.reshape(batch + stack.shape[1:]) for stack in stacks]


def adjoint(a: Array) -> Array:
    return a.conj().mT


def reflectors(packed: Array, count: int) -> Array:
    """The vectors of Householder's reflectors, as columns. LAPACK stores them below the diagonal, without their 1."""
    return np.asarray(np.tril(packed[..., :count], -1) + np.eye(packed.shape[-2], count))


def reflected(packed: Array, taus: Array, c: Array, is_adjoint: bool = False) -> Array:
    """Q @ c, or Q's adjoint @ c, where Q is the product of the reflectors I - tau v v^H.

    That product is I - V T V^H for a triangular T, which takes a few matrix products and no loop.
    """
    v, scales = reflectors(packed, taus.shape[-1]), taus[..., None]
    identity = np.eye(taus.shape[-1])
    t = np.linalg.inv(identity + scales * np.triu(adjoint(v) @ v, 1)) * scales.mT
    return np.asarray(c - v @ ((adjoint(t) if is_adjoint else t) @ (adjoint(v) @ c)))
