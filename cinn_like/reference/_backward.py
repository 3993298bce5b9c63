"""Samples the errors of a solver as backward errors. docs/numerics.md explains the method.

A stable solver gives the exact result for operands that are slightly off. Its errors may be large, but they hang
together, and mostly cancel in what follows. Noise on each element of a factor would not.
"""

import functools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from cinn_like.ir import TensorType
from cinn_like.ir.dtypes import Array, finfo
from ._bounded import Bounded, around, exact, point, values_only, wide_dtype
from ._matrices import LARGEST_PERTURBATION, MATRIX, in_double
from ._noise import FACTOR, WALKS

#: A lone walk may happen to err little, so it takes a matrix for singular if its determinant moves by this share.
_DRIFT_OF_ONE = LARGEST_PERTURBATION / 8


class Solution(NamedTuple):
    """What a solver gives in float64."""

    matrix: Array
    #: The logarithm of the product of what it divided by, for each matrix. Noise moves it far only near a singular
    #: matrix. It is NaN where no demand can be made.
    log_det: Array
    #: If it pivots: the rows that it chose, and for each candidate, by how much of the pivot it lost.
    pivots: Array | None = None
    margins: Array | None = None


class Reach(NamedTuple):
    """How far a backend's rounding moves each element, in eps."""

    operands: Sequence[Array | None]
    result: Array


class Solver(NamedTuple):
    #: Takes the operands and the op's attributes.
    solve: Callable[..., Solution]
    #: Takes the solution before those.
    reach: Callable[..., Reach]


#: By the name of the op.
SOLVERS: dict[str, Solver] = {}


class Solved(NamedTuple):
    ranges: list[Bounded]
    #: For each result, its value in every walk.
    walks: list[Array]
    #: Whether a matrix is left out only because rounding could tip the choice of a pivot.
    may_tip: bool


@dataclass(frozen=True)
class Problem:
    """One call of a solver."""

    op: str
    operands: Sequence[Bounded]
    attrs: Mapping[str, Any]
    results: Sequence[TensorType]

    def expected(self) -> list[Bounded]:
        """The results where the operands come with ranges and no walks."""
        if not self.results[0].size:
            return [exact(np.zeros(x.shape, x.dtype)) for x in self.results]
        if values_only.get():
            return self._points(self._stated, np.zeros((), bool))
        rng = np.random.default_rng(0)
        draws = [_noise(x.wide, x.radius, rng) for x in self.operands]
        walks = ([x.wide + draw(walk) for x, draw in zip(self.operands, draws, strict=True)] for walk in range(WALKS))
        return self.sampled(walks, rng).ranges

    def ideal(self) -> list[Bounded]:
        """The results of a library that rounds only once. Any pivots that it could choose will do."""
        left_out = ~np.isfinite(self._nominal.log_det)[..., None, None]
        return [exact(x.value, x.left_out) for x in self._points(self._stated, left_out)]

    def drawn(self, disturbed: Callable[[Array, Array], Array]) -> list[Bounded]:
        """The results of one backend, which picks its own pivots. `disturbed` moves values by up to their reach."""
        operands = zip(self._values, self._reach.operands, strict=True)
        solution = self._solve([a if reach is None else disturbed(a, reach) for a, reach in operands])
        solution = solution._replace(matrix=disturbed(solution.matrix, self._reach.result))
        is_singular = ~(abs(solution.log_det - self._nominal.log_det) < _DRIFT_OF_ONE)
        return self._points(solution, is_singular[..., None, None] | np.isnan(self._reach.result))

    def sampled(self, walks: Iterable[Sequence[Array]], rng: np.random.Generator) -> Solved:
        """`walks` gives the operands of each walk."""
        nominal, out = self._nominal, self.results[0]
        solutions = list(self._disturbed(map(self._usable, walks), rng))
        drifts = np.stack([abs(each.log_det - nominal.log_det) for each in solutions])
        is_singular = ~(drifts.max(0) < LARGEST_PERTURBATION)
        may_tip = _may_tip(nominal, solutions)
        left_out = is_singular | may_tip

        matrices = np.stack([each.matrix for each in solutions])
        radius = np.maximum(_spread(matrices - nominal.matrix), 2 * self._reach.result)
        matrix, *pivots = self._points(self._stated, left_out[..., None, None] | np.isnan(radius))
        ranges = [around(out.dtype, matrix.wide, radius, matrix.left_out), *pivots]
        stacks = [matrices.astype(wide_dtype(out.dtype), copy=False)]
        if pivots:
            stacks.append(np.array([each.pivots for each in solutions]))
        return Solved(ranges, stacks, bool((may_tip & ~is_singular).any()))

    def _usable(self, arrays: Sequence[Array]) -> list[Array]:
        """Poison becomes NaN, which reaches only the results that depend on it."""
        return [in_double(np.where(x.poison, np.nan, a)) for x, a in zip(self.operands, arrays, strict=True)]

    @functools.cached_property
    def _values(self) -> list[Array]:
        return self._usable([x.wide for x in self.operands])

    def _solve(self, arrays: Sequence[Array]) -> Solution:
        return SOLVERS[self.op].solve(*arrays, dtype=self.results[0].dtype, **self.attrs)

    @functools.cached_property
    def _nominal(self) -> Solution:
        return self._solve(self._values)

    @property
    def _stated(self) -> Solution:
        """An element that is left out still has a value, and a loop may go by it."""
        has_poison = any(x.poison.any() for x in self.operands)
        return self._solve([in_double(x.wide) for x in self.operands]) if has_poison else self._nominal

    @functools.cached_property
    def _reach(self) -> Reach:
        """In the elements' own units. Where a backend rounds at all, it may also flush each term."""
        dtype = self.results[0].dtype
        eps = float(finfo(dtype).eps)
        flushed = float(finfo(dtype).tiny) * max(self.results[0].shape[-2:])
        operands, result = SOLVERS[self.op].reach(self._nominal, *self._values, **self.attrs)

        def scaled(reach: Array) -> Array:
            return np.asarray(eps * reach + flushed * (reach > 0))

        return Reach([None if each is None else scaled(each) for each in operands], scaled(result))

    def _disturbed(self, walks: Iterable[Sequence[Array]], rng: np.random.Generator) -> Iterator[Solution]:
        before = [_noise(*pair, rng) for pair in zip(self._values, self._reach.operands, strict=True)]
        after = _noise(self._nominal.matrix, self._reach.result, rng)
        for walk, arrays in enumerate(walks):
            solution = self._solve([a + draw(walk) for a, draw in zip(arrays, before, strict=True)])
            yield solution._replace(matrix=solution.matrix + after(walk))

    def _points(self, solution: Solution, left_out: Array) -> list[Bounded]:
        dtype, size = self.results[0].dtype, abs(solution.matrix)
        may_overflow = (size > float(finfo(dtype).max * finfo(dtype).eps)).any(MATRIX, keepdims=True)
        matrix = point(dtype, solution.matrix, left_out | may_overflow | np.isnan(size))
        if solution.pivots is None:
            return [matrix]
        return [matrix, exact(solution.pivots, np.expand_dims(matrix.left_out.any(MATRIX), -1))]


def _noise(values: Array, reach: Array | None, rng: np.random.Generator) -> Callable[[int], Any]:
    """A function from the number of a walk to what it adds to `values`."""
    if reach is None or not reach.any():
        return lambda _: 0
    values, reach = np.broadcast_arrays(values, reach)
    if np.iscomplexobj(values):
        real, imag = (_noise(part, reach, rng) for part in (values.real, values.imag))
        return lambda walk: real(walk) + 1j * imag(walk)
    # Elements with equal reaches have the same terms, and so may round alike. They do in the even walks.
    signed = np.copysign(reach, values)
    distinct, groups = np.unique(signed, return_inverse=True)

    def draw(walk: int) -> Array:
        uniform = rng.uniform(-1, 1, reach.shape) if walk % 2 else rng.uniform(-1, 1, len(distinct))[groups]
        return np.asarray(signed * uniform)

    return draw


def _spread(errors: Array) -> Array:
    """How far from 0 an error may be, given a sample along the first axis."""
    largest = abs(errors).max(0)  # the squares of float64's errors could underflow
    scaled = errors / np.where(largest > 0, largest, 1)
    return np.asarray(largest * (abs(scaled.mean(0)) + FACTOR * scaled.std(0, ddof=1)))


def _may_tip(nominal: Solution, solutions: Sequence[Solution]) -> Array:
    """For each matrix, whether a backend could choose other pivots."""
    if nominal.margins is None:
        return np.zeros((), bool)
    has_tipped = (np.array([each.pivots for each in solutions]) != nominal.pivots).any((0, -1))
    spread = _spread(np.array([each.margins for each in solutions]) - nominal.margins)
    return np.asarray(has_tipped | (spread > nominal.margins).any(MATRIX))
