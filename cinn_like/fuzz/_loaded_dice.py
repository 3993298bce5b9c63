"""Dice that make the calls which compilers rewrite."""

from collections.abc import Sequence
from typing import TypeVar

import numpy as np

from cinn_like.ir import DType, Shape
from cinn_like.ops import Dice

_T = TypeVar("_T")


class LoadedDice(Dice):
    """A rewrite mostly asks that all attributes but one be plain: no stride, no gap, no padding on the other axes.

    With fair dice that is rare. So each throw of these comes out plain with one chance, which is drawn for the call.
    """

    def __init__(
        self, rng: np.random.Generator, dtype: DType, offer: Shape | None, sizes: Sequence[int], index_dtype: DType
    ) -> None:
        """`sizes` are those to favour for new axes. Indices mostly have `index_dtype`, so calls can share them."""
        super().__init__(rng, dtype, offer)
        self._fair = Dice(rng, dtype)
        self._plainness = self._fair.choice((0, 0.4, 0.6, 0.8))
        self._sizes, self._index_dtype = sizes, index_dtype

    def integer(self, low: int, high: int) -> int:
        if not self.flip(self._plainness):
            return self._fair.integer(low, high)
        return 0 if low <= 0 <= high else self._fair.choice((low, max(low, high)))

    def choice(self, options: Sequence[_T]) -> _T:
        return options[0] if self.flip(self._plainness) else self._fair.choice(options)

    def size(self, min_size: int = 0) -> int:
        if self._sizes and self.flip(0.4):
            return max(self._fair.choice(self._sizes), min_size)
        return self._fair.size(max(min_size, self.flip(0.9)))

    def shape(self, min_rank: int = 0, max_rank: int = 4, min_size: int = 0) -> Shape:
        rank = self._fair.integer(min_rank, max_rank)
        return super().shape(rank, rank, min_size)

    def index_dtype(self) -> DType:
        return self._index_dtype if self.flip(0.85) else self._fair.index_dtype()

    def axis(self, rank: int) -> int:
        return self._fair.axis(rank)

    def axes(self, rank: int, at_least: int = 0) -> list[int]:
        """Mostly some and not all: what a reduction of everything leaves is no use to the next op."""
        if at_least >= rank or self.flip(0.2):
            return self._fair.axes(rank, at_least)
        count = max(at_least, 1 if self.flip() else self._fair.integer(1, rank - 1))
        return self._fair.axes(rank, at_least=rank)[:count]

    def stretchable(self, shape: Shape) -> Shape:
        return shape if self.flip() else self._fair.stretchable(shape)
