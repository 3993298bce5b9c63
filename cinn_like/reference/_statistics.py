"""Tests whether a sample consists of independent draws from a distribution.

Each threshold comes from an inequality that holds at every sample size, so a tiny sample needs no special case:
it is only less likely to be rejected. This needs only NumPy, since a reproducer may hold a copy of it.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

Array = np.ndarray[Any, Any]

#: The chance that one test rejects a right sample. A sample meets fewer than a hundred.
LEVEL = 1e-11

_LOG_ODDS = math.log(2 / LEVEL)


@dataclass(frozen=True)
class Distribution:
    """One with mean 0, variance 1 and tails no heavier than the normal's."""

    name: str
    cdf: Callable[[Array], Array]
    peak_density: float


_ERFC = np.vectorize(math.erfc, [float])
NORMAL = Distribution("normal", lambda z: _ERFC(-z / math.sqrt(2)) / 2, math.tau**-0.5)
UNIFORM = Distribution("uniform", lambda z: np.clip(z / math.sqrt(12) + 0.5, 0, 1), 12**-0.5)


@dataclass(frozen=True)
class Law:
    """What a random op's draws must follow."""

    is_normal: bool
    #: No one value is more likely than this. At 1, there is nothing to test.
    tie_chance: float
    #: For floats. Rounding may have moved a draw by `relative_error` times its size, plus `error`.
    mean: float = 0
    std: float = 1
    relative_error: float = 0
    error: float = 0
    #: For integers, in place of those: the first, and how many there are.
    integers: tuple[int, int] | None = None

    def complaints(self, result: Array, drawn: Array) -> Iterator[str]:
        """`drawn` marks the elements that are random."""
        if self.tie_chance >= 1 or not drawn.any():
            return
        sample: Array = result[drawn].astype(np.longdouble if self.integers or result.itemsize == 8 else np.float64)
        if self.integers:
            # Spreading each integer at random over the unit above it makes the distribution continuous.
            offsets = sample - self.integers[0] + np.random.default_rng(0).spawn(1)[0].random(sample.size)
            low = high = ((offsets / float(self.integers[1]) - 0.5) * math.sqrt(12)).astype(float)
        else:
            blur = self.relative_error * abs(sample) + self.error
            low, high = (((end - self.mean) / self.std).astype(float) for end in (sample - blur, sample + blur))
        yield from misfits(low, high, NORMAL if self.is_normal else UNIFORM)
        yield from repetitions(result[drawn], self.tie_chance)
        yield from dependences(low + high, result.shape)


def misfits(low: Array, high: Array, distribution: Distribution) -> Iterator[str]:
    """Complaints about a standardised sample, of each draw of which only a range is known."""
    n, middle = low.size, (low + high) / 2
    allowed = math.sqrt(2 * _LOG_ODDS / n)  # Chernoff's bound on the mean
    if low.mean() > allowed or high.mean() < -allowed:
        yield f"the mean is {middle.mean():.3g} standard deviations off (allowed {allowed:.3g})"

    allowed = 2 * math.sqrt(_LOG_ODDS / n) + 2 * _LOG_ODDS / n  # the Laurent-Massart bound on a chi-squared tail
    least, most = np.mean(np.clip(0, low, high) ** 2), np.mean(np.maximum(-low, high) ** 2)
    if least > 1 + allowed or most < 1 - allowed:
        yield f"the variance is {np.mean(middle**2):.3g} times what it should be (allowed 1 +- {allowed:.3g})"

    allowed = math.sqrt(_LOG_ODDS / (2 * n))  # the DKW bound on the error of the empirical CDF
    shares = np.arange(n + 1) / n
    least_cdf, most_cdf = distribution.cdf(np.sort(low)), distribution.cdf(np.sort(high))
    distance = max((least_cdf - shares[:-1]).max(), (shares[1:] - most_cdf).max())
    if distance > allowed:
        yield f"not {distribution.name}: the Kolmogorov-Smirnov distance is {distance:.3g} (allowed {allowed:.3g})"


def repetitions(sample: Array, tie_chance: float) -> Iterator[str]:
    """Too many equal values mean too few random bits. No one value is more likely than `tie_chance`."""
    expected = tie_chance * sample.size**2 / 2
    allowed = expected + math.sqrt(2 * expected * _LOG_ODDS) + _LOG_ODDS  # Bernstein's inequality
    if (repeats := sample.size - np.unique(sample).size) > allowed:
        yield f"{repeats} of {sample.size} values repeat an earlier one (allowed {allowed:.0f})"


def dependences(sample: Array, shape: tuple[int, ...]) -> Iterator[str]:
    """Compares the elements of a flat, centred sample that are one step along an axis, or a power of two, apart."""
    above = sample > 0
    lags = {math.prod(shape[axis:]) for axis in range(len(shape))} | {2**i for i in range(40)} | {sample.size // 2}
    for lag in sorted(lag for lag in lags if 0 < 2 * lag <= sample.size):
        first, second = above[: sample.size - sample.size % (2 * lag)].reshape(-1, 2, lag).swapaxes(0, 1)
        covariance = (first & second).mean() - first.mean() * second.mean()
        if abs(covariance) > math.sqrt(_LOG_ODDS / first.size):  # McDiarmid's inequality
            yield f"elements {lag} apart are not independent: their signs have correlation {4 * covariance:.2f}"
            return
