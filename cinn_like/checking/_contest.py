"""Which indices an argmax or a top-k may give, if its scores lie in ranges."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from cinn_like.ir import Site
from cinn_like.ir.dtypes import FLOAT64, Array, DType, finfo
from cinn_like.reference import ulp


@dataclass(frozen=True)
class Contest:
    """The ranges lie in rows along a last axis, and the largest score of each row wins."""

    low: Array
    high: Array

    @staticmethod
    def of(site: Site, low: Array, high: Array, is_unknown: Any = False) -> "Contest":
        """A score that is unknown or NaN may win or lose."""
        if not site.attrs["largest"]:
            low, high = -high, -low
        is_unknown = is_unknown | np.isnan(low) | np.isnan(high)
        ends = np.where(is_unknown, -np.inf, low), np.where(is_unknown, np.inf, high)
        return Contest(*(np.moveaxis(end, site.attrs["axis"], -1) for end in ends))

    @staticmethod
    def of_values(site: Site, scores: Array, dtype: DType) -> "Contest":
        """Neighbors in `dtype` tie, since a compiler may work the scores out twice, or choose before it rounds them."""
        values = scores.astype(FLOAT64)
        slack = ulp(np.where(np.isfinite(values), values, 0), dtype) / 2 + float(finfo(dtype).tiny)
        return Contest.of(site, values - slack, values + slack)

    @property
    def size(self) -> int:
        return int(self.low.shape[-1])

    def by_row(self, indices: Array) -> Array:
        """The op's result, with a last axis for the indices of each row."""
        return np.reshape(indices, (*self.low.shape[:-1], -1))

    def outcome(self, chosen: Array) -> tuple[Array, Array]:
        """For each of a row's indices in turn: whether it can be the largest that is left, and how many can."""
        low, is_left = self.low.copy(), np.ones(self.low.shape, bool)
        wins, counts = np.empty(chosen.shape, bool), np.empty(chosen.shape, int)
        for turn in range(chosen.shape[-1]):
            index, can_win = chosen[..., turn, None], is_left & (self.high >= low.max(-1, keepdims=True))
            wins[..., turn], counts[..., turn] = np.take_along_axis(can_win, index, -1)[..., 0], can_win.sum(-1)
            np.put_along_axis(low, index, -np.inf, -1)
            np.put_along_axis(is_left, index, False, -1)
        return wins, counts
