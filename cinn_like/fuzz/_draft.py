"""A program under construction, with the reference's result for each tensor so far."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from cinn_like.fuzz._planner import Vocabulary
from cinn_like.ir import Array, Error, Job, Node, Program, TensorType, Variable, require
from cinn_like.ops import OPS
from cinn_like.reference import Bounded, expect_input, expect_node

MOST_NODES = 11


class Draft:
    """Whatever would make the program illegal or too large raises `Error`, and `tentatively` takes it back."""

    def __init__(self, vocabulary: Vocabulary, most_elements: int) -> None:
        self.nodes: list[Node] = []
        #: Inputs and results, in the order that they were made.
        self.values: dict[Variable, Bounded] = {}
        self.constants: set[Variable] = set()
        self._vocabulary, self._most_elements = vocabulary, most_elements

    @contextlib.contextmanager
    def tentatively(self) -> Iterator[None]:
        """Swallows an `Error`, and undoes what the block had added before it."""
        nodes, values = len(self.nodes), len(self.values)
        try:
            yield
        except Error:
            del self.nodes[nodes:]
            while len(self.values) > values:
                self.constants.discard(self.values.popitem()[0])

    def require_room_for(self, x: TensorType) -> None:
        require(max(x.size, *x.shape, 0) <= self._most_elements and x.rank <= 8, "too large")
        require(x.dtype in self._vocabulary.dtypes, "no such dtype")

    def input(self, data: Array, is_constant: bool) -> Variable:
        count = len(self.values) - self._result_count()
        variable = Variable(f"x{count}", TensorType(data.dtype, data.shape))
        self.values[variable] = expect_input(data)
        if is_constant:
            self.constants.add(variable)
        return variable

    def call(self, name: str, /, **given: Any) -> Variable:
        """Adds a node, and returns its first result."""
        require(name in self._vocabulary.ops and len(self.nodes) < MOST_NODES, "no room for this op")
        op = OPS[name]
        arguments = op.bind((), given)
        inferred = op.infer(arguments)
        types = inferred if isinstance(inferred, list) else [inferred]
        for result in types:
            self.require_room_for(result)
        outputs = tuple(Variable(str(number), x) for number, x in enumerate(types, self._result_count() + 1))
        operands = {key: value for key, value in arguments.items() if op.kinds[key].is_operand}
        attrs = {key: value for key, value in arguments.items() if key not in operands}
        node = Node(name, operands, attrs, outputs, op.class_of(arguments))
        self.values.update(zip(outputs, expect_node(node, self.values), strict=True))
        self.nodes.append(node)
        return outputs[0]

    def producer(self, x: Variable) -> Node | None:
        return next((node for node in self.nodes if x in node.outputs), None)

    def judged_share(self, x: Variable) -> float:
        """Of the elements, those that a following op could still be judged on."""
        return 1 - np.count_nonzero(self.values[x].unusable) / max(x.size, 1)

    def is_uniform(self, x: Variable) -> bool:
        """Whether all elements are alike, so that any mix-up of them would go unseen."""
        value = self.values[x].wide
        return x.size > 1 and bool((value == value.flat[0]).all() or (value != value).all())

    def are_equal(self, x: Variable, y: Variable) -> bool:
        return x.type == y.type and self.values[x].value.tobytes() == self.values[y].value.tobytes()

    def job(self, name: str, also_returned: Sequence[Variable] = ()) -> Job:
        """Returns the results that no node uses."""
        used = {x for node in self.nodes for x in node.inputs}
        results = [x for node in self.nodes for x in node.outputs]
        inputs = tuple(x for x in self.values if x in used and x not in results)
        outputs = tuple(x for x in results if x not in used or x in also_returned)
        feeds = {x.name: self.values[x].value for x in inputs}
        constants = frozenset(x.name for x in inputs if x in self.constants)
        return Job(Program(name, inputs, tuple(self.nodes), outputs), feeds, constants)

    def _result_count(self) -> int:
        return sum(len(node.outputs) for node in self.nodes)
