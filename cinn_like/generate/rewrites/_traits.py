"""What a pattern's text tells, without filling it."""

import ast
import functools
from collections.abc import Container

from ._arithmetic import ARITHMETIC, QUERIES
from ._calls import CLASSES, is_pointwise, op_of, stem_of, sums
from ._holes import Traits, is_tensor_hole
from ._pattern import Pattern, callee


@functools.cache
def traits_of(pattern: Pattern) -> Traits:
    nodes = [node for statement in pattern.statements for node in ast.walk(statement)]
    called = {member for call in pattern.labels for member in _members(call)} - {*ARITHMETIC, *QUERIES}
    names = frozenset(node.id for node in nodes if isinstance(node, ast.Name))
    return Traits(names, all(map(is_pointwise, called)), any(map(sums, called)), pattern.topic.startswith("library"))


def calls_only(pattern: Pattern, ops: Container[str]) -> bool:
    """Whether the pattern names only these ops. Filling it may add others, such as a broadcast."""
    calls = (call for call in pattern.labels if callee(call) != "typed" and _is_tensor(call))
    return all(any(op_of(member) in ops for member in _members(call)) for call in calls)


def _members(call: ast.Call) -> tuple[str, ...]:
    return CLASSES.get(stem_of(callee(call)), (callee(call),))


def _is_tensor(node: ast.AST) -> bool:
    match node:
        case ast.Name(name) | ast.Subscript(ast.Name(name)):
            return is_tensor_hole(name)
        case ast.Call(_, args) if callee(node) not in QUERIES:
            return callee(node) not in ARITHMETIC or any(map(_is_tensor, args))
    return False
