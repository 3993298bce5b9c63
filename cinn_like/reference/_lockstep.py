"""Narrows each node's range to what a few noisy runs of the program show. docs/numerics.md explains the method.

A walk is one such run: each op gets single values, and its result is moved by noise as large as its own range.
"""

import dataclasses
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from cinn_like.ir import Node, Variable
from cinn_like.ir.dtypes import BOOL, Array, join_parts, split_parts
from cinn_like.ops import OBSERVED, OPS, Interpreter, Role
from ._bounded import Bounded, exact, joined, point, setting, values_only
from ._cut_operands import loosened, operand_error
from ._noise import Noise, reach_of
from ._observed import observe

WALKS = 16

#: A range reaches this many standard deviations from the mean of the walks.
FACTOR = 8

#: The op that is blamed for a range that no node gave, such as that of a subnormal input.
_ANY_ROUNDING = "cast"

#: The first walk to which `Noise` gives no bias of its own.
_TRUNCATING_WALK = 2


@dataclass(frozen=True, eq=False, kw_only=True)
class Sampled(Bounded):
    #: The wide value in each walk, along a first axis.
    walks: Array
    #: The elements that are left out however narrow the operands' ranges are.
    unspecified: Array


@dataclass(frozen=True)
class Lockstep(Interpreter[Bounded]):
    """Takes all walks through each node together. A tensor that is not `Sampled` is the same in all."""

    rng: np.random.Generator = field(default_factory=lambda: np.random.default_rng(0))
    #: The loops whose results were left out, since rounding could change their number of trips.
    doubtful_loops: list[Node] = field(default_factory=list)

    def results(self, node: Node, values: Callable[[Variable], Bounded], chained: bool) -> list[Bounded]:
        if node.op == OBSERVED:
            return observe(node, values)
        if (op := OPS[node.op]).passes_operands:  # its regions' nodes come back here
            results = super().results(node, values, chained)
            if op.parameters_with(Role.CONDITION) and all(x.left_out.all() for x in results):
                self.doubtful_loops.append(node)
                return [_in_doubt(x) for x in results]
            return results
        operands = {x: self._with_walks(values(x)) for x in node.inputs}
        for name in op.parameters_with(Role.PRECISION):
            if not any(operand_error(x.dtype, node.attrs[name]) for x in operands):
                continue  # an algorithm may still name a 16-bit accumulator
            # Treat a lower precision as noise on the operands, which mostly cancels, and not as a worst-case bound.
            operands = {x: self._loosened(each, node.attrs[name]) for x, each in operands.items()}
            node = dataclasses.replace(node, attrs={**node.attrs, name: "highest"})
        plain = Interpreter(self.table, wide_sums=self.wide_sums)
        ranges = plain.results(node, operands.__getitem__, chained)
        if not any(isinstance(x, Sampled) for x in operands.values()):
            return [self._with_walks(x, node.op) for x in ranges]
        if [x.dtype for x in ranges] == [BOOL] and len(node.inputs) == 2:
            ranges = [_settled(ranges[0], *(operands[x] for x in node.inputs))]
        owns = plain.results(node, lambda x: _nominal(operands[x]), chained)
        walked = _walked(plain, node, operands, ranges)
        return [self._sampled(node.op, x, own, walks) for x, own, walks in zip(ranges, owns, walked, strict=True)]

    def _with_walks(self, x: Bounded, op: str = _ANY_ROUNDING) -> Bounded:
        if isinstance(x, Sampled) or x.is_exact or not (x.split.low < x.split.high).any():
            return x
        return self._sampled(op, x, x, _repeated(x))

    def _loosened(self, x: Bounded, precision: str) -> Bounded:
        if not (error := operand_error(x.dtype, precision)):
            return x
        walks = x.walks.copy() if isinstance(x, Sampled) else _repeated(x)
        # Rounding errs by up to half of `error` either way. Truncation does the same around a bias towards zero.
        walks[_TRUNCATING_WALK] *= 1 - error / 2
        return self._sampled(_ANY_ROUNDING, loosened(x, error), loosened(_nominal(x), error / 2), walks)

    def _sampled(self, op: str, x: Bounded, own: Bounded, walks: Array) -> Bounded:
        """x comes from the operands' ranges, `own` from their nominal values, and `walks` have no noise yet."""
        if x.own_test is not None:
            return x
        if x.is_complex:
            parts = self._sampled(op, x.split, own.split, split_parts(walks))
            assert isinstance(parts, Sampled)
            x, walks = joined(parts), join_parts(parts.walks[..., 0], parts.walks[..., 1])
        elif x.is_integral:
            self._take_both_sides(x, walks)
        else:
            if not (OPS[op].never_rounds or own.is_exact):
                self._add_noise(op, x, own, walks)
            x = self._reconciled(x, own, walks, narrows=own is not x and (OPS[op].regroups or OPS[op].sums))
        kept = (x.value, x.low, x.high, x.left_out, x.exponent_sums, x.open_sum)
        return Sampled(*kept, from_float8=x.from_float8, walks=walks, unspecified=own.poison)

    def _add_noise(self, op: str, x: Bounded, own: Bounded, walks: Array) -> None:
        reach, noise = np.where(x.low < x.high, reach_of(own), 0), Noise(op, x.wide, self.rng)
        for walk in range(WALKS):
            walks[walk] += reach * noise.draw(walk)

    def _reconciled(self, x: Bounded, own: Bounded, walks: Array, narrows: bool) -> Bounded:
        """Narrows a smooth op's range to the spread of the walks. Elsewhere, spreads the walks to cover the range."""
        mean, deviation = mean_and_deviation(walks)
        radius = np.maximum(FACTOR * deviation, own.high - own.low)
        # An op that may round and does not, such as a maximum with a reducer, has a kink.
        is_cut = narrows & (own.low < own.high) & np.isfinite(radius)
        furthest = np.where(x.high - mean > mean - x.low, x.high, x.low) - mean
        if (missed := ~is_cut & ~x.poison & (abs(furthest) > 2 * radius)).any():
            # One walk that is this far out makes FACTOR deviations reach the end of the range.
            walks[self.rng.integers(WALKS)] += np.where(missed, furthest * np.sqrt(WALKS) / FACTOR, 0)
        if not narrows:
            return x
        low = np.where(is_cut, np.maximum(x.low, np.minimum(mean - radius, own.low)), x.low)
        high = np.where(is_cut, np.minimum(x.high, np.maximum(mean + radius, own.high)), x.high)
        return dataclasses.replace(x, low=low, high=high)

    def _take_both_sides(self, x: Bounded, walks: Array) -> None:
        """If an integer or bool is in doubt but all walks agree, flips it in one walk, and at random in another."""
        if not (missed := (x.low < x.high) & (walks == walks[0]).all(0)).any():
            return
        other = np.where(walks[0] == x.low, x.high, x.low)
        always, sometimes = self.rng.permutation(WALKS)[:2]
        walks[always] = np.where(missed, other, walks[always])
        walks[sometimes] = np.where(missed & (self.rng.random(x.shape) < 0.5), other, walks[sometimes])


def mean_and_deviation(walks: Array) -> tuple[Array, Array]:
    mean = walks.mean(0)
    return mean, np.sqrt(sum(np.square(walk - mean) for walk in walks) / (len(walks) - 1))


def _repeated(x: Bounded) -> Array:
    return np.repeat(x.wide[None], WALKS, 0)


def _settled(comparison: Bounded, x: Bounded, y: Bounded) -> Bounded:
    """Elements that agree in every walk are one value, as the largest and the maximum are in a maximum's gradient."""
    are_alike = x.is_float and x.shape == y.shape == comparison.shape
    if not (are_alike and isinstance(x, Sampled) and isinstance(y, Sampled)):
        return comparison
    walk_together = (x.walks == y.walks).all(0) & (x.walks[0] != x.walks[1])
    is_same = walk_together & (x.low == y.low) & (x.high == y.high)
    low, high = (np.where(is_same, comparison.value, end) for end in (comparison.low, comparison.high))
    return dataclasses.replace(comparison, low=low, high=high)


def _in_doubt(x: Bounded) -> Bounded:
    """What a doubtful loop leaves out is not unspecified: a higher precision would settle it."""
    if isinstance(x, Sampled):
        return x
    return Sampled(x.value, x.low, x.high, x.left_out, walks=_repeated(x), unspecified=np.zeros(x.shape, bool))


def _nominal(x: Bounded) -> Bounded:
    if not isinstance(x, Sampled):
        return x
    return dataclasses.replace(exact(x.value, x.unspecified), open_sum=x.open_sum, from_float8=x.from_float8)


def _walked(
    plain: Interpreter[Bounded], node: Node, operands: dict[Variable, Bounded], ranges: Sequence[Bounded]
) -> list[Array]:
    """For each result of the node, its value in every walk."""
    stacks = [np.empty((WALKS, *x.shape), x.low.dtype) for x in ranges]
    points = {name: point(x.dtype, x.wide) for name, x in operands.items() if not isinstance(x, Sampled)}
    with setting(values_only, True):
        for walk in range(WALKS):
            points |= {name: point(x.dtype, x.walks[walk]) for name, x in operands.items() if isinstance(x, Sampled)}
            for stack, x in zip(stacks, plain.results(node, points.__getitem__, False), strict=True):
                stack[walk] = x.wide
    return stacks
