"""The one place where nodes are made. `NetBuilder`, the fuzzer and the shrinker all build with it."""

import itertools
from collections.abc import Sequence

from cinn_like.ir import Error, Node, Program, TensorType, Variable, nodes_needed, require, variables_of
from ._definition import Arguments, Op


class GraphBuilder:
    def __init__(self) -> None:
        self.inputs: list[Variable] = []
        self.nodes: list[Node] = []
        self._variables: dict[str, Variable] = {}

    def input(self, name: str, tensor_type: TensorType) -> Variable:
        require(name not in self._variables, "duplicate name: this builder has such a variable already")
        self.inputs.append(self._define(name, tensor_type))
        return self.inputs[-1]

    def call(self, op: Op, arguments: Arguments) -> tuple[Variable, ...]:
        """Adds a node, and returns its results. `arguments` come from `op.bind`."""
        operands = {name: value for name, value in arguments.items() if op.kinds[name].is_operand}
        attrs = {name: value for name, value in arguments.items() if name not in operands}
        for name, operand in operands.items():
            for variable in variables_of(operand):
                self._require_own(variable, f"{op.name}: {name}")
        return self.add(op, operands, attrs, op.infer(arguments))

    def add(self, op: Op, operands: Arguments, attrs: Arguments, results: Sequence[TensorType]) -> tuple[Variable, ...]:
        """The same without the op's rule."""
        numbers = map(str, itertools.count(len(self._variables) - len(self.inputs) + 1))
        names = (number for number in numbers if number not in self._variables)
        outputs = tuple(self._define(next(names), result) for result in results)
        self.nodes.append(Node(op.name, operands, attrs, outputs, op.class_of(operands | attrs)))
        return outputs

    def build(self, name: str, outputs: Sequence[Variable]) -> Program:
        """Without the nodes that `outputs` do not need."""
        for output in outputs:
            self._require_own(output, "build: output")
        return Program(name, tuple(self.inputs), nodes_needed(self.nodes, outputs), tuple(outputs))

    def checkpoint(self) -> tuple[int, int, int]:
        return len(self.inputs), len(self.nodes), len(self._variables)

    def roll_back(self, checkpoint: tuple[int, int, int]) -> None:
        inputs, nodes, variables = checkpoint
        del self.inputs[inputs:], self.nodes[nodes:]
        while len(self._variables) > variables:
            self._variables.popitem()

    def _define(self, name: str, tensor_type: TensorType) -> Variable:
        self._variables[name] = Variable(name, tensor_type)
        return self._variables[name]

    def _require_own(self, variable: Variable, role: str) -> None:
        if self._variables.get(variable.name) is not variable:
            raise Error(f"{role} ({variable}) belongs to another builder; a region sees only its own inputs")
