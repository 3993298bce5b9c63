"""How close a backend came: the worst measured error of each op and float dtype."""

from collections import defaultdict
from collections.abc import Iterable

from cinn_like.checking import Verdict
from cinn_like.ir import FLOATS
from cinn_like.report._record import Record

_DTYPES = [dtype.name for dtype in FLOATS]
_TITLE = "Worst error in ULP"


def worst_ulps(records: Iterable[Record]) -> dict[str, dict[str, float]]:
    """By op, then by the dtype of its operands."""
    worst: dict[str, dict[str, float]] = defaultdict(dict)
    for record in filter(_measures_one_op, records):
        if record.worst_ulps is not None and record.dtype in _DTYPES:
            worst[record.op][record.dtype] = max(record.worst_ulps, worst[record.op].get(record.dtype, 0))
    return dict(worst)


def _measures_one_op(record: Record) -> bool:
    """The error of a chain, of a gradient or of a wrong answer says nothing of the op's accuracy."""
    is_gradient = record.id.partition(".")[0].endswith("Grad")
    return record.verdict == Verdict.PASS and record.ops == [record.op] and not is_gradient


def accuracy_table(records: Iterable[Record]) -> str:
    if not (worst := worst_ulps(records)):
        return f"{_TITLE}: no passing case of one op has a float result."
    rows = {_TITLE: _DTYPES} | {op: [figure(worst[op].get(dtype)) for dtype in _DTYPES] for op in sorted(worst)}
    width = max(map(len, rows))
    return "\n".join(name.ljust(width) + "".join(f"{cell:>11}" for cell in cells) for name, cells in rows.items())


def figure(ulps: float | None) -> str:
    if ulps is None:
        return "-"
    return f"{ulps:.0f}" if 100 <= ulps < 1e6 else f"{ulps:.3g}"
