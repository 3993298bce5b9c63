"""The ops of a module whose results only a run can tell, and what a run has shown of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ._graph import TensorType
from .dtypes import Array


@dataclass(frozen=True)
class Site:
    """A callback, or an op whose results are not unique. One in a function is a site for each call of the function."""

    #: What messages call it: the op, and its source line if that is known.
    name: str
    #: The calls that lead to the op, and then the op, each by its position among the module's ops.
    #: None where its values cannot be got out, as in a `shard_map`, and for a choice that feeds nothing.
    path: tuple[int, ...] | None
    #: How many loops enclose it.
    depth: int
    #: What is recorded of it: the observed results and then its first operands, such as all those of a callback.
    recorded: tuple[TensorType, ...]
    #: The positions of the observed results among the op's.
    positions: tuple[int, ...] = ()
    #: The name of the property that defines them, and its attributes.
    definition: str = ""
    attrs: Mapping[str, Any] = field(default_factory=dict)
    #: Of a callback: its index in JAX's list of them, and what it returns.
    callback: int | None = None
    returned: tuple[TensorType, ...] = ()
    #: Whether the callback takes and returns a token before all else.
    is_ordered: bool = False


class Visit(NamedTuple):
    """One execution of a site."""

    site: int
    #: How many trips each enclosing loop had made before, from the outermost in.
    trips: tuple[int, ...] = ()


class Ending(NamedTuple):
    """The callback at which a run has ended without results."""

    visit: Visit
    #: What it raised. None if its function is not at hand.
    error: str | None


@dataclass(frozen=True)
class Observation:
    #: The values that `Site.recorded` describes, in the order of the visits.
    seen: Mapping[Visit, Sequence[Array]] = field(default_factory=dict)
    #: What each callback has returned.
    returned: Mapping[Visit, Sequence[Array]] = field(default_factory=dict)
    #: The module's results in the run that was observed. None unless such a run has come to its end.
    outputs: Sequence[Array] | None = None
    #: Why there was no such run.
    lack: str = "nothing is run"
    ending: Ending | None = None
