"""Random choices that favour the calls which compilers rewrite."""

from collections.abc import Sequence
from typing import TypeVar

import numpy as np

from cinn_like.ir import Shape
from cinn_like.ir.dtypes import DType
from cinn_like.ops import Draw

_T = TypeVar("_T")


def weighted(rng: np.random.Generator, options: Sequence[_T], weights: Sequence[float]) -> _T:
    totals = np.cumsum(weights)
    return options[int(np.searchsorted(totals, rng.random() * totals[-1], side="right"))]


class BiasedDraw(Draw):
    """Most rewrites match only if nearly all attributes are neutral: stride 1, no dilation, no padding.

    Uniform choices seldom give that. So each call first draws a probability with which each choice is neutral.
    """

    def __init__(
        self, rng: np.random.Generator, dtype: DType, offer: Shape | None, sizes: Sequence[int], index_dtype: DType
    ) -> None:
        """New axes favour `sizes`. Most indices get `index_dtype`, so that several calls can share them."""
        super().__init__(rng, dtype, offer)
        self._uniform = Draw(rng, dtype)
        self._plainness = self._uniform.choice((0, 0.4, 0.6, 0.8))
        self._sizes, self._index_dtype = sizes, index_dtype

    def integer(self, low: int, high: int) -> int:
        if not self.flip(self._plainness):
            return self._uniform.integer(low, high)
        return 0 if low <= 0 <= high else self._uniform.choice((low, max(low, high)))

    def choice(self, options: Sequence[_T]) -> _T:
        return options[0] if self.flip(self._plainness) else self._uniform.choice(options)

    def size(self, min_size: int = 0) -> int:
        if self._sizes and self.flip(0.4):
            return max(self._uniform.choice(self._sizes), min_size)
        return self._uniform.size(max(min_size, int(self.flip(0.9))))

    def shape(self, min_rank: int = 0, max_rank: int = 4, min_size: int = 0) -> Shape:
        rank = self._uniform.integer(min_rank, max_rank)
        return super().shape(rank, rank, min_size)

    def index_dtype(self) -> DType:
        return self._index_dtype if self.flip(0.85) else self._uniform.index_dtype()

    def axis(self, rank: int) -> int:
        return self._uniform.axis(rank)

    def axes(self, rank: int, at_least: int = 0) -> list[int]:
        """Mostly only some axes, since a reduction of all of them leaves the next op a mere scalar."""
        if at_least >= rank or self.flip(0.2):
            return self._uniform.axes(rank, at_least)
        count = max(at_least, 1 if self.flip() else self._uniform.integer(1, rank - 1))
        return self._uniform.axes(rank, at_least=rank)[:count]

    def broadcastable(self, shape: Shape) -> Shape:
        return shape if self.flip() else self._uniform.broadcastable(shape)
