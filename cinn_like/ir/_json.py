"""The stored form of a program. docs/formats.md describes it."""

import json
import math
from typing import Any

import numpy as np

from ._errors import Error, require
from ._graph import FusionClass, Graph, Node, Operand, Region, TensorType, Variable, labelled_regions
from .dtypes import as_dtype

#: Version 2 adds regions. A program without any is written as version 1, which earlier releases read too.
VERSIONS = (1, 2)


def encode(name: str, graph: Graph) -> str:
    version = 2 if any(map(labelled_regions, graph.nodes)) else 1
    return json.dumps({"version": version, "name": name, **_encode_graph(graph)}, allow_nan=False)


def canonical(text: str) -> str:
    """The same for documents that differ only in the order of their keys."""
    return json.dumps(json.loads(text), sort_keys=True)


def _encode_graph(graph: Graph) -> dict[str, Any]:
    return {
        "inputs": [_encode_variable(variable) for variable in graph.inputs],
        "nodes": [_encode_node(node) for node in graph.nodes],
        "outputs": [variable.name for variable in graph.outputs],
    }


def _encode_variable(variable: Variable) -> dict[str, Any]:
    return {"name": variable.name, "dtype": variable.dtype.name, "shape": variable.shape}


def _encode_node(node: Node) -> dict[str, Any]:
    return {
        "op": node.op,
        "fusion_class": node.fusion_class,
        # Pairs, since a tool that sorts an object's keys would change the order in which they are printed.
        "operands": list(node.map_operands(lambda variable: variable.name).items()),
        "attrs": {name: _encode_attr(value) for name, value in node.attrs.items()},
        "outputs": [_encode_variable(variable) for variable in node.outputs],
    }


def _encode_attr(value: Any) -> Any:
    if isinstance(value, tuple):
        return [_encode_attr(item) for item in value]
    if isinstance(value, Region):
        return {"region": _encode_graph(value)}
    if isinstance(value, np.dtype):
        return {"dtype": value.name}
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": ("-" if math.copysign(1, value) < 0 else "") + str(abs(value))}
    return value


def decode(text: str | bytes) -> tuple[str, Graph]:
    try:
        document = json.loads(text)
        version = document["version"]
        require(version in VERSIONS, f"it has version {version!r}, and this release reads versions 1 and 2")
        return document["name"], _decode_graph(document)
    except KeyError as missing:
        raise Error(f"cannot read the program: the field {missing} is missing") from None
    except (ValueError, TypeError, AttributeError, RecursionError) as cause:
        raise Error(f"cannot read the program: {cause}") from None


def _decode_graph(entry: dict[str, Any]) -> Region:
    scope = _Scope()
    inputs = tuple(map(scope.define, entry["inputs"]))
    nodes = tuple(map(scope.node, entry["nodes"]))
    return Region(inputs, nodes, tuple(map(scope.find, entry["outputs"])))


class _Scope:
    """The variables that a program or a region has defined so far."""

    def __init__(self) -> None:
        self._variables: dict[str, Variable] = {}

    def define(self, entry: dict[str, Any]) -> Variable:
        name, shape = entry["name"], tuple(entry["shape"])
        require(name not in self._variables, f"%{name} is defined twice")
        require(all(type(size) is int for size in shape), f"the shape of %{name} must hold integers")
        self._variables[name] = Variable(name, TensorType(as_dtype(entry["dtype"]), shape))
        return self._variables[name]

    def find(self, name: str) -> Variable:
        require(name in self._variables, f"%{name} is used before it is defined")
        return self._variables[name]

    def node(self, entry: dict[str, Any]) -> Node:
        operands = {name: self._operand(value) for name, value in entry["operands"]}
        attrs = {name: _decode_attr(value) for name, value in entry["attrs"].items()}
        outputs = tuple(map(self.define, entry["outputs"]))
        require(isinstance(entry["op"], str), "an op must be named by a string")
        return Node(entry["op"], operands, attrs, outputs, FusionClass(entry["fusion_class"]))

    def _operand(self, value: str | list[str] | None) -> Operand:
        if isinstance(value, list):
            return tuple(map(self.find, value))
        return None if value is None else self.find(value)


def _decode_attr(value: Any) -> Any:
    if isinstance(value, list):
        return tuple(map(_decode_attr, value))
    if isinstance(value, dict) and "region" in value:
        return _decode_graph(value["region"])
    if isinstance(value, dict):
        return as_dtype(value["dtype"]) if "dtype" in value else float(value["float"])
    return value
