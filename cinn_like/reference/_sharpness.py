"""Whether the ranges of a result are narrow enough to tell a wrong answer. docs/numerics.md explains the rule."""

import dataclasses
import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from cinn_like.ir import FLOAT16, Array, Program, finfo
from cinn_like.reference._bounded import Bounded, exact
from cinn_like.reference._floats import root_mean_square
from cinn_like.reference._interpreter import expect_input, expect_node

#: The relative error that stands for a plain miscompile, and how many times it is tried.
_GROSS_ERROR, _TRIALS = 1 / 16, 3

#: A median is taken of at most about so many elements.
_SAMPLE = 4096


@dataclass(frozen=True)
class Sharpness:
    #: The median half-range of the elements that have a range, over the typical size of an element.
    width: float = 0.0
    #: How many elements have a range that would let a plainly wrong value pass, and how many have one that would not.
    wide: int = 0
    narrow: int = 0

    @property
    def is_conclusive(self) -> bool:
        return self.wide <= self.narrow


def sharpness(program: Program, feeds: Mapping[str, Array], results: Sequence[Bounded]) -> list[Sharpness]:
    """For each of `results`: the reference for the program's outputs, and then for any gradients."""
    walks = _Walks(program, feeds)
    with np.errstate(all="ignore"):
        return [
            _of_output(x, position, walks) if x.typical_size is None else _of_gradient(x, x.typical_size)
            for position, x in enumerate(results)
        ]


def _of_output(x: Bounded, position: int, walks: "_Walks") -> Sharpness:
    if x.own_test is not None or (x.is_exact and not x.left_out.any()):
        return Sharpness(narrow=x.value.size)
    size = root_mean_square(x.value[~x.left_out])
    if (first := _measured(x, size, counted=np.ones(x.shape, bool))).is_conclusive:
        return first
    # Only now is it worth walking the program again, to rule out two innocent causes.
    counted = ~walks.unspecified[position]
    if x.is_float and counted.any():
        size = max(size, walks.sensitivity(position))
    return _measured(x, size, counted)


def _of_gradient(x: Bounded, size: float) -> Sharpness:
    """Most elements of a large gradient are left out by design, since it is sampled."""
    if x.left_out.all():
        return Sharpness(wide=x.value.size)
    return _measured(x, size, counted=~x.left_out)


def _measured(x: Bounded, size: float, counted: Array) -> Sharpness:
    """`size` is that of a typical element. One that is counted and left out is as good as unbounded."""
    size = max(size, _negligible(x))
    spans = np.where(x.low < x.high, x.high.astype(np.float64) - x.low.astype(np.float64), 0)
    spans = np.where(x.left_out, np.inf, spans)[counted]
    wide = int(np.count_nonzero(~(spans < size)))
    bounded = spans[np.isfinite(spans) & (spans > 0)]
    width = float(np.median(bounded[:: bounded.size // _SAMPLE + 1])) / 2 / size if bounded.size else 0.0
    return Sharpness(min(width, float(np.finfo(float).max)), wide, spans.size - wide)


def _negligible(x: Bounded) -> float:
    """A range below this size only allows for underflow."""
    if not x.is_float:
        return 1
    return 16 * float(finfo(x.dtype).smallest_subnormal) if x.dtype == FLOAT16 else 2**24 * float(finfo(x.dtype).tiny)


class _Walks:
    """Runs of the reference in which each node gets single values for operands, so that no range builds up."""

    def __init__(self, program: Program, feeds: Mapping[str, Array]) -> None:
        self._program, self._feeds = program, feeds
        self._rng = np.random.default_rng(0)

    @functools.cached_property
    def _plain(self) -> list[Bounded]:
        return self._walk(_pinned)

    @functools.cached_property
    def _disturbed(self) -> list[list[Bounded]]:
        return [self._walk(self._with_gross_error) for _ in range(_TRIALS)]

    @property
    def unspecified(self) -> list[Array]:
        """For each output, the elements that an op leaves unspecified or that overflow, however narrow the ranges."""
        return [x.unusable for x in self._plain]

    def sensitivity(self, position: int) -> float:
        """How far a gross error moves the output. Where terms cancel, that is far more than the output's own size."""
        moves = np.array([abs(outputs[position].wide - self._plain[position].wide) for outputs in self._disturbed])
        moves = moves[np.isfinite(moves) & (moves > 0)]
        return float(np.median(moves)) if moves.size else 0.0

    def _with_gross_error(self, x: Bounded) -> Bounded:
        if not x.is_float:
            return _pinned(x)
        factors = 1 + _GROSS_ERROR * self._rng.standard_normal(x.shape)
        return exact(np.asarray(x.wide * factors).astype(x.dtype), x.unusable)

    def _walk(self, operand: Callable[[Bounded], Bounded]) -> list[Bounded]:
        known = {x: expect_input(self._feeds[x.name]) for x in self._program.used_inputs}
        for node in self._program.nodes:
            known.update(zip(node.outputs, expect_node(node, known, operand), strict=True))
        return [known[x] for x in self._program.outputs]


def _pinned(x: Bounded) -> Bounded:
    """The value alone, still with the choices that no precision would settle: a zero's sign, and a flush."""
    point, is_range = exact(x.value), x.low < x.high
    low, high = np.where(is_range, point.low, x.low), np.where(is_range, point.high, x.high)
    return dataclasses.replace(x, low=low, high=high if x.is_float else low, left_out=x.unusable, own_test=None)
