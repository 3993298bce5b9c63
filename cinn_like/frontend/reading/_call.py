"""One op of a module, as the function that reads it sees it; and the table of those functions."""

import functools
import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias, TypeVar

import numpy as np
from jax.extend.mlir import ir

from cinn_like.ir import Error, Region, Site, TensorType, Variable, require
from cinn_like.ir.dtypes import FLOATS, DType
from cinn_like.ops import CHOICE, OBSERVED, NetBuilder, call_unlisted
from ._scope import Computed, Constant, Scope, Value
from ._values import result_types, type_of

#: The attributes from which `Call.layouts` comes.
LAYOUTS = "operand_layouts result_layouts"


class _Config(dict[str, Any]):
    """A user's HLO may come from a release with other fields."""

    def __missing__(self, name: str) -> Any:
        raise Error(f"its backend config lacks {name}")


@dataclass
class Call:
    op: ir.Operation
    scope: Scope
    values: list[Value]
    #: See `attributes_of`.
    attributes: Any
    #: Reads one of the op's regions into a scope, given its arguments, and returns its results.
    read_region: Callable[[ir.Region, Scope, Sequence[Value]], list[Value]]
    #: Makes the op a site with these fields. Gives the site and its number.
    add_site: Callable[..., tuple[int, Site]] | None = None
    #: The positions of the results that are observed.
    observes: Callable[["Call"], Sequence[int]] = lambda _: ()
    #: See `Reader.has_ideal_libraries`.
    is_ideal: bool = False
    #: See `Reader.has_choice_sites`.
    has_choice_sites: bool = False

    @property
    def b(self) -> NetBuilder:
        return self.scope.builder

    @functools.cached_property
    def operands(self) -> list[Variable]:
        return list(map(self.scope.variable, self.values))

    @property
    def x(self) -> Variable:
        return self.scope.variable(self.values[0])

    @functools.cached_property
    def results(self) -> list[TensorType]:
        return result_types(self.op)

    @property
    def out(self) -> TensorType:
        return self.results[0]

    def integer(self, name: str, default: int = 0) -> int:
        return int(self.attributes[name].value) if name in self.attributes else default

    def flag(self, name: str) -> bool:
        return bool(self.integer(name))

    def array(self, name: str) -> list[Any]:
        """An attribute that is a list. Empty if the op lacks it."""
        if name not in self.attributes:
            return []
        attribute = self.attributes[name]
        return list(np.array(attribute).tolist() if isinstance(attribute, ir.DenseElementsAttr) else attribute)

    def words(self, name: str) -> list[str]:
        """The values of an enum, or of a list of them: the LT of `#stablehlo<comparison_direction LT>`."""
        return re.findall(r"\b[A-Z][A-Z_]*\b", str(self.attributes[name])) if name in self.attributes else []

    @functools.cached_property
    def config(self) -> Any:
        """The backend config of a call that XLA has made to a library."""
        try:
            return json.loads(ir.StringAttr(self.op.attributes["backend_config"]).value, object_hook=_Config)
        except (KeyError, ValueError):
            raise Error("it has no backend config in JSON") from None

    def layouts(self, side: Literal["operand", "result"]) -> list[list[int]]:
        """How a custom call's tensors lie in memory. Each lists its axes from the fastest to the slowest."""
        if (name := f"{side}_layouts") in self.op.attributes:
            given: Any = self.op.attributes[name]
            return [list(map(int, each)) for each in given]
        return [row_major(len(x.shape)) for x in (self.operands if side == "operand" else self.results)]

    def number(self, position: int) -> Any:
        """An operand as a Python number. None unless it is a constant whose elements are all equal."""
        value = self.values[position]
        return value.splat.item() if isinstance(value, Constant) and value.splat is not None else None

    def filled(self, like: Variable | TensorType, number: float) -> Variable:
        return self.b.fill_constant(like.shape, number, dtype=like.dtype)

    def converted(self, x: Variable, dtype: DType) -> Variable:
        return x if x.dtype == dtype else self.b.cast(x, dtype)

    def signed_angle(self, x: Variable) -> Variable:
        """Tells the zeros apart: -pi for -0, and pi for +0. Unlike 1 / x, it stays finite if the sign is in doubt."""
        return self.b.atan2(x, self.filled(x, -1))

    def unspecified(self, like: Variable | TensorType) -> Variable:
        return self.b.empty(like.shape, like.dtype)

    def with_workspace(self, *computed: Variable) -> list[Variable]:
        """The computed results, cast to the declared dtypes, and then an unspecified one for each scratch buffer."""
        first = [self.converted(x, y.dtype) for x, y in zip(computed, self.results[: len(computed)], strict=True)]
        return [*first, *map(self.unspecified, self.results[len(computed) :])]

    def unlisted(
        self, op: str, operands: Sequence[Variable], results: Sequence[TensorType], **attrs: Any
    ) -> list[Variable]:
        """Calls an op that only the reference has."""
        return call_unlisted(self.b, op, operands, results, attrs)

    def observed(self, definition: str, *operands: Variable, **attrs: Any) -> list[Variable]:
        """The results that the reading `observes`. The property of that name judges them, given the operands."""
        if not (positions := tuple(self.observes(self))):
            return []
        types = tuple(self.results[position] for position in positions)
        return self.visit(operands, types, recorded=types, positions=positions, definition=definition, attrs=attrs)

    def chosen(self, name: str, indices: Variable, axis: int, largest: bool) -> Variable:
        """The op's second result: the positions of the largest or the smallest of its first operand."""
        indices = self.converted(indices, self.results[1].dtype)
        if not self.has_choice_sites or self.x.dtype not in FLOATS:
            return indices
        facts = dict(recorded=(indices.type, self.x.type), positions=(1,), attrs=dict(axis=axis, largest=largest))
        return self.visit([indices, self.x], [indices.type], CHOICE, name=name, **facts)[0]

    def visit(
        self, operands: Sequence[Variable], results: Sequence[TensorType], op: str = OBSERVED, /, **facts: Any
    ) -> list[Variable]:
        """The node of a site. `facts` are fields of `Site`."""
        assert self.add_site is not None
        trips = list(map(self.scope.variable, self.scope.trips()))
        number, site = self.add_site(depth=len(trips), **facts)
        attrs = dict(site=number, depth=site.depth, name=site.name, has_side_effect=site.callback is not None)
        return self.unlisted(op, [*operands, *trips], results, **attrs)

    def bodies(self, is_loop: bool = False) -> list[tuple[Scope, list[Variable]]]:
        """Each of the op's regions, read into a scope of its own, with what it returns."""
        bodies = []
        for region in self.op.regions:
            scope = Scope(list(map(type_of, region.blocks[0].arguments)), self.scope, is_of_a_loop=is_loop)
            results = self.read_region(region, scope, [Computed(scope, x) for x in scope.parameters])
            bodies.append((scope, list(map(scope.variable, results))))
        return bodies

    def regions(
        self, bodies: Sequence[tuple[Scope, list[Variable]]] | None = None
    ) -> tuple[list[Region], list[Variable]]:
        """The op's regions, and the variables from outside that each takes after its own arguments."""
        bodies = bodies or self.bodies()
        outside = list(dict.fromkeys(x for scope, _ in bodies for x in scope.captured))
        return [scope.region([Computed(scope, x) for x in results], outside) for scope, results in bodies], outside

    def scalar_regions(self) -> list[Region]:
        """The regions of a reduction, a scatter or a sort, which must capture nothing."""
        regions, outside = self.regions()
        require(not outside, "its region uses a value from outside")
        return regions

    def init(self, position: int) -> Any:
        if (number := self.number(position)) is None:
            raise Error("its initial value is not a constant")
        return number


def row_major(rank: int) -> list[int]:
    return list(reversed(range(rank)))


def require_known_fields(config: Mapping[str, Any], knows: str) -> None:
    """Refuses a backend config with an unknown field. XLA prints them all, so a zero or empty one counts as unset."""
    unknown = sorted(name for name in config.keys() - knows.split() if config[name] not in (0, "0", "", [], {}))
    require(not unknown, f"its backend config has {', '.join(unknown)}")


Results: TypeAlias = Variable | Value | Sequence[Variable | Value]
_Reading = TypeVar("_Reading", bound=Callable[[Call], Results])

#: By the op's full name. A custom call's is its target, after an @. A function raises `Error` for what it cannot read.
READINGS: dict[str, Callable[[Call], Results]] = {}

#: By the same names: the attributes that a reading obeys, refuses, or can ignore because they change no value.
KNOWN_ATTRIBUTES: dict[str, frozenset[str]] = {}

#: By the same names: the positions of the results that are not unique.
OBSERVES: dict[str, Callable[[Call], Sequence[int]]] = {}


def reads(
    *names: str, knows: str = "", observes: Sequence[int] | Callable[[Call], Sequence[int]] = ()
) -> Callable[[_Reading], _Reading]:
    """Registers a function. A name without a dialect is StableHLO's. `knows` lists attributes, with spaces between."""

    def register(function: _Reading) -> _Reading:
        for name in names:
            full_name = name if "." in name or "@" in name else f"stablehlo.{name}"
            READINGS[full_name], KNOWN_ATTRIBUTES[full_name] = function, frozenset(knows.split())
            OBSERVES[full_name] = observes if callable(observes) else lambda _: observes
        return function

    return register
