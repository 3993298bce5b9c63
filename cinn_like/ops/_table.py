"""One function for each op, and the walk through a program that calls them."""

import functools
from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeAlias, TypeVar

from cinn_like.ir import Graph, Node, Region, TensorType, Variable
from cinn_like.ir.dtypes import is_complex

_Value = TypeVar("_Value")
_Function = TypeVar("_Function", bound=Callable[..., Any])


class Context(NamedTuple):
    """What an op's function may need besides the op's own arguments."""

    #: The types of the node's results.
    results: tuple[TensorType, ...]
    #: Whether a compiler may regroup this node's arithmetic with another's.
    chained: bool
    #: Runs one of the node's regions on these values.
    call: Callable[[Region, Sequence[Any]], list[Any]]
    #: See `Job.wide_sums`.
    wide_sums: bool = False

    @property
    def out(self) -> TensorType:
        return self.results[0]


@dataclass(frozen=True)
class _TakingContext:
    function: Callable[..., Any]


_Entry: TypeAlias = Callable[..., Any] | _TakingContext


class OpTable(Generic[_Value]):
    """A function takes its op's arguments by keyword, with values in place of variables.

    `check` is called with each result, and raises unless it has the declared type.
    """

    def __init__(self, check: Callable[[Node, Variable, _Value], None]) -> None:
        self.functions: dict[str, _Entry] = {}
        self._for_complex: dict[str, _Entry] = {}
        self.check = check

    def __call__(self, *ops: str, context: bool = False, for_complex: bool = False) -> Callable[[_Function], _Function]:
        """Registers a function. With `context`, its first argument is a `Context`.

        With `for_complex`, it takes the place of the op's usual function where the first operand is complex.
        """

        def register(function: _Function) -> _Function:
            entry = _TakingContext(function) if context else function
            (self._for_complex if for_complex else self.functions).update(dict.fromkeys(ops, entry))
            return function

        return register

    def each(self, rule: Callable[..., Any], **first_arguments: Any) -> None:
        """Registers one `rule` for several ops. Each keyword names an op, and gives the rule's first argument."""
        self.functions.update({op: functools.partial(rule, first) for op, first in first_arguments.items()})

    def call(self, node: Node, context: Context, operands: dict[str, Any]) -> list[_Value]:
        is_special = node.op in self._for_complex and is_complex(node.inputs[0].dtype)
        entry = (self._for_complex if is_special else self.functions)[node.op]
        if isinstance(entry, _TakingContext):
            results = entry.function(context, **operands, **node.attrs)
        else:
            results = entry(**operands, **node.attrs)
        return results if isinstance(results, list) else [results]


@dataclass(frozen=True)
class Interpreter(Generic[_Value]):
    table: OpTable[_Value]
    #: Each use of a value goes through this, inside regions too.
    operand: Callable[[_Value], _Value] = lambda x: x
    wide_sums: bool = False

    def run(self, graph: Graph, inputs: Mapping[str, _Value], chained: Container[Node] = ()) -> list[_Value]:
        """The graph's outputs."""
        return self._walk(graph, inputs, lambda node, values: self.apply(node, values, node in chained))

    def apply(self, node: Node, values: Callable[[Variable], _Value], chained: bool) -> list[_Value]:
        results = self.results(node, values, chained)
        for variable, value in zip(node.outputs, results, strict=True):
            self.table.check(node, variable, value)
        return results

    def _call(self, region: Region, arguments: Sequence[_Value]) -> list[_Value]:
        """A compiler may unroll or inline a region, so all its nodes count as chained.

        Their types are not checked, so that a region of scalars can be run on whole arrays.
        """
        inputs = {x.name: value for x, value in zip(region.inputs, arguments, strict=True)}
        return self._walk(region, inputs, lambda node, values: self.results(node, values, chained=True))

    def _walk(self, graph: Graph, inputs: Mapping[str, _Value], step: Callable[..., list[_Value]]) -> list[_Value]:
        values = dict(inputs)
        last_uses: dict[str, Node | None] = {x.name: node for node in graph.nodes for x in node.inputs}
        last_uses.update(dict.fromkeys(x.name for x in graph.outputs))
        for node in graph.nodes:
            values.update(zip((x.name for x in node.outputs), step(node, lambda x: values[x.name]), strict=True))
            for x in node.inputs:  # a long program could not hold all of its values
                if last_uses[x.name] is node:
                    values.pop(x.name, None)
        return [values[x.name] for x in graph.outputs]

    def results(self, node: Node, values: Callable[[Variable], _Value], chained: bool) -> list[_Value]:
        """Every node comes through here, inside regions too."""
        context = Context(tuple(x.type for x in node.outputs), chained, self._call, self.wide_sums)
        return self.table.call(node, context, node.map_operands(lambda x: self.operand(values(x))))
