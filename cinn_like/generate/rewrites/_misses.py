"""A near miss is one departure from the plainest filling of a pattern, under a name.

There is no list of them. Each place that could depart asks whether it should, and the questions are recorded.
"""

import enum
from collections.abc import Collection, Iterable


class Kind(enum.Enum):
    SHAPE = enum.auto()
    #: Thousands of elements, from which on a compiler uses other kernels.
    SIZE = enum.auto()
    DATA = enum.auto()
    #: The value of a constant that the pattern leaves open.
    NUMBER = enum.auto()
    #: A constant that is nearly what the pattern asks for, or nearly a constant.
    CONSTANT = enum.auto()
    ATTRIBUTE = enum.auto()
    #: One of the ops or dtypes that a name stands for.
    CHOICE = enum.auto()
    #: A position that is out of range.
    POSITION = enum.auto()
    INDEX_TYPE = enum.auto()
    #: Operands change sides, or an op gives way to its closest relative.
    OP = enum.auto()
    #: Two values, where the pattern has one in two roles.
    APART = enum.auto()
    SECOND_USER = enum.auto()
    #: A cheap op in between.
    BETWEEN = enum.auto()


class Misses:
    def __init__(self, wanted: Collection[str] = ()) -> None:
        self._wanted = wanted
        self.offered: dict[str, Kind] = {}

    def take(self, kind: Kind, name: str) -> bool:
        self.offered[name] = kind
        return name in self._wanted

    def pick(self, kind: Kind, prefix: str, options: Iterable[str]) -> str | None:
        """The option that is wanted, if any."""
        taken = [option for option in options if self.take(kind, f"{prefix}_{option}")]
        return taken[0] if taken else None
