"""In which order to work out a large program, and about how much memory that takes."""

from collections import Counter
from collections.abc import Iterator, Sequence

from cinn_like.ir import Graph, Node, producers_of


def scheduled(graph: Graph) -> Sequence[Node]:
    """The nodes in their own order, or output by output if that holds less at once, as in an optimizer's step."""
    return min(graph.nodes, tuple(_depth_first(graph)), key=lambda nodes: _peak(graph, nodes))


def _depth_first(graph: Graph) -> Iterator[Node]:
    producers, done = producers_of(graph.nodes), set[Node]()
    stack = [*reversed(graph.nodes), *(producers[x] for x in reversed(graph.outputs) if x in producers)]
    while stack:
        if stack[-1] in done:
            stack.pop()
        elif due := [producers[x] for x in stack[-1].inputs if x in producers and producers[x] not in done]:
            stack += reversed(due)
        else:
            done.add(stack[-1])
            yield stack.pop()


def _peak(graph: Graph, nodes: Sequence[Node]) -> int:
    uses = Counter(x for node in nodes for x in node.inputs)
    inputs, held, peak = set(graph.inputs), 0, 0
    for node in nodes:
        held += sum(x.size for x in node.outputs)
        peak = max(peak, held)
        uses.subtract(node.inputs)
        held -= sum(x.size for x in {*node.inputs, *node.outputs} if not uses[x] and x not in inputs)
    return peak
