"""Finds out what an op allows by trying calls on its type rule."""

import contextlib
import functools
import itertools
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from cinn_like.ir import Error, FusionClass, Node, Shape, TensorType, Variable, variables_of
from cinn_like.ops import Op, draw_program, reason_for

RESULT = "the result"

_SAMPLES = 8

# No op draws this size by itself, so it shows which operand got an offered shape.
_MARKER_SIZE = 14
_TELLING_OFFERS = [(_MARKER_SIZE, 6, 6), (_MARKER_SIZE, 6, 6, 6)]


def shapes_in(node: Node, role: str) -> list[Shape]:
    """`role` is the name of an operand, or `RESULT`."""
    return [x.shape for x in (node.outputs[:1] if role == RESULT else variables_of(node.operands[role]))]


class Probe:
    """Each query has a seed of its own, so no answer depends on the queries before it."""

    def __init__(self, op: Op) -> None:
        self.op = op
        self.operands = [name for name, kind in op.kinds.items() if kind.is_operand]

    @functools.cached_property
    def calls(self) -> list[Node]:
        """A sample of legal calls."""
        return [*self._draws(None, _SAMPLES), *itertools.chain(*self._calls_by_offer.values())]

    @property
    def fusion_classes(self) -> list[FusionClass]:
        if not callable(self.op.fusion_class):
            return [self.op.fusion_class]
        return [kind for kind in FusionClass if any(node.fusion_class == kind for node in self.calls)]

    @functools.cached_property
    def main_role(self) -> str:
        """The operand, or `RESULT`, that gets the shape offered to the op's draw. If that varies, the first."""
        roles = [*self.operands, RESULT]
        drawn = [(offer, node) for offer, nodes in self._calls_by_offer.items() for node in nodes]
        return next((role for role in roles if any(offer in shapes_in(node, role) for offer, node in drawn)), roles[0])

    @functools.cached_property
    def plain_shapes(self) -> list[Shape]:
        """Main shapes to vary: a legal one of each rank that was drawn, and then a cube of every rank."""
        legal = [shape for node in self.calls for shape in shapes_in(node, self.main_role) if 0 not in shape]
        by_rank = {len(shape): shape for shape in legal}
        return list(dict.fromkeys([*sorted(by_rank.values(), key=len), *((3,) * rank for rank in range(6))]))

    def refusal_of_shapes(self, offers: Iterable[Shape]) -> str | None:
        """Why the first offer makes no legal call, provided that none does."""
        refusals = []
        for offer in offers:
            try:
                next(self._draws(offer, 1))
            except Error as refusal:
                refusals.append(str(reason_for(refusal)))
            else:
                return None
        return refusals[0] if refusals else None

    def refusal_of_value(self, attribute: str, value: Any) -> str | None:
        """Why the first sampled call cannot take this value, provided that none can."""
        refusals = [_refusal(self.op, {**node.operands, **node.attrs, attribute: value}) for node in self.calls]
        return refusals[0] if all(refusals) else None

    def can_broadcast(self, operand: str) -> bool:
        """Whether an axis can be shrunk to 1, though not to 2, while the rest of the call keeps its size."""
        return any(
            axis.size == _MARKER_SIZE and axis.accepts(1) and not axis.accepts(2) and axis.size in axis.other_sizes()
            for node in self.calls
            for axis in self._axes(node, operand)
        )

    def refusal_to_broadcast(self) -> str | None:
        """What the rule says when an axis whose size is tied down is shrunk to 1. None if it finds no such axis."""
        axes = (axis for node in self.calls for operand in self.operands for axis in self._axes(node, operand))
        refusals = (axis.refusal(1) for axis in axes if axis.size > 1 and not axis.accepts(axis.size + 1))
        return next(filter(None, refusals), None)

    def is_broadcast(self, node: Node, operand: str) -> bool:
        """Whether an axis of size 1 is broadcast: the rule accepts the call's own size there, but not one more."""
        sizes = {size for x in (*node.inputs, *node.outputs) for size in x.shape if size > 1}
        ones = [axis for axis in self._axes(node, operand) if axis.size == 1]
        return any(axis.accepts(size) and not axis.accepts(size + 1) for axis in ones for size in sizes)

    def _axes(self, node: Node, operand: str) -> Iterator["_Axis"]:
        variables = variables_of(node.operands[operand])
        return (_Axis(self.op, node, x, position) for x in variables for position in range(x.rank))

    @functools.cached_property
    def _calls_by_offer(self) -> dict[Shape, list[Node]]:
        calls = {}
        for offer in _TELLING_OFFERS:
            with contextlib.suppress(Error):
                calls[offer] = list(self._draws(offer, _SAMPLES))
        return calls

    def _draws(self, offer: Shape | None, count: int) -> Iterator[Node]:
        rng = np.random.default_rng(zlib.crc32(f"{self.op.name} {offer}".encode()))
        return (draw_program(self.op, rng, offer=offer).nodes[0] for _ in range(count))


@dataclass(frozen=True)
class _Axis:
    """An axis of the operand `x` of a legal call, to be tried at other sizes."""

    op: Op
    node: Node
    x: Variable
    position: int

    @property
    def size(self) -> int:
        return self.x.shape[self.position]

    def refusal(self, size: int) -> str | None:
        return _refusal(self.op, self._arguments(size))

    def accepts(self, size: int) -> bool:
        return self.refusal(size) is None

    def other_sizes(self) -> set[int]:
        """The sizes of the other operands and of the results, once this axis is 1."""
        results = self.op.infer(self._arguments(1))
        others = [x.type for x in self.node.inputs if x is not self.x]
        return {size for x in others + (results if isinstance(results, list) else [results]) for size in x.shape}

    def _arguments(self, size: int) -> dict[str, Any]:
        shape = (*self.x.shape[: self.position], size, *self.x.shape[self.position + 1 :])
        resized = Variable(self.x.name, TensorType(self.x.dtype, shape))
        operands = self.node.map_operands(lambda x: resized if x is self.x else x)
        return {name: tuple(x) if isinstance(x, list) else x for name, x in operands.items()} | dict(self.node.attrs)


def _refusal(op: Op, arguments: dict[str, Any]) -> str | None:
    try:
        op.infer(arguments)
    except Error as refusal:
        return str(reason_for(refusal))
    return None
