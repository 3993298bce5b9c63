"""Ranges for a program in which rounding decides how many trips a loop makes. docs/numerics.md explains the method."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from cinn_like.ir import Job, Node, Variable
from cinn_like.ir.dtypes import join_parts, limits_of
from cinn_like.ops import OPS, Interpreter
from ._bounded import Bounded, joined, moved, point
from ._interpreter import expect_with, reference
from ._lockstep import FACTOR, WALKS, mean_and_deviation
from ._noise import Noise, reach_of
from .control import TooManyTrips


def with_free_walks(job: Job, outputs: list[Bounded]) -> list[Bounded]:
    """Gives ranges to the elements that a loop with a doubtful number of trips has left out."""
    rng = np.random.default_rng(0)
    walkers = (_FreeWalk(reference, wide_sums=job.wide_sums, walk=walk, rng=rng) for walk in range(WALKS))
    try:
        walks = [expect_with(walker, job.program, job.feeds) for walker in walkers]
    except TooManyTrips:  # the noise keeps a loop from converging
        return outputs

    def filled(position: int, x: Bounded) -> Bounded:
        if x.own_test is not None:
            return x
        free = _spanned(x, [walk[position] for walk in walks])
        return moved(lambda old, new: np.where(x.left_out, new, old), x, free)

    return [filled(position, x) for position, x in enumerate(outputs)]


@dataclass(frozen=True)
class _FreeWalk(Interpreter[Bounded]):
    """A walk that goes its own way, since rounding decides how many trips a loop makes."""

    walk: int = 0
    rng: np.random.Generator = field(default_factory=lambda: np.random.default_rng(0))

    def results(self, node: Node, values: Callable[[Variable], Bounded], chained: bool) -> list[Bounded]:
        if OPS[node.op].passes_operands:
            return super().results(node, values, chained)
        plain = Interpreter(self.table, wide_sums=self.wide_sums)
        return [self._drawn(node.op, x) for x in plain.results(node, values, chained)]

    def _drawn(self, op: str, x: Bounded) -> Bounded:
        if x.is_exact:
            return x
        wide, real = x.wide, x.split
        if not x.is_integral and (rounds := real.low < real.high).any():
            wide = real.wide + np.where(rounds, reach_of(real), 0) * Noise(op, real.wide, self.rng).draw(self.walk)
            wide = join_parts(wide[..., 0], wide[..., 1]) if x.is_complex else wide
        return point(x.dtype, wide, x.poison).made_from(x)


def _spanned(nominal: Bounded, walks: Sequence[Bounded]) -> Bounded:
    """The range of one output, from its value in each walk."""
    if nominal.is_complex:
        return joined(_spanned(nominal.split, [walk.split for walk in walks]))
    value, stack = nominal.wide, np.stack([nominal.wide, *(walk.wide for walk in walks)])
    left_out, agree = np.logical_or.reduce([walk.left_out for walk in walks]), (stack == value).all(0)
    mean, deviation = mean_and_deviation(stack.astype(float) if nominal.is_integral else stack)
    ends = [mean - FACTOR * deviation, mean + FACTOR * deviation]
    if nominal.is_integral:  # such as the number of trips
        lowest, highest = limits_of(nominal.dtype)
        ends = [np.clip(np.rint(end), lowest, min(highest, 2**62)).astype(value.dtype) for end in ends]
        left_out |= ~agree & (abs(mean) + FACTOR * deviation > 2**52)
    low, high = (np.where(agree, value, end) for end in ends)
    return Bounded(nominal.value, low, high, left_out | np.isnan(low)).with_free_zero_sign()
