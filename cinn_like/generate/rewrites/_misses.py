"""A near miss is one named change to a pattern's default filling, meant to break a precondition of the rewrite.

There is no list of them. Wherever the filler could make such a change it asks `Misses`, which records the offer.
"""

import enum
from collections.abc import Collection, Iterable


class Kind(enum.Enum):
    SHAPE = enum.auto()
    #: Thousands of elements, for which a compiler uses other kernels.
    SIZE = enum.auto()
    DATA = enum.auto()
    #: The value of a constant that the pattern leaves open.
    NUMBER = enum.auto()
    #: A constant is off by one, negated, not uniform or fed at run time; or an input becomes a constant.
    CONSTANT = enum.auto()
    ATTRIBUTE = enum.auto()
    #: One of the ops or dtypes that a name stands for.
    CHOICE = enum.auto()
    #: A position that is out of range.
    POSITION = enum.auto()
    INDEX_TYPE = enum.auto()
    #: Operands are swapped, or an op is replaced by a similar one.
    OP = enum.auto()
    #: One use of a repeated name gets another value.
    APART = enum.auto()
    SECOND_USER = enum.auto()
    #: A cheap op is put between two ops of the pattern.
    BETWEEN = enum.auto()


class Misses:
    def __init__(self, wanted: Collection[str] = ()) -> None:
        self._wanted = wanted
        self.offered: dict[str, Kind] = {}

    def take(self, kind: Kind, name: str) -> bool:
        self.offered[name] = kind
        return name in self._wanted

    def pick(self, kind: Kind, prefix: str, options: Iterable[str]) -> str | None:
        """Offers a near miss for each option, and returns the first that is wanted, if any."""
        taken = [option for option in options if self.take(kind, f"{prefix}_{option}")]
        return taken[0] if taken else None
