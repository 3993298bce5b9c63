"""The base of `NetBuilder`, and the decorator that turns a rule into a builder method."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, Concatenate, ParamSpec, Protocol, TypeVar, overload

from cinn_like.ir import Error, FusionClass, Node, Program, TensorType, Variable, format_value, regions_of, require
from cinn_like.ir.dtypes import DTypeLike, as_dtype
from ._arguments import kind_of
from ._definition import OPS, Arguments, Op, find_op
from ._graph_builder import GraphBuilder
from ._regions import fitted_region


class Builder:
    """A builder without ops. Each family adds its own in a subclass."""

    #: Only `NetBuilder` can make a region of a function, since a function may call the ops of any family.
    _region_of = staticmethod(fitted_region)

    def __init__(self, name: str = "program") -> None:
        self._name = kind_of(str).checked("name", name)
        self._graph = GraphBuilder()

    def create_input(self, dtype: DTypeLike, shape: Sequence[int], name: str) -> Variable:
        """Declare an input, to be fed under `name`."""
        try:
            require(isinstance(name, str) and name, "the name must be a non-empty string")
            return self._graph.input(name, TensorType(as_dtype(dtype), kind_of(Sequence[int]).checked("shape", shape)))
        except Error as broken:
            raise Error(f"create_input {name!r}: {broken}") from None

    def build(self, *outputs: Variable) -> Program:
        """The program that returns `outputs`. Nodes that they do not need are left out."""
        require(outputs, "build: a program needs at least one output")
        for position, output in enumerate(outputs):
            kind_of(Variable).checked(f"build: output {position}", output)
        return self._graph.build(self._name, outputs)


def call_unlisted(
    builder: Builder, name: str, operands: Sequence[Variable], results: Sequence[TensorType], attrs: Arguments
) -> list[Variable]:
    """Adds a node of an op that has no method."""
    return list(builder._graph.add(OPS.unlisted[name], {"operands": tuple(operands)}, attrs, results))


def verify(program: Program) -> None:
    """Hold a program to the ops' rules. One that was read from JSON has not been through a builder."""
    require(isinstance(program, Program), f"expected a Program, not a {type(program).__name__}")
    _verify_nodes(program.nodes)


def _verify_nodes(nodes: Sequence[Node]) -> None:
    for node in nodes:
        for region in regions_of(node):  # first, since the node's rule relies on them
            _verify_nodes(region.nodes)
        op, stored = find_op(node.op), {**node.operands, **node.attrs}
        arguments = op.bind((), stored, fitted_region)
        missing = [name for name in arguments if name not in stored]
        require(not missing, f"{node.op}: the node lacks {', '.join(missing)}")
        for name, value in stored.items():
            if (normal := format_value(arguments.get(name))) != format_value(value):
                raise Error(f"{node.op}: {name} must be stored as {normal}, not {format_value(value)}")
        if node.fusion_class != op.class_of(arguments):
            raise Error(f"{node}: the op's fusion class is {op.class_of(arguments)}")
        expected = op.infer(arguments)
        if [output.type for output in node.outputs] != expected:
            raise Error(f"{node}: by the op's rule the result is {', '.join(map(str, expected))}")


_P = ParamSpec("_P")
_B = TypeVar("_B", bound=Builder)


class RuleToMethod(Protocol):
    @overload
    def __call__(self, rule: Callable[Concatenate[_B, _P], TensorType]) -> Callable[Concatenate[_B, _P], Variable]: ...

    @overload
    def __call__(
        self, rule: Callable[Concatenate[_B, _P], list[TensorType]]
    ) -> Callable[Concatenate[_B, _P], list[Variable]]: ...


def op(fusion_class: FusionClass | Callable[[Arguments], FusionClass], **traits: Any) -> RuleToMethod:
    """Define an op by its type rule. The method takes the same arguments and returns variables instead.

    The traits are the fields of `Op`. A rule must not use `self`: it is also called without a builder.
    """

    def define(rule: Any) -> Any:
        definition = OPS[rule.__name__] = Op(rule, fusion_class, **traits)

        @functools.wraps(rule)
        def method(self: Builder, *args: Any, **kwargs: Any) -> Variable | list[Variable]:
            results = self._graph.call(definition, definition.bind(args, kwargs, self._region_of))
            return list(results) if definition.returns_list else results[0]

        return method

    return define
