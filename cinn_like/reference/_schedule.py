"""In which order to work out a large program, and about how much memory that takes."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence

from cinn_like.ir import Graph, Node, Program, Variable, producers_of, regions_of, variables_of
from cinn_like.ir.dtypes import is_integral
from cinn_like.ops import OPS
from cinn_like.ops.contraction import Layouts
from ._blocks import is_pointwise
from ._bounded import wide_dtype
from ._linear import is_linear
from ._moving import MOVES
from ._noise import WALKS
from ._walks import PACKED_DTYPES

#: In bytes an element: a packed tensor with its ranges, and an output while it is compared.
_PACKED, _OUTPUT = 4 * WALKS + 24, 40

#: A weight is held by the caller and twice by the backend's process. A product makes further copies while it lasts.
_COPIES_OF_INPUTS, _OPERAND_OF_A_SUM = 3, 16

#: Each window's cells are copied out side by side, so many times over: by a convolution, and by a pooling.
_COPIES_OF_PATCHES, _COPIES_OF_WINDOWS = 3, 12


def scheduled(graph: Graph) -> Sequence[Node]:
    """The nodes in their own order, or output by output if that holds less at once, as in an optimizer's step."""
    return min(graph.nodes, tuple(_depth_first(graph)), key=lambda nodes: _peak(graph, nodes, set(graph.inputs)))


def memory_for_walks(program: Program) -> int:
    """An estimate of the bytes that it takes to run the program and to follow its walks."""
    inputs = sum(x.size * x.dtype.itemsize for x in program.inputs)
    outputs = sum(x.size * _OUTPUT * max(x.dtype.itemsize // 4, 1) for x in program.outputs)
    return _COPIES_OF_INPUTS * inputs + outputs + _peak(program, scheduled(program), set(program.inputs))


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


def _peak(graph: Graph, nodes: Sequence[Node], weights: set[Variable]) -> int:
    """`weights` have no walks. What is only moved or cast from them is added to that set, as are integers."""
    uses, held = Counter(x for node in nodes for x in node.inputs), dict[Variable, int]()
    total = peak = 0
    for node in nodes:
        if weights.issuperset(node.inputs):
            weights.update(x for x in node.outputs if node.op in (*MOVES, "cast") or is_integral(x.dtype))
        passed_on = _passed_on(node)
        weights.update(x for x, operand in passed_on.items() if operand in weights)
        for x in node.outputs:
            held[x] = held.pop(passed_on[x], 0) if x in passed_on else _bytes_of(x, node, x in weights)
            total += 0 if x in passed_on else held[x]
        peak = max(peak, total + _while_running(node, weights))
        uses.subtract(node.inputs)
        total -= sum(held.pop(x, 0) for x in (*node.inputs, *node.outputs) if not uses[x])
    return peak


def _passed_on(node: Node) -> dict[Variable, Variable]:
    """The results that are operands as they came, such as the weights that a loop carries. Gives each its operand."""
    if node.op == "optimization_barrier":
        return dict(zip(node.outputs, node.inputs, strict=True))
    if node.op not in ("while_loop", "scan"):
        return {}
    body = node.attrs["body"]
    carried = zip(node.outputs, variables_of(node.operands["carry"]), body.inputs, body.outputs, strict=False)
    return {result: operand for result, operand, before, after in carried if before is after}


def _bytes_of(x: Variable, node: Node, is_weight: bool) -> int:
    if x.dtype in PACKED_DTYPES and node.op in ("broadcast_in_dim", "fill_constant"):
        return 0  # a view
    if is_weight:
        return 3 * x.size * wide_dtype(x.dtype).itemsize
    return x.size * (_PACKED if x.dtype in PACKED_DTYPES else _sampled(x))


def _sampled(x: Variable) -> int:
    return (WALKS + 4) * wide_dtype(x.dtype).itemsize


def _while_running(node: Node, weights: set[Variable]) -> int:
    if OPS[node.op].passes_operands:
        return max((_peak(region, region.nodes, set(region.inputs)) for region in regions_of(node)), default=0)
    tensors = (*node.inputs, *node.outputs)
    if is_pointwise(node) or node.op in MOVES:  # walks that are not packed are held twice while their parts are joined
        return sum(x.size * _sampled(x) for x in node.outputs if x.dtype not in PACKED_DTYPES and x not in weights)
    if (is_linear(node) or node.op == "scatter_general") and all(x.dtype in PACKED_DTYPES for x in node.outputs):
        return _for_windows(node) + _OPERAND_OF_A_SUM * sum(x.size for x in tensors)
    return _for_windows(node) + sum(x.size * (_sampled(x) // 2 if x in weights else 2 * _sampled(x)) for x in tensors)


def _for_windows(node: Node) -> int:
    if node.op == "convolution":
        (x, w), (result,) = node.inputs, node.outputs
        layouts = Layouts.of(node.attrs["dimension_numbers"], len(x.shape))
        kernel, places = (w.shape[axis] for axis in layouts.w[2:]), (result.shape[axis] for axis in layouts.result[2:])
        copies = _COPIES_OF_PATCHES * math.prod((*(x.shape[axis] for axis in layouts.x[:2]), *kernel, *places))
    elif node.op in ("reduce_window_general", "select_and_scatter"):
        windows = node.inputs[1] if node.op == "select_and_scatter" else node.outputs[0]
        copies = _COPIES_OF_WINDOWS * len(node.outputs) * windows.size * math.prod(node.attrs["window"])
    else:
        return 0
    return copies * wide_dtype(node.outputs[0].dtype).itemsize
