"""Finds where an op is so far from linear that 16 walks miss the tail of its results.

Adam's g / (|g| + eps) is 1 in every walk if g is three deviations above zero, and yet a backend may get -1.
docs/numerics.md explains the method.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from cinn_like.ir import FusionClass, Graph, Node, regions_of
from cinn_like.ir.dtypes import Array
from ._noise import FACTOR, mean_and_deviation

#: The ops whose ranges are cut to the spread of the walks although they are not linear.
CURVED = ("exp", "sqrt", "reciprocal", "multiply", "divide", "fma")


def exposed_in(graph: Graph) -> set[Node]:
    """The nodes that reach an output by a way with no matrix product, which would average over their tails."""
    reaching, exposed = set(graph.outputs), set[Node]()
    for node in reversed(graph.nodes):
        if reaching.isdisjoint(node.outputs) or node.fusion_class == FusionClass.OutFusible:
            continue
        exposed.add(node)
        reaching.update(node.inputs)
        for region in regions_of(node):
            exposed |= exposed_in(region)
    return exposed


def may_vanish(walks: Array | Sequence[Array]) -> Array:
    """Whether each element's range reaches zero."""
    mean, deviation = mean_and_deviation(walks)
    return np.asarray(FACTOR * deviation > abs(mean))


def far_from_linear(op: str, operands: Sequence[Any]) -> Any:
    """For each element. An operand is given as its walks, or as None if it has none."""
    if op == "exp":
        return operands[0] is not None and FACTOR * mean_and_deviation(operands[0])[1] > 2
    if op in ("multiply", "fma"):
        return all(x is not None for x in operands[:2]) and may_vanish(operands[0]) & may_vanish(operands[1])
    return operands[-1] is not None and may_vanish(operands[-1])
