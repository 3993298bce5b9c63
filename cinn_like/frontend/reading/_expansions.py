"""Finds the functions that jax writes out as polynomials, and puts the function in their place.

Ranges are slow and blunt there: the formulas split a number into parts, and the parts' ranges do not know that their
errors cancel. An expansion is known by a digest of all its ops and constants, so any other is still judged as written.
"""

import functools
import hashlib
import math
from collections.abc import Mapping
from typing import NamedTuple

from cinn_like.ir import Node, Variable
from cinn_like.ir.dtypes import FLOAT32, HALVES, Array
from cinn_like.ops import NetBuilder
from ._rewriting import Formula, Producers, at_end_of

#: No expansion has more nodes.
_MOST_NODES = 2500


def _times(b: NetBuilder, x: Variable, factor: float) -> Variable:
    return b.multiply(x, b.fill_constant(x.shape, factor, dtype=x.dtype))


def _times_about(b: NetBuilder, x: Variable, factor: float) -> Variable:
    """For a factor that no float holds. An expansion has more of its digits, and a pole or a zero depends on them."""
    near, step = (b.fill_constant([], number, dtype=x.dtype) for number in (factor, factor * 2**-60))
    return b.multiply(x, b.broadcast_in_dim(b.add(near, step), x.shape, []))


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
    return _times(b, _erfc(b, _times_about(b, _within_reach(b, x), -math.sqrt(0.5))), 0.5)


def _gaussian(scale: float, b: NetBuilder, x: Variable) -> Variable:
    """exp(-scale * x * x)."""
    x = _within_reach(b, x)
    return _with_inner_errors(b, b.exp(_times(b, b.multiply(x, x), -scale)))


def _of_half_turns(op: str, b: NetBuilder, x: Variable) -> Variable:
    """sin(pi * x), or the like."""
    return _with_inner_errors(b, getattr(b, op)(_times_about(b, x, math.pi)))


def _log2p1(b: NetBuilder, x: Variable) -> Variable:
    return _times(b, _with_inner_errors(b, b.log1p(x)), 1 / math.log(2))


def _function(op: str, b: NetBuilder, x: Variable) -> Variable:
    return _with_inner_errors(b, getattr(b, op)(x))


class _Expansion(NamedTuple):
    #: The ops from the result back to the argument.
    path: str
    function: Formula
    digests: str


_SPLIT = "multiply bitcast_convert bitwise_and bitcast_convert min abs"

# Those of jax 0.12.2. They differ by dtype, by platform, and by the accuracy that is asked for.
_EXPANSIONS = [
    _Expansion(
        "select less_than",
        _erfc,
        """6375c110c94dbe65 8fcfa82b0340ab78 e413b7e45e89d5bf d205049a5ef5b06d 6dd252b0df713376 30282bb668630d6f
        47217cacf39085d8 2bfedc54c9d3fa21 77fe57c987f28774 a3c1082bab94ae3c""",
    ),
    _Expansion(
        "cast select less_than cast",
        _erfc,
        "a63848d3ad908fae dca696993ee166aa 890ca9c32c44a5e2 033351df7a498223 789e1c0e6067ab89 3bf0f7af212295cd",
    ),
    _Expansion("select less_than abs", _ndtr, "4a12f1d6a7375cc7 a3cc1655fdfe8d44 e7e167bcd4cdf6b4 2e49ca1906f8f775"),
    _Expansion(
        f"add exp negative {_SPLIT}",
        functools.partial(_gaussian, 1),
        "9a475adb740408aa 702252a072331a7c 07f1970ab2bcc79b e5f4e2a60ae02069",
    ),
    _Expansion(
        f"add exp multiply {_SPLIT}",
        functools.partial(_gaussian, 0.5),
        "a19e12297cebbc68 d0505f6aa6a0d80b cc91303b4fab8df3 de59fd6897d0e132",
    ),
    _Expansion(
        "select less_than abs",
        functools.partial(_of_half_turns, "sin"),
        "6938e12c37346483 485460433bb93c5b 8248afa0a9398a4b 2f4e2f556dc5ae10",
    ),
    _Expansion(
        "select less_than abs",
        functools.partial(_of_half_turns, "cos"),
        "e1bfc46edce654b3 a82e266b21a9d780 8f12f6b795a41f25 35e9efae817d16bc",
    ),
    _Expansion(
        "select less_than abs",
        functools.partial(_of_half_turns, "tan"),
        "c9411ef42252a437 f6b3a5d3bf718a14 c0c8894e4d8e83b2 898a4f7617f1ddb5",
    ),
    _Expansion(
        "select bitwise_and greater_equal",
        _log2p1,
        "8fb29d941cf74189 6861c867328a8a07 eefb4e7b45175976 88e646f61c0feb40",
    ),
    _Expansion(
        "select equal",
        functools.partial(_function, "digamma"),
        "51008cc5f4f7aee5 7c74725c394ecfb1 dbc0964b575db96e 4c4f1089cc93c37c",
    ),
    _Expansion(
        "select is_nan",
        functools.partial(_function, "lgamma"),
        "e29a9f90924df9bc 7ed9ed87fb848196 6bfc67b33fb5290d d4718e363197490b",
    ),
]


def expansion(constants: Mapping[Variable, Array], last: Node, producers: Producers) -> tuple[Formula, Variable] | None:
    """`constants` has the data of the program's inputs that stand for constants."""
    for path, function, digests in _EXPANSIONS:
        x = at_end_of(path, last, producers)
        if x and digest_of(last.outputs[0], x, producers, constants) in digests.split():
            return function, x
    return None


def digest_of(y: Variable, x: Variable, producers: Producers, constants: Mapping[Variable, Array]) -> str | None:
    """Of how y is computed from x, whatever their shape. None unless it depends on x alone, element by element."""
    names, lines, reached = {x: "x"}, [x.dtype.name], [y]

    def name_of(z: Variable) -> str:
        if z not in names and z in producers and not producers[z].inputs:
            names[z] = _described(producers[z])  # so that it does not matter whether equal constants are shared
        elif z not in names:
            names[z] = str(len(reached))
            reached.append(z)
        return names[z]

    for z in reached:
        if z not in producers or z.shape != x.shape or len(reached) > _MOST_NODES:
            return None
        node = producers[z]
        if (index := _index_of_look_up(node, producers)) and node.inputs[0] in constants:
            lines.append(f"{z.dtype.name} {constants[node.inputs[0]].tobytes().hex()} at {name_of(index)}")
        else:
            lines.append(f"{_described(node)} {list(map(name_of, node.inputs))}")
    return hashlib.sha256("\n".join(lines).encode()).hexdigest()[:16]


def _index_of_look_up(node: Node, producers: Producers) -> Variable | None:
    """The i of `table[i]`, for a table with one axis. JAX first gives i a last axis of size 1."""
    if node.op != "gather_general" or (spread := producers.get(node.inputs[1])) is None or node.inputs[0].rank != 1:
        return None
    if spread.op != "broadcast_in_dim" or node.attrs["offset_dims"] or node.attrs["start_index_map"] != (0,):
        return None
    (index,), shape = spread.inputs, node.outputs[0].shape
    keeps_order = spread.attrs["dimensions"] == tuple(range(index.rank))
    return index if keeps_order and index.shape == shape and spread.outputs[0].shape == (*shape, 1) else None


def _described(node: Node) -> str:
    attrs = sorted(f"{name}={value}" for name, value in node.attrs.items() if name != "shape")
    return f"{node.outputs[0].dtype.name} {node.op} {attrs}"
