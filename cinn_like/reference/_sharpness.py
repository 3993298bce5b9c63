"""Whether the ranges of a result are narrow enough to tell a wrong answer. docs/numerics.md explains the rule."""

import dataclasses
import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from cinn_like.ir import Program, Variable
from cinn_like.ir.dtypes import DTYPES, SMALL_FLOATS, Array, finfo, is_integral, underflow
from ._bounded import Bounded, exact, joined
from ._floats import root_mean_square
from ._interpreter import expect_input, expect_node
from .control import TooManyTrips

#: How many times a program is disturbed to see how far its outputs move.
_TRIALS = 7

#: A median is taken of at most about so many elements.
_SAMPLE = 4096


@dataclass(frozen=True)
class Sharpness:
    #: The median half-range, over the typical size of an element.
    width: float = 0.0
    #: How many elements have a range that would let a plainly wrong value pass, and how many have one that would not.
    wide: int = 0
    narrow: int = 0

    @property
    def is_conclusive(self) -> bool:
        return self.wide <= self.narrow


def sharpness(
    program: Program, feeds: Mapping[str, Array], results: Sequence[Bounded], platform: str = "cpu"
) -> list[Sharpness]:
    """For each of `results`: the reference for the program's outputs, and then for any gradients."""
    walks = _Walks(program, feeds, platform)
    with np.errstate(all="ignore"):
        return [
            sharpness_of_output(x, position, walks) if x.typical_size is None else _of_gradient(x, x.typical_size)
            for position, x in enumerate(result if result.own_test else result.split for result in results)
        ]


def is_blunt(x: Bounded) -> bool:
    """Whether narrower ranges would be worth having."""
    if x.own_test is not None:
        return False
    x = x.split
    with np.errstate(all="ignore"):
        found = _measured(x, root_mean_square(x.value[~x.left_out]), counted=np.ones(x.shape, bool))
    return found.wide > found.narrow / 100 or (
        x.is_float and found.width > min(256 * float(finfo(x.dtype).eps), 1 / 32)
    )


class Causes(Protocol):
    """Tells the innocent causes of wide ranges. Each output is known by its position."""

    def unspecified(self, position: int) -> Array:
        """The elements that no precision would settle: undefined, overflowed or up to a flush."""

    def sensitivity(self, position: int) -> float:
        """How far gross errors move it. Where terms cancel, that is far more than the output's own size."""

    def size_of_inputs(self) -> float: ...


def sharpness_of_output(x: Bounded, position: int, walks: Causes) -> Sharpness:
    """x is real."""
    if x.own_test is not None or (x.is_exact and not x.left_out.any()):
        return Sharpness(narrow=x.value.size)
    size = root_mean_square(x.value[~x.left_out])
    if (first := _measured(x, size, counted=np.ones(x.shape, bool))).is_conclusive:
        return first
    # Only now is it worth walking the program again, to rule out the innocent causes.
    counted = ~walks.unspecified(position)
    if x.is_float and (counted & ~x.left_out).any():
        # An output that is zero whatever the data has no size of its own, and is measured against the inputs.
        size = max(size, walks.sensitivity(position)) or walks.size_of_inputs()
    return _measured(x, size, counted)


def _of_gradient(x: Bounded, size: float) -> Sharpness:
    """Most elements of a large gradient are left out by design, since it is sampled."""
    if x.left_out.all():
        return Sharpness(wide=x.value.size)
    judged = _measured(x, size, counted=~x.left_out)
    return dataclasses.replace(judged, wide=judged.wide + x.kinks)


def _measured(x: Bounded, size: float, counted: Array) -> Sharpness:
    """`size` is that of a typical element. One that is counted and left out is as good as unbounded."""
    size = max(size, _negligible(x))
    spans = np.where(x.left_out, np.inf, _spans(x))
    # The exact zeros that a ReLU or a mask leaves would hide how wide the other ranges are.
    bounded = spans[counted & np.isfinite(spans) & ((spans > 0) | (x.value != 0) | (x.is_integral))]
    spans = spans[counted]
    wide = int(np.count_nonzero(~(spans < size)))
    width = float(np.median(bounded[:: bounded.size // _SAMPLE + 1])) / 2 / size if bounded.size else 0.0
    return Sharpness(min(width, float(np.finfo(float).max)), wide, spans.size - wide)


def _spans(x: Bounded) -> Array:
    return np.where(x.low < x.high, x.high.astype(np.float64) - x.low.astype(np.float64), 0)


def _negligible(x: Bounded) -> float:
    """A range below this size only allows for underflow."""
    if x.is_integral:
        return 1
    return (2**24 if DTYPES[x.dtype].may_flush else 2 if x.dtype in SMALL_FLOATS else 16) * underflow(x.dtype)


class _Walks:
    """Runs of the reference in which each node gets single values for operands, so that no range builds up."""

    def __init__(self, program: Program, feeds: Mapping[str, Array], platform: str) -> None:
        self._program, self._feeds, self._platform = program, feeds, platform

    def unspecified(self, position: int) -> Array:
        x = self._plain[self._program.outputs[position]].split
        may_flush = any(_has_subnormals(each.split) for each in self._plain.values())
        return np.asarray(x.poison | (may_flush & (_spans(x) >= root_mean_square(x.value)) & x.is_ambiguous))

    def sensitivity(self, position: int) -> float:
        plain = self._plain[self._program.outputs[position]]
        return typical_move(np.array([abs(outputs[position].wide - plain.wide) for outputs in self._disturbed]))

    def size_of_inputs(self) -> float:
        return size_of_feeds(self._feeds)

    @functools.cached_property
    def _plain(self) -> dict[Variable, Bounded]:
        return self._walk(_pinned)

    @functools.cached_property
    def _disturbed(self) -> list[list[Bounded]]:
        """The outputs when every operand is off at random, by errors that add up to about one operand's size."""
        rng = np.random.default_rng(0)
        error = max(4, sum(len(node.inputs) for node in self._program.nodes)) ** -0.5

        def disturbed(x: Bounded) -> Bounded:
            if x.is_integral:
                return _pinned(x)
            return exact(np.asarray(x.wide * rng.normal(1, error, x.shape)).astype(x.dtype), x.poison)

        try:
            return [[known[x] for x in self._program.outputs] for known in map(self._walk, [disturbed] * _TRIALS)]
        except TooManyTrips:  # the errors keep a loop from converging
            return []

    def _walk(self, operand: Callable[[Bounded], Bounded]) -> dict[Variable, Bounded]:
        known = {x: expect_input(self._feeds[x.name]) for x in self._program.used_inputs}
        for node in self._program.nodes:
            known.update(zip(node.outputs, expect_node(node, known, operand, self._platform), strict=True))
        return known


def typical_move(moves: Array) -> float:
    """The median over the elements that moved at all, and stayed finite."""
    moves = moves[np.isfinite(moves) & (moves > 0)]
    return float(np.median(moves)) if moves.size else 0.0


def size_of_feeds(feeds: Mapping[str, Array]) -> float:
    return max((root_mean_square(feed) for feed in feeds.values() if not is_integral(feed.dtype)), default=0.0)


def _has_subnormals(x: Bounded) -> bool:
    return x.is_float and bool(((x.wide != 0) & (abs(x.wide) < float(finfo(x.dtype).tiny))).any())


def _pinned(x: Bounded) -> Bounded:
    """The value alone, still with the choices that no precision would settle: a zero's sign, and a flush."""
    if x.is_complex:
        return joined(_pinned(x.split))
    point, is_range = exact(x.value), x.low < x.high
    low, high = np.where(is_range, point.low, x.low), np.where(is_range, point.high, x.high)
    return dataclasses.replace(x, low=low, high=high if x.is_float else low, left_out=x.poison, own_test=None)
