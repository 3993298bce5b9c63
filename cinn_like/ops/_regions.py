"""Fits a graph to the types that an op passes to its region."""

from collections.abc import Mapping, Sequence
from typing import Any

from cinn_like.ir import Graph, Program, Region, TensorType, Variable, require
from ._definition import find_op
from ._graph_builder import GraphBuilder


def fitted_region(given: Any, types: Sequence[TensorType]) -> Region:
    """A graph whose inputs have other types is built again, so that a region follows an operand that has shrunk."""
    require(isinstance(given, Program | Region), "it must be a region, and not a function or names of ops")
    is_ready = [x.type for x in given.inputs] == list(types)
    return Region(given.inputs, given.nodes, given.outputs) if is_ready else rebuilt_region(given, types)


def rebuilt_region(
    graph: Graph, types: Sequence[TensorType], aliases: Mapping[Variable, Variable] | None = None
) -> Region:
    """With inputs of these types, and without dead nodes. `aliases` redirects the uses of variables."""
    require(len(graph.inputs) == len(types), f"it must have {len(types)} inputs, not {len(graph.inputs)}")
    builder = GraphBuilder()
    scope = {old: builder.input(f"a{position}", types[position]) for position, old in enumerate(graph.inputs)}

    def find(old: Variable) -> Variable:
        old = (aliases or {}).get(old, old)
        require(old in scope, f"{old} is not defined")
        return scope[old]

    for node in graph.nodes:
        op = find_op(node.op)
        results = builder.call(op, op.bind((), {**node.map_operands(find), **node.attrs}, fitted_region))
        require(len(results) == len(node.outputs), f"{node.op} has another number of results")
        scope.update(zip(node.outputs, results, strict=True))
    program = builder.build("", list(map(find, graph.outputs)))
    return Region(program.inputs, program.nodes, program.outputs)
