"""One function for each op, and the walk through a program that calls them."""

from collections.abc import Callable, Container, Mapping
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

from cinn_like.ir import Node, Program, TensorType, Variable

_Value = TypeVar("_Value")
_Function = TypeVar("_Function", bound=Callable[..., Any])


class Context(NamedTuple):
    """What an op's function may need besides the op's own arguments."""

    #: The type of the node's first result.
    out: TensorType
    platform: str
    #: Whether a compiler may regroup this node's arithmetic with another's.
    chained: bool


@dataclass(frozen=True)
class _TakingContext:
    function: Callable[..., Any]


class OpTable(Generic[_Value]):
    """A function takes its op's arguments by keyword, with values in place of variables.

    `check` is called with each result, and raises unless it has the declared type.
    """

    def __init__(self, check: Callable[[Node, Variable, _Value], None]) -> None:
        self.functions: dict[str, Callable[..., Any] | _TakingContext] = {}
        self._check = check

    def __call__(self, *ops: str, context: bool = False) -> Callable[[_Function], _Function]:
        """Registers a function. With `context`, its first argument is a `Context`."""

        def register(function: _Function) -> _Function:
            self.functions.update(dict.fromkeys(ops, _TakingContext(function) if context else function))
            return function

        return register

    def interpret(
        self, program: Program, inputs: Mapping[str, _Value], platform: str = "", chained: Container[Node] = ()
    ) -> list[_Value]:
        """The program's outputs."""
        values = dict(inputs)
        for node in program.nodes:
            results = self.apply(node, node.map_operands(lambda x: values[x.name]), platform, node in chained)
            values.update(zip((variable.name for variable in node.outputs), results, strict=True))
        return [values[variable.name] for variable in program.outputs]

    def apply(self, node: Node, operands: Mapping[str, Any], platform: str, chained: bool) -> list[_Value]:
        if isinstance(entry := self.functions[node.op], _TakingContext):
            results = entry.function(Context(node.outputs[0].type, platform, chained), **operands, **node.attrs)
        else:
            results = entry(**operands, **node.attrs)
        listed = results if isinstance(results, list) else [results]
        for variable, value in zip(node.outputs, listed, strict=True):
            self._check(node, variable, value)
        return listed
