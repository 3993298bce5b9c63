"""A whole program."""

import textwrap
from dataclasses import dataclass
from typing import Any

from . import _json
from ._graph import Node, Variable, listing


@dataclass(frozen=True, eq=False)
class Program:
    """An immutable graph, its nodes in the order they run. `NetBuilder.build` makes one."""

    name: str
    inputs: tuple[Variable, ...]
    nodes: tuple[Node, ...]
    outputs: tuple[Variable, ...]

    @property
    def used_inputs(self) -> tuple[Variable, ...]:
        used = {variable for node in self.nodes for variable in node.inputs}.union(self.outputs)
        return tuple(variable for variable in self.inputs if variable in used)

    def to_json(self) -> str:
        """Strict, versioned JSON from which `from_json` gives an equal program."""
        return _json.encode(self.name, self)

    @classmethod
    def from_json(cls, text: str | bytes) -> "Program":
        name, graph = _json.decode(text)
        return cls(name, graph.inputs, graph.nodes, graph.outputs)

    def _key(self) -> str:
        """Programs are compared as JSON, so that a NaN attribute equals itself."""
        return _json.encode(self.name, self, sort_keys=True)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Program) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._key())

    def __reduce__(self) -> tuple[Any, ...]:
        return Program.from_json, (self.to_json(),)

    def __str__(self) -> str:
        return f"program {self.name}({', '.join(map(str, self.inputs))})\n{textwrap.indent(listing(self), '  ')}"
