"""The graph under construction, and the decorator that turns a rule into a builder method."""

import functools
import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Concatenate, ParamSpec, Protocol, Required, TypedDict, TypeVar, Unpack, overload

from cinn_like.ir import (
    DTypeLike,
    DTypes,
    Error,
    FusionClass,
    Node,
    Program,
    TensorType,
    Variable,
    as_dtype,
    format_value,
    require,
    variables_of,
)
from cinn_like.ops._arguments import kind_of
from cinn_like.ops._definition import OPS, Arguments, Caveat, Domains, Op, find_op
from cinn_like.ops._dice import Dice


class Builder:
    """A builder without ops. Each family adds its own in a subclass."""

    def __init__(self, name: str = "program") -> None:
        self._name = kind_of(str).checked("name", name)
        self._inputs: list[Variable] = []
        self._nodes: list[Node] = []
        self._variables: dict[str, Variable] = {}
        self._numbers = map(str, itertools.count(1))

    def create_input(self, dtype: DTypeLike, shape: Sequence[int], name: str) -> Variable:
        """Declare an input, to be fed under `name`."""
        try:
            require(isinstance(name, str) and name, "the name must be a non-empty string")
            require(name not in self._variables, "duplicate name: this builder has such a variable already")
            tensor_type = TensorType(as_dtype(dtype), kind_of(Sequence[int]).checked("shape", shape))
        except Error as broken:
            raise Error(f"create_input {name!r}: {broken}") from None
        self._variables[name] = Variable(name, tensor_type)
        self._inputs.append(self._variables[name])
        return self._variables[name]

    def build(self, *outputs: Variable) -> Program:
        """The program that returns `outputs`. Nodes that they do not need are left out."""
        require(outputs, "build: a program needs at least one output")
        for position, output in enumerate(outputs):
            self._require_own(kind_of(Variable).checked(f"build: output {position}", output), "build: output")
        needed, nodes = set(outputs), []
        for node in reversed(self._nodes):
            if needed.intersection(node.outputs):
                needed.update(node.inputs)
                nodes.append(node)
        return Program(self._name, tuple(self._inputs), tuple(reversed(nodes)), outputs)

    def _add(self, op: Op, arguments: Arguments) -> Variable | list[Variable]:
        operands = {name: value for name, value in arguments.items() if op.kinds[name].is_operand}
        attrs = {name: value for name, value in arguments.items() if name not in operands}
        for name, operand in operands.items():
            for variable in variables_of(operand):
                self._require_own(variable, f"{op.name}: {name}")
        results = op.infer(arguments)
        outputs = [self._new_result(result) for result in _listed(results)]
        self._nodes.append(Node(op.name, operands, attrs, tuple(outputs), op.class_of(arguments)))
        return outputs if isinstance(results, list) else outputs[0]

    def _new_result(self, tensor_type: TensorType) -> Variable:
        name = next(number for number in self._numbers if number not in self._variables)
        self._variables[name] = Variable(name, tensor_type)
        return self._variables[name]

    def _require_own(self, variable: Variable, role: str) -> None:
        if self._variables.get(variable.name) is not variable:
            raise Error(f"{role} ({variable}) belongs to another builder")


def _listed(results: TensorType | list[TensorType]) -> list[TensorType]:
    return results if isinstance(results, list) else [results]


def verify(program: Program) -> None:
    """Hold a program to the ops' rules. One that was read from JSON has not been through a builder."""
    require(isinstance(program, Program), f"expected a Program, not a {type(program).__name__}")
    for node in program.nodes:
        op, stored = find_op(node.op), {**node.operands, **node.attrs}
        arguments = op.bind((), stored)
        missing = [name for name in arguments if name not in stored]
        require(not missing, f"{node.op}: the node lacks {', '.join(missing)}")
        for name, value in stored.items():
            if (normal := format_value(arguments.get(name))) != format_value(value):
                raise Error(f"{node.op}: {name} must be stored as {normal}, not {format_value(value)}")
        if node.fusion_class != op.class_of(arguments):
            raise Error(f"{node}: the op's fusion class is {op.class_of(arguments)}")
        expected = _listed(op.infer(arguments))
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


class _Traits(TypedDict, total=False):
    dtypes: Required[DTypes]
    draw: Required[Callable[[Dice], Arguments]]
    own_dtypes: Mapping[str, DTypes]
    domains: Domains | Callable[[Node], Domains]
    synonyms: Mapping[str, str]
    caveat: Caveat


def op(fusion_class: FusionClass | Callable[[Arguments], FusionClass], **traits: Unpack[_Traits]) -> RuleToMethod:
    """Define an op by its type rule. The method takes the same arguments and returns variables instead.

    `Op` explains the traits. A rule must not use `self`: it is also called without a builder.
    """

    def define(rule: Any) -> Any:
        definition = OPS[rule.__name__] = Op(rule, fusion_class, **traits)

        @functools.wraps(rule)
        def method(self: Builder, *args: Any, **kwargs: Any) -> Variable | list[Variable]:
            return self._add(definition, definition.bind(args, kwargs))

        return method

    return define
