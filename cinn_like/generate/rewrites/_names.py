"""What the names that a pattern calls stand for, and so what its text tells without filling it."""

import ast
import functools
import operator
from collections.abc import Callable, Container
from typing import Any

import numpy as np

from cinn_like.ir import Variable
from cinn_like.ops import OPS
from ._holes import Traits, is_tensor_hole
from ._pattern import Pattern, callee

#: These make no node if all their arguments are numbers: they are evaluated. On a tensor they are ops.
ARITHMETIC: dict[str, Callable[..., Any]] = dict(
    add=operator.add,
    subtract=operator.sub,
    multiply=operator.mul,
    divide=operator.truediv,
    floor_divide=operator.floordiv,
    mod=operator.mod,
    pow=lambda base, exponent: base ** min(exponent, 64),
    left_shift=lambda number, count: number << min(count, 64),
    right_shift=operator.rshift,
    bitwise_and=operator.and_,
    bitwise_or=operator.or_,
    bitwise_xor=operator.xor,
    bitwise_not=operator.invert,
    negative=operator.neg,
    abs=abs,
    max=max,
    min=min,
    inverse=np.argsort,
)
#: These are always evaluated.
QUERIES: dict[str, Callable[[Variable], Any]] = dict(
    shape=lambda x: np.array(x.shape, int), size=lambda x: x.size, rank=lambda x: x.rank, dtype=lambda x: x.dtype
)

REDUCTIONS = dict(
    sum="reduce_sum", prod="reduce_prod", amax="reduce_max", amin="reduce_min", all="reduce_all", any="reduce_any"
)
COMPARISONS = ("less_than", "less_equal", "greater_than", "greater_equal", "equal", "not_equal")

#: A pattern that calls one of these means any of its members, and the same one each time.
CLASSES = {
    "compare": COMPARISONS,
    "order": COMPARISONS[:4],
    "extreme": ("max", "min"),
    "bitwise": ("bitwise_and", "bitwise_or", "bitwise_xor"),
    "shift": ("left_shift", "right_shift", "logical_right_shift"),
    "binary": ("add", "subtract", "multiply", "divide", "max", "min"),
    "unary": ("negative", "abs", "sign", "exp", "floor", "bitwise_not"),
    "rounding": ("floor", "ceil", "round", "trunc", "round_away"),
    "fold": ("sum", "amax", "amin", "prod"),
    "move": ("transpose", "reshape", "broadcast", "slice", "reverse", "pad"),
}

_RELATIVES = [
    ("less_than", "less_equal"),
    ("greater_than", "greater_equal"),
    ("equal", "not_equal"),
    ("add", "subtract"),
    ("multiply", "divide"),
    ("max", "min"),
    ("bitwise_and", "bitwise_or"),
    ("right_shift", "logical_right_shift"),
    ("floor", "ceil"),
    ("amax", "amin"),
    ("all", "any"),
    ("sum", "amax"),
]
#: For each op, the one that a careless rewrite is likeliest to confuse it with.
RELATIVE = {one: other for pair in reversed(_RELATIVES) for one, other in (pair, pair[::-1])}

_POINTWISE_FAMILIES = ("binary", "unary", "special", "cast", "elementwise", "complex")

#: The pattern language's shorthands, with the op that each builds.
_OPS_OF_FORMS = REDUCTIONS | dict(
    broadcast="broadcast_in_dim",
    update="dynamic_update_slice",
    take="gather_general",
    put="scatter_general",
    dot="dot_general",
    window="reduce_window",
    conv="convolution",
    bitcast="bitcast_convert",
)


def stem_of(name: str) -> str:
    return name.rstrip("0123456789")


def is_pointwise(name: str) -> bool:
    is_of_family = name in OPS and OPS[name].family in _POINTWISE_FAMILIES and name not in ("fft", "sum")
    return is_of_family or name in ("clamp", "typed")


def _sums(name: str) -> bool:
    families = ("reduce", "fold", "contraction", "matmul", "conv", "pool", "linalg", "control")
    is_form = name in (*REDUCTIONS, "dot", "conv", "window", "put", "fft")
    return is_form or (name in OPS and OPS[name].family in families)


@functools.cache
def traits_of(pattern: Pattern) -> Traits:
    nodes = [node for statement in pattern.statements for node in ast.walk(statement)]
    called = {member for call in pattern.labels for member in _members(call)} - {*ARITHMETIC, *QUERIES}
    names = frozenset(node.id for node in nodes if isinstance(node, ast.Name))
    return Traits(names, all(map(is_pointwise, called)), any(map(_sums, called)), pattern.topic.startswith("library"))


def calls_only(pattern: Pattern, ops: Container[str]) -> bool:
    """Whether the pattern names only these ops. Filling it may add others, such as a broadcast."""
    calls = (call for call in pattern.labels if callee(call) != "typed" and _is_tensor(call))
    return all(any(_OPS_OF_FORMS.get(member, member) in ops for member in _members(call)) for call in calls)


def _members(call: ast.Call) -> tuple[str, ...]:
    return CLASSES.get(stem_of(callee(call)), (callee(call),))


def _is_tensor(node: ast.AST) -> bool:
    match node:
        case ast.Name(name) | ast.Subscript(ast.Name(name)):
            return is_tensor_hole(name)
        case ast.Call(_, args) if callee(node) not in QUERIES:
            return callee(node) not in ARITHMETIC or any(map(_is_tensor, args))
    return False
