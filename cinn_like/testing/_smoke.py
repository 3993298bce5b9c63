"""The cases of `--smoke`. They go by their names, so a new case changes at most the pick for its own op and group."""

import hashlib
from collections.abc import Sequence

from cinn_like.ir.dtypes import ALL, COMPLEX
from ._case import Case

#: One case in so many is taken. Old compilers and plugins often lack what the rarer kind needs.
_ONE_IN, _RARER_ONE_IN = 16, 48


def smoke_cases(group: Sequence[Case]) -> list[Case]:
    """A sample of the group's valid calls. A Shape or Dtype group also gives one of each op, so that none is missed."""
    valid = [case for case in group if case.broken_rule is None]
    ordinary = [case for case in valid if _is_ordinary(case) and case.group.endswith(("Shape", "Dtype"))]
    picks = {case.op: case for case in sorted(ordinary, key=_lot)}
    return [
        case
        for case in valid
        if picks.get(case.op) is case or _lot(case) % (_ONE_IN if _is_ordinary(case) else _RARER_ONE_IN) == 0
    ]


def _is_ordinary(case: Case) -> bool:
    return not case.sharding and not case.donated and case.dtype in ALL + COMPLEX


def _lot(case: Case) -> int:
    # Not the CRC that `--shard` takes, which would put the whole sample in one shard of 2 or 4.
    return int.from_bytes(hashlib.blake2s(case.id.encode()).digest())
