"""Finds the functions that jax writes out as polynomials, and puts the function in their place.

Ranges are slow and blunt there: the formulas split a number into parts, and the parts' ranges do not know that their
errors cancel. An expansion is known by a digest of all its ops and constants, so any other is still judged as written.
"""

import dataclasses
import functools
import hashlib
import math
from collections.abc import Callable, Mapping
from typing import NamedTuple, TypeVar

from cinn_like.ir import Node, Program, Region, Variable, labelled_regions, nodes_needed, producers_of, regions_of
from cinn_like.ir.dtypes import FLOAT32, HALVES
from cinn_like.ops import NetBuilder

_Graph = TypeVar("_Graph", Program, Region)
_Function = Callable[[NetBuilder, Variable], Variable]

#: No expansion has more nodes.
_MOST_NODES = 400


def _times(b: NetBuilder, x: Variable, factor: float) -> Variable:
    return b.multiply(x, b.fill_constant(x.shape, factor, dtype=x.dtype))


def _with_inner_errors(b: NetBuilder, y: Variable) -> Variable:
    """Multiplies by exp(0) / 1, which may be as far off on this backend as the expansion's own exp and quotient."""
    if y.dtype in HALVES:  # the expansion works in float32
        return y
    zero, one = (b.fill_constant([], number, dtype=y.dtype) for number in (0, 1))
    return b.multiply(y, b.broadcast_in_dim(b.divide(b.exp(zero), one), y.shape, []))


def _within_reach(b: NetBuilder, x: Variable) -> Variable:
    """exp(-x * x / 2) has underflowed at these limits, and they keep a product from overflowing."""
    reach = 16 if x.dtype == FLOAT32 else 40
    return b.clip(x, -reach, reach)


def _erfc(b: NetBuilder, x: Variable) -> Variable:
    return _with_inner_errors(b, b.erfc(x))


def _ndtr(b: NetBuilder, x: Variable) -> Variable:
    return _times(b, _erfc(b, _times(b, _within_reach(b, x), -math.sqrt(0.5))), 0.5)


def _gaussian(scale: float, b: NetBuilder, x: Variable) -> Variable:
    """exp(-scale * x * x)."""
    x = _within_reach(b, x)
    return _with_inner_errors(b, b.exp(_times(b, b.multiply(x, x), -scale)))


class _Expansion(NamedTuple):
    #: The ops from the result back to the argument, each the first operand of the last that is no constant.
    path: str
    function: _Function
    digests: str


_SPLIT = "multiply bitcast_convert bitwise_and bitcast_convert min abs"

# Those of jax 0.12.2. They differ by dtype, by platform, and by the accuracy that is asked for.
_EXPANSIONS = [
    _Expansion(
        "select less_than",
        _erfc,
        """5ce89a60684a4761 c10fd8a0b2e29084 621e4c123ee7e2c1 b4a1e4156cd83da7 bd562db1f168ec01
        f018cb521ccef2ec dbdadca2271515ba 1a964622d2fdc862 c8fdb3d682d83016""",
    ),
    _Expansion(
        "cast select less_than cast",
        _erfc,
        "3cccf0c595c0ff7d d1b1a024b960eef3 c8f4bb5831aede5d 82ba22369e67b0e8 22b26b90dc1f3ca0 e3ac9f147774d0d9",
    ),
    _Expansion("select less_than abs", _ndtr, "d98e689e4c07e5b4 75f24e3281eba2d3 647c34eb4bcab53b 36ae9ae0e015b4e9"),
    _Expansion(
        f"add exp negative {_SPLIT}",
        functools.partial(_gaussian, 1),
        "f2f9f05bba92ee26 5870de19e2d1cb53 842a47b140159963 a689f80440b10226",
    ),
    _Expansion(
        f"add exp multiply {_SPLIT}",
        functools.partial(_gaussian, 0.5),
        "59f8cd3690c9ea41 181ad00ebc0f3aae 45350cfe685821d7 8d41a4ec4bf3f7f1",
    ),
]


def without_expansions(graph: _Graph) -> _Graph:
    """Each variable that is left keeps its name."""
    producers, nodes = producers_of(graph.nodes), []
    for node in graph.nodes:
        found = next(filter(None, (_replacement(each, node, producers) for each in _EXPANSIONS)), None)
        nodes.extend(found or [_in_regions(node) if regions_of(node) else node])
    return dataclasses.replace(graph, nodes=nodes_needed(nodes, graph.outputs))


def _in_regions(node: Node) -> Node:
    attrs = dict(node.attrs)
    for name, regions in labelled_regions(node).items():
        new = tuple(map(without_expansions, regions))
        attrs[name] = new if isinstance(attrs[name], tuple) else new[0]
    return dataclasses.replace(node, attrs=attrs)


def _replacement(expansion: _Expansion, last: Node, producers: Mapping[Variable, Node]) -> list[Node] | None:
    x = _argument(expansion.path, last, producers)
    if x is None or digest_of(last.outputs[0], x, producers) not in expansion.digests.split():
        return None
    b, (y,) = NetBuilder(), last.outputs
    argument = b.create_input(x.dtype, x.shape, "x")
    formula = b.build(expansion.function(b, argument))

    def renamed(own: Variable) -> Variable:
        return {argument: x, formula.outputs[0]: y}.get(own, Variable(f"{y.name}_{own.name}", own.type))

    return [
        dataclasses.replace(node, operands=node.map_operands(renamed), outputs=tuple(map(renamed, node.outputs)))
        for node in formula.nodes
    ]


def _argument(path: str, last: Node, producers: Mapping[Variable, Node]) -> Variable | None:
    node: Node | None = last
    x = None
    for op in path.split():
        if node is None or node.op != op:
            return None
        x = next((each for each in node.inputs if each not in producers or producers[each].inputs), None)
        node = None if x is None else producers.get(x)
    return x


def digest_of(y: Variable, x: Variable, producers: Mapping[Variable, Node]) -> str | None:
    """Of how y is computed from x, whatever their shape. None unless it depends on x alone, by a few ops."""
    numbers, lines = {x: 0}, [x.dtype.name]
    for z in (reached := [y]):
        if z == x:
            continue
        if z not in producers or z.shape != x.shape or len(reached) > _MOST_NODES:
            return None
        node = producers[z]
        for operand in node.inputs:
            if operand not in numbers:
                numbers[operand] = len(reached)
                reached.append(operand)
        attrs = {name: str(value) for name, value in node.attrs.items() if name != "shape"}
        lines.append(f"{z.dtype.name} {node.op} {[numbers[each] for each in node.inputs]} {sorted(attrs.items())}")
    return hashlib.sha256("\n".join(lines).encode()).hexdigest()[:16]
