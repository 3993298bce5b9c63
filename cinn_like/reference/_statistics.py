"""Tests whether a sample consists of independent draws from a distribution.

Each threshold comes from an inequality that holds at every sample size, so a tiny sample needs no special case:
it is only harder to convict.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from cinn_like.ir import Array, Shape

#: The chance that one test rejects a right sample. A sample meets fewer than a hundred.
LEVEL = 1e-11

_LOG_ODDS = math.log(2 / LEVEL)


@dataclass(frozen=True)
class Distribution:
    """One with mean 0, variance 1 and tails no heavier than the normal's."""

    name: str
    cdf: Callable[[Array], Array]
    peak_density: float


NORMAL = Distribution("normal", np.vectorize(lambda z: math.erfc(-z / math.sqrt(2)) / 2, [float]), math.tau**-0.5)
UNIFORM = Distribution("uniform", lambda z: np.clip(z / math.sqrt(12) + 0.5, 0, 1), 12**-0.5)


def misfits(low: Array, high: Array, distribution: Distribution) -> Iterator[str]:
    """Complaints about a standardised sample, of each draw of which only a range is known."""
    n, middle = low.size, (low + high) / 2
    allowed = math.sqrt(2 * _LOG_ODDS / n)  # Chernoff
    if low.mean() > allowed or high.mean() < -allowed:
        yield f"the mean is {middle.mean():.3g} standard deviations off (allowed {allowed:.3g})"

    allowed = 2 * math.sqrt(_LOG_ODDS / n) + 2 * _LOG_ODDS / n  # Laurent and Massart
    least, most = np.mean(np.clip(0, low, high) ** 2), np.mean(np.maximum(-low, high) ** 2)
    if least > 1 + allowed or most < 1 - allowed:
        yield f"the variance is {np.mean(middle**2):.3g} times what it should be (allowed 1 +- {allowed:.3g})"

    allowed = math.sqrt(_LOG_ODDS / (2 * n))  # Dvoretzky, Kiefer and Wolfowitz
    shares = np.arange(n + 1) / n
    distance = max(
        (distribution.cdf(np.sort(low)) - shares[:-1]).max(), (shares[1:] - distribution.cdf(np.sort(high))).max()
    )
    if distance > allowed:
        yield f"not {distribution.name}: the Kolmogorov-Smirnov distance is {distance:.3g} (allowed {allowed:.3g})"


def repetitions(sample: Array, tie_chance: float) -> Iterator[str]:
    """Too many equal values betray too few random bits. No one value is more likely than `tie_chance`."""
    expected = tie_chance * sample.size**2 / 2
    allowed = expected + math.sqrt(2 * expected * _LOG_ODDS) + _LOG_ODDS  # Bernstein
    if (repeats := sample.size - np.unique(sample).size) > allowed:
        yield f"{repeats} of {sample.size} values repeat an earlier one (allowed {allowed:.0f})"


def dependences(sample: Array, shape: Shape) -> Iterator[str]:
    """Compares the elements of a flat, centred sample that are one step along an axis, or a power of two, apart."""
    above = sample > 0
    lags = {math.prod(shape[axis:]) for axis in range(len(shape))} | {2**i for i in range(40)} | {sample.size // 2}
    for lag in sorted(lag for lag in lags if 0 < 2 * lag <= sample.size):
        first, second = above[: sample.size - sample.size % (2 * lag)].reshape(-1, 2, lag).swapaxes(0, 1)
        covariance = (first & second).mean() - first.mean() * second.mean()
        if abs(covariance) > math.sqrt(_LOG_ODDS / first.size):  # McDiarmid
            yield f"elements {lag} apart are not independent: their signs have correlation {4 * covariance:.2f}"
            return
