"""Takes the ranges and the walks of a node's operands to those of its results. docs/numerics.md explains the method."""

import dataclasses
import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from cinn_like.ir import Node, Variable
from cinn_like.ir.dtypes import BOOL, Array, join_parts, split_parts
from cinn_like.ops import OPS, Interpreter, Role
from ._blocks import is_pointwise
from ._bounded import Bounded, exact, joined, point, setting, values_only
from ._cut_operands import loosened, operand_error
from ._noise import FACTOR, WALKS, cutting_noise, mean_and_deviation, noise_of, radius_of
from ._tails import CURVED, far_from_linear, may_vanish
from ._walks import LARGE, Packed, Sampled, unpacked, walks_of, with_walks
from .contraction import adds_wide

#: Positions this far apart keep the noise of a node's operands apart from that of its result.
_APART = 2**28

#: The op that is blamed for a range that no node gave, such as that of a subnormal input.
_ANY_ROUNDING = "cast"


@dataclass(frozen=True)
class Step:
    """One run of one node, which gives both ranges and walks."""

    node: Node
    plain: Interpreter[Bounded]
    chained: bool
    #: Decides all that is random in this run.
    salt: int
    #: See `Noise`.
    start: int = 0
    #: Whether the node's results reach an output by a way with no matrix product.
    is_exposed: bool = False

    def at(self, start: int) -> "Step":
        return dataclasses.replace(self, start=self.start + start)

    @property
    def adds_wide(self) -> bool:
        return adds_wide(self.plain.wide_sums, self.node.attrs.get("precision", ""))

    def with_ranges(self, given: Mapping[Variable, Bounded]) -> list[Bounded]:
        node, operands = self.node, {name: unpacked(x) for name, x in given.items()}
        for name in OPS[node.op].parameters_with(Role.PRECISION):
            if not any(operand_error(x.dtype, node.attrs[name]) for x in operands):
                continue  # an algorithm may still name a 16-bit accumulator
            # Treat a lower precision as noise on the operands, which mostly cancels, and not as a worst-case bound.
            sides = enumerate(operands.items(), 1)
            operands = {x: self.at(side * _APART)._loosened(each, node.attrs[name]) for side, (x, each) in sides}
            node = dataclasses.replace(node, attrs={**node.attrs, name: "highest"})
        ranges = self.plain.results(node, operands.__getitem__, self.chained)
        inputs = [operands[x] for x in node.inputs]
        if not any(isinstance(x, Sampled) for x in inputs):
            return [self._sampled(node.op, x, x, walks_of(x), inputs) if _needs_walks(x) else x for x in ranges]
        if [x.dtype for x in ranges] == [BOOL] and len(inputs) == 2:
            ranges = [_settled(ranges[0], *inputs)]
        nominals = {name: _nominal(x) for name, x in operands.items()}
        owns = self.plain.results(node, nominals.__getitem__, self.chained)
        walked = _walked(self.plain, node, operands, ranges)
        likely = functools.cache(lambda: self._for_likely(node, operands))
        return [
            self._sampled(node.op, x, own, walks, inputs, lambda k=k: likely()[k])  # type: ignore[misc]
            for k, (x, own, walks) in enumerate(zip(ranges, owns, walked, strict=True))
        ]

    def _for_likely(self, node: Node, operands: Mapping[Variable, Bounded]) -> list[Bounded]:
        """The node's results for the likely parts of its operands' ranges."""
        numerator = operands[node.inputs[0]]
        stays_positive: Any = not self.is_exposed
        if self.is_exposed and node.op == "divide" and isinstance(numerator, Sampled) and numerator.is_float:
            stays_positive = may_vanish(numerator.walks)  # then both most likely vanish together, as in x / |x|
        likely = {name: _likely(x, stays_positive) for name, x in operands.items()}
        return self.plain.results(node, likely.__getitem__, self.chained)

    def _has_tail(self, operands: Sequence[Bounded]) -> Any:
        if not (self.is_exposed and self.node.op in CURVED and operands and operands[0].is_float):
            return False
        return far_from_linear(self.node.op, [x.walks if isinstance(x, Sampled) else None for x in operands])

    def sampled_operand(self, x: Bounded) -> Bounded:
        return self.at(3 * _APART)._sampled(_ANY_ROUNDING, x, x, walks_of(x)) if _needs_walks(x) else x

    def _loosened(self, x: Bounded, precision: str) -> Bounded:
        if not (error := operand_error(x.dtype, precision)):
            return x
        real = x.split
        errors = cutting_noise(real.value, error, self.salt + self.start)
        walks = np.stack([np.nan_to_num(errors(walk), posinf=0, neginf=0) for walk in range(WALKS)])
        walks = join_parts(walks[..., 0], walks[..., 1]) if x.is_complex else walks
        return with_walks(loosened(x, error), walks_of(x) + walks, _nominal(x).poison)

    def _sampled(
        self,
        op: str,
        x: Bounded,
        own: Bounded,
        walks: Array,
        operands: Sequence[Bounded] = (),
        likely: Callable[[], Bounded] | None = None,
    ) -> Bounded:
        """x comes from the operands' ranges, `own` from their nominal values, and `walks` have no noise yet.

        `likely` gives the result for the likely parts of the operands' ranges.
        """
        if x.own_test is not None:
            return x
        if x.is_complex:
            parts = self._sampled(op, x.split, own.split, split_parts(walks))
            assert isinstance(parts, Sampled)
            x, walks = joined(parts), join_parts(parts.walks[..., 0], parts.walks[..., 1])
        elif x.is_integral:
            self._take_both_sides(x, walks, likely or (lambda: x))
        else:
            if not (OPS[op].never_rounds or own.is_exact):
                noise = noise_of(op, own, self.salt, x.low < x.high, operands, self.start, self.adds_wide)
                for walk in range(WALKS):
                    walks[walk] += noise.draw(walk)
                if (is_positive := x.low >= 0).any():  # or the root of one walk would be NaN
                    np.negative(walks, out=walks, where=is_positive & (walks < 0))
            narrows = own is not x and (OPS[op].regroups or OPS[op].sums)
            has_tail = self._has_tail(operands) if narrows else False
            x = self._reconciled(x, own, walks, narrows, has_tail, likely or (lambda: x))
        return with_walks(x, walks, own.poison & x.poison)

    def _reconciled(
        self, x: Bounded, own: Bounded, walks: Array, narrows: bool, has_tail: Any, likely: Callable[[], Bounded]
    ) -> Bounded:
        """Narrows a smooth op's range to the spread of the walks. Elsewhere, spreads the walks to cover the range."""
        mean, deviation = mean_and_deviation(walks)
        if (has_strayed := ~np.isfinite(mean) & np.isfinite(x.wide) & ~x.poison).any():
            # Noise has taken a walk where the operands' ranges do not go, as past 1 on the way from tanh to asin.
            np.copyto(walks, x.wide, where=has_strayed & ~np.isfinite(walks))
            mean, deviation = mean_and_deviation(walks)
        radius = np.maximum(radius_of(deviation, mean - x.wide), own.high - own.low)
        # An op that may round and does not, such as a maximum with a reducer, has a kink.
        is_cut = narrows & (own.low < own.high) & np.isfinite(radius)
        if (missed := (~is_cut | has_tail) & ~x.poison & (abs(_furthest(x, mean)) > 2 * radius)).any():
            furthest = _furthest(likely(), mean)
            furthest = np.where(np.isfinite(furthest), furthest, _furthest(x, mean))
            missed &= abs(furthest) > radius
            # One walk that is this far out makes FACTOR deviations reach the end of the range.
            walks[self.salt % WALKS] += np.where(missed, furthest * np.sqrt(WALKS) / FACTOR, 0)
            radius = np.where(missed, abs(furthest), radius)
        if not narrows:
            return x
        low = np.where(is_cut, np.maximum(x.low, np.minimum(mean - radius, own.low)), x.low)
        high = np.where(is_cut, np.minimum(x.high, np.maximum(mean + radius, own.high)), x.high)
        return dataclasses.replace(x, low=low, high=high)

    def _take_both_sides(self, x: Bounded, walks: Array, likely: Callable[[], Bounded]) -> None:
        """If an integer or bool is in doubt but all walks agree, flips it in one walk, and at random in another."""
        if not (missed := (x.low < x.high) & (walks == walks[0]).all(0)).any():
            return
        missed &= likely().is_ambiguous
        other = np.where(walks[0] == x.low, x.high, x.low)
        always, sometimes = np.random.default_rng(self.salt).permutation(WALKS)[:2]
        coins = np.random.default_rng([self.salt, self.start]).random(x.shape) < 0.5
        walks[always] = np.where(missed, other, walks[always])
        walks[sometimes] = np.where(missed & coins, other, walks[sometimes])


def _furthest(x: Bounded, mean: Array) -> Array:
    return np.asarray(np.where(x.high - mean > mean - x.low, x.high, x.low) - mean)


def _likely(x: Bounded, stays_positive: Any) -> Bounded:
    """A range's outer half is a margin. Were the walks sent out so far, 16-bit programs would drown in their noise."""
    if not isinstance(x, Sampled) or x.is_complex:
        return x
    if x.is_integral:
        low, high = np.minimum(x.walks.min(0), x.value), np.maximum(x.walks.max(0), x.value)
        return dataclasses.replace(x, low=low.astype(x.low.dtype), high=high.astype(x.low.dtype))
    mean, deviation = mean_and_deviation(x.walks)
    reach = FACTOR / 2 * deviation
    # What cannot be negative, such as a variance, is about as likely to halve as to double.
    low = np.where(stays_positive & (x.low >= 0) & (mean > 0), mean * np.exp(-reach / mean), mean - reach)
    low, high = np.minimum(low, x.wide), np.maximum(mean + reach, x.wide)
    return dataclasses.replace(x, low=np.where(low > x.low, low, x.low), high=np.where(high < x.high, high, x.high))


def _needs_walks(x: Bounded) -> bool:
    return not (isinstance(x, Sampled | Packed) or x.is_exact) and bool((x.split.low < x.split.high).any())


def _settled(comparison: Bounded, x: Bounded, y: Bounded) -> Bounded:
    """Elements that agree in every walk are one value, as the largest and the maximum are in a maximum's gradient."""
    are_alike = x.is_float and x.shape == y.shape == comparison.shape
    if not (are_alike and isinstance(x, Sampled) and isinstance(y, Sampled)):
        return comparison
    walk_together = (x.walks == y.walks).all(0) & (x.walks[0] != x.walks[1])
    is_same = walk_together & (x.low == y.low) & (x.high == y.high)
    low, high = (np.where(is_same, comparison.value, end) for end in (comparison.low, comparison.high))
    return dataclasses.replace(comparison, low=low, high=high)


def _nominal(x: Bounded) -> Bounded:
    if not isinstance(x, Sampled):
        return x
    return dataclasses.replace(exact(x.value, x.unspecified), open_sum=x.open_sum, from_float8=x.from_float8)


def _walked(
    plain: Interpreter[Bounded], node: Node, operands: dict[Variable, Bounded], ranges: Sequence[Bounded]
) -> list[Array]:
    """For each result of the node, its value in every walk."""
    stacks = [np.empty((WALKS, *x.shape), x.low.dtype) for x in ranges]
    with setting(values_only, True):
        if is_pointwise(node) and ranges[0].value.size < LARGE:  # one call for all, since Python's own time counts
            stacked = {name: point(x.dtype, walks_of(x)) for name, x in operands.items()}
            stacks[0][...] = plain.results(node, stacked.__getitem__, False)[0].wide
            return stacks
        points = {name: point(x.dtype, x.wide) for name, x in operands.items() if not isinstance(x, Sampled)}
        for walk in range(WALKS):
            points |= {name: point(x.dtype, x.walks[walk]) for name, x in operands.items() if isinstance(x, Sampled)}
            for stack, x in zip(stacks, plain.results(node, points.__getitem__, False), strict=True):
                stack[walk] = x.wide
    return stacks
