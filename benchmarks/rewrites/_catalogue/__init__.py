"""The planted rewrites, a file for each family. They are written blind: none is tuned to a case or to the fuzzer."""

from benchmarks.rewrites._catalogue import (  # noqa: F401 - each registers its rewrites
    arithmetic,
    bounds,
    casts,
    comparisons,
    control,
    indexing,
    movement,
    products,
    reductions,
    selects,
    windows,
)
from benchmarks.rewrites._rewrite import CATALOGUE

__all__ = ["CATALOGUE"]
