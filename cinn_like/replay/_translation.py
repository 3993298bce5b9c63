"""From a parsed line to a program. Only shapes are worked out: no tensor is allocated."""

import importlib
import itertools
import pkgutil
from dataclasses import dataclass
from typing import Any

from cinn_like.ir import Program, Variable, require, results_of
from . import mappers
from ._arguments import dtype_named
from ._graph import Graph
from ._mapper import MAPPERS
from ._partial import MissingDType
from ._refusals import Unmapped
from ._syntax import Call, DTypeName, Tensor, Unrecorded

for _module in pkgutil.iter_modules(mappers.__path__, f"{mappers.__name__}."):
    importlib.import_module(_module.name)

REPLAY_MAX_ELEMENTS = 2**24

_PADDLE_MAX_RANK = 9


@dataclass(frozen=True)
class Translation:
    graph: Graph
    program: Program
    #: What Paddle returns. A program needs an output, so it has one even where this is empty.
    results: list[Variable]

    @property
    def outputs(self) -> list[dict[str, Any]]:
        return [{"shape": list(x.shape), "dtype": x.dtype.name} for x in self.results]


def translate(call: Call, max_elements: int = REPLAY_MAX_ELEMENTS, seed: int = 0) -> Translation:
    """Raises `Error` for a call that is illegal, and its subclasses for one that is unsupported or skipped."""
    if call.api not in MAPPERS:
        raise Unmapped(f"{call.api:.100} is not mapped")
    g, numbers = Graph(max_elements, seed), itertools.count()

    def declare(value: Any) -> Any:
        if not isinstance(value, Tensor):
            return value
        g.require_room(value.shape)
        _require_rank(len(value.shape))
        return g.create_input(dtype_named(value.dtype), value.shape, f"x{next(numbers)}")

    arguments = (*call.args, *call.kwargs.values())
    _each_leaf(_require_mapped, arguments)
    values = _each_leaf(declare, arguments)
    keywords = dict(zip(call.kwargs, values[len(call.args) :], strict=True))
    try:
        results = MAPPERS[call.api](g, values[: len(call.args)], keywords)
    except MissingDType as gap:
        raise Unmapped(f"{call.api} {gap}") from None
    for result in results:
        _require_rank(result.rank)

    program = g.build(*results or [g.empty([0])])
    for variable in results_of(program.nodes):
        g.require_room(variable.shape)
    return Translation(g, program, results)


def _each_leaf(function: Any, value: Any) -> Any:
    if isinstance(value, list | tuple):
        return type(value)(_each_leaf(function, item) for item in value)
    if isinstance(value, slice):
        return slice(*_each_leaf(function, (value.start, value.stop, value.step)))
    return function(value)


def _require_mapped(value: Any) -> None:
    match value:
        case Tensor(dtype=name) | DTypeName(name):
            dtype_named(name)
        case Unrecorded():
            raise Unmapped("an array that the trace did not record is not mapped")


def _require_rank(rank: int) -> None:
    require(rank <= _PADDLE_MAX_RANK, f"a tensor has at most {_PADDLE_MAX_RANK} axes")
