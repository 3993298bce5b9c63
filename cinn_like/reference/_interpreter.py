"""Works out a whole program."""

from collections.abc import Callable, Mapping

import numpy as np

from cinn_like.ir import Array, Node, Program, TensorType, Variable
from cinn_like.ops import OpTable
from cinn_like.reference._bounded import Bounded, exact

#: Each op's NumPy meaning. Besides `out`, a function may ask for `platform` and for `chained`.
meaning: OpTable[Bounded] = OpTable()

_CHAIN_LINKS: set[str] = set()


def link_of_chains(*ops: str) -> None:
    """Declares ops whose arithmetic a compiler may regroup with a neighbour's."""
    _CHAIN_LINKS.update(ops)


def expect(program: Program, feeds: Mapping[str, Array], platform: str = "cpu") -> list[Bounded]:
    """What a right backend of that platform may return for each output."""
    return propagate(program, {name: expect_input(array) for name, array in feeds.items()}, platform)


def expect_input(feed: Array) -> Bounded:
    with np.errstate(all="ignore"):
        return exact(feed)


def expect_node(
    node: Node, known: Mapping[Variable, Bounded], operand: Callable[[Bounded], Bounded] = lambda x: x
) -> list[Bounded]:
    """The results of one node, which is taken to be part of a chain. Each use of an input goes through `operand`."""
    operands = node.map_operands(lambda x: operand(known[x]))
    with np.errstate(all="ignore"):
        return meaning.apply(node, operands, _require_declared_type, platform="cpu", chained=True)


def propagate(program: Program, inputs: Mapping[str, Bounded], platform: str = "cpu") -> list[Bounded]:
    chained = sum(node.op in _CHAIN_LINKS for node in program.nodes) > 1
    with np.errstate(all="ignore"):
        return meaning.interpret(program, inputs, _require_declared_type, platform=platform, chained=chained)


def _require_declared_type(node: Node, variable: Variable, result: Bounded) -> None:
    if (found := TensorType(result.dtype, result.shape)) != variable.type or result.low.shape != result.shape:
        raise AssertionError(f"the reference of {node.op} gave {found} for {variable}")
