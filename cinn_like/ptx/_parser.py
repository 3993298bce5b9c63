"""Splits the text of a PTX file into variables, functions and statements."""

import functools
import re
import string
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from ._errors import Unknown
from ._types import F32, F64, TYPES, UNSIGNED, Array, Type

_COMMENT = re.compile(r"//.*|/\*(?s:.*?)\*/|^[ \t]*\.(?:loc|file)\s.*", re.MULTILINE)
_VARIABLE = re.compile(
    r"\.(?P<space>global|const|shared|local)\s+(?:\.align\s+(?P<alignment>\d+)\s+)?\.(?P<type>\w+)\s+"
    r"(?P<name>[\w$]+)(?:\[(?P<count>\d*)\])?(?:\s*=\s*\{?(?P<values>[^};]*)\}?)?\s*;"
)
_FUNCTION = re.compile(
    r"\.(?:entry|func)\s+(?:\((?P<results>[^)]*)\)\s*)?(?P<name>[\w$]+)\s*\((?P<parameters>[^)]*)\)[^;{]*\{"
)
_PIECE = re.compile(
    r"\s*(?:(?P<brace>[{}])|(?P<label>[\w$]+):(?!:)|(?P<directive>\.[^;]*);|;"
    r"|(?P<statement>(?:@(?P<guard>\S+)\s+)?(?P<spelling>[^\s;]+)\s*(?P<operands>[^;]*));)"
)
_DECLARATION = re.compile(
    r"\.(?:reg|param)\s*(?:\.align\s+\d+\s*)?\.(?P<type>\w+)\s+(?:\.\w+\s+(?:\d+\s+)?)*(?P<names>.*)", re.S
)
_DECLARED_NAME = re.compile(r"([%\w$]+)(?:<\d+>|\[(\d+)\])?")
_OPERAND = re.compile(r"\{[^}]*\}|\([^)]*\)|\[[^]]*\]|[^,\s]+")

#: By the prefix of a literal that spells out a float's bits.
_FLOAT_BITS = {"0f": F32, "0d": F64}


@dataclass(frozen=True)
class Variable:
    name: str
    space: str
    alignment: int
    #: In bytes. None for the shared memory whose size a launch gives.
    size: int | None
    content: bytes


@dataclass(eq=False, slots=True)
class Statement:
    #: The opcode with its modifiers, as in `add.rn.f32`.
    spelling: str
    guard: str | None
    _operands: str
    #: The size in bytes of each register and parameter in scope. `%r` stands for `%r0`, `%r1` and so on.
    sizes: dict[str, int]
    _file: str
    _position: int

    @property
    def operands(self) -> list[str]:
        return _OPERAND.findall(self._operands)

    @property
    def line(self) -> int:
        return self._file.count("\n", 0, self._position) + 1

    def __str__(self) -> str:
        return f"line {self.line}, `{textwrap.shorten(f'{self.spelling} {self._operands}', 100)}`"


@dataclass(eq=False)
class Function:
    name: str
    parameters: list[str]
    results: list[str]
    statements: list[Statement] = field(default_factory=list)
    #: The position of the statement that follows each label.
    labels: dict[str, int] = field(default_factory=dict)


@dataclass(eq=False)
class Module:
    functions: dict[str, Function]
    variables: list[Variable]

    @functools.cached_property
    def spellings(self) -> set[str]:
        return {statement.spelling for function in self.functions.values() for statement in function.statements}


def parse(text: str) -> Module:
    text = _COMMENT.sub(lambda comment: "\n" * comment[0].count("\n"), text)  # lines keep their numbers
    functions = [_function(text, heading) for heading in _FUNCTION.finditer(text)]
    return Module({function.name: function for function in functions}, list(map(_variable, _VARIABLE.finditer(text))))


def items(text: str) -> list[str]:
    """Of a list in braces or parentheses. Anything else is its own only item."""
    return text.strip("{}()").replace(",", " ").split()


def size_in(sizes: dict[str, int], name: str) -> int | None:
    return sizes.get(name) or sizes.get(name.rstrip(string.digits))


@functools.lru_cache(1 << 14)
def literal(text: str, of: Type) -> Array:
    """An array of one element, which stands for all threads."""
    written_as = _FLOAT_BITS.get(text[:2].lower())
    if written_as not in (None, of) and of in (F32, F64):
        return literal(text, written_as).astype(of.dtype)
    try:
        value = int(text[2:], 16) if written_as else int(text.removesuffix("U"), 0)
    except ValueError:
        raise Unknown(f"the literal {text}") from None
    if of.dtype == bool:
        return np.array([value != 0])
    return np.array([value % (1 << of.bits)], UNSIGNED[of.size]).view(of.dtype)


def _variable(found: re.Match[str]) -> Variable:
    element = _type_named(found["type"])
    content = b"".join(literal(value, element).tobytes() for value in items(found["values"] or ""))
    size = (len(content) or None) if found["count"] == "" else int(found["count"] or 1) * element.size
    alignment = int(found["alignment"] or element.size)
    return Variable(found["name"], found["space"], alignment, size, content.ljust(size or 0, b"\0"))


def _function(text: str, heading: re.Match[str]) -> Function:
    parameters, results = (dict(_declared_in_heading(heading[part] or "")) for part in ("parameters", "results"))
    function = Function(heading["name"], list(parameters), list(results))
    scopes = [parameters | results]
    for piece in _PIECE.finditer(text, heading.end()):
        if piece["statement"]:
            parts = piece.group("spelling", "guard", "operands")
            function.statements.append(
                Statement(parts[0], parts[1], parts[2], scopes[-1], text, piece.start("statement"))
            )
        elif piece["directive"]:
            for name, size in _declared(piece["directive"]):
                # Registers are held by name, so the inner one would overwrite the outer.
                if len(scopes) > 1 and size_in(scopes[-2], name):
                    raise Unknown(f"a declaration of {name} that hides another")
                scopes[-1][name] = size
        elif piece["label"]:
            if piece["label"] in function.labels:
                raise Unknown(f"a second label {piece['label']} in one function")
            function.labels[piece["label"]] = len(function.statements)
        elif piece["brace"] == "{":
            scopes.append(dict(scopes[-1]))
        elif piece["brace"] == "}":
            scopes.pop()
            if not scopes:
                return function
    raise Unknown(f"the end of the function {function.name}")


def _declared_in_heading(text: str) -> Iterator[tuple[str, int]]:
    for declaration in text.split(","):
        yield from _declared(declaration.strip())


def _declared(directive: str) -> Iterator[tuple[str, int]]:
    if found := _DECLARATION.match(directive):
        for name, count in _DECLARED_NAME.findall(found["names"]):
            yield name, int(count or 1) * _type_named(found["type"]).size


def _type_named(name: str) -> Type:
    if name not in TYPES:
        raise Unknown(f"the type .{name}")
    return TYPES[name]
