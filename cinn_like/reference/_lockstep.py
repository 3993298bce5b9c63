"""Narrows each node's range to what a few noisy runs of the program show. docs/numerics.md explains the method.

A walk is one such run: each op gets single values, and its result is moved by noise that follows its own range.
"""

import functools
from collections.abc import Callable, Container, Mapping
from dataclasses import dataclass, field

import numpy as np

from cinn_like.ir import Node, TensorType, Variable
from cinn_like.ops import CHOICE, OBSERVED, OPS, Interpreter, Role
from ._blocks import in_blocks, is_pointwise
from ._bounded import Bounded
from ._following import follow
from ._linear import is_linear, is_of_weights, through_linear
from ._moving import MOVES, through_move, through_scatter
from ._noise import salt_from
from ._observed import observe
from ._progress import report
from ._solving import is_solver, through_solver
from ._step import Step
from ._walks import LARGE, PACKED_DTYPES, Packed, Sampled, packed, unpacked, walks_of, with_walks

#: How many elements make a block, for an op that gets ranges and for one that does not.
_RANGED_BLOCK, _LINEAR_BLOCK = 2**15, 2**18


@dataclass(frozen=True)
class Lockstep(Interpreter[Bounded]):
    """Takes all walks through each node together. A tensor that has no walks is the same in all."""

    rng: np.random.Generator = field(default_factory=lambda: np.random.default_rng(0))
    #: See `exposed_in`.
    exposed: Container[Node] = ()
    #: The loops whose results were left out, since rounding could change their number of trips.
    #: An elimination whose pivots are in doubt counts as one.
    doubtful_loops: list[Node] = field(default_factory=list)
    #: The branches whose results have ranges that hold several outcomes, while no walk has taken the others.
    doubtful_branches: list[Node] = field(default_factory=list)

    def apply(self, node: Node, values: Callable[[Variable], Bounded], chained: bool) -> list[Bounded]:
        """Checks no types, since that would read the ranges of packed tensors."""
        return self.results(node, values, chained)

    def results(self, node: Node, values: Callable[[Variable], Bounded], chained: bool) -> list[Bounded]:
        if node.op == OBSERVED:
            return observe(node, lambda x: unpacked(values(x)))
        if node.op == CHOICE:
            return [follow(list(map(values, node.inputs)), **node.attrs)]
        if (op := OPS[node.op]).passes_operands:  # its regions' nodes come back here
            results = super().results(node, values, chained)
            if op.parameters_with(Role.CONDITION) and all(_is_left_out(x) for x in results):
                self.doubtful_loops.append(node)
                return [_in_doubt(unpacked(x)) for x in results]
            if node.op == "case" and values(node.inputs[0]).is_ambiguous:
                self.doubtful_branches.append(node)
            return results
        report()
        plain = Interpreter(self.table, wide_sums=self.wide_sums)
        step = Step(node, plain, chained, salt_from(self.rng), is_exposed=node in self.exposed)
        operands = {x: step.sampled_operand(values(x)) for x in node.inputs}
        if is_solver(node):
            return self._solved(step, {name: unpacked(x) for name, x in operands.items()})
        if max(x.size for x in (*node.inputs, *node.outputs)) < LARGE or any(x.own_test for x in operands.values()):
            return step.with_ranges(operands)
        if is_pointwise(node):
            return [_pointwise(step, operands)]
        if (result := _without_ranges(step, operands)) is not None:
            return [result]
        return [packed(x) if _is_worth_packing(x) else x for x in step.with_ranges(operands)]

    def _solved(self, step: Step, operands: Mapping[Variable, Bounded]) -> list[Bounded]:
        node = step.node
        bounds = functools.partial(step.plain.results, node, operands.__getitem__, step.chained)
        results, may_tip = through_solver(node, [operands[x] for x in node.inputs], bounds, step.salt)
        if may_tip:
            self.doubtful_loops.append(node)
        return [packed(x) if _is_worth_packing(x) else x for x in results]


def _pointwise(step: Step, operands: Mapping[Variable, Bounded]) -> Bounded:
    """The operands may be blocks of the node's own."""
    node = step.node
    result = TensorType(node.outputs[0].dtype, operands[node.inputs[0]].shape)
    if result.size > 4 * _LINEAR_BLOCK and is_linear(node) and not is_of_weights(node, operands.values()):
        return in_blocks(operands, result, _LINEAR_BLOCK, lambda part, start: _pointwise(step.at(start), part))
    if (found := _without_ranges(step, operands)) is not None:
        return found
    return in_blocks(operands, result, _RANGED_BLOCK, lambda part, start: step.at(start).with_ranges(part)[0])


def _without_ranges(step: Step, operands: Mapping[Variable, Bounded]) -> Packed | None:
    node = step.node
    if any(x.dtype not in PACKED_DTYPES for x in (*OPS[node.op].data_of(node), *node.outputs)):
        return None
    if node.op in MOVES:
        return through_move(node, operands)
    if node.op == "scatter_general":
        return through_scatter(step, operands)
    if not is_linear(node):
        return None
    each = {name: packed(x) for name, x in operands.items()}
    return through_linear(step, [each[x] for x in node.inputs])


def _is_worth_packing(x: Bounded) -> bool:
    return isinstance(x, Sampled) and x.dtype in PACKED_DTYPES and x.value.size >= LARGE


def _is_left_out(x: Bounded) -> bool:
    return not (isinstance(x, Packed) and x.stored is None) and bool(x.left_out.all())


def _in_doubt(x: Bounded) -> Bounded:
    """What a doubtful loop leaves out is not unspecified: a higher precision would settle it."""
    return x if isinstance(x, Sampled) else with_walks(x, walks_of(x), np.zeros(x.shape, bool))
