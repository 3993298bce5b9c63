"""What the walks say of a result's errors taken together. docs/numerics.md explains the method."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from cinn_like.ir.dtypes import FLOAT32, Array, finfo
from ._bounded import Bounded
from ._floats import root_mean_square
from ._noise import FACTOR, WALKS, mean_and_deviation
from ._scale import masked
from ._threads import in_parallel
from ._walks import Packed, Sampled
from .figures import Figures, Measure, Spread

#: Fewer errors than this say no more together than one by one.
FEWEST = 32

#: A right backend's errors may be this many times the walks' on average, besides what chance adds.
_LEEWAY = 1.5


def spread_of(x: Bounded) -> Spread | None:
    """None for a tensor that has too few rounded floats."""
    if not x.is_float or x.value.size < FEWEST or (offsets := _offsets(x)) is None:
        return None
    shift, deviation = mean_and_deviation(offsets)
    takes_part = (x.low < x.high) & ~x.poison & ~masked(x) & np.isfinite(deviation) & np.isfinite(x.wide)
    # Walks may agree by chance, or because a step hides their noise, where the range says that a backend need not.
    deviation = np.where(takes_part, np.maximum(deviation, (x.high - x.low) / (4 * FACTOR)), 0)
    if np.count_nonzero(deviation) < FEWEST:
        return None
    shift, centre = np.where(takes_part, shift, 0), x.wide + shift
    measure = Measure(centre, deviation)
    # The value comes from rounding every op to the nearest, so it is one more right result.
    samples = in_parallel(lambda offset: measure.of(offset - shift), [*offsets, 0], x.value.size)
    if not any(each.scatter for each in samples):  # the walks agree, and so say nothing of a backend's errors
        return None
    size = root_mean_square(centre[takes_part])
    stored = np.result_type(shift, FLOAT32)
    return Spread(shift, deviation.astype(stored), _limits(samples, measure, size, float(finfo(x.dtype).eps)), size)


def _offsets(x: Bounded) -> Sequence[Array] | None:
    if isinstance(x, Packed) and x.offsets is not None:
        return list(map(x.offsets, range(WALKS)))
    return list((x.walks - x.wide).astype(np.float64)) if isinstance(x, Sampled) else None


def _limits(samples: Sequence[Figures], measure: Measure, size: float, eps: float) -> Figures:
    norms, slopes, scatters, lanes = zip(*samples, strict=True)
    # Noise itself shifts a result by about its square, as where a ReLU rectifies it.
    least_slope = eps / 8 + 4 * min(float(np.mean(norms)) / size, 1) ** 2 if size else np.inf
    slope = FACTOR * float(np.std(slopes, ddof=1)) + least_slope
    per_axis = zip(zip(*lanes, strict=True), measure.lane_counts, strict=True)
    along = tuple(np.where(count >= FEWEST, _most(each), np.inf) for each, count in per_axis)
    return Figures(float(_most(norms)), slope, float(_most(scatters)), along)


def _most(figures: Sequence[Any]) -> Array:
    """Errors that many elements share make a figure vary from walk to walk, and so widen its limit."""
    return np.asarray(_LEEWAY * np.mean(figures, 0) + FACTOR * np.std(figures, 0, ddof=1))
