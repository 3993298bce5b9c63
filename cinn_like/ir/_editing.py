"""Walking and pruning a program. These are functions, since a method of `Program` would be public."""

import dataclasses
from collections.abc import Callable, Collection, Iterable, Sequence

import numpy as np

from ._graph import Node, TensorType, Variable
from ._program import Program
from .dtypes import DType


def results_of(nodes: Iterable[Node]) -> tuple[Variable, ...]:
    return tuple(x for node in nodes for x in node.outputs)


def variables_in(program: Program) -> tuple[Variable, ...]:
    """The inputs that are used, and then every node's results."""
    return (*program.used_inputs, *results_of(program.nodes))


def producers_of(nodes: Iterable[Node]) -> dict[Variable, Node]:
    return {x: node for node in nodes for x in node.outputs}


def nodes_needed(
    nodes: Sequence[Node], outputs: Iterable[Variable], given: Collection[Variable] = ()
) -> tuple[Node, ...]:
    """Those that compute `outputs`, in their order. The variables in `given` need no computing."""
    needed, kept = set(outputs), []
    for node in reversed(nodes):
        if any(x in needed and x not in given for x in node.outputs):
            needed.update(node.inputs)
            kept.append(node)
    return tuple(reversed(kept))


def with_dtypes(program: Program, new: Callable[[DType], DType]) -> Program:
    """With `new(dtype)` in place of every dtype, of variables and attributes alike. No op's rule is asked."""

    def variable(old: Variable) -> Variable:
        return Variable(old.name, TensorType(new(old.dtype), old.shape))

    def node(old: Node) -> Node:
        operands = {name: tuple(x) if isinstance(x, list) else x for name, x in old.map_operands(variable).items()}
        attrs = {name: new(value) if isinstance(value, np.dtype) else value for name, value in old.attrs.items()}
        return dataclasses.replace(old, operands=operands, attrs=attrs, outputs=tuple(map(variable, old.outputs)))

    inputs, outputs = (tuple(map(variable, variables)) for variables in (program.inputs, program.outputs))
    return Program(program.name, inputs, tuple(map(node, program.nodes)), outputs)
