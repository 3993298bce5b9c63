"""Finds out what an op allows by putting calls to its rule."""

import functools
import itertools
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from cinn_like.ir import Error, FusionClass, Node, Shape, TensorType, Variable, variables_of
from cinn_like.ops import Op, draw_program

RESULT = "the result"

_SAMPLES = 8

# Draws seldom pick this size themselves, so it shows where an offer went. It is even: see `_is_stretchable`.
_TELLING_SIZE = 6


def shapes_in(node: Node, role: str) -> list[Shape]:
    """`role` is the name of an operand, or `RESULT`."""
    return [x.shape for x in (node.outputs[:1] if role == RESULT else variables_of(node.operands[role]))]


class Probe:
    """Each question has a seed of its own, so no answer depends on what else was asked."""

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
        """Whose shape the op's draw builds a call around. Where two operands take turns, the first."""
        roles = [*self.operands, RESULT]
        taken = Counter(
            role
            for offer, nodes in self._calls_by_offer.items()
            for node, role in itertools.product(nodes, roles)
            if offer in shapes_in(node, role)
        )
        return next(role for role in roles if 3 * taken[role] >= max(taken.values(), default=0))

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
                refusals.append(_rule_in(refusal))
            else:
                return None
        return refusals[0] if refusals else None

    def refusal_of_value(self, attribute: str, value: Any) -> str | None:
        """Why the first sampled call cannot take this value, provided that none can."""
        refusals = [self._refusal(node, {attribute: value}) for node in self.calls]
        return refusals[0] if all(refusals) else None

    def can_stretch(self, operand: str) -> bool:
        axes = ((node, x, axis) for node in self.calls for x, axis in _axes(node, operand))
        return any(self._is_stretchable(node, operand, x, axis) for node, x, axis in axes)

    def refusal_to_stretch(self) -> str | None:
        """What the rule says when one operand's axis is shrunk to 1, if it ever objects."""
        refusals = (
            self._refusal_of_size(node, operand, x, axis, 1)
            for node, operand in itertools.product(self.calls, self.operands)
            for x, axis in _axes(node, operand)
        )
        return next(filter(None, refusals), None)

    def is_stretched(self, node: Node, operand: str) -> bool:
        """Whether an axis of 1 stands in for a size of the call: the rule takes that size, and not the next."""
        sizes = {size for x in (*node.inputs, *node.outputs) for size in x.shape if size > 1}
        return any(
            not self._refusal_of_size(node, operand, x, axis, size)
            and self._refusal_of_size(node, operand, x, axis, size + 1)
            for (x, axis), size in itertools.product(_axes(node, operand), sizes)
            if x.shape[axis] == 1
        )

    def _is_stretchable(self, node: Node, operand: str, x: Variable, axis: int) -> bool:
        """1 will do for an even size, and 2 will not: it is no mere matter of being smaller, or a divisor."""
        return (
            x.shape[axis] == _TELLING_SIZE
            and not self._refusal_of_size(node, operand, x, axis, 1)
            and bool(self._refusal_of_size(node, operand, x, axis, 2))
        )

    @functools.cached_property
    def _calls_by_offer(self) -> dict[Shape, list[Node]]:
        calls = {}
        for offer in ((_TELLING_SIZE,) * rank for rank in (2, 3, 4)):
            try:
                calls[offer] = list(self._draws(offer, _SAMPLES))
            except Error:
                continue
        return calls

    def _draws(self, offer: Shape | None, count: int) -> Iterator[Node]:
        rng = np.random.default_rng(zlib.crc32(f"{self.op.name} {offer}".encode()))
        return (draw_program(self.op, rng, offer=offer).nodes[0] for _ in range(count))

    def _refusal_of_size(self, node: Node, operand: str, x: Variable, axis: int, size: int) -> str | None:
        resized = Variable(x.name, TensorType(x.dtype, (*x.shape[:axis], size, *x.shape[axis + 1 :])))
        given = node.operands[operand]
        changed = tuple(resized if member is x else member for member in given) if isinstance(given, tuple) else resized
        return self._refusal(node, {operand: changed})

    def _refusal(self, node: Node, changes: dict[str, Any]) -> str | None:
        try:
            self.op.infer({**node.operands, **node.attrs, **changes})
        except Error as refusal:
            return _rule_in(refusal)
        return None


def _axes(node: Node, operand: str) -> Iterator[tuple[Variable, int]]:
    return ((x, axis) for x in variables_of(node.operands[operand]) for axis in range(x.rank))


def _rule_in(refusal: Error) -> str:
    """The message without the call that leads it."""
    return str(refusal).partition("): ")[2] or str(refusal)
