"""Tells which of a program's choices, such as the index of an argmax, are worth following."""

from collections.abc import Sequence

from cinn_like.ir import Graph, Node, Program, regions_of
from cinn_like.ir.dtypes import is_integral
from cinn_like.ops import CHOICE

#: The last result of each is an index.
_CHOOSING = ("argmax", "argmin", "top_k", CHOICE)
_LOOKING_UP = ("gather_general", "dynamic_slice")

_Choices = frozenset[Node]


def choices_that_feed(program: Program) -> set[Node]:
    """Those on which a float, a lookup, a branch or a loop's trips depend. Any other is well judged by its range."""
    feeding: set[Node] = set()
    _behind_outputs(program, [frozenset()] * len(program.inputs), feeding)
    return feeding


def _behind_outputs(graph: Graph, given: Sequence[_Choices], feeding: set[Node]) -> list[_Choices]:
    """The choices from which each output comes, `given` those of the inputs. Adds to `feeding`."""
    behind = dict(zip(graph.inputs, given, strict=True))
    for node in graph.nodes:
        behind.update(zip(node.outputs, _behind_results(node, [behind[x] for x in node.inputs], feeding), strict=True))
    return [behind[x] for x in graph.outputs]


def _behind_results(node: Node, given: list[_Choices], feeding: set[Node]) -> list[_Choices]:
    count = len(node.outputs)
    if node.op == "while_loop":
        while (carried := _merged(given[:count], _behind_outputs(node.attrs["body"], given, feeding))) != given[:count]:
            given[:count] = carried
        feeding.update(*_behind_outputs(node.attrs["cond"], given, feeding))
        return carried
    if node.op == "case":
        feeding.update(given[0])
        return _merged(*(_behind_outputs(branch, given[1:], feeding) for branch in regions_of(node)))
    inherited = frozenset[Node]().union(*given)
    if node.op in _LOOKING_UP or not all(is_integral(x.dtype) for x in node.outputs):
        feeding.update(inherited)
        inherited = frozenset()  # they need to be traced no further
    return [*[inherited] * (count - 1), inherited | {node} if node.op in _CHOOSING else inherited]


def _merged(*lists: Sequence[_Choices]) -> list[_Choices]:
    return [frozenset[Node]().union(*each) for each in zip(*lists, strict=True)]
