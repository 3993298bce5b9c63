"""The random choices from which an op draws a call of itself."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from cinn_like.ir import Shape, TensorType
from cinn_like.ir.dtypes import INTEGERS, DType

_T = TypeVar("_T")

_SIZES = (0, 1, 1, 2, 2, 3, 3, 3, 4, 4, 5, 5, 7, 8)


class Draw:
    """`dtype` is the one of the op's dtypes that the call must use.

    A caller can dictate the call's main shape with `offer`: the first `shape` or `tensor` then returns it,
    whatever limits are asked for, so that the op's rule decides whether it is legal.

    The fuzzer favours the first option of a `choice`, so list the plainest one first.
    """

    def __init__(self, rng: np.random.Generator, dtype: DType, offer: Shape | None = None) -> None:
        self.rng = rng
        self.dtype = dtype
        self._offer = offer

    def integer(self, low: int, high: int) -> int:
        """From `low` to `high`, both included."""
        return int(self.rng.integers(low, max(low, high), endpoint=True))

    def flip(self, chance: float = 0.5) -> bool:
        return bool(self.rng.random() < chance)

    def choice(self, options: Sequence[_T]) -> _T:
        return options[self.integer(0, len(options) - 1)]

    def size(self, min_size: int = 0) -> int:
        return max(self.choice(_SIZES), min_size)

    def shape(self, min_rank: int = 0, max_rank: int = 4, min_size: int = 0) -> Shape:
        offer, self._offer = self._offer, None
        if offer is not None:
            return offer
        return tuple(self.size(min_size) for _ in range(self.integer(min_rank, max_rank)))

    def offered_or(self, usual: Shape) -> Shape:
        """In place of `shape`, for an op whose main shape has a form that a random one seldom hits."""
        return usual if self._offer is None else self.shape()

    def tensor(self, min_rank: int = 0, max_rank: int = 4, min_size: int = 0) -> TensorType:
        return self.shaped(self.shape(min_rank, max_rank, min_size))

    def shaped(self, shape: Sequence[int]) -> TensorType:
        return TensorType(self.dtype, tuple(shape))

    def index_dtype(self) -> DType:
        return self.choice(INTEGERS)

    def axis(self, rank: int) -> int:
        return self.integer(-rank, rank - 1)

    def axes(self, rank: int, at_least: int = 0) -> list[int]:
        """Distinct axes in any order, some counted from the end."""
        chosen = self.rng.permutation(rank)[: self.integer(at_least, rank)]
        return [int(axis) - rank * self.flip() for axis in chosen]

    def broadcastable(self, shape: Shape) -> Shape:
        """A shape that broadcasts to `shape`."""
        trailing = shape[self.integer(0, len(shape)) :] if self.flip() else shape
        return tuple(1 if self.flip(0.25) else size for size in trailing)


def draw_axis(d: Draw) -> dict[str, Any]:
    x = d.tensor(min_rank=1)
    return dict(x=x, axis=d.axis(x.rank))


def draw_alike(*operands: str) -> Callable[[Draw], dict[str, Any]]:
    """For an op that takes only operands of one type."""
    return lambda d: dict.fromkeys(operands, d.tensor())
