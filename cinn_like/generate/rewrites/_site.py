"""One call in a pattern, as the function that builds it sees it."""

import ast
import enum
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from cinn_like.ir import Shape, TensorType, Variable, require
from cinn_like.ir.dtypes import DType
from cinn_like.ops import Domain, Draw
from ._holes import Holes
from ._misses import Kind, Misses


@dataclass(frozen=True)
class Want:
    """What an op would like an operand to be. An operand that has been built already ignores it."""

    shape: Shape | None = None
    dtype: DType | None = None
    #: For an operand of positions: the largest that is in range.
    room: int | None = None
    domain: Domain | None = None


class Freedom(enum.IntEnum):
    """How freely a term can follow a `Want`. An op builds its most constrained operands first."""

    SETTLED = enum.auto()
    OPEN_CALL = enum.auto()
    OPEN_HOLE = enum.auto()
    NUMBER = enum.auto()


class Filler(Protocol):
    """What the function that builds one call may ask of the `Filling` that walks the whole pattern."""

    d: Draw
    holes: Holes
    misses: Misses
    last_results: list[Variable]

    def freedom_of(self, node: ast.expr) -> Freedom: ...
    def value_of(self, node: ast.expr, want: Want) -> Any: ...
    def tensor_of(self, node: ast.expr, want: Want) -> Variable: ...
    def hole(self, name: str) -> Any: ...
    def input(self, x: TensorType, domain: Domain | None) -> Variable: ...
    def call(self, name: str, /, **arguments: Any) -> Variable: ...
    def spread(self, x: Variable, shape: Shape) -> Variable: ...
    def on_axis(self, axis: int) -> AbstractContextManager[None]: ...
    def captured_by(self, functions: Sequence[ast.expr]) -> dict[str, Variable]: ...
    def function(self, node: ast.expr, captured: Sequence[str], may_miss: bool) -> Callable[..., list[Variable]]: ...


@dataclass(frozen=True)
class Term:
    """An argument that has not been built yet."""

    node: ast.expr
    filling: Filler

    @property
    def freedom(self) -> Freedom:
        return self.filling.freedom_of(self.node)

    @property
    def items(self) -> list["Term"]:
        """The entries of a list. Any other term is its own only entry."""
        nodes = self.node.elts if isinstance(self.node, ast.List | ast.Tuple) else [self.node]
        return [Term(node, self.filling) for node in nodes]

    def value(self, dtype: DType | None = None) -> Any:
        return self.filling.value_of(self.node, Want(dtype=dtype))

    def tensor(self, shape: Sequence[int] | None = None, dtype: DType | None = None, **rest: Any) -> Variable:
        return self.filling.tensor_of(self.node, Want(None if shape is None else tuple(shape), dtype, **rest))


class Site:
    def __init__(self, filling: Filler, label: str, want: Want) -> None:
        self.filling, self.label, self.want = filling, label, want
        self.d, self.holes, self.call = filling.d, filling.holes, filling.call

    def misses(self, what: str, kind: Kind = Kind.ATTRIBUTE) -> bool:
        return self.filling.misses.take(kind, f"{self.label}_{what}")

    def operand(self, term: Term, shape: Sequence[int] | None = None) -> Variable:
        """Builds the operand of an op whose result has the operand's dtype."""
        return term.tensor(shape, self.want.dtype, room=self.want.room)

    def axis(self, rank: int, given: Term | None = None) -> int:
        """The pattern's main axis, unless one is given."""
        require(rank, "there is no axis")
        axis: int = (self.holes.axis if given is None else given.value()) % rank
        return (axis + self.d.integer(1, rank - 1)) % rank if rank > 1 and self.misses("elsewhere") else axis

    def axes(self, rank: int, given: Term | None = None) -> list[int]:
        """The pattern's main axis and perhaps others, unless some are given."""
        require(rank, "there is no axis")
        if given is None:
            chosen = {self.holes.axis % rank, *(axis for axis in range(rank) if self.d.flip(0.15))}
        else:
            chosen = {axis % rank for axis in np.ravel(given.value()).tolist()}
        others = [axis for axis in range(rank) if axis not in chosen]
        if rank > 1 and self.misses("elsewhere"):
            require(others, "there is no other axis")
            return [self.d.choice(others)]
        return sorted({*chosen, *others[:1]} if rank > 1 and self.misses("further") else chosen)

    def given(self, name: str, term: Term, count: int) -> list[int]:
        """A number for each axis, as the pattern gives them. In a near miss, one of them is off by one."""
        numbers = _spread(term.value(), (count,))
        step = self.misses(f"{name}_up") - self.misses(f"{name}_down")
        return self._changed(numbers, step)

    def plain(self, name: str, term: Term | None, count: int, neutral: int) -> list[int]:
        """Strides, dilations and the like. They are `neutral` unless the pattern or a near miss says otherwise."""
        if term is not None:
            return self.given(name, term, count)
        return self._changed([neutral] * count, self.misses(name) * self.d.choice((1, 1, 2)))

    def paddings(self, term: Term | None, count: int) -> list[list[int]]:
        pairs = _spread(0 if term is None else term.value(), (count, 2))
        lows, highs = [low for low, _ in pairs], [high for _, high in pairs]
        step = self.d.integer(1, 2)
        lows = self.cropped("low", self._changed(lows, step * self.misses("low")))
        highs = self.cropped("high", self._changed(highs, step * self.misses("high")))
        return [list(pair) for pair in zip(lows, highs, strict=True)]

    def cropped(self, name: str, padding: list[int]) -> list[int]:
        if not self.misses(f"{name}_negative") or not padding:
            return padding
        place = self._place(len(padding))
        return [-self.d.choice((1, 1, 2)) if axis == place else cells for axis, cells in enumerate(padding)]

    def _changed(self, numbers: list[int], step: int) -> list[int]:
        place = self._place(len(numbers)) if step and numbers else None
        return [number + step * (axis == place) for axis, number in enumerate(numbers)]

    def _place(self, count: int) -> int:
        return self.holes.axis % count if self.d.flip(0.8) else self.d.integer(0, count - 1)


def _spread(value: Any, shape: Shape) -> list[Any]:
    given = np.asarray(value)
    require(given.dtype.kind in "iub" or not given.size, "an attribute needs whole numbers")
    require(given.shape == shape[len(shape) - given.ndim :], "an attribute has too few or too many entries")
    entries: list[Any] = np.broadcast_to(given, shape).astype(int).tolist()
    return entries
