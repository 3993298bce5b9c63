"""Judges spoiled outputs against the expectation that a check has worked out, which is too dear to work out again."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple
from unittest import mock

import numpy as np

from cinn_like.checking import Expectation
from cinn_like.ir.dtypes import Array


class Comparison(NamedTuple):
    expectation: Expectation
    #: What the backend gave.
    outputs: Sequence[Array]


@contextlib.contextmanager
def first_comparison() -> Iterator[list[Comparison]]:
    """The list stays empty if no values are compared. Later comparisons are of windows, or of further paths."""
    seen: list[Comparison] = []
    compared = Expectation.compared

    def watched(expectation: Expectation, outputs: Sequence[Array], *args: Any, **kwargs: Any) -> Any:
        if not seen:
            seen.append(Comparison(expectation, outputs))
        return compared(expectation, outputs, *args, **kwargs)

    with mock.patch.object(Expectation, "compared", watched):
        yield seen


def root_mean_square(x: Array) -> float:
    return float(np.sqrt(np.mean(np.square(x, dtype=np.float64))))


def with_noise(x: Array, deviation: Array | float, rng: np.random.Generator) -> Array:
    """Normal noise is added to each element, and the sum is rounded. Integers stay as they are."""
    if x.dtype.kind in "biu":
        return x
    return np.asarray(x.astype(np.float64) + deviation * rng.standard_normal(x.shape)).astype(x.dtype)
