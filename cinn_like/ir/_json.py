"""The stored form of a program. docs/formats.md describes it."""

import json
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ._errors import Error, require
from ._graph import FusionClass, Node, Operand, TensorType, Variable
from .dtypes import as_dtype

VERSION = 1


def encode(name: str, inputs: Sequence[Variable], nodes: Sequence[Node], outputs: Sequence[Variable]) -> str:
    document = {
        "version": VERSION,
        "name": name,
        "inputs": [_encode_variable(variable) for variable in inputs],
        "nodes": [_encode_node(node) for node in nodes],
        "outputs": [variable.name for variable in outputs],
    }
    return json.dumps(document, allow_nan=False)


def canonical(text: str) -> str:
    """The same for documents that differ only in the order of their keys."""
    return json.dumps(json.loads(text), sort_keys=True)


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
    if isinstance(value, np.dtype):
        return {"dtype": value.name}
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": ("-" if math.copysign(1, value) < 0 else "") + str(abs(value))}
    return value


def decode(text: str | bytes) -> tuple[str, tuple[Variable, ...], tuple[Node, ...], tuple[Variable, ...]]:
    try:
        document = json.loads(text)
        version = document["version"]
        require(version == VERSION, f"it has version {version!r}, and this release reads version {VERSION}")
        scope = _Scope()
        inputs = tuple(map(scope.define, document["inputs"]))
        nodes = tuple(map(scope.node, document["nodes"]))
        return document["name"], inputs, nodes, tuple(map(scope.find, document["outputs"]))
    except KeyError as missing:
        raise Error(f"cannot read the program: the field {missing} is missing") from None
    except (ValueError, TypeError, AttributeError, RecursionError) as cause:
        raise Error(f"cannot read the program: {cause}") from None


class _Scope:
    """The variables that a document has defined so far."""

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
        return Node(entry["op"], operands, attrs, outputs, FusionClass(entry["fusion_class"]))

    def _operand(self, value: str | list[str] | None) -> Operand:
        if isinstance(value, list):
            return tuple(map(self.find, value))
        return None if value is None else self.find(value)


def _decode_attr(value: Any) -> Any:
    if isinstance(value, list):
        return tuple(map(_decode_attr, value))
    if isinstance(value, dict):
        return as_dtype(value["dtype"]) if "dtype" in value else float(value["float"])
    return value
