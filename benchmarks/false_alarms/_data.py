"""Arrays on which rounding errors are alike or lean one way, and so do not cancel."""

from collections.abc import Callable

import numpy as np

from cinn_like.ir.dtypes import Array

Shape = tuple[int, ...]
Kind = Callable[[np.random.Generator, Shape], Array]


def _normal(rng: np.random.Generator, shape: Shape) -> Array:
    return rng.normal(size=shape)


def _positive(rng: np.random.Generator, shape: Shape) -> Array:
    return rng.uniform(0.1, 2, shape)


def _constant(rng: np.random.Generator, shape: Shape) -> Array:
    return np.full(shape, rng.uniform(0.1, 2))


def _equal_rows(rng: np.random.Generator, shape: Shape) -> Array:
    return np.broadcast_to(rng.normal(size=shape[-1]), shape)


def _equal_columns(rng: np.random.Generator, shape: Shape) -> Array:
    return np.broadcast_to(rng.normal(size=(*shape[:-1], 1)), shape)


def _few_values(rng: np.random.Generator, shape: Shape) -> Array:
    return rng.choice(rng.normal(size=3), shape)


def _padded(rng: np.random.Generator, shape: Shape) -> Array:
    x = rng.normal(size=shape)
    x[max(len(x) // 4, 1) :] = rng.choice([0, 0.3])
    return x


def _outliers(rng: np.random.Generator, shape: Shape) -> Array:
    """A few features are far larger than the others, as in a language model."""
    x = rng.normal(size=shape)
    x[..., rng.integers(shape[-1], size=2)] *= 30
    return x


def _heavy_tails(rng: np.random.Generator, shape: Shape) -> Array:
    return np.clip(rng.standard_t(1.5, shape), -100, 100)


def _offset(rng: np.random.Generator, shape: Shape) -> Array:
    return rng.normal(rng.uniform(2, 8), 0.3, shape)


def _just_above_one(rng: np.random.Generator, shape: Shape) -> Array:
    """There a unit in the last place is the largest share of a value."""
    return rng.uniform(1, 1.03, shape)


def _nearly_equal(rng: np.random.Generator, shape: Shape) -> Array:
    """They differ in float32, and are all rounded the same way to 16 bits or to TF32."""
    return rng.uniform(0.5, 2) * (1 + 2e-5 * rng.normal(size=shape))


def _worst_to_truncate(rng: np.random.Generator, shape: Shape) -> Array:
    """All the bits that TF32 drops are set."""
    return (rng.uniform(1, 1.2, shape).astype(np.float32).view(np.uint32) | 0x1FFF).view(np.float32)


def _signs(rng: np.random.Generator, shape: Shape) -> Array:
    return np.where(rng.random(shape) < 0.5, -1, 1) * rng.uniform(0.3, 1.5)


def _ramp(rng: np.random.Generator, shape: Shape) -> Array:
    return np.linspace(rng.uniform(-1, 1), 2, np.prod(shape)).reshape(shape)


def _small(rng: np.random.Generator, shape: Shape) -> Array:
    """Squares of these are subnormal in float16."""
    return rng.normal(0, 3e-3, shape)


def _sparse(rng: np.random.Generator, shape: Shape) -> Array:
    return rng.normal(0, 3, shape) * (rng.random(shape) < 0.1)


def _by_name(*kinds: Kind) -> dict[str, Kind]:
    return {kind.__name__[1:].replace("_", " "): kind for kind in kinds}


_FOR_BOTH = (
    _normal,
    _positive,
    _constant,
    _equal_rows,
    _equal_columns,
    _few_values,
    _worst_to_truncate,
    _signs,
    _sparse,
)

WEIGHTS = _by_name(*_FOR_BOTH)
INPUTS = _by_name(*_FOR_BOTH, _padded, _outliers, _heavy_tails, _offset, _just_above_one, _nearly_equal, _ramp, _small)


def weight(kind: str, rng: np.random.Generator, shape: Shape) -> Array:
    """A vector stays as it is drawn. Any other is scaled by a power of two, so that a product keeps its size."""
    x = WEIGHTS[kind](rng, shape)
    if len(shape) < 2:
        return x
    matrix = x.reshape(-1, shape[-1])
    return np.asarray(np.ldexp(x, 1 - np.frexp(np.linalg.norm(matrix, 2))[1]))
