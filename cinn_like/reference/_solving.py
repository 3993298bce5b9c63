"""Takes the walks through a solver in lockstep. Their noise is a backward error, and their spread is the range."""

from collections.abc import Callable, Sequence

import numpy as np

from cinn_like.ir import Node
from ._accuracy import accuracy
from ._backward import SOLVERS, Problem
from ._bounded import Bounded, moved
from ._noise import WALKS
from ._walks import Sampled, with_walks

#: These have bounds of their own, which also say where a NaN is demanded.
_BOUNDED = ("cholesky", "triangular_solve")


def is_solver(node: Node) -> bool:
    """A profile's budget is a forward error, so an op that has one goes the usual way."""
    out = node.outputs[0]
    return node.op in SOLVERS and out.size > 0 and (node.op, out.dtype) not in accuracy.get().budgets


def through_solver(
    node: Node, operands: Sequence[Bounded], bounds: Callable[[], list[Bounded]], salt: int
) -> tuple[list[Bounded], bool]:
    """The results, and whether rounding could tip a pivot. `bounds` gives the results of the op's own reference."""
    problem = Problem(node.op, operands, node.attrs, [x.type for x in node.outputs])
    walks = ([x.walks[walk] if isinstance(x, Sampled) else x.wide for x in operands] for walk in range(WALKS))
    ranges, stacks, may_tip = problem.sampled(walks, np.random.default_rng(salt))
    if node.op in _BOUNDED and (left_out := ranges[0].left_out).any():
        ranges = [moved(lambda bounded, sampled: np.where(left_out, bounded, sampled), bounds()[0], ranges[0])]
    # Where a walk has failed, it goes on from the value.
    stacks = [np.where(np.isfinite(stack), stack, x.wide) for x, stack in zip(ranges, stacks, strict=True)]
    return [with_walks(x, stack, x.left_out) for x, stack in zip(ranges, stacks, strict=True)], may_tip
