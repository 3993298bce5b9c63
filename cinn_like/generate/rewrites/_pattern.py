"""The patterns, as the files in `patterns` give them. docs/rewrites.md describes their language."""

import ast
import functools
import tomllib
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from cinn_like.ir import require

_OPERATORS = {
    ast.Add: "add",
    ast.Sub: "subtract",
    ast.Mult: "multiply",
    ast.Div: "divide",
    ast.FloorDiv: "floor_divide",
    ast.Mod: "mod",
    ast.Pow: "pow",
    ast.MatMult: "dot",
    ast.LShift: "left_shift",
    ast.RShift: "right_shift",
    ast.BitAnd: "bitwise_and",
    ast.BitOr: "bitwise_or",
    ast.BitXor: "bitwise_xor",
    ast.Invert: "bitwise_not",
    ast.USub: "negative",
    ast.Lt: "less_than",
    ast.LtE: "less_equal",
    ast.Gt: "greater_than",
    ast.GtE: "greater_equal",
    ast.Eq: "equal",
    ast.NotEq: "not_equal",
}


@dataclass(frozen=True, eq=False)
class Pattern:
    name: str
    #: The stem of its file.
    topic: str
    text: str

    @functools.cached_property
    def statements(self) -> list[ast.stmt]:
        """Assignments, and then the expression that a rewrite matches. Each operator has become a call."""
        return _parsed(self.text.partition("=>")[0])

    @functools.cached_property
    def rewritten(self) -> list[ast.stmt]:
        """What the rewrite makes of it. Empty if the pattern does not say."""
        return _parsed(self.text.partition("=>")[2])

    @functools.cached_property
    def labels(self) -> dict[ast.Call, str]:
        """Each call's name in a near miss: its op, numbered from the innermost call on if the op is repeated."""
        calls = [node for statement in self.statements for node in ast.walk(statement) if isinstance(node, ast.Call)]
        calls.sort(key=lambda call: (call.end_lineno, call.end_col_offset, -call.col_offset))
        totals, seen, labels = Counter(map(callee, calls)), Counter[str](), {}
        for call in calls:
            seen[name := callee(call)] += 1
            labels[call] = f"{name}{seen[name]}" if totals[name] > 1 else name
        return labels


def callee(call: ast.Call) -> str:
    assert isinstance(call.func, ast.Name)
    return call.func.id


class _OperatorsAsCalls(ast.NodeTransformer):
    def generic_visit(self, node: ast.AST) -> ast.AST:
        operator: ast.AST
        match super().generic_visit(node):
            case ast.BinOp(left, operator, right) | ast.Compare(left, [operator], [right]):
                operands = [left, right]
            case ast.UnaryOp(operator, operand):
                operands = [operand]
            case other:
                return other
        return ast.copy_location(ast.Call(ast.Name(_OPERATORS[type(operator)]), operands, []), node)


def _parsed(text: str) -> list[ast.stmt]:
    return [_OperatorsAsCalls().visit(statement) for statement in ast.parse(text.strip()).body]


@functools.cache
def patterns() -> dict[str, Pattern]:
    found: dict[str, Pattern] = {}
    for path in sorted(Path(__file__).with_name("patterns").glob("*.toml")):
        for name, text in tomllib.loads(path.read_text(encoding="utf-8")).items():
            require(name not in found, f"two patterns are named {name}")
            found[name] = Pattern(name, path.stem, text)
    return found
