"""Random tensors. The value is NumPy's stream, the range holds any stream, and statistics judge the backend's."""

import dataclasses
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from cinn_like.ir import FLOAT16, Array, DType, Node, TensorType, accumulator, finfo
from cinn_like.ops._numbers import literal
from cinn_like.ops.random import diagonal_positions
from cinn_like.reference import _statistics as statistics
from cinn_like.reference._arithmetic import convert
from cinn_like.reference._bounded import Bounded, exact, moved, rounded
from cinn_like.reference._floats import round_to, ulp
from cinn_like.reference._interpreter import meaning

#: A normal value lies more standard deviations than this from the mean once in 1e22 draws.
_NORMAL_REACH = 10


@dataclass(frozen=True)
class _Generator:
    """What a call of a random op must deliver."""

    #: NumPy's draws, each with the range in which any draw lies.
    sample: Bounded
    #: Which elements are drawn, and not set.
    drawn: Array
    #: No one value is more likely than this. At 1, there is nothing for statistics to test.
    tie_chance: float
    distribution: statistics.Distribution
    #: From results to the ranges, in standard units, in which the draws lay before they were rounded.
    standardise: Callable[[Array], tuple[Array, Array]]

    def complaints(self, got: Array) -> Iterator[str]:
        low, high = self.sample.low, self.sample.high
        wide = got.astype(low.dtype)
        outside = ~np.where(np.isnan(low), np.isnan(wide), (wide >= low) & (wide <= high))
        if outside.any():
            at = tuple(map(int, np.argwhere(outside)[0]))
            where = f"first at {at}: got {got[at]}, allowed {low[at]} to {high[at]}"
            yield f"{np.count_nonzero(outside)} of {got.size} elements are out of range; {where}"
        elif self.tie_chance < 1 and self.drawn.any():
            least, most = self.standardise(wide[self.drawn])
            yield from statistics.misfits(least, most, self.distribution)
            yield from statistics.repetitions(wide[self.drawn], self.tie_chance)
            yield from statistics.dependences(least + most, got.shape)


def _stream(seed: int) -> np.random.Generator:
    return np.random.default_rng(seed % 2**64)


def _constant(number: float, out: TensorType) -> Bounded:
    return convert(exact(np.full(out.shape, literal(number))), out.dtype)


def _only_draw(number: float, out: TensorType) -> Bounded:
    """It is computed as `number + 0 * draw`, so a zero may have the draw's sign."""
    return _constant(number, out).with_free_zero_sign()


def _of_floats(sample: Bounded, distribution: statistics.Distribution, mean: Any, std: Any, reach: float) -> _Generator:
    """`reach` is how many standard deviations a draw can be from the mean."""
    info, largest = finfo(sample.dtype), abs(mean) + reach * std
    arithmetic_error = 4 * float(finfo(accumulator(sample.dtype)).eps) * largest
    underflow = float(info.smallest_subnormal if sample.dtype == FLOAT16 else info.tiny)

    def blur(x: Any) -> Any:
        return 2 * float(info.eps) * abs(x) + arithmetic_error + 2 * underflow

    def standardise(x: Array) -> tuple[Array, Array]:
        return ((x - blur(x) - mean) / std).astype(float), ((x + blur(x) - mean) / std).astype(float)

    has_spread = std > 0 and largest <= float(info.max)
    tie_chance = min(1.0, float(2 * blur(largest) / std) * distribution.peak_density) if has_spread else 1.0
    return _Generator(sample, np.ones(sample.shape, bool), tie_chance, distribution, standardise)


def _gaussian(out: TensorType, mean: float, std: float, seed: int, **_: Any) -> _Generator:
    centre, spread = np.longdouble(mean), np.longdouble(std)
    value = np.asarray(centre + spread * _stream(seed).standard_normal(out.shape))
    low, high = (np.full(out.shape, centre + side * _NORMAL_REACH * spread) for side in (-1, 1))
    sample = rounded(out.dtype, value, low, high, ulps=1) if std else _only_draw(mean, out)
    return _of_floats(sample, statistics.NORMAL, centre, spread, _NORMAL_REACH)


def _ceiling(x: Array, dtype: DType) -> Array:
    """The least number of `dtype` that is not below wide x."""
    return np.asarray(np.ceil(x / ulp(x, dtype)) * ulp(x, dtype))


def _uniform(
    out: TensorType, min: float, max: float, seed: int, diag_num: int, diag_step: int, diag_val: float, **_: Any
) -> _Generator:
    start, stop = np.asarray(float(min), np.longdouble), np.asarray(float(max), np.longdouble)
    first, last = _ceiling(start, out.dtype), -_ceiling(np.nextafter(-stop, np.inf), out.dtype)
    if first <= last:
        value = round_to(np.asarray(start + (stop - start) * _stream(seed).random(out.shape)), out.dtype)
        value = np.asarray(np.clip(value.astype(np.longdouble), first, last))
        sample = rounded(out.dtype, value, np.full(out.shape, first), np.full(out.shape, last))
    else:
        sample = _only_draw(min, out)

    drawn = np.ones(out.shape, bool)
    drawn.flat[diagonal_positions(diag_num, diag_step)] = False
    sample = moved(lambda draws, diagonal: np.where(drawn, draws, diagonal), sample, _constant(diag_val, out))
    whole = _of_floats(sample, statistics.UNIFORM, (start + stop) / 2, (stop - start) / math.sqrt(12), math.sqrt(3))
    return dataclasses.replace(whole, drawn=drawn)


def _randint(out: TensorType, min: int, max: int, seed: int, **_: Any) -> _Generator:
    def standardise(x: Array) -> tuple[Array, Array]:
        # Spreading each integer at random over the unit above it makes the distribution continuous.
        offsets = x.astype(np.longdouble) - min + _stream(seed).spawn(1)[0].random(x.shape)
        standard = ((offsets / float(max - min) - 0.5) * math.sqrt(12)).astype(float)
        return standard, standard

    value = _stream(seed).integers(min, max - 1, out.shape, out.dtype, endpoint=True)
    sample = Bounded(value, np.full(out.shape, min, out.dtype), np.full(out.shape, max - 1, out.dtype), np.array(False))
    return _Generator(sample, np.ones(out.shape, bool), 1 / (max - min), statistics.UNIFORM, standardise)


_GENERATORS: dict[str, Callable[..., _Generator]] = {
    "gaussian_random": _gaussian,
    "uniform_random": _uniform,
    "randint": _randint,
}


def _judged_by_statistics(describe: Callable[..., _Generator]) -> Callable[..., Bounded]:
    def reference(out: TensorType, **attrs: Any) -> Bounded:
        generator = describe(out, **attrs)
        return dataclasses.replace(generator.sample, own_test=lambda got: "; ".join(generator.complaints(got)) or None)

    return reference


for _name, _describe in _GENERATORS.items():
    meaning(_name)(_judged_by_statistics(_describe))


def is_random(node: Node) -> bool:
    return node.op in _GENERATORS


def must_vary_with_seed(node: Node) -> bool:
    """Whether two seeds giving one result would be beyond chance. It is not for a few coin tosses, or a constant."""
    with np.errstate(all="ignore"):
        generator = _GENERATORS[node.op](node.outputs[0].type, **node.attrs)
    return generator.tie_chance ** int(generator.drawn.sum()) < statistics.LEVEL
