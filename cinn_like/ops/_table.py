"""One function for each op, and the walk through a program that calls them."""

import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Any, Generic, TypeVar

from cinn_like.ir import Node, Program, Variable

_Value = TypeVar("_Value")
_Function = TypeVar("_Function", bound=Callable[..., Any])


class OpTable(Generic[_Value]):
    """A function takes its op's arguments by keyword, with values in place of variables.

    It may also ask, by parameter name, for `out`: the type of the node's first result.
    """

    def __init__(self) -> None:
        self.functions: dict[str, Callable[..., _Value | list[_Value]]] = {}

    def __call__(self, *ops: str) -> Callable[[_Function], _Function]:
        def register(function: _Function) -> _Function:
            self.functions.update(dict.fromkeys(ops, function))
            return function

        return register

    def interpret(
        self,
        program: Program,
        inputs: Mapping[str, _Value],
        inspect_result: Callable[[Node, Variable, _Value], None],
        **on_request: Any,
    ) -> list[_Value]:
        """The program's outputs. `on_request` holds further arguments for the functions that name them."""
        values = dict(inputs)
        for node in program.nodes:
            results = self.apply(node, node.map_operands(lambda x: values[x.name]), inspect_result, **on_request)
            values.update(zip((variable.name for variable in node.outputs), results, strict=True))
        return [values[variable.name] for variable in program.outputs]

    def apply(
        self,
        node: Node,
        operands: Mapping[str, Any],
        inspect_result: Callable[[Node, Variable, _Value], None],
        **on_request: Any,
    ) -> list[_Value]:
        function = self.functions[node.op]
        offered = {"out": node.outputs[0].type, **on_request}
        extras = {name: offered[name] for name in _parameters(function) & offered.keys()}
        results = function(**operands, **node.attrs, **extras)
        listed = results if isinstance(results, list) else [results]
        for variable, value in zip(node.outputs, listed, strict=True):
            inspect_result(node, variable, value)
        return listed


@functools.cache
def _parameters(function: Callable[..., Any]) -> frozenset[str]:
    return frozenset(inspect.signature(function).parameters)
